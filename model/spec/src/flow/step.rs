//! The transition function of flow control.

use super::{Action, Frame, Scope, State, WhenFull};
use crate::Set;

pub(super) fn step(scope: &Scope, state: &State, action: Action) -> Option<State> {
    let mut next = state.clone();
    match action {
        Action::Produce(producer) => next.produce(scope, producer)?,
        Action::GiveUp(producer) => {
            let has_begun = !(state.sent & scope.sent_by(producer)).is_empty();
            (has_begun && state.may_end(scope, producer)).then_some(())?;
            next.ending[producer] = true;
            next.write(scope.producers[producer].connection, Frame::Rollback(producer))?;
        }
        Action::Consume(queue) => next.consume(scope, queue)?,
        Action::Read(connection) => {
            let is_reading = state.parked_on(scope, connection) < scope.parked_max;
            let frame = *state.wires[connection].first().filter(|_| is_reading)?;
            next.wires[connection].remove(0);
            next.read(scope, frame);
        }
        Action::Resume(producer) => {
            let frame = state.parked[producer].first().filter(|&&it| state.has_room(scope, it))?;
            next.parked[producer].remove(0);
            next.admit(scope, producer, *frame);
        }
        Action::TimeOut(producer) => {
            let frame = *state.parked[producer].first()?;
            // A transaction may itself hold the room that it waits for.
            let may_deadlock = match frame {
                Frame::Commit(_) => !state.acks_of(scope, producer).is_empty(),
                _ => scope.producers[producer].transacted,
            };
            let has_deadline = may_deadlock || scope.when_full == WhenFull::FailLater;
            (has_deadline && !state.has_room(scope, frame)).then_some(())?;
            next.parked[producer].remove(0);
            next.refuse(scope, producer, frame);
        }
        Action::Lose(connection) => {
            next.lost.replace(connection).is_none().then_some(())?;
            next.wires[connection].clear();
            for producer in scope.producers_on(connection) {
                next.abort(scope, producer);
            }
        }
    }
    Some(next)
}

/// The clients.
impl State {
    fn write(&mut self, connection: usize, frame: Frame) -> Option<()> {
        (self.lost != Some(connection)).then(|| self.wires[connection].push(frame))
    }

    fn may_end(&self, scope: &Scope, producer: usize) -> bool {
        scope.producers[producer].transacted && !self.ending[producer] && !self.ended[producer]
    }

    fn produce(&mut self, scope: &Scope, producer: usize) -> Option<()> {
        let (spec, own) = (scope.producers[producer], scope.sent_by(producer));
        let unanswered = (own & self.sent) - self.accepted - self.refused - self.staged;
        let has_window = spec.window.is_none_or(|window| unanswered.len() < window);
        (has_window && !self.ending[producer] && !self.ended[producer]).then_some(())?;
        if let Some(message) = (own - self.sent).iter().next() {
            self.sent |= Set::of(message);
            return self.write(spec.connection, Frame::Send(message));
        }
        spec.transacted.then(|| self.ending[producer] = true)?;
        self.write(spec.connection, Frame::Commit(producer))
    }

    fn consume(&mut self, scope: &Scope, queue: usize) -> Option<()> {
        let spec = scope.queues[queue];
        let is_free = |&message: &usize| {
            let acks = [Frame::Ack(message), Frame::TransactedAck(message)];
            !self.frames().any(|it| acks.contains(&it))
        };
        let unsettled = (self.queued() & scope.sent_to(queue)) - self.staged_acks;
        let message = unsettled.iter().find(is_free)?;
        let is_in_tx = spec.acks_with.is_some_and(|it| self.may_end(scope, it));
        let ack = if is_in_tx { Frame::TransactedAck } else { Frame::Ack };
        self.write(spec.connection, ack(message))
    }
}

/// The broker.
impl State {
    /// Only sends and commits can wait. Every other frame passes those that do.
    fn read(&mut self, scope: &Scope, frame: Frame) {
        match frame {
            Frame::Send(message) => self.offer(scope, scope.messages[message].producer, frame),
            Frame::Commit(producer) => self.offer(scope, producer, frame),
            Frame::Rollback(producer) => self.abort(scope, producer),
            Frame::Ack(message) => self.release(scope, message),
            Frame::TransactedAck(message) => {
                let producer = scope.queues[scope.messages[message].queue].acks_with;
                if producer.is_some_and(|it| !self.ended[it]) {
                    self.staged_acks |= Set::of(message);
                }
            }
        }
    }

