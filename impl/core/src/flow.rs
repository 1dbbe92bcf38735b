//! Flow control: where a request waits, what may pass it, and when its wait ends.
//!
//! A send or commit that finds no room blocks only its session's lane: the later sends, and the
//! later parts of a transaction that has a part there. Acks and all else pass it, so its own
//! connection can make the room. Reading stops once the lanes hold `parked_max_bytes`.
//!
//! A request that waits for the disk stalls its whole connection. So does one whose answer would
//! overtake a blocked send that gets none, since that answer vouches for all before it.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
    time::Duration,
};

use refmq_terms::{ConnectionId, OpId, SessionId, TxId, config::WhenFull};

use crate::{
    Ack, Core, Effect, Refusal, Request, Warning,
    admission::{Space, Wait},
    backlog::BacklogKey,
    connection::SessionKey,
    entry::MESSAGE_OVERHEAD_BYTES,
};

/// How often stuck subscribers and overlong waits are looked for, while any request waits.
const REVIEW_INTERVAL: Duration = Duration::from_millis(250);
/// The least time between two warnings that producers wait.
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

type Parked = (Option<OpId>, Request);

struct Lane {
    requests: VecDeque<Parked>,
    /// When its first request began to wait.
    since: Duration,
}

/// The requests of one connection that have yet to take effect.
#[derive(Default)]
pub(crate) struct Parking {
    lanes: BTreeMap<SessionId, Lane>,
    lane_bytes: u64,
    /// A request that holds up the whole connection, and those behind it.
    stalled: VecDeque<Parked>,
    /// Whether a close waits behind a lane.
    is_closing: bool,
    /// Whether the client has closed its end, so that a close lies behind what is yet to be read.
    pub(crate) has_hung_up: bool,
    is_paused: bool,
}

#[derive(Default)]
pub(crate) struct Flow {
    /// The connections with a waiting request, oldest first.
    waiting: Vec<ConnectionId>,
    /// Whether something that they may wait for has happened.
    pub(crate) changed: bool,
    /// The shared spaces that they wait for.
    pub(crate) awaited: BTreeSet<Space>,
    review_at: Duration,
    warned_at: Option<Duration>,
}

impl Flow {
    pub(crate) fn forget(&mut self, connection: ConnectionId) {
        self.waiting.retain(|&other| other != connection);
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        (!self.waiting.is_empty()).then_some(self.review_at)
    }
}

impl Request {
    /// The transaction that it is a part of.
    pub(crate) fn transaction(&self) -> Option<(SessionId, TxId)> {
        match *self {
            Self::Send { session, transaction, .. }
            | Self::Ack(Ack { session, transaction, .. }) => {
                transaction.map(|transaction| (session, transaction))
            }
            Self::Begin { session, transaction }
            | Self::Commit { session, transaction }
            | Self::Rollback { session, transaction } => Some((session, transaction)),
            _ => None,
        }
    }

    fn footprint(&self) -> u64 {
        match self {
            Self::Send { message, .. } => message.footprint(),
            _ => MESSAGE_OVERHEAD_BYTES,
        }
    }
}

impl Parking {
    fn is_empty(&self) -> bool {
        self.lanes.is_empty() && self.stalled.is_empty()
    }

    fn join_lane(&mut self, session: SessionId, parked: Parked, now: Duration) {
        self.lane_bytes += parked.1.footprint();
        let new = || Lane { requests: VecDeque::new(), since: now };
        self.lanes.entry(session).or_insert_with(new).requests.push_back(parked);
    }

    /// Whether a request must wait until the lanes have moved, and hold up all that follows.
    fn stalls(&self, (op, request): &Parked) -> bool {
        let mut blocked = self.lanes.values().flat_map(|lane| &lane.requests);
        matches!(request, Request::Disconnect(_))
            || (op.is_some()
                && blocked.any(|parked| matches!(parked, (None, Request::Send { .. }))))
    }
}

