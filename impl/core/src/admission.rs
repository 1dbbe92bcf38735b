//! Admission: whether a request may go ahead now, must wait, or is refused.
//!
//! | A message that | Waits while this is full |
//! |---|---|
//! | Is to be stored | `storeUsage` |
//! | Is not, and may spill | `tempUsage` |
//! | Meets a `vm` cursor, or cannot leave memory, under flow control | Its `memoryLimit` |
//! | Meets flow control, or cannot leave memory | `memoryUsage` |
//!
//! A limit stops the next request, so the last one admitted may overshoot it. A commit is admitted
//! as a whole, so a transaction never waits for room that only it could make.

use std::collections::BTreeSet;

use refmq_terms::{
    ConnectionId,
    config::{Right, WhenFull},
};

use crate::{
    Ack, Address, AddressBuf, Core, Head, Message, Refusal, Request, Subscribe, Verdict,
    backlog::{Backlog, BacklogKey},
    connection::SessionKey,
    limits::within,
    routing::Route,
    settings::{Allowance, Role},
};

/// What can be full.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Space {
    Memory,
    Store,
    Temp,
    Backlog(BacklogKey),
}

#[derive(Clone, Copy)]
pub(crate) enum Wait {
    /// For writes to be synced, or bodies to be loaded.
    Disk,
    Room(Space, WhenFull),
}

/// What the messages admitted so far would add.
struct Growth {
    new_queues: BTreeSet<AddressBuf>,
    entry_count: usize,
    is_commit: bool,
}

