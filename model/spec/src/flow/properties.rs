//! What flow control promises. Sizes are counted from the messages, not from the broker's totals.

use super::{Action, CAST_MAX, Frame, Scope, State, Usage, WhenFull};
use crate::{Invariant, Set, Study};

pub(super) const INVARIANTS: &[Invariant<Scope>] = &[
    Invariant {
        name: "within-limits",
        statement: "Usage stays within each limit. Only a commit overshoots a queue's or the \
                    disk's, and by less than its size.",
        witness: "a frame is parked at a limit",
        always: |Study { scope, .. }, (state, ())| {
            let slack = committed(scope, state).map(Set::len).max().unwrap_or(0).saturating_sub(1);
            let in_queue = |queue| (state.in_memory & scope.sent_to(queue)).len();
            (0..scope.queues.len()).all(|it| in_queue(it) <= scope.queue_limit + slack)
                && state.on_disk.len() <= scope.disk_limit + slack
                && (state.in_memory | state.staged).len() <= scope.memory_limit
        },
        sometimes: |_, (state, ())| is_blocked(state),
    },
    Invariant {
        name: "returns-to-zero",
        statement: "When no message is queued or in an open transaction, all totals are zero.",
        witness: "the broker is empty after one message was consumed and another undone",
        always: |_, (state, ())| !is_empty(state) || state.usage == Usage::default(),
        sometimes: |_, (state, ())| {
            is_empty(state) && !state.consumed.is_empty() && !state.refused.is_empty()
        },
    },
    Invariant {
        name: "consuming-unblocks",
        statement: "At rest, no frame waits, if the broker still reads from every consumer.",
        witness: "a parked frame can go on after a message was consumed",
        always: |study, (state, ())| state.frames().next().is_none() || !is_done(study, state),
        sometimes: |study, (state, ())| {
            !state.consumed.is_empty()
                && study.possible(state, |it| matches!(it, Action::Resume(_))).is_some()
        },
    },
    Invariant {
        name: "acks-pass",
        statement: "An ack takes effect though a synchronous or windowed producer on its \
                    connection is blocked.",
        witness: "an ack is next on the connection of a blocked producer that has a window",
        always: |study, (state, ())| {
            due_acks(&study.scope, state).all(|(connection, message)| {
                let next = study.after(state, Action::Read(connection));
                next.is_some_and(|next| !next.queued().contains(message))
            })
        },
        sometimes: |Study { scope, .. }, (state, ())| {
            due_acks(scope, state).any(|(connection, _)| state.parked_on(scope, connection) > 0)
        },
    },
    Invariant {
        name: "bounded-buffer",
        statement: "The broker parks no more of a connection's frames than its buffer holds.",
        witness: "a full buffer keeps a frame unread",
        always: |Study { scope, .. }, (state, ())| {
            (0..CAST_MAX).all(|it| state.parked_on(scope, it) <= scope.parked_max)
        },
        sometimes: |Study { scope, .. }, (state, ())| {
            (0..CAST_MAX).any(|it| is_stopped(scope, state, it) && !state.wires[it].is_empty())
        },
    },
    Invariant {
        name: "transactions-end",
        statement: "At rest, every transaction has committed or failed, if the broker still reads \
                    from every consumer.",
        witness: "a transaction larger than a queue's limit has committed",
        always: |study, (state, ())| {
            let mut producers = study.scope.producers.iter().zip(state.ended);
            producers.all(|(it, has_ended)| has_ended || !it.transacted) || !is_done(study, state)
        },
        sometimes: |Study { scope, .. }, (state, ())| {
            committed(scope, state).any(|it| it.len() > scope.queue_limit)
        },
    },
    Invariant {
        name: "fails-fast",
        statement: "Under sendFailIfNoSpace nothing waits. Under its timeout, no wait is endless.",
        witness: "a send is refused for want of room",
        always: |study, (state, ())| match study.scope.when_full {
            WhenFull::Wait => true,
            WhenFull::Fail => !is_blocked(state),
            WhenFull::FailLater => (0..CAST_MAX).all(|producer| {
                let ends = [Action::Resume(producer), Action::TimeOut(producer)];
                state.parked[producer].is_empty()
                    || study.possible(state, |it| ends.contains(&it)).is_some()
            }),
        },
        sometimes: |Study { scope, .. }, (state, ())| {
            let plain = scope.messages_where(|it| !scope.producers[it.producer].transacted);
            state.lost.is_none() && !(state.refused & plain).is_empty()
        },
    },
    Invariant {
        name: "accepted-is-kept",
        statement: "The queues hold exactly what was accepted and not consumed. Any other send is \
                    under way, or was refused.",
        witness: "a message is paged out after a connection broke",
        always: |_, (state, ())| {
            let mut unanswered =
                (state.sent - state.accepted - state.refused - state.staged).iter();
            state.queued() == state.accepted - state.consumed
                && (state.accepted & state.refused).is_empty()
                && unanswered.all(|message| state.frames().any(|it| it == Frame::Send(message)))
        },
        sometimes: |_, (state, ())| state.lost.is_some() && !state.on_disk.is_empty(),
    },
];

fn is_blocked(state: &State) -> bool {
    state.parked.iter().any(|it| !it.is_empty())
}

fn is_empty(state: &State) -> bool {
    (state.queued() | (state.staged - state.refused)).is_empty()
}

fn is_stopped(scope: &Scope, state: &State, connection: usize) -> bool {
    state.parked_on(scope, connection) >= scope.parked_max
}

/// Whether every consumer is heard, and yet only a rollback or a lost connection can happen.
fn is_done(study: &Study<Scope>, state: &State) -> bool {
    let is_heard = |it| state.lost != Some(it) && !is_stopped(&study.scope, state, it);
    let is_progress = |it| !matches!(it, Action::GiveUp(_) | Action::Lose(_));
    study.scope.queues.iter().all(|it| is_heard(it.connection))
        && study.possible(state, is_progress).is_none()
}

/// What each transaction has committed.
fn committed(scope: &Scope, state: &State) -> impl Iterator<Item = Set> {
    let transacted = (0..scope.producers.len()).filter(|&it| scope.producers[it].transacted);
    transacted.map(|it| state.accepted & scope.sent_by(it))
}

/// The connections with no one-way producer whose next frame is an ack, each with its message.
fn due_acks(scope: &Scope, state: &State) -> impl Iterator<Item = (usize, usize)> {
    (0..CAST_MAX)
        .filter(|&it| scope.producers_on(it).all(|it| scope.producers[it].window.is_some()))
        .filter_map(|connection| match state.wires[connection].first() {
            Some(&Frame::Ack(message)) => Some((connection, message)),
            _ => None,
        })
}
