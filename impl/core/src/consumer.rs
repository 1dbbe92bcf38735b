//! Consumers, and the messages that they hold until those are settled or returned.

use std::collections::VecDeque;

use refmq_terms::{AckMode, ConnectionId, ConsumerId, SessionId, stored::Sequence};

use crate::{
    Core, Event, Refusal, Seen, Subscribe,
    backlog::{BacklogKey, Entry},
    connection::SessionKey,
    dispatch::{READ_AHEAD_COUNT, Standing},
    limits::within,
    pull::Pull,
};

/// A message that a consumer was dispatched and has not settled.
pub(crate) struct Held {
    pub(crate) entry: Entry,
    /// Its place in the order of all the core's dispatches.
    pub(crate) turn: u64,
    pub(crate) seen: bool,
    /// How many open transactions have acknowledged it.
    pub(crate) claims: u32,
}

pub(crate) struct Consumer {
    pub(crate) session: SessionKey,
    pub(crate) backlog: BacklogKey,
    pub(crate) mode: AckMode,
    /// A closed consumer stays for as long as it holds messages.
    pub(crate) closed: bool,
    pub(crate) standing: Standing,
    pub(crate) pull: Option<Pull>,
    /// In the order of their turns.
    pub(crate) held: VecDeque<Held>,
    prefetch: u32,
    unseen: usize,
}

impl Consumer {
    pub(crate) fn has_room(&self) -> bool {
        self.unseen < self.prefetch as usize || self.pull.is_some()
    }

    pub(crate) fn hold(&mut self, entry: Entry, turn: u64) {
        self.held.push_back(Held { entry, turn, seen: false, claims: 0 });
        self.unseen += 1;
    }

    pub(crate) fn index_of(&self, message: Sequence) -> Result<usize, Refusal> {
        // Only a redelivery puts the messages out of order, and makes the slow search necessary.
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

    pub(crate) fn subscribe(&mut self, id: ConnectionId, new: &Subscribe) -> Result<(), Refusal> {
        let session = SessionKey(id, new.session);
        within!(self.limits, consumers_max, self.session(session)?.consumers.len() + 1)?;
        if self.consumers.contains_key(&new.consumer) {
            return Err(Refusal::IdInUse);
        }
        let key = self.backlog_for(id, new)?;
        self.backlogs[key].consumers += 1;
        self.backlogs[key].open_consumers += 1;
        self.session_mut(session)?.consumers.insert(new.consumer);
        let consumer = Consumer {
            session,
            backlog: key,
            mode: new.mode,
            closed: false,
            standing: Standing::Idle,
            pull: None,
            held: VecDeque::new(),
            prefetch: new.prefetch,
            unseen: 0,
        };
        self.consumers.insert(new.consumer, consumer);
        self.wake(new.consumer);
        Ok(())
    }

    pub(crate) fn close_consumer(&mut self, id: ConsumerId, seen: Seen) {
        self.end_pull(id);
        self.withdraw(id);
        let consumer = self.consumer_mut(id);
        if std::mem::replace(&mut consumer.closed, true) {
            return;
        }
        if seen == Seen::Unknown {
            (0..consumer.held.len()).for_each(|index| consumer.see(index));
        }
        let key = consumer.backlog;
        let backlog = &mut self.backlogs[key];
        backlog.open_consumers -= 1;
        if backlog.open_consumers == 0 {
            for entry in backlog.entries.iter_mut().take(READ_AHEAD_COUNT) {
                self.bodies.page_out_if_crowded(entry);
            }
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
            if !consumer.closed && !consumer.held.is_empty() {
                self.post(session.0, Default::default(), Event::Recall(id));
            }
            self.give_back(id, |held| held.claims == 0);
        }
        Ok(())
    }

    /// Puts these of a consumer's messages back in their backlog, the seen ones flagged.
    pub(crate) fn give_back(&mut self, id: ConsumerId, chosen: impl Fn(&Held) -> bool) {
        let consumer = self.consumers.get_mut(&id).expect("the consumer is present");
        let mut returned = Vec::new();
        consumer.held.retain(|held| {
            if !chosen(held) {
                return true;
            }
            let redeliveries = held.entry.redeliveries.saturating_add(held.seen.into());
            let mut entry = Entry { redeliveries, ..held.entry };
            self.bodies.page_out_if_crowded(&mut entry);
            returned.push(entry);
            consumer.unseen -= usize::from(!held.seen);
            false
        });
        self.backlogs[consumer.backlog].restore(returned);
        self.after_letting_go(id);
    }

    /// Offers a consumer more, now that it holds less, or forgets one that is closed and empty.
    pub(crate) fn after_letting_go(&mut self, id: ConsumerId) {
        self.wake(id);
        let Consumer { closed, session, backlog, ref held, .. } = self.consumers[&id];
        if closed && held.is_empty() {
            self.consumers.remove(&id);
            self.backlogs[backlog].consumers -= 1;
            self.session_mut(session).expect("a consumer has a session").consumers.remove(&id);
        }
    }
}
