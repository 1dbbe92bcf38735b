//! Flow control: a request goes ahead, waits or is refused, and no message is dropped for room.
//!
//! | A request waits for | Until | Or else |
//! |---|---|---|
//! | The store | Writes are synced, or bodies are loaded | |
//! | A non-durable subscriber | It catches up | It is disconnected, if it stops consuming |
//! | A queue or a durable subscription | Its consumers make room | The request is refused |
//! | Memory as a whole | Any consumer makes room | Stuck subscribers go; then it is refused |

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::Duration,
};

use refmq_terms::{ConnectionId, OpId};

use crate::{
    Ack, Address, Core, Effect, Event, Head, Message, Refusal, Request, Seen, Subscribe, Verdict,
    backlog::{Backlog, BacklogKey, Kind},
    connection::SessionKey,
    limits::within,
};

/// How often stuck subscribers and overlong waits are looked for, while any request waits.
const REVIEW_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
enum Wait {
    Store,
    Backlog(BacklogKey),
    Memory,
}

#[derive(Default)]
pub(crate) struct Flow {
    /// The connections with a waiting request, and since when, oldest first.
    waiting: Vec<(ConnectionId, Duration)>,
    /// Whether something that they may wait for has happened.
    pub(crate) changed: bool,
    memory_awaited: bool,
    review_at: Duration,
}

impl Flow {
    pub(crate) fn forget(&mut self, connection: ConnectionId) {
        self.waiting.retain(|&(other, _)| other != connection);
    }

    pub(crate) fn deadline(&self) -> Option<Duration> {
        (!self.waiting.is_empty()).then_some(self.review_at)
    }
}

impl Core {
    pub(crate) fn request(&mut self, id: ConnectionId, op: Option<OpId>, request: Request) {
        let Some(connection) = self.connections.get_mut(&id).filter(|open| !open.ended) else {
            return;
        };
        if !connection.parked.is_empty() {
            connection.parked.push_back((op, request));
        } else if !self.attempt(id, op, request, self.now) {
            if let [_only] = self.flow.waiting[..] {
                self.flow.review_at = self.now + REVIEW_INTERVAL;
            }
            self.effects.push_back(Effect::Pause(id));
        }
    }

    /// Carries out or refuses a request; or parks it at the head of its connection, and says no.
    fn attempt(
        &mut self,
        id: ConnectionId,
        op: Option<OpId>,
        request: Request,
        since: Duration,
    ) -> bool {
        match self.admit(id, &request).and_then(|wait| self.register(wait, since)) {
            Ok(true) => {
                self.flow.waiting.push((id, since));
                self.connection_mut(id).parked.push_front((op, request));
                return false;
            }
            verdict => self.conclude(id, op, request, verdict.err()),
        }
        true
    }

    /// Asks to be told when a wait may be over, and says whether there is one.
    fn register(&mut self, wait: Option<Wait>, since: Duration) -> Result<bool, Refusal> {
        let unhelped_since = match wait {
            None => return Ok(false),
            Some(Wait::Store) => return Ok(true),
            Some(Wait::Backlog(key)) => {
                let backlog = &mut self.backlogs[key];
                backlog.awaited = true;
                if let Kind::Subscriber(..) = backlog.kind {
                    return Ok(true);
                }
                since.max(backlog.progress_at)
            }
            Some(Wait::Memory) => {
                self.flow.memory_awaited = true;
                since
            }
        };
        if self.now - unhelped_since >= self.limits.producer_wait_max {
            return Err(Refusal::NoRoom);
        }
        Ok(true)
    }

    /// Tries the waiting requests again, for as long as something has changed.
    pub(crate) fn retry_waiting(&mut self) {
        loop {
            if self.flow.memory_awaited && !self.is_memory_full() {
                (self.flow.memory_awaited, self.flow.changed) = (false, true);
            }
            if !mem::take(&mut self.flow.changed) {
                return;
            }
            for (id, since) in mem::take(&mut self.flow.waiting) {
                self.retry(id, since);
            }
        }
    }

    fn retry(&mut self, id: ConnectionId, mut since: Duration) {
        while let Some(connection) = self.connections.get_mut(&id).filter(|open| !open.ended) {
            let Some((op, request)) = connection.parked.pop_front() else {
                return self.effects.push_back(Effect::Resume(id));
            };
            if !self.attempt(id, op, request, since) {
                return;
            }
            since = self.now;
        }
    }

    /// Notes that a backlog's consumers are getting on, which may make room in it.
    pub(crate) fn note_progress(&mut self, key: BacklogKey) {
        let backlog = &mut self.backlogs[key];
        backlog.progress_at = self.now;
        self.flow.changed |= mem::take(&mut backlog.awaited);
    }

