//! Dispatch: a backlog's first message goes to the next of its consumers that has room.
//!
//! A request only touches backlogs. They are dispatched once it is whole and answered, so a commit
//! is never seen in part, and a closing session is never offered its own messages.

use std::mem;

use refmq_terms::{
    AckMode, ConnectionId, ConsumerId,
    stored::{BatchId, Record},
};

use crate::{
    Core, Delivery, Event, Message,
    backlog::{BacklogKey, Residence},
    bodies::Waiter,
};

/// The most entries that one backlog reads ahead.
pub(crate) const READ_AHEAD_COUNT: usize = 1024;
/// Reading goes on once fewer than this many are left, so the store gets runs and not single loads.
const READ_AHEAD_LOW_COUNT: usize = 256;
/// One backlog reads ahead by at most this fraction of the cache.
const READ_AHEAD_SHARE: usize = 16;
/// New messages stay cached in a backlog that is within this fraction of the cache.
const BACKLOG_SHARE: usize = 8;

/// Which line a consumer stands in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// None: its prefetch is full, or it is closed.
    Idle,
    /// Its backlog's, for a message.
    Ready,
    /// Its connection's, for room in the outbox.
    Starved,
}

impl Core {
    /// Lists a backlog for dispatch.
    pub(crate) fn touch(&mut self, key: BacklogKey) {
        if !mem::replace(&mut self.backlogs[key].touched, true) {
            self.touched.push_back(key);
        }
    }

    /// Puts a consumer that may have room in line for a message.
    pub(crate) fn wake(&mut self, id: ConsumerId) {
        let consumer = self.consumer_mut(id);
        let key = consumer.backlog;
        if consumer.standing == Standing::Idle && !consumer.closed {
            consumer.standing = Standing::Ready;
            self.backlogs[key].ready.push_back(id);
        }
        self.touch(key);
    }

    /// Takes a consumer out of the line that it stands in.
    pub(crate) fn withdraw(&mut self, id: ConsumerId) {
        let consumer = self.consumer_mut(id);
        let (key, connection) = (consumer.backlog, consumer.session.0);
        let line = match mem::replace(&mut consumer.standing, Standing::Idle) {
            Standing::Idle => return,
            Standing::Ready => &mut self.backlogs[key].ready,
            Standing::Starved => &mut self.connection_mut(connection).starved,
        };
        let place = line.iter().position(|&other| other == id).expect("it stands in this line");
        line.remove(place);
    }

    /// Gives the room in an outbox to its starved consumers. One that fills it goes to the back.
    pub(crate) fn written(&mut self, id: ConnectionId, unwritten_bytes: usize) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        connection.outbox.written(unwritten_bytes, self.now);
        while let connection = &self.connections[&id]
            && !connection.outbox.is_full()
            && let Some(&consumer) = connection.starved.front()
        {
            self.withdraw(consumer);
            self.wake(consumer);
            self.dispatch_touched(BatchId(0));
        }
    }

    /// Dispatches every touched backlog. What was just appended must not be seen before `gate`.
    pub(crate) fn dispatch_touched(&mut self, gate: BatchId) {
        while let Some(key) = self.touched.pop_front() {
            let backlog = &mut self.backlogs[key];
            backlog.touched = false;
            let appended = mem::take(&mut backlog.appended);
            if appended > 0 {
                backlog.gate = backlog.gate.max(gate);
            }
            while let Some((consumer, message)) = self.next_delivery(key) {
                self.deliver(key, consumer, message);
            }
            self.page_out_tail(key, appended);
            self.answer_expired_pulls(key);
            self.retire_if_unused(key);
        }
    }

    fn next_delivery(&mut self, key: BacklogKey) -> Option<(ConsumerId, Message)> {
        let first = self.backlogs[key].entries.front()?.message;
        let consumer = self.next_consumer(key)?;
        self.read_ahead(key);
        let Some(message) = self.bodies.get(first) else {
            self.bodies.wake_when_loaded(first, Waiter::Backlog(key));
            return None;
        };
        Some((consumer, message.clone()))
    }

    /// The first consumer in line that can take a message. Those before it leave the line.
    fn next_consumer(&mut self, key: BacklogKey) -> Option<ConsumerId> {
        loop {
            let id = *self.backlogs[key].ready.front()?;
            let consumer = self.consumers.get_mut(&id).expect("a consumer in line is present");
            let connection = self.connections.get_mut(&consumer.session.0).expect("it is open");
            if !consumer.has_room() {
                consumer.standing = Standing::Idle;
            } else if connection.outbox.is_full() {
                consumer.standing = Standing::Starved;
                connection.starved.push_back(id);
            } else {
                return Some(id);
            }
            self.backlogs[key].ready.pop_front();
        }
    }

    fn deliver(&mut self, key: BacklogKey, id: ConsumerId, message: Message) {
        self.end_pull(id);
        self.note_progress(key);
        let consumer = self.consumers.get_mut(&id).expect("a consumer in line is present");
        let connection = consumer.session.0;
        let backlog = &mut self.backlogs[key];
        backlog.ready.rotate_left(1);
        let mut entry = backlog.pop().expect("there is a message to deliver");
        let mut gate = backlog.gate;
        if consumer.mode == AckMode::Presettled {
            self.consume(key, &entry);
        } else {
            if entry.is_stored() && !mem::replace(&mut entry.marked, true) {
                let backlog = backlog.stored_as.expect("stored entries are declared");
                self.ledger.write(Record::Mark { backlog, message: entry.message });
            }
            self.bodies.page_out_if_crowded(&mut entry);
            self.turns += 1;
            consumer.hold(entry, self.turns);
        }
        if entry.is_stored() {
            // Also when it was marked before, for that mark may not be durable yet.
            gate = self.ledger.latest();
        }
        let (sequence, redeliveries) = (entry.message, entry.redeliveries);
        let delivery = Delivery { consumer: id, sequence, redeliveries, message };
        self.post(connection, gate, Event::Deliver(delivery));
    }

    /// Pages in a backlog's first message, and as many behind it as the cache allows.
    fn read_ahead(&mut self, key: BacklogKey) {
        let entries = &mut self.backlogs[key].entries;
        let is_paged = |at| entries.get(at).is_some_and(|e| e.residence == Residence::Paged);
        if !is_paged(0) && !is_paged(READ_AHEAD_LOW_COUNT) {
            return;
        }
        let cache_max_bytes = self.bodies.cache_max_bytes;
        let mut ahead_bytes = 0;
        for entry in entries.iter_mut().take(READ_AHEAD_COUNT) {
            self.bodies.page_in(entry);
            ahead_bytes += entry.footprint();
            if ahead_bytes >= cache_max_bytes / READ_AHEAD_SHARE
                || self.bodies.cached_bytes >= cache_max_bytes
            {
                break;
            }
        }
    }

    /// Drops the bodies of new entries that will not be dispatched soon.
    fn page_out_tail(&mut self, key: BacklogKey, appended: usize) {
        let backlog = &mut self.backlogs[key];
        let is_long = backlog.waiting_bytes > self.bodies.cache_max_bytes / BACKLOG_SHARE;
        for entry in backlog.entries.iter_mut().rev().take(appended) {
            if is_long {
                self.bodies.page_out(entry);
            } else {
                self.bodies.page_out_if_crowded(entry);
            }
        }
    }
}
