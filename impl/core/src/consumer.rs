//! Consumers, and the messages that they hold until those are settled or returned.

use std::collections::{BTreeSet, VecDeque};

use refmq_terms::{AckMode, ConnectionId, ConsumerId, SessionId, stored::Sequence};

use crate::{
    AddressBuf, Core, Event, Refusal, Seen, Subscribe, backlog::BacklogKey, connection::SessionKey,
    entry::Entry, pull::Pull, selection::Filter, subscribe::queue_wildcards,
};

/// A message that a consumer was dispatched and has not settled.
pub(crate) struct Held {
    pub(crate) entry: Entry,
    pub(crate) backlog: BacklogKey,
    expires_ms: u64,
    /// Its place in the order of all the core's dispatches.
    pub(crate) turn: u64,
    pub(crate) seen: bool,
    /// How many open transactions have acknowledged it.
    pub(crate) claims: u32,
}

pub(crate) struct Consumer {
    pub(crate) session: SessionKey,
    from: AddressBuf,
    /// The backlogs that it takes from.
    pub(crate) taps: BTreeSet<BacklogKey>,
    /// Those whose line it has left for want of room, the earliest first.
    pub(crate) away: VecDeque<BacklogKey>,
    pub(crate) filter: Filter,
    pub(crate) priority: u8,
    pub(crate) is_exclusive: bool,
    pub(crate) is_browser: bool,
    pub(crate) mode: AckMode,
    /// A closed consumer stays for as long as it holds messages.
    pub(crate) closed: bool,
    /// Whether it waits for room in its connection's outbox.
    pub(crate) starved: bool,
    pub(crate) pull: Option<Pull>,
    /// In the order of their turns.
    pub(crate) held: VecDeque<Held>,
    pub(crate) prefetch: u32,
    unseen: usize,
}

impl Consumer {
    pub(crate) fn new(
        session: SessionKey,
        request: &Subscribe,
        filter: Filter,
        prefetch: u32,
    ) -> Self {
        Self {
            session,
            from: request.from.clone(),
            taps: BTreeSet::new(),
            away: VecDeque::new(),
            filter,
            priority: request.priority,
            is_exclusive: request.exclusive,
            is_browser: request.browser,
            mode: request.mode,
            closed: false,
            starved: false,
            pull: None,
            held: VecDeque::new(),
            prefetch,
            unseen: 0,
        }
    }

    pub(crate) fn free_places(&self) -> usize {
        (self.prefetch as usize).saturating_sub(self.unseen)
    }

    pub(crate) fn has_room(&self) -> bool {
        self.free_places() > 0 || self.pull.is_some()
    }

    pub(crate) fn hold(&mut self, backlog: BacklogKey, entry: Entry, expires_ms: u64, turn: u64) {
        self.held.push_back(Held { entry, backlog, expires_ms, turn, seen: false, claims: 0 });
        self.unseen += 1;
    }

    pub(crate) fn index_of(&self, message: Sequence) -> Result<usize, Refusal> {
        // A redelivery, priority or a second queue puts the messages out of order. Acks then mostly
        // name early ones, which keeps the slow search short.
        (self.held.binary_search_by_key(&message, |held| held.entry.message).ok())
            .or_else(|| self.held.iter().position(|held| held.entry.message == message))
            .ok_or(Refusal::NotHeld)
    }

    pub(crate) fn index_of_turn(&self, turn: u64) -> Option<usize> {
        self.held.binary_search_by_key(&turn, |held| held.turn).ok()
    }

    pub(crate) fn see(&mut self, index: usize) {
        if !std::mem::replace(&mut self.held[index].seen, true) {
            self.unseen -= 1;
        }
    }

    /// Whether what it has seen belongs to its session, and so outlasts its close (JMS 8.8).
    fn leaves_seen_to_session(&self) -> bool {
        matches!(self.mode, AckMode::Client | AckMode::Transacted)
    }
}

impl Core {
    /// The consumer of this session that holds a message, for protocols whose acks name none.
    pub fn holder(
        &self,
        connection: ConnectionId,
        session: SessionId,
        message: Sequence,
    ) -> Option<ConsumerId> {
        let consumers = &self.connections.get(&connection)?.sessions.get(&session)?.consumers;
        consumers.iter().copied().find(|id| self.consumers[id].index_of(message).is_ok())
    }

