//! What delivery promises.

use super::{Action, DEAD, Ledger, MAIN, Scope, State};
use crate::{Invariant, Set, Study};

pub(super) const INVARIANTS: &[Invariant<Scope>] = &[
    Invariant {
        name: "only-selected",
        statement: "A consumer gets only what it selects.",
        witness: "a consumer with room leaves a message that it does not select",
        always: |Study { scope, .. }, (state, _)| {
            state.open.iter().all(|&it| state.held[it].within(scope.selected_by(it)))
        },
        sometimes: |Study { scope, .. }, (state, _)| {
            hungry(scope, state).any(|it| !state.ready[MAIN].within(scope.selected_by(it)))
        },
    },
    Invariant {
        name: "nothing-stranded",
        statement: "When the broker can do no more, no message waits for a consumer that has \
                    room, selects it and may have it, and none waits after its expiry.",
        witness: "a consumer holds a message from behind one that still waits",
        always: |study, (state, ledger)| {
            let (scope, waiting) = (&study.scope, state.ready[MAIN] | state.delayed);
            let is_owed = |consumer| {
                let mut wanted = (waiting & scope.selected_by(consumer)).iter();
                wanted.any(|it| ledger.claimant(scope, it).is_none_or(|owner| owner == consumer))
            };
            (!hungry(scope, state).any(is_owed) && (waiting & state.expired).is_empty())
                || study.possible(state, Action::is_brokers).is_some()
        },
        sometimes: |Study { scope, .. }, (state, _)| {
            let first = state.ready[MAIN].iter().next();
            first.is_some_and(|first| held(scope, state).iter().any(|it| it > first))
        },
    },
    Invariant {
        name: "exclusive",
        statement: "While there are exclusive consumers, only the oldest gets messages.",
        witness: "an exclusive consumer holds a message after another has gone",
        always: |_, (_, ledger)| !ledger.offences.usurped,
        sometimes: |Study { scope, .. }, (state, ledger)| {
            ledger.exclusives.iter().any(|&it| !state.held[it].is_empty())
                && gone(scope, state).any(|it| scope.consumers[it].exclusive)
        },
    },
    Invariant {
        name: "one-owner",
        statement: "A group stays with one consumer for as long as that lasts.",
        witness: "a message waits for its group's owner while a rival has room",
        always: |_, (_, ledger)| !ledger.offences.split_group,
        sometimes: |Study { scope, .. }, (state, ledger)| {
            let mut owners = state.ready[MAIN].iter().filter_map(|it| ledger.claimant(scope, it));
            ledger.exclusives.is_empty()
                && owners.any(|owner| hungry(scope, state).any(|it| it != owner))
        },
    },
    Invariant {
        name: "group-order",
        statement: "A consumer gets a group's message only if it holds each earlier one that is \
                    not settled.",
        witness: "two messages of a group wait, and a consumer has gone",
        always: |_, (_, ledger)| !ledger.offences.disordered_group,
        sometimes: |Study { scope, .. }, (state, _)| {
            (state.ready[MAIN] & scope.messages_where(|it| it.group == Some(0))).len() > 1
                && gone(scope, state).next().is_some()
        },
    },
    Invariant {
        name: "priority-order",
        statement: "Of the messages that a consumer may have, it gets the oldest of the highest \
                    priority. Priority counts only where the queue is set up so.",
        witness: "an urgent message waits behind an ordinary one in a prioritized queue",
        always: |_, (_, ledger)| !ledger.offences.overtook,
        sometimes: |Study { scope, .. }, (state, _)| {
            let levels = state.ready[MAIN].iter().map(|it| scope.messages[it].priority);
            scope.prioritized && !levels.is_sorted_by(|earlier, later| earlier >= later)
        },
    },
    Invariant {
        name: "no-stale-delivery",
        statement: "An expired message is not dispatched.",
        witness: "an expired message waits while a consumer has room",
        always: |_, (_, ledger)| !ledger.offences.stale,
        sometimes: |Study { scope, .. }, (state, _)| {
            !(state.ready[MAIN] & state.expired).is_empty() && hungry(scope, state).next().is_some()
        },
    },
    Invariant {
        name: "one-fate",
        statement: "A persistent message is queued, consumed or a dead letter: exactly one of these.",
        witness: "after a crash, one message is consumed and another is a dead letter",
        always: |Study { scope, .. }, (state, ledger)| {
            let dead = dying(state).collect::<Set>() | ledger.buried;
            let places =
                [state.ready[MAIN], state.delayed, held(scope, state), ledger.consumed, dead];
            let mut persistent = (state.sent & scope.messages_where(|it| it.persistent)).iter();
            persistent.all(|message| places.iter().filter(|it| it.contains(message)).count() == 1)
        },
        sometimes: |_, (state, ledger)| {
            state.crashed && !ledger.consumed.is_empty() && !ledger.buried.is_empty()
        },
    },
    Invariant {
        name: "only-dead",
        statement: "Only a persistent message that has expired, or has come back for the last \
                    time, becomes a dead letter.",
        witness: "a message that has not expired is about to be a dead letter",
        always: |Study { scope, .. }, (state, ledger)| {
            dying(state).all(|it| {
                scope.messages[it].persistent
                    && (state.expired.contains(it) || is_spent(scope, ledger, it))
            })
        },
        sometimes: |_, (state, _)| dying(state).any(|it| !state.expired.contains(it)),
    },
    Invariant {
        name: "dead-once",
        statement: "A message becomes a dead letter at most once, so dead-lettering ends.",
        witness: "a dead letter has left the dead-letter queue",
        always: |_, (state, ledger)| {
            let fresh = dying(state).collect::<Set>() - ledger.buried;
            fresh.len() == dying(state).count()
        },
        sometimes: |_, (state, ledger)| !ledger.buried.within(state.stored[DEAD]),
    },
    Invariant {
        name: "redelivery-limit",
        statement: "A message is delivered again no more often than its limit. A crash counts \
                    its deliveries so far as one.",
        witness: "a consumer holds a message for the last time",
        always: |Study { scope, .. }, (_, ledger)| {
            let limit = scope.redeliveries.unwrap_or(0);
            ledger.deliveries.iter().all(|&count| count <= limit + 1)
        },
        sometimes: |Study { scope, .. }, (state, ledger)| {
            scope.redeliveries.is_some()
                && held(scope, state).iter().any(|it| is_spent(scope, ledger, it))
        },
    },
];

/// The queue's open consumers.
fn consumers(scope: &Scope, state: &State) -> impl Iterator<Item = usize> {
    state.open.iter().copied().filter(|&it| scope.consumers[it].queue == MAIN)
}

fn hungry(scope: &Scope, state: &State) -> impl Iterator<Item = usize> {
    consumers(scope, state).filter(|&it| state.has_room(scope, it))
}

fn gone(scope: &Scope, state: &State) -> impl Iterator<Item = usize> {
    (0..scope.consumers.len()).filter(|it| state.used[*it] && !state.open.contains(it))
}

fn held(scope: &Scope, state: &State) -> Set {
    consumers(scope, state).map(|it| state.held[it]).sum()
}

/// The message of each write that will make a dead letter.
fn dying(state: &State) -> impl Iterator<Item = usize> {
    state.unsynced.iter().filter(|it| it.buries).map(|it| it.message)
}

fn is_spent(scope: &Scope, ledger: &Ledger, message: usize) -> bool {
    match scope.redeliveries {
        Some(limit) => ledger.deliveries[message] > limit,
        None => ledger.rejected.contains(message),
    }
}
