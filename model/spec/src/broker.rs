//! The stateright model: a scope's clients try all that they may, against one transition function.

use refmq_terms::AckMode;
use stateright::Model;

use crate::{
    Action, Fault, Life, Move, PROPERTIES, Request, Scope, Settle, State, Verb, ledger::Ledger,
    scope::TX,
};

/// A transition function, such as [`step`](crate::step).
pub type StepFn = fn(&Scope, &State, Action) -> Option<State>;

/// One broker and the clients of a scope.
#[derive(Clone, Debug)]
pub struct Broker {
    scope: Scope,
    pub(crate) step: StepFn,
}

/// A state of the search.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub(crate) state: State,
    pub(crate) ledger: Ledger,
    pub(crate) faults_left: u8,
}

impl Broker {
    /// The model, in this scope.
    pub fn new(scope: Scope) -> Self {
        Self::with_step(scope, crate::step)
    }

    /// A variant of the model, to be held against the same properties.
    pub fn with_step(scope: Scope, step: StepFn) -> Self {
        Self { scope, step }
    }

    /// Its scope.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub(crate) fn step(&self, state: &State, action: Action) -> Option<State> {
        (self.step)(&self.scope, state, action)
    }

    /// The state after a move of a path.
    pub(crate) fn follow(&self, state: State, next: Move) -> State {
        next.actions(&self.scope).fold(state, |state, action| {
            self.step(&state, action).expect("the moves are a path of this model")
        })
    }

    fn tries(&self, verb: Verb) -> bool {
        self.scope.verbs.contains(&verb)
    }

    /// The requests that this session might make to some purpose. The step refuses invalid ones.
    fn requests(&self, state: &State, session: usize) -> Vec<Request> {
        let scope = &self.scope;
        let own = scope.messages_where(|spec| spec.session == session);
        let mut requests: Vec<_> = (own - state.sent).iter().take(1).map(Request::Send).collect();
        for consumer in scope.consumers_in(session) {
            match state.consumers[consumer].life {
                Life::Unused => requests.push(Request::Subscribe(consumer)),
                Life::Open if self.tries(Verb::CloseConsumer) => {
                    requests.push(Request::CloseConsumer(consumer));
                }
                _ => {}
            }
            if scope.consumers[consumer].acks_by_hand() {
                requests.extend(self.settlements(state, consumer).map(Request::Settle));
            }
        }
        let has_seen = |c: usize| !state.consumers[c].hand.is_empty();
        let affects_hand = |request: Request| {
            scope.consumers_in(session).any(|c| has_seen(c) && request.restarts(scope, c))
        };
        if !(state.staged & own).is_empty()
            || affects_hand(Request::Rollback(session, TX))
            || scope.consumers_in(session).any(|c| !state.intended(c).is_empty())
        {
            requests.extend([Request::Commit(session, TX), Request::Rollback(session, TX)]);
        }
        if self.tries(Verb::Recover) && affects_hand(Request::Recover(session)) {
            requests.push(Request::Recover(session));
        }
        if self.tries(Verb::Unsubscribe) && session == 0 {
            requests.push(Request::Unsubscribe(session));
        }
        if self.tries(Verb::Close) && self.has_stake(state, session) {
            requests.push(Request::Close(session));
        }
        requests
    }

    fn settlements(&self, state: &State, consumer: usize) -> impl Iterator<Item = Settle> {
        let unsettled = state.consumers[consumer].in_hand() - state.intended(consumer);
        let kinds = [(None, false), (None, true), (Some(TX), false), (Some(TX), true)];
        // A JMS session in CLIENT mode has neither transactions nor nacks.
        let is_stomp = self.scope.consumers[consumer].mode != AckMode::Client;
        let tried = kinds.into_iter().filter(move |&(tx, reject)| {
            (tx.is_none() || is_stomp && self.tries(Verb::AckInTransaction))
                && (!reject || is_stomp && self.tries(Verb::Nack))
        });
        tried.flat_map(move |(tx, reject)| {
            unsettled.iter().map(move |message| Settle { consumer, message, tx, reject })
        })
    }

    /// Whether the end of this session would give the broker anything to do.
    fn has_stake(&self, state: &State, session: usize) -> bool {
        let staged = state.staged & self.scope.messages_where(|spec| spec.session == session);
        let is_busy = |c: usize| state.is_open(c) || !state.consumers[c].hand.is_empty();
        !staged.is_empty() || self.scope.consumers_in(session).any(is_busy)
    }
}