    /// What a request must wait for, if anything.
    fn admit(&mut self, id: ConnectionId, request: &Request) -> Result<Option<Wait>, Refusal> {
        match request {
            Request::Send { session, transaction, message } => {
                self.session(SessionKey(id, *session))?;
                let head = message.head();
                within!(self.limits, message_size_max_bytes, message.payload().len())?;
                within!(self.limits, name_size_max_bytes, head.destination.name().len())?;
                if transaction.is_some() { Ok(None) } else { self.room_for(id, [head]) }
            }
            Request::Commit { session, transaction } => {
                match self.transaction(SessionKey(id, *session), *transaction)? {
                    open if open.doomed => Err(Refusal::RolledBack),
                    open => self.room_for(id, open.sends.iter().map(Message::head)),
                }
            }
            Request::Ack(ack @ Ack { verdict: Verdict::Reject, .. }) => {
                let is_ready = !self.is_store_behind() && self.fetch_rejected(id, ack)?;
                Ok((!is_ready).then_some(Wait::Store))
            }
            Request::Subscribe(Subscribe { durable: Some(_), .. }) => {
                Ok(self.is_store_behind().then_some(Wait::Store))
            }
            _ => Ok(None),
        }
    }

    fn room_for<'a>(
        &self,
        producer: ConnectionId,
        messages: impl IntoIterator<Item = Head<'a>>,
    ) -> Result<Option<Wait>, Refusal> {
        let mut new_queues = BTreeSet::new();
        let mut entry_count = self.entry_count;
        for Head { destination, persistent, .. } in messages {
            if persistent && self.is_store_behind() {
                return Ok(Some(Wait::Store));
            }
            let targets = self.backlogs.fed_by(destination);
            let mut takes_memory = false;
            if let (Address::Queue(name), []) = (destination, targets) {
                new_queues.insert(name);
                within!(self.limits, backlogs_max, self.backlogs.len() + new_queues.len())?;
                entry_count += 1;
                takes_memory = !persistent;
            }
            for &key in targets.iter().filter(|&&key| self.backlogs[key].pins(persistent)) {
                if self.is_full(&self.backlogs[key], Some(producer)) {
                    return Ok(Some(Wait::Backlog(key)));
                }
                takes_memory = true;
            }
            if takes_memory && self.is_memory_full() {
                return Ok(Some(Wait::Memory));
            }
            entry_count += targets.len();
            within!(self.limits, entries_max, entry_count)?;
        }
        Ok(None)
    }

    fn is_store_behind(&self) -> bool {
        self.ledger.unsynced_bytes() >= self.limits.unsynced_max_bytes
    }

    fn is_memory_full(&self) -> bool {
        self.bodies.pinned_bytes >= self.limits.memory_max_bytes
    }

    fn is_full(&self, backlog: &Backlog, producer: Option<ConnectionId>) -> bool {
        // A connection is not paced by its own subscriber, whose acks would queue behind the send.
        let paces = matches!(backlog.kind, Kind::Subscriber(owner, _) if Some(owner) != producer);
        backlog.pinned_bytes >= self.limits.backlog_memory_max_bytes
            || (paces && backlog.waiting_bytes >= self.limits.subscriber_lag_max_bytes)
    }

    /// Disconnects stuck subscribers, and has overlong waits refused, if it is time to look.
    pub(crate) fn review_waiting(&mut self) {
        if self.flow.deadline().is_none_or(|deadline| self.now < deadline) {
            return;
        }
        (self.flow.review_at, self.flow.changed) = (self.now + REVIEW_INTERVAL, true);
        let awaited = self.backlogs.iter().filter(|backlog| backlog.awaited);
        let awaited: BTreeSet<_> = awaited.map(|backlog| &backlog.source).collect();
        let is_in_the_way = |backlog: &&Backlog| {
            (awaited.contains(&backlog.source) && self.is_full(backlog, None))
                || (self.flow.memory_awaited && backlog.pinned_bytes > 0)
        };
        let stuck: BTreeMap<_, _> = (self.backlogs.iter().filter(is_in_the_way))
            .filter_map(|backlog| Some((self.stuck_owner(backlog)?, backlog.source.clone())))
            .collect();
        for (id, topic) in stuck {
            self.end_connection(id, Seen::Unknown);
            let reason = Some(Refusal::StuckSubscriber(topic));
            self.post(id, self.connections[&id].gate, Event::Closed(reason));
        }
    }

    /// The connection of a non-durable subscriber that has stopped consuming.
    fn stuck_owner(&self, backlog: &Backlog) -> Option<ConnectionId> {
        let Kind::Subscriber(owner, consumer) = backlog.kind else { return None };
        let outbox = &self.connections[&owner].outbox;
        let mut progress_at = backlog.progress_at.max(outbox.held_up_at(self.now));
        if self.consumers[&consumer].has_room() && !backlog.entries.is_empty() {
            // Only its output holds it back, so reading any of that is progress.
            progress_at = progress_at.max(outbox.written_at);
        }
        (self.now - progress_at >= self.limits.subscriber_stall_max).then_some(owner)
    }
}