impl Core {
    pub(crate) fn request(&mut self, id: ConnectionId, op: Option<OpId>, request: Request) {
        let Some(connection) = self.connections.get_mut(&id).filter(|open| !open.ended) else {
            return;
        };
        let parking = &mut connection.parking;
        if parking.is_empty() {
            if self.flow.waiting.is_empty() {
                self.flow.review_at = self.now + REVIEW_INTERVAL;
            }
            if self.enter(id, (op, request)) {
                return;
            }
            self.flow.waiting.push(id);
        } else {
            parking.is_closing |=
                matches!(request, Request::Disconnect(_) | Request::CloseSession(_));
            if parking.stalled.is_empty() {
                self.enter(id, (op, request));
            } else {
                parking.stalled.push_back((op, request));
            }
        }
        self.pause_or_resume(id);
    }

    /// Takes a request that no stalled one comes before, and says whether it is over.
    fn enter(&mut self, id: ConnectionId, parked: Parked) -> bool {
        let (now, parking) = (self.now, &self.connections[&id].parking);
        let mut lane = None;
        let waits = !parking.lanes.is_empty() && {
            lane = self.lane_ahead(id, &parked.1);
            lane.is_some() || parking.stalls(&parked)
        };
        if !waits {
            match (self.verdict(id, &parked.1, now), &parked.1) {
                (
                    Ok(Some(Wait::Room(..))),
                    Request::Send { session, .. } | Request::Commit { session, .. },
                ) => {
                    lane = Some(*session);
                }
                (Ok(Some(_)), _) => {}
                (verdict, _) => {
                    self.conclude(id, parked.0, parked.1, verdict.err());
                    return true;
                }
            }
        }
        let parking = &mut self.connection_mut(id).parking;
        match lane {
            Some(session) => parking.join_lane(session, parked, now),
            None => parking.stalled.push_front(parked),
        }
        false
    }

    /// The lane that a request must not overtake.
    fn lane_ahead(&self, id: ConnectionId, request: &Request) -> Option<SessionId> {
        let session = match *request {
            Request::CloseConsumer { consumer, .. } => self.consumers.get(&consumer)?.session.1,
            Request::Send { session, .. }
            | Request::Ack(Ack { session, .. })
            | Request::CloseSession(session)
            | Request::Recover(session) => session,
            _ => request.transaction()?.0,
        };
        let lane = self.connections[&id].parking.lanes.get(&session)?;
        let transaction = request.transaction();
        let holds_up = |(_, earlier): &Parked| {
            matches!(earlier, Request::Ack(_) | Request::CloseSession(_))
                || (transaction.is_some() && earlier.transaction() == transaction)
        };
        let is_ordered = match *request {
            Request::Send { .. } | Request::CloseSession(_) => true,
            Request::Commit { transaction, .. } => self
                .transaction(SessionKey(id, session), transaction)
                .is_ok_and(|open| !open.sends.is_empty()),
            _ => false,
        };
        (is_ordered || lane.requests.iter().any(holds_up)).then_some(session)
    }

    /// Admits or refuses a request; or asks to be told when its wait may be over.
    fn verdict(
        &mut self,
        id: ConnectionId,
        request: &Request,
        since: Duration,
    ) -> Result<Option<Wait>, Refusal> {
        let wait = self.admit(id, request)?;
        let Some(Wait::Room(space, when_full)) = wait else { return Ok(wait) };
        let limit = match space {
            Space::Memory => "memoryUsage",
            Space::Store => "storeUsage",
            Space::Temp => "tempUsage",
            Space::Backlog(_) => "memoryLimit",
        };
        let patience = match when_full {
            WhenFull::Fail => Some(Duration::ZERO),
            WhenFull::FailAfter(timeout) => Some(timeout),
            // A transaction or a closing client may itself hold what fills the space.
            WhenFull::Wait => (self.holds_room(id, request)
                || self.connections[&id].parking.is_closing
                || self.connections[&id].is_abandoned())
            .then_some(self.settings.limits.deadlock_wait_max),
        };
        if let Some(deadline) = patience.map(|patience| since.saturating_add(patience)) {
            if self.now >= deadline {
                return Err(Refusal::NoRoom(limit));
            }
            self.flow.review_at = self.flow.review_at.min(deadline);
        }
        match space {
            Space::Backlog(key) => self.backlogs[key].awaited = true,
            shared => _ = self.flow.awaited.insert(shared),
        }
        if self.now > since + REVIEW_INTERVAL
            && self.flow.warned_at.is_none_or(|at| self.now >= at + WARNING_INTERVAL)
        {
            self.flow.warned_at = Some(self.now);
            self.effects.push_back(Effect::Warn(Warning::Blocked(id, limit)));
        }
        Ok(wait)
    }