    fn offer(&mut self, scope: &Scope, producer: usize, frame: Frame) {
        if self.ended[producer] {
            return;
        }
        if self.is_oversized(scope, frame) {
            self.refuse(scope, producer, frame);
        } else if self.parked[producer].is_empty() && self.has_room(scope, frame) {
            self.admit(scope, producer, frame);
        } else if scope.when_full == WhenFull::Fail {
            self.refuse(scope, producer, frame);
        } else {
            self.parked[producer].push(frame);
        }
    }

    /// Whether it is a transacted send for which no consumer could make room.
    fn is_oversized(&self, scope: &Scope, frame: Frame) -> bool {
        let Frame::Send(message) = frame else { return false };
        let spec = scope.messages[message];
        let alike = self.staged & scope.messages_where(|it| *it == spec);
        let is_strict = scope.flow_control && scope.when_full == WhenFull::Fail;
        scope.producers[spec.producer].transacted
            && (self.staged.len() >= scope.memory_limit
                || (is_strict && alike.len() >= scope.queue_limit))
    }

    fn has_room(&self, scope: &Scope, frame: Frame) -> bool {
        let has_memory = self.usage.memory < scope.memory_limit;
        let fits = |message: usize| {
            let queue = scope.messages[message].queue;
            if pages(scope, queue) {
                self.usage.disk < scope.disk_limit
            } else {
                self.usage.queues[queue] < scope.queue_limit
            }
        };
        match frame {
            Frame::Send(it) if scope.producers[scope.messages[it].producer].transacted => {
                has_memory
            }
            Frame::Send(message) => fits(message) && (has_memory || !scope.flow_control),
            // Its messages are in memory already, and any room at all admits them together.
            Frame::Commit(producer) => scope.sent_by(producer).iter().all(fits),
            Frame::Ack(_) | Frame::TransactedAck(_) | Frame::Rollback(_) => true,
        }
    }

    fn admit(&mut self, scope: &Scope, producer: usize, frame: Frame) {
        match frame {
            Frame::Send(message) if scope.producers[producer].transacted => {
                self.staged |= Set::of(message);
                self.usage.memory += 1;
            }
            Frame::Send(message) => self.enqueue(scope, message),
            _ => {
                let (sends, acks) = self.end(scope, producer);
                acks.iter().for_each(|it| self.release(scope, it));
                sends.iter().for_each(|it| self.enqueue(scope, it));
            }
        }
    }

    fn refuse(&mut self, scope: &Scope, producer: usize, frame: Frame) {
        match frame {
            Frame::Send(it) if !scope.producers[producer].transacted => self.refused |= Set::of(it),
            _ => self.abort(scope, producer),
        }
    }

    /// Drops all that the producer has asked for and not been granted.
    fn abort(&mut self, scope: &Scope, producer: usize) {
        self.end(scope, producer);
        self.parked[producer].clear();
        self.refused |= (self.sent & scope.sent_by(producer)) - self.accepted;
    }

    /// Takes away a transaction's sends and acks.
    fn end(&mut self, scope: &Scope, producer: usize) -> (Set, Set) {
        let (sends, acks) = (self.staged & scope.sent_by(producer), self.acks_of(scope, producer));
        self.ended[producer] = true;
        self.staged -= sends;
        self.staged_acks -= acks;
        self.usage.memory -= sends.len();
        (sends, acks)
    }

    fn acks_of(&self, scope: &Scope, producer: usize) -> Set {
        let joins = |queue: usize| scope.queues[queue].acks_with == Some(producer);
        self.staged_acks & scope.messages_where(|it| joins(it.queue))
    }

    fn enqueue(&mut self, scope: &Scope, message: usize) {
        let (queue, usage) = (scope.messages[message].queue, &mut self.usage);
        let is_tight =
            usage.queues[queue] >= scope.queue_limit || 2 * usage.memory >= scope.memory_limit;
        self.accepted |= Set::of(message);
        if pages(scope, queue) && is_tight {
            self.on_disk |= Set::of(message);
            usage.disk += 1;
        } else {
            self.in_memory |= Set::of(message);
            usage.queues[queue] += 1;
            usage.memory += 1;
        }
    }

    fn release(&mut self, scope: &Scope, message: usize) {
        if self.on_disk.contains(message) {
            self.usage.disk -= 1;
        } else {
            self.usage.queues[scope.messages[message].queue] -= 1;
            self.usage.memory -= 1;
        }
        self.in_memory -= Set::of(message);
        self.on_disk -= Set::of(message);
        self.consumed |= Set::of(message);
    }
}

fn pages(scope: &Scope, queue: usize) -> bool {
    scope.queues[queue].pages || !scope.flow_control
}
