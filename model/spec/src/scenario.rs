//! A path as a scenario: what its clients did, without the choices that the broker made.

use refmq_terms::{
    AckMode,
    scenario::{self, Scenario, Step},
};

use crate::{
    Action, Broker, Fault, Life, Move, Request, Scope, State,
    scope::{DURABLE_NAME, destination},
};

impl Broker {
    /// The scenario that asks of a real broker what this path asks of the model.
    ///
    /// A real broker may choose differently. So a step waits for a message only until the path
    /// reaches a choice that could keep that message away.
    ///
    /// # Panics
    /// If the moves are not a path of this model.
    pub fn scenario(&self, name: &str, path: &[Move]) -> Scenario {
        let scope = self.scope();
        let (mut state, mut steps, mut is_certain) = (State::new(scope), Vec::new(), true);
        for &next in path {
            match next {
                Move::Do(Action::Open(_) | Action::Dispatch { .. } | Action::Reclaim(_)) => {}
                Move::Do(Action::Ask(request)) => steps.push(ask(scope, &state, request, true)),
                Move::Do(Action::Receive { consumer, .. }) => {
                    let consumer = consumer_name(consumer);
                    steps.push(Step::Receive(scenario::Receive {
                        consumer,
                        count: 1,
                        wait: is_certain,
                    }));
                }
                Move::Do(Action::Fail(fault)) => steps.push(fail(fault)),
                Move::InDoubt { request, applied, fault } => {
                    // A step that always waits cannot be left in doubt: it is taken, or left out.
                    let step = ask(scope, &state, request, false);
                    let always_waits = step == ask(scope, &state, request, true);
                    steps.extend((applied || !always_waits).then_some(step));
                    steps.push(fail(fault));
                    is_certain = false;
                }
            }
            state = self.follow(state, next);
            is_certain &= !leaves_a_choice(scope, &state);
        }
        Scenario { name: name.to_owned(), rules: Vec::new(), repeat: 1, steps }
    }
}

fn leaves_a_choice(scope: &Scope, state: &State) -> bool {
    let streams = |c: usize| scope.addressed_to(scope.subscription(c));
    let has_choice = |c: usize| {
        let is_presettled = scope.consumers[c].mode == AckMode::Presettled;
        let is_one_stream = streams(c).iter().all(|m| scope.stream(m) == streams(c));
        match state.consumers[c].life {
            Life::Unused => false,
            Life::Open => state.rivals(scope, c).next().is_some(),
            // It may have taken more than it saw, or other messages than those of the path.
            Life::Ended => {
                is_presettled || !is_one_stream || !state.reclaimable(scope, c).is_empty()
            }
        }
    };
    state.subscriptions.iter().any(|it| !it.optional.is_empty())
        || (0..scope.consumers.len()).any(has_choice)
}

fn session_name(session: usize) -> String {
    format!("s{session}")
}

fn consumer_name(consumer: usize) -> String {
    format!("c{consumer}")
}

fn fail(fault: Fault) -> Step {
    match fault {
        Fault::Lose(session) => Step::Cut { session: session_name(session) },
        Fault::Crash => Step::Crash,
    }
}

fn ask(scope: &Scope, state: &State, request: Request, wait: bool) -> Step {
    let session = session_name(request.session(scope));
    match request {
        Request::Subscribe(consumer) => {
            let spec = &scope.consumers[consumer];
            Step::Subscribe(scenario::Subscribe {
                consumer: consumer_name(consumer),
                session: Some(session),
                from: spec.destination(),
                ack: spec.mode,
                durable: spec.durable_name(),
                prefetch: Some(spec.prefetch),
                options: None,
            })
        }
        Request::Send(message) => {
            let spec = &scope.messages[message];
            Step::Send(scenario::Send {
                session,
                to: destination(spec.to),
                count: 1,
                tx: spec.tx,
                persistent: spec.persistent,
                binary_bytes: 0,
                invalid: false,
                wait,
                headers: None,
            })
        }
        Request::Settle(settle) => {
            let intended = state.intended(settle.consumer);
            let hand = state.consumers[settle.consumer].hand.iter();
            let index = hand.filter(|&&m| !intended.contains(m)).position(|&m| m == settle.message);
            let ack = scenario::Ack {
                consumer: consumer_name(settle.consumer),
                index: index.map(|index| index as u32),
                tx: settle.tx,
                wait,
            };
            if settle.reject { Step::Nack(ack) } else { Step::Ack(ack) }
        }
        Request::Commit(_, tx) => Step::Commit(scenario::EndTransaction { session, tx, wait }),
        Request::Rollback(_, tx) => Step::Rollback(scenario::EndTransaction { session, tx, wait }),
        Request::Recover(_) => Step::Recover { session },
        Request::CloseConsumer(consumer) => {
            Step::CloseConsumer { consumer: consumer_name(consumer) }
        }
        Request::Unsubscribe(_) => Step::Unsubscribe { durable: DURABLE_NAME.to_owned() },
        Request::Close(_) => Step::Close { session },
    }
}