    /// Tries the waiting requests again, for as long as something has changed.
    pub(crate) fn retry_waiting(&mut self) {
        while mem::take(&mut self.flow.changed)
            || self.flow.awaited.iter().any(|&space| !self.is_full(space))
        {
            self.flow.awaited.clear();
            let mut served = Vec::new();
            for id in mem::take(&mut self.flow.waiting) {
                let has_moved = self.retry(id);
                if self.connections.get(&id).is_some_and(|open| !open.parking.is_empty()) {
                    if has_moved { &mut served } else { &mut self.flow.waiting }.push(id);
                }
                self.pause_or_resume(id);
            }
            self.flow.waiting.append(&mut served);
        }
    }

    fn parking(&mut self, id: ConnectionId) -> Option<&mut Parking> {
        self.connections.get_mut(&id).filter(|open| !open.ended).map(|open| &mut open.parking)
    }

    /// Says whether any of the connection's lanes has moved.
    fn retry(&mut self, id: ConnectionId) -> bool {
        let Some(parking) = self.parking(id) else { return false };
        let mut has_moved = false;
        for session in parking.lanes.keys().copied().collect::<Vec<_>>() {
            while self.advance_lane(id, session).is_some() {
                has_moved = true;
            }
        }
        while let Some(parked) = self.parking(id).and_then(|parking| parking.stalled.pop_front()) {
            let before = self.connections[&id].parking.stalled.len();
            if !self.enter(id, parked) && self.connections[&id].parking.stalled.len() > before {
                break;
            }
        }
        has_moved
    }

    /// Concludes a lane's first request, if it need wait no longer.
    fn advance_lane(&mut self, id: ConnectionId, session: SessionId) -> Option<()> {
        let now = self.now;
        let lane = self.parking(id)?.lanes.get_mut(&session)?;
        let ((op, request), since) = (lane.requests.pop_front()?, lane.since);
        let verdict = self.verdict(id, &request, since);
        let parking = self.parking(id)?;
        let lane = parking.lanes.get_mut(&session)?;
        if let Ok(Some(_)) = verdict {
            lane.requests.push_front((op, request));
            return None;
        }
        lane.since = now;
        parking.lane_bytes -= request.footprint();
        if lane.requests.is_empty() {
            parking.lanes.remove(&session);
            parking.is_closing &= !parking.is_empty();
        }
        self.conclude(id, op, request, verdict.err());
        Some(())
    }

    fn pause_or_resume(&mut self, id: ConnectionId) {
        let max_bytes = self.settings.limits.parked_max_bytes as u64;
        let Some(parking) = self.parking(id) else { return };
        // However large one blocked message is, acks can pass it.
        let first = parking.lanes.values().next().and_then(|lane| lane.requests.front());
        let behind_bytes = parking.lane_bytes - first.map_or(0, |(_, request)| request.footprint());
        let is_paused = !parking.stalled.is_empty() || behind_bytes > max_bytes;
        if mem::replace(&mut parking.is_paused, is_paused) != is_paused {
            self.effects.push_back(if is_paused { Effect::Pause(id) } else { Effect::Resume(id) });
        }
    }

    /// Notes that a backlog's consumers are getting on.
    pub(crate) fn note_progress(&mut self, key: BacklogKey) {
        self.backlogs[key].progress_at = self.now;
    }

    /// Disconnects stuck subscribers, and has overlong waits refused, if it is time to look.
    pub(crate) fn review_waiting(&mut self) {
        if self.flow.deadline().is_some_and(|deadline| deadline <= self.now) {
            (self.flow.review_at, self.flow.changed) = (self.now + REVIEW_INTERVAL, true);
            self.disconnect_stuck();
        }
    }
}