    pub(crate) fn consumer_mut(&mut self, id: ConsumerId) -> &mut Consumer {
        self.consumers.get_mut(&id).expect("the consumer is present")
    }

    /// A consumer that this connection has open.
    pub(crate) fn open_consumer(
        &mut self,
        connection: ConnectionId,
        id: ConsumerId,
    ) -> Result<&mut Consumer, Refusal> {
        (self.consumers.get_mut(&id))
            .filter(|consumer| consumer.session.0 == connection && !consumer.closed)
            .ok_or(Refusal::UnknownConsumer)
    }

    /// The session's consumers in any of these modes.
    pub(crate) fn consumers_in(
        &self,
        session: SessionKey,
        modes: &[AckMode],
    ) -> Result<Vec<ConsumerId>, Refusal> {
        let all = self.session(session)?.consumers.iter().copied();
        Ok(all.filter(|id| modes.contains(&self.consumers[id].mode)).collect())
    }

    pub(crate) fn close_consumer(&mut self, id: ConsumerId, seen: Seen) {
        self.end_pull(id);
        let consumer = self.consumers.get_mut(&id).expect("the consumer is present");
        if std::mem::replace(&mut consumer.closed, true) {
            return;
        }
        if seen == Seen::Unknown {
            (0..consumer.held.len()).for_each(|index| consumer.see(index));
        }
        consumer.away.clear();
        if std::mem::take(&mut consumer.starved) {
            let connection = self.connections.get_mut(&consumer.session.0).expect("it is open");
            connection.starved.retain(|&other| other != id);
        }
        for wildcard in queue_wildcards(consumer.from.get()) {
            self.backlogs.wildcard_consumers.remove(wildcard, id);
        }
        while let Some(&key) = self.consumers[&id].taps.first() {
            self.detach(id, key);
        }
        self.give_back_unwanted(id);
    }

    /// Returns what a closed consumer holds and its session can no longer settle.
    pub(crate) fn give_back_unwanted(&mut self, id: ConsumerId) {
        let keeps_seen = self.consumers[&id].leaves_seen_to_session();
        self.give_back(id, |held| held.claims == 0 && !(keeps_seen && held.seen));
    }

    /// Returns all that the session's consumers in these modes hold outside any transaction.
    /// Unseen messages go back too, since the seen ones must come again ahead of them.
    pub(crate) fn recall(&mut self, session: SessionKey, modes: &[AckMode]) -> Result<(), Refusal> {
        for id in self.consumers_in(session, modes)? {
            let consumer = &self.consumers[&id];
            if consumer.is_browser {
                continue;
            }
            if !consumer.closed && !consumer.held.is_empty() {
                self.post(session.0, Default::default(), Event::Recall(id));
            }
            self.give_back(id, |held| held.claims == 0);
        }
        Ok(())
    }

    /// Puts these of a consumer's messages back in their backlog, the seen ones flagged.
    pub(crate) fn give_back(&mut self, id: ConsumerId, chosen: impl Fn(&Held) -> bool) {
        let consumer = self.consumer_mut(id);
        let (returned, kept): (VecDeque<_>, _) = consumer.held.drain(..).partition(chosen);
        consumer.held = kept;
        consumer.unseen -= returned.iter().filter(|held| !held.seen).count();
        for held in returned.into_iter().filter(|held| !held.entry.is_browsed()) {
            let redeliveries = held.entry.redeliveries.saturating_add(held.seen.into());
            let mut entry = Entry { redeliveries, ..held.entry };
            self.page_out_if_crowded(held.backlog, &mut entry);
            self.backlogs[held.backlog].held_count -= 1;
            self.backlogs[held.backlog].insert(entry, held.expires_ms);
            self.touch(held.backlog);
        }
        self.after_letting_go(id);
    }

    /// Offers a consumer more, now that it holds less, or forgets one that is closed and empty.
    pub(crate) fn after_letting_go(&mut self, id: ConsumerId) {
        self.wake(id);
        let Consumer { closed, session, ref held, .. } = self.consumers[&id];
        if closed && held.is_empty() {
            self.consumers.remove(&id);
            self.session_mut(session).expect("a consumer has a session").consumers.remove(&id);
        }
    }
}
