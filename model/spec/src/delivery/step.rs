//! The transition function of delivery.

use std::cmp::Reverse;

use super::{Action, DEAD, MAIN, Removal, Scope, State};
use crate::Set;

pub(super) fn step(scope: &Scope, state: &State, action: Action) -> Option<State> {
    is_possible(scope, state, action).then(|| {
        let mut next = state.clone();
        next.apply(scope, action);
        next
    })
}

fn is_possible(scope: &Scope, state: &State, action: Action) -> bool {
    match action {
        Action::Send(message) => message == state.sent.len(),
        Action::Subscribe(consumer) => !state.used[consumer],
        Action::Dispatch(consumer, message) => state.next_for(scope, consumer) == Some(message),
        Action::Ack(consumer, message) | Action::Reject(consumer, message) => {
            state.held[consumer].contains(message) && !state.is_asking(consumer)
        }
        Action::Lose(consumer) => state.open.contains(&consumer),
        Action::Tick => state.mortal(scope) != state.expired,
        Action::Expire(message) => {
            (state.expired & (state.ready[MAIN] | state.delayed)).contains(message)
        }
        Action::Wake(message) => state.delayed.contains(message),
        Action::Sync => !state.unsynced.is_empty(),
        Action::Crash => !state.crashed,
    }
}

impl State {
    fn apply(&mut self, scope: &Scope, action: Action) {
        match action {
            Action::Send(message) => {
                self.sent |= Set::of(message);
                self.ready[MAIN] |= Set::of(message);
                self.stored[MAIN] |= Set::of(message) & scope.messages_where(|it| it.persistent);
            }
            Action::Subscribe(consumer) => {
                self.used[consumer] = true;
                self.open.push(consumer);
            }
            Action::Dispatch(consumer, message) => self.dispatch(scope, consumer, message),
            Action::Ack(consumer, message) => {
                let (queue, asker) = (scope.consumers[consumer].queue, Some(consumer));
                let removal = Removal { queue, message, buries: false, asker };
                self.held[consumer] -= Set::of(message);
                if scope.crashes { self.unsynced.push(removal) } else { self.store(removal) }
            }
            Action::Reject(consumer, message) => {
                let queue = scope.consumers[consumer].queue;
                self.held[consumer] -= Set::of(message);
                if queue == DEAD || scope.redeliveries.is_none() || self.is_spent(scope, message) {
                    self.kill(scope, queue, message, Some(consumer));
                } else {
                    self.delayed |= Set::of(message);
                }
            }
            Action::Lose(consumer) => self.lose(scope, consumer),
            Action::Tick => self.expired = self.mortal(scope),
            Action::Expire(message) => {
                self.ready[MAIN] -= Set::of(message);
                self.delayed -= Set::of(message);
                self.kill(scope, MAIN, message, None);
            }
            Action::Wake(message) => {
                self.delayed -= Set::of(message);
                self.ready[MAIN] |= Set::of(message);
            }
            Action::Sync => {
                let removal = self.unsynced.remove(0);
                self.store(removal);
            }
            Action::Crash => {
                *self = Self {
                    ready: self.stored,
                    // The disk knows whether a message was delivered, and not how often.
                    deliveries: self.deliveries.map(|count| count.min(1)),
                    crashed: true,
                    sent: self.sent,
                    expired: self.expired,
                    used: self.used,
                    stored: self.stored,
                    ..Self::default()
                };
            }
        }
    }

    fn mortal(&self, scope: &Scope) -> Set {
        self.sent & scope.messages_where(|it| it.expires)
    }

    fn exclusive(&self, scope: &Scope) -> Option<usize> {
        self.open.iter().copied().find(|&it| scope.consumers[it].exclusive)
    }

    /// The one message that this consumer may get now. Which consumer is served is left open.
    fn next_for(&self, scope: &Scope, consumer: usize) -> Option<usize> {
        (self.open.contains(&consumer) && self.has_room(scope, consumer)).then_some(())?;
        if scope.consumers[consumer].queue == DEAD {
            return self.ready[DEAD].iter().next();
        }
        let is_allowed = |&message: &usize| {
            let owner = || self.owners[scope.messages[message].group?];
            self.exclusive(scope).or_else(owner).is_none_or(|it| it == consumer)
        };
        let wanted = (self.ready[MAIN] - self.expired) & scope.selected_by(consumer);
        let rank = |&it: &usize| Reverse(scope.prioritized.then_some(scope.messages[it].priority));
        wanted.iter().filter(is_allowed).min_by_key(rank)
    }

    fn dispatch(&mut self, scope: &Scope, consumer: usize, message: usize) {
        let queue = scope.consumers[consumer].queue;
        self.ready[queue] -= Set::of(message);
        self.held[consumer] |= Set::of(message);
        if queue == MAIN {
            self.deliveries[message] += u8::from(scope.redeliveries.is_some());
            if let (Some(group), None) = (scope.messages[message].group, self.exclusive(scope)) {
                self.owners[group] = Some(consumer);
            }
        }
    }

    fn lose(&mut self, scope: &Scope, consumer: usize) {
        self.open.retain(|&it| it != consumer);
        let askers = self.unsynced.iter_mut().map(|it| &mut it.asker);
        for claim in self.owners.iter_mut().chain(askers) {
            claim.take_if(|it| *it == consumer);
        }
        let queue = scope.consumers[consumer].queue;
        for message in std::mem::take(&mut self.held[consumer]).iter() {
            if queue == MAIN && self.is_spent(scope, message) {
                self.kill(scope, queue, message, None);
            } else {
                self.ready[queue] |= Set::of(message);
            }
        }
    }

    fn is_spent(&self, scope: &Scope, message: usize) -> bool {
        scope.redeliveries.is_some_and(|limit| self.deliveries[message] > limit)
    }

    /// Ends a message that nobody consumed. No dead letter is made of a dead letter.
    fn kill(&mut self, scope: &Scope, queue: usize, message: usize, asker: Option<usize>) {
        let buries = queue == MAIN && scope.messages[message].persistent;
        self.unsynced.push(Removal { queue, message, buries, asker });
    }

    fn store(&mut self, Removal { queue, message, buries, .. }: Removal) {
        self.stored[queue] -= Set::of(message);
        if buries {
            self.stored[DEAD] |= Set::of(message);
            self.ready[DEAD] |= Set::of(message);
        }
    }
}
