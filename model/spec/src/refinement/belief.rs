//! A state of the model with its prefetch buffers left unsaid.
//!
//! A history does not show dispatches, and n messages can lie in the buffers of k consumers in
//! k^n ways. So a message stays ready until it is seen, and each consumer has a note of the
//! messages that buffers could have kept from it. This allows every path of the model, and a
//! little more: it ignores prefetch limits, and does not ask which rival has a skipped message.

use refmq_terms::AckMode;

use crate::{Action, Scope, Set, State, step};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Belief {
    state: State,
    notes: Vec<Note>,
    /// For each session, how many of its requests have taken effect or never will.
    pub decided: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Note {
    /// Ahead, in its stream, of something that the consumer has seen since it last started again.
    passed: Set,
    /// What may have come back while later messages were in the consumer's buffer.
    returned: Set,
}

impl Belief {
    pub fn new(scope: &Scope) -> Self {
        Self {
            state: State::new(scope),
            notes: vec![Note::default(); scope.consumers.len()],
            decided: vec![0; scope.sessions],
        }
    }

    pub fn after(&self, scope: &Scope, action: Action) -> Option<Self> {
        let mut notes = self.notes.clone();
        let state = if let Action::Receive { consumer, message, .. } = action {
            notes[consumer].passed |= self.state.behind[message];
            step(scope, &self.dispatched(scope, consumer, message)?, action)?
        } else {
            let mut state = step(scope, &self.state, action)?;
            for consumer in 0..notes.len() {
                self.note_returns(scope, action, consumer, &mut state, &mut notes);
            }
            state
        };
        Some(Self { state, notes, decided: self.decided.clone() })
    }

    /// This belief, and each in which the broker has gone on to reclaim from closed consumers.
    pub fn with_reclaims(self, scope: &Scope) -> Vec<Self> {
        let mut all = vec![self];
        for consumer in 0..scope.consumers.len() {
            if !all[0].state.reclaimable(scope, consumer).is_empty() {
                let reclaim = |it: &Self| it.after(scope, Action::Reclaim(consumer));
                all.extend(all.iter().filter_map(reclaim).collect::<Vec<_>>());
            }
        }
        all
    }

    /// The state with this message in the consumer's buffer, if dispatches could have put it first.
    fn dispatched(&self, scope: &Scope, consumer: usize, message: usize) -> Option<State> {
        let index = scope.subscription(consumer);
        let (from, note) = (self.state.subscriptions[index], self.notes[consumer]);
        let has_rival = self.state.rivals(scope, consumer).next().is_some();
        let elsewhere = if has_rival { Set::ALL } else { note.returned };
        let skipped = from.ready & self.state.behind[message];
        let is_next = self.state.is_open(consumer)
            && (from.ready - (note.passed - note.returned)).contains(message)
            && skipped.within(elsewhere | from.optional);
        is_next.then(|| {
            // A message that may be elsewhere is not shown to be dropped by being passed over.
            let undecided = from.optional & skipped & elsewhere;
            let mut state = self.state.clone();
            state.subscriptions[index].optional -= undecided;
            state.dispatch(scope, consumer, message);
            state.subscriptions[index].optional |= undecided;
            state
        })
    }

    /// Notes what an action took back from a consumer, counting all that its buffer may have held.
    fn note_returns(
        &self,
        scope: &Scope,
        action: Action,
        consumer: usize,
        after: &mut State,
        notes: &mut [Note],
    ) {
        let (before, index) = (&self.state, scope.subscription(consumer));
        let ready = after.subscriptions[index].ready;
        let has_closed = before.is_open(consumer) && !after.is_open(consumer);
        let restarts = matches!(action, Action::Ask(request) if request.restarts(scope, consumer));
        let mut returned = before.consumers[consumer].in_hand() & ready;
        if has_closed || restarts && before.is_open(consumer) {
            let buffer = before.subscriptions[index].ready & ready;
            returned |= buffer;
            notes[consumer].passed = Set::EMPTY;
            if scope.consumers[consumer].mode == AckMode::Presettled {
                after.subscriptions[index].optional |= buffer;
            }
        } else {
            notes[consumer].returned |= returned;
        }
        after.rivals(scope, consumer).for_each(|rival| notes[rival].returned |= returned);
        if !after.is_open(consumer) {
            notes[consumer] = Note::default();
        }
    }

    /// This belief, if the broker can have nothing more for these consumers.
    pub fn drained(&self, scope: &Scope, consumers: &[usize]) -> Option<Self> {
        let mut next = self.clone();
        for &consumer in consumers.iter().filter(|&&c| self.state.is_open(c)) {
            if self.state.rivals(scope, consumer).all(|rival| consumers.contains(&rival)) {
                let from = &mut next.state.subscriptions[scope.subscription(consumer)];
                if from.ready != from.optional {
                    return None;
                }
                from.seen -= from.ready;
                (from.ready, from.optional) = (Set::EMPTY, Set::EMPTY);
            }
        }
        Some(next)
    }
}