impl Core {
    /// What a request must wait for, if anything.
    pub(crate) fn admit(
        &mut self,
        id: ConnectionId,
        request: &Request,
    ) -> Result<Option<Wait>, Refusal> {
        let mut growth =
            Growth { new_queues: BTreeSet::new(), entry_count: self.entry_count, is_commit: false };
        match request {
            Request::Send { session, transaction, message } => {
                let (session, head) = (SessionKey(id, *session), message.head());
                self.session(session)?;
                let route = self.check_send(id, message, head.destination)?;
                match transaction {
                    None => self.room_for(id, message, &head, route, &mut growth),
                    Some(transaction) => self.room_to_stage(session, *transaction, message),
                }
            }
            Request::Commit { session, transaction } => {
                let open = self.transaction(SessionKey(id, *session), *transaction)?;
                if open.doomed {
                    return Err(Refusal::RolledBack);
                }
                growth.is_commit = true;
                for message in &open.sends {
                    let head = message.head();
                    let route = self.route(message, head.destination);
                    if let Some(wait) = self.room_for(id, message, &head, route, &mut growth)? {
                        return Ok(Some(wait));
                    }
                }
                Ok(None)
            }
            Request::Ack(ack @ Ack { verdict: Verdict::Reject | Verdict::Expire, .. }) => {
                let is_ready = !self.is_store_behind() && self.fetch_rejected(id, ack)?;
                Ok((!is_ready).then_some(Wait::Disk))
            }
            Request::Subscribe(Subscribe { durable: Some(_), .. }) => {
                Ok(self.is_store_behind().then_some(Wait::Disk))
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn check_name(&self, address: Address<'_>) -> Result<(), Refusal> {
        within!(self.settings.limits, name_size_max_bytes, address.name().len())?;
        if address.members().any(|member| member.name().is_empty()) {
            return Err(Refusal::InvalidDestination(address.into(), "has an empty name"));
        }
        Ok(())
    }

    /// Finds every reason to refuse a send that no wait would cure, and returns its route.
    fn check_send(
        &self,
        id: ConnectionId,
        message: &Message,
        to: Address<'_>,
    ) -> Result<Option<Route>, Refusal> {
        let limits = &self.settings.limits;
        within!(limits, message_size_max_bytes, message.payload().len())?;
        if message.payload().len() > limits.name_size_max_bytes {
            within!(
                limits,
                name_size_max_bytes,
                message.group().map_or(0, |(name, _)| name.len())
            )?;
        }
        self.check_name(to)?;
        for member in to.members() {
            self.authorize(id, Right::Write, member)?;
            if member.is_temporary() {
                self.owner(member)?;
            } else if member.is_wildcard() {
                return Err(Refusal::InvalidDestination(
                    member.into(),
                    "is a wildcard, which takes no sends",
                ));
            }
        }
        let Some(route) = self.route(message, to) else {
            return self.authorize_creation(id, to).map(|()| None);
        };
        route.visited.iter().try_for_each(|passed| self.authorize_creation(id, passed.get()))?;
        within!(
            limits,
            copies_max_bytes,
            route.legs.len().saturating_sub(1) * message.payload().len()
        )?;
        Ok(Some(route))
    }

    fn room_for(
        &self,
        id: ConnectionId,
        message: &Message,
        head: &Head<'_>,
        route: Option<Route>,
        growth: &mut Growth,
    ) -> Result<Option<Wait>, Refusal> {
        if head.persistent && self.is_store_behind() {
            return Ok(Some(Wait::Disk));
        }
        let Some(route) = route else {
            return self.room_at(id, message, head, growth);
        };
        for leg in &route.legs {
            let head = Head { destination: leg.get(), ..*head };
            if let Some(wait) = self.room_at(id, message, &head, growth)? {
                return Ok(Some(wait));
            }
        }
        Ok(None)
    }

    fn room_at(
        &self,
        id: ConnectionId,
        message: &Message,
        head: &Head<'_>,
        growth: &mut Growth,
    ) -> Result<Option<Wait>, Refusal> {
        let (to, limits) = (head.destination, &self.settings.limits);
        let targets = self.backlogs.fed_by(to);
        if to.is_queue() && targets.is_empty() {
            growth.new_queues.insert(to.into());
            growth.entry_count += 1;
            within!(limits, backlogs_max, self.backlog_count() + growth.new_queues.len())?;
            within!(limits, attachments_max, self.tap_count)?;
            let allowance =
                self.settings.allowance(self.settings.policy(to), Role::Queue, to.is_temporary());
            if let Some(space) = self.shortage(&allowance, None, head.persistent, growth.is_commit)
            {
                return Ok(Some(Wait::Room(space, allowance.when_full)));
            }
        }
        for &key in &targets {
            let backlog = &self.backlogs[key];
            if let Some(space) =
                self.shortage(&backlog.allowance, Some(key), head.persistent, growth.is_commit)
                && self.takes(backlog, message, Some(id))
            {
                return Ok(Some(Wait::Room(space, backlog.allowance.when_full)));
            }
        }
        growth.entry_count += targets.len();
        within!(limits, entries_max, growth.entry_count).map(|()| None)
    }

    /// The space that keeps a message out of a backlog, which may not exist yet.
    fn shortage(
        &self,
        allowance: &Allowance,
        key: Option<BacklogKey>,
        is_persistent: bool,
        is_commit: bool,
    ) -> Option<Space> {
        let backlog = key.map(|key| &self.backlogs[key]);
        let is_stored = is_persistent && allowance.stores;
        let spills = !is_stored && allowance.pages && self.settings.temp_bytes() > 0;
        // Dead letters are never held up, so what may become a stored one must wait here.
        let may_be_stored =
            is_stored || backlog.is_some_and(|b| b.policy.dead_letters.process_non_persistent);
        let has_backlog = backlog.is_some_and(|backlog| backlog.total_bytes > 0);
        let must_stay = !is_stored && !spills;
        if may_be_stored && self.is_full(Space::Store) {
            Some(Space::Store)
        } else if spills && (has_backlog || !is_persistent) && self.is_full(Space::Temp) {
            Some(Space::Temp)
        } else if backlog.is_some_and(|backlog| backlog.is_at_limit(must_stay)) {
            key.map(Space::Backlog)
        } else {
            // What a transaction sends has had its place in memory since it was sent.
            let needs_memory = !is_commit && (allowance.flow_control || must_stay);
            (needs_memory && self.is_full(Space::Memory)).then_some(Space::Memory)
        }
    }

    /// Whether one of the spaces that all destinations share is full.
    pub(crate) fn is_full(&self, space: Space) -> bool {
        match space {
            Space::Memory => self.bodies.is_memory_full(),
            Space::Store => self.bodies.stored_bytes >= self.settings.store_bytes(),
            Space::Temp => self.bodies.spilled_bytes >= self.settings.temp_bytes(),
            Space::Backlog(key) => self.backlogs[key].is_at_limit(true),
        }
    }

    pub(crate) fn is_store_behind(&self) -> bool {
        self.ledger.unsynced_bytes() as u64 >= self.settings.unsynced_bytes()
    }

    /// How many queues, subscriptions and remembered topics there are.
    pub(crate) fn backlog_count(&self) -> usize {
        self.backlogs.len() + self.known_topics.len()
    }
}

impl Backlog {
    /// Whether its `memoryLimit` holds up a message, which may be one that must stay in memory.
    fn is_at_limit(&self, must_stay: bool) -> bool {
        let Allowance { paces, flow_control, limit_bytes, .. } = self.allowance;
        (paces && self.total_bytes >= limit_bytes)
            || (must_stay && flow_control && self.volatile_bytes >= limit_bytes)
    }
}
