//! Dispatch: the next of a backlog's consumers that has room gets the first message that it may.
//!
//! A request only touches backlogs. They are dispatched once it is whole and answered, so a commit
//! is never seen in part, and a closing session is never offered its own messages.

use std::mem;

use refmq_terms::{
    AckMode, ConnectionId, ConsumerId,
    stored::{BatchId, Record},
};

use crate::{
    Core, Delivery, Effect, Event, Message, Warning,
    backlog::{BacklogKey, Kind},
    bodies::Waiter,
    dead_letter::Cause,
    entry::{Entry, Rank},
    line::Standing,
};

impl Core {
    /// Lists a backlog for dispatch.
    pub(crate) fn touch(&mut self, key: BacklogKey) {
        if !mem::replace(&mut self.backlogs[key].touched, true) {
            self.touched.push_back(key);
        }
    }

    /// Puts a consumer that may have room back in line. One that is away from several backlogs
    /// returns to one at a time, for as long as its room lasts.
    pub(crate) fn wake(&mut self, id: ConsumerId) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        if !consumer.starved
            && consumer.has_room()
            && let Some(key) = consumer.away.pop_front()
        {
            if !consumer.away.is_empty() {
                self.waking.push_back(id);
            }
            self.backlogs[key].line.rejoin(id);
            self.touch(key);
        }
    }

    /// Gives the room in an outbox to its starved consumers. One that fills it goes to the back.
    pub(crate) fn written(&mut self, id: ConnectionId, unwritten_bytes: usize) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        connection.outbox.written(unwritten_bytes, self.now);
        while let connection = self.connection_mut(id)
            && !connection.outbox.is_full()
            && let Some(consumer) = connection.starved.pop_front()
        {
            self.consumer_mut(consumer).starved = false;
            self.wake(consumer);
            self.dispatch_touched(BatchId(0));
        }
    }

    /// Dispatches every touched backlog. What was just appended must not be seen before `gate`.
    pub(crate) fn dispatch_touched(&mut self, gate: BatchId) {
        loop {
            if let Some(key) = self.touched.pop_front() {
                if self.backlogs.contains(key) {
                    self.dispatch(key, gate);
                }
            } else if let Some(id) = self.waking.pop_front() {
                self.wake(id);
            } else if self.bodies.woken.is_empty() {
                return self.answer_expired_pulls();
            } else {
                for waiter in mem::take(&mut self.bodies.woken) {
                    match waiter {
                        Waiter::Backlog(key) if self.backlogs.contains(key) => {
                            self.backlogs[key].line.rouse();
                            self.touch(key);
                        }
                        Waiter::Backlog(_) => {}
                        Waiter::Request => self.flow.changed = true,
                    }
                }
            }
        }
    }

    fn dispatch(&mut self, key: BacklogKey, gate: BatchId) {
        let backlog = &mut self.backlogs[key];
        backlog.touched = false;
        if mem::take(&mut backlog.appended) {
            backlog.gate = backlog.gate.max(gate);
        }
        if backlog.has_timers() {
            self.run_timers(key);
        }
        while let backlog = &mut self.backlogs[key]
            && (!backlog.entries.is_empty() || backlog.line.has_browsers())
            && let Some(id) = backlog.line.first_ready()
        {
            if backlog.line.has_browsers() && backlog.line.tap(id).browse.is_some() {
                self.browse(key, id);
            } else if backlog.line.exclusive_owner().is_some_and(|owner| owner != id) {
                backlog.line.set_aside(Standing::Standby);
            } else if self.can_take(key, id) && !self.take_turn(key, id) {
                break;
            }
        }
        self.drop_excess(key);
        self.page_out_fresh(key);
        self.set_alarm(key);
        self.retire_if_unused(key);
    }

    /// Whether the first consumer in line has room. If not, it leaves the line.
    pub(crate) fn can_take(&mut self, key: BacklogKey, id: ConsumerId) -> bool {
        let consumer = self.consumers.get_mut(&id).expect("a consumer in line is present");
        let connection = self.connections.get_mut(&consumer.session.0).expect("it is open");
        if consumer.has_room() {
            if !connection.outbox.is_full() {
                return true;
            } else if !mem::replace(&mut consumer.starved, true) {
                connection.starved.push_back(id);
            }
        }
        consumer.away.push_back(key);
        self.backlogs[key].line.set_aside(Standing::Away);
        false
    }

    /// Shows the first consumer in line its next entry, and says whether dispatch can go on.
    fn take_turn(&mut self, key: BacklogKey, id: ConsumerId) -> bool {
        let backlog = &mut self.backlogs[key];
        let Some(rank) = backlog.line.next_for(id, &mut backlog.entries) else {
            backlog.line.set_aside(Standing::CaughtUp);
            return true;
        };
        self.read_ahead(key, rank);
        let Some(message) = self.body_for(key, rank.message) else {
            let line = &mut self.backlogs[key].line;
            if line.is_in_step() {
                return false;
            }
            line.set_aside(Standing::Loading);
            return true;
        };
        let backlog = &mut self.backlogs[key];
        let entry = *backlog.entries.get_mut(rank).expect("it was just found");
        let (is_queue, may_have_group) =
            (matches!(backlog.kind, Kind::Queue), backlog.may_have_groups);
        let expires_ms = if entry.expires() { message.head().expires_ms } else { 0 };
        if self.has_expired(expires_ms) {
            self.bury_waiting(key, rank, &message, Cause::Expired);
        } else if self.is_exhausted(key, &entry, &message) {
            self.bury_waiting(key, rank, &message, Cause::Exhausted);
        } else if !is_queue
            || (self.consumers[&id].filter.selects_entry(&message, &entry, &self.id_prefix)
                && (!may_have_group || self.group_allows(key, id, &entry, &message)))
        {
            self.deliver(key, id, rank, message, expires_ms);
        } else {
            self.backlogs[key].line.pass_over(id, rank);
            self.backlogs[key].fresh.push(rank);
        }
        true
    }

    fn deliver(
        &mut self,
        key: BacklogKey,
        id: ConsumerId,
        rank: Rank,
        message: Message,
        expires_ms: u64,
    ) {
        self.note_progress(key);
        let consumer = &self.consumers[&id];
        let (connection, mode) = (consumer.session.0, consumer.mode);
        let backlog = &mut self.backlogs[key];
        backlog.line.rotate();
        let mut entry = backlog.take(rank, expires_ms);
        let mut gate = backlog.gate;
        if mode == AckMode::Presettled {
            self.consume(key, &entry);
        } else {
            backlog.held_count += 1;
            if entry.is_stored() && !mem::replace(&mut entry.marked, true) {
                let backlog = backlog.stored_as.expect("stored entries are declared");
                self.ledger.write(Record::Mark { backlog, message: entry.message });
            }
            self.page_out_if_crowded(key, &mut entry);
        }
        self.hand_over(key, id, entry, expires_ms);
        if entry.is_stored() {
            // Also when it was marked before, for that mark may not be durable yet.
            gate = self.ledger.latest();
        }
        let first_of_group = self.note_group(key, rank, &message);
        let (sequence, redeliveries) = (entry.message, entry.redeliveries);
        let delivery = Delivery { consumer: id, sequence, redeliveries, first_of_group, message };
        self.post(connection, gate, Event::Deliver(delivery));
    }

    /// Counts a delivery against a consumer's pull and its prefetch.
    pub(crate) fn hand_over(
        &mut self,
        key: BacklogKey,
        id: ConsumerId,
        entry: Entry,
        expires_ms: u64,
    ) {
        self.turns += 1;
        let consumer = self.consumers.get_mut(&id).expect("a consumer in line is present");
        if consumer.mode != AckMode::Presettled {
            consumer.hold(key, entry, expires_ms, self.turns);
        }
        if consumer.pull.is_some() {
            self.end_pull(id);
        }
    }

    /// Drops a slow subscriber's oldest messages, if its policy has a pending-message limit.
    fn drop_excess(&mut self, key: BacklogKey) {
        let backlog = &self.backlogs[key];
        let (Some(limit), &Kind::Subscriber(_, id)) = (backlog.policy.pending_limit, &backlog.kind)
        else {
            return;
        };
        let Some(consumer) = self.consumers.get(&id) else { return };
        // What only a full socket holds back would be in the prefetch, on ActiveMQ.
        let allowed = limit.messages(consumer.prefetch) as usize + consumer.free_places();
        while let backlog = &mut self.backlogs[key]
            && backlog.entries.len() > allowed
        {
            let rank = backlog.entries.first_from(Rank::default()).expect("there are many");
            let entry = backlog.take(rank, 0);
            if backlog.expiries.len() > 2 * allowed + 1 {
                let entries = &mut backlog.entries;
                backlog.expiries.retain(|&(_, m)| entries.get_mut(entries.rank(m)).is_some());
            }
            if !mem::replace(&mut backlog.has_dropped, true) {
                self.effects.push_back(Effect::Warn(Warning::Dropping(backlog.source.clone())));
            }
            self.consume(key, &entry);
        }
    }
}
