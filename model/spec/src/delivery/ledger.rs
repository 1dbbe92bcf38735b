//! What a path has shown so far, kept apart from the broker's own books so as to judge them.

use super::{Action, DEAD, GROUPS_MAX, MAIN, MESSAGES_MAX, Scope, State};
use crate::Set;

/// What the properties of delivery remember.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ledger {
    /// The open exclusive consumers, oldest first.
    pub(super) exclusives: Vec<usize>,
    /// For each group, the open consumer that last received from it while none was exclusive.
    pub(super) owners: [Option<usize>; GROUPS_MAX],
    /// Deliveries from the queue, where they have a limit. A crash forgives all but one.
    pub(super) deliveries: [u8; MESSAGES_MAX],
    pub(super) rejected: Set,
    /// Acknowledged on the queue, and not undone by a crash.
    pub(super) consumed: Set,
    /// All that ever reached the dead-letter queue.
    pub(super) buried: Set,
    pub(super) offences: Offences,
}

/// What the last step did wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Offences {
    pub usurped: bool,
    pub split_group: bool,
    pub disordered_group: bool,
    pub overtook: bool,
    pub stale: bool,
}

impl Ledger {
    pub(super) fn after(&self, scope: &Scope, before: &State, action: Action, now: &State) -> Self {
        let mut next = Self { offences: Offences::default(), ..self.clone() };
        let is_main = |consumer: usize| scope.consumers[consumer].queue == MAIN;
        next.buried |= now.stored[DEAD];
        match action {
            Action::Subscribe(it) if scope.consumers[it].exclusive => next.exclusives.push(it),
            Action::Dispatch(consumer, message) if is_main(consumer) => {
                next.offences = self.judge(scope, before, consumer, message);
                next.deliveries[message] += u8::from(scope.redeliveries.is_some());
                if let (Some(group), []) = (scope.messages[message].group, &self.exclusives[..]) {
                    next.owners[group] = Some(consumer);
                }
            }
            Action::Ack(it, message) if is_main(it) => next.consumed |= Set::of(message),
            Action::Reject(it, message) if is_main(it) => next.rejected |= Set::of(message),
            Action::Lose(consumer) => {
                next.exclusives.retain(|&it| it != consumer);
                next.owners = self.owners.map(|owner| owner.filter(|&it| it != consumer));
            }
            Action::Crash => {
                next.exclusives.clear();
                next.owners = Default::default();
                next.deliveries = self.deliveries.map(|count| count.min(1));
                let undone = before.unsynced.iter().filter(|it| it.queue == MAIN);
                next.consumed -= undone.map(|it| it.message).collect();
            }
            _ => {}
        }
        next
    }

    /// The only consumer that may get this message, if there is such a one.
    pub(super) fn claimant(&self, scope: &Scope, message: usize) -> Option<usize> {
        self.exclusives.first().copied().or_else(|| self.owners[scope.messages[message].group?])
    }

    fn judge(&self, scope: &Scope, state: &State, consumer: usize, message: usize) -> Offences {
        let spec = scope.messages[message];
        let is_anothers = |it| self.claimant(scope, it).is_some_and(|owner| owner != consumer);
        let waiting = (state.ready[MAIN] - state.expired) & scope.selected_by(consumer);
        let precedes = |it: usize| match scope.messages[it].priority {
            level if scope.prioritized && level != spec.priority => level > spec.priority,
            _ => it < message,
        };
        let group = scope.messages_where(|it| it.group.is_some() && it.group == spec.group);
        let elsewhere = group - self.consumed - self.rejected - state.held[consumer];
        let is_shared = self.exclusives.is_empty();
        Offences {
            usurped: !is_shared && is_anothers(message),
            split_group: is_shared && is_anothers(message),
            disordered_group: is_shared && elsewhere.iter().any(|it| it < message),
            overtook: waiting.iter().any(|it| precedes(it) && !is_anothers(it)),
            stale: state.expired.contains(message),
        }
    }
}