impl Model for Broker {
    type State = Node;
    type Action = Move;

    fn init_states(&self) -> Vec<Node> {
        let scope = &self.scope;
        vec![Node {
            state: State::new(scope),
            ledger: Ledger::new(scope),
            faults_left: scope.faults,
        }]
    }

    fn actions(&self, node: &Node, moves: &mut Vec<Move>) {
        let (scope, state) = (&self.scope, &node.state);
        let may_lose = node.faults_left > 0 && self.tries(Verb::Lose);
        let may_crash = node.faults_left > 0 && self.tries(Verb::Crash);
        let crash = may_crash.then_some(Fault::Crash);
        // Plain moves come first, so that a shortest path has no doubt that it does not need.
        let mut in_doubt = Vec::new();
        for session in (0..scope.sessions).filter(|&s| state.sessions[s] != Life::Ended) {
            let lose = may_lose.then_some(Fault::Lose(session));
            for request in self.requests(state, session) {
                moves.push(Move::Do(Action::Ask(request)));
                for fault in lose.into_iter().chain(crash).filter(|_| self.tries(Verb::Doubt)) {
                    in_doubt.extend([true, false].map(|applied| Move::InDoubt {
                        request,
                        applied,
                        fault,
                    }));
                }
            }
            if self.has_stake(state, session) {
                moves.extend(lose.map(Action::Fail).map(Move::Do));
            }
        }
        for consumer in (0..scope.consumers.len()).filter(|&c| state.is_open(c)) {
            let ready = state.subscriptions[scope.subscription(consumer)].ready.iter();
            moves.extend(ready.map(|message| Move::Do(Action::Dispatch { consumer, message })));
            for &message in &state.consumers[consumer].buffer {
                let receive = |redelivered| Action::Receive { consumer, message, redelivered };
                moves.extend([false, true].map(receive).map(Move::Do));
            }
        }
        let reclaimable = |&c: &usize| !state.reclaimable(scope, c).is_empty();
        let consumers = (0..scope.consumers.len()).filter(reclaimable);
        moves.extend(consumers.map(Action::Reclaim).map(Move::Do));
        moves.extend(crash.map(Action::Fail).map(Move::Do));
        moves.append(&mut in_doubt);
    }

    fn next_state(&self, node: &Node, next: Move) -> Option<Node> {
        if let Move::InDoubt { request, applied: false, .. } = next {
            self.step(&node.state, Action::Ask(request))?;
        }
        let mut reached: Option<Node> = None;
        for action in next.actions(&self.scope) {
            let from = reached.as_ref().unwrap_or(node);
            let state = self.step(&from.state, action)?;
            let mut ledger = from.ledger.clone();
            ledger.record(&self.scope, &from.state, action, &state);
            let faults_left = from.faults_left - u8::from(matches!(action, Action::Fail(_)));
            reached = Some(Node { state, ledger, faults_left });
        }
        reached
    }

    fn format_action(&self, next: &Move) -> String {
        crate::story::sentence(&self.scope, *next)
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        let pair = |it: &crate::Property| {
            [
                stateright::Property::always(it.name, it.always),
                stateright::Property::sometimes(it.witness, it.sometimes),
            ]
        };
        PROPERTIES.iter().flat_map(pair).collect()
    }
}
