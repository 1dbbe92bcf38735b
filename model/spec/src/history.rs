//! A path as its clients would record it, carried on to a finished drain so that loss shows.

use refmq_terms::{
    AckMode, BrokerId, ConnectionId, ConsumerId, MessageId, OpId, SessionId,
    history::{self, Event},
};

use crate::{
    Action, Broker, ConsumerSpec, Fault, Life, Move, Request, Set, Source, State, Subscription,
    scope::{DURABLE_NAME, destination},
};

/// What a drain does with the messages that the broker is free to drop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leftovers {
    /// They all arrive.
    Delivered,
    /// None of them does.
    Dropped,
}

impl Broker {
    /// The history of a path. After it, consumers see what is in their buffers, open topic
    /// consumers take all that is left for them, every session closes, and fresh consumers empty
    /// the queue and the durable subscription.
    ///
    /// # Panics
    /// If the moves are not a path of this model.
    pub fn history(&self, path: &[Move], leftovers: Leftovers) -> Vec<Event> {
        let (sessions, consumers) = (self.scope().sessions, self.scope().consumers.len());
        let mut scope = self.scope().clone();
        let has_durable = scope.consumers.iter().any(|spec| spec.source == Source::Durable);
        for source in [Source::Queue].into_iter().chain(has_durable.then_some(Source::Durable)) {
            let session = scope.sessions;
            scope.sessions += 1;
            scope.consumers.push(ConsumerSpec {
                session,
                source,
                mode: AckMode::Auto,
                prefetch: 1,
            });
        }
        let broker = &Broker::with_step(scope, self.step);
        let scope = broker.scope();

        let mut recorder = Recorder { broker, events: Vec::new(), ops: 0, incarnation: 0 };
        let mut state = path.iter().fold(State::new(scope), |state, &it| recorder.play(state, it));
        for consumer in 0..consumers {
            state = if state.is_open(consumer) && scope.consumers[consumer].source == Source::Topic
            {
                recorder.drain(state, consumer, leftovers)
            } else {
                recorder.take(state, consumer, |_| Set::EMPTY)
            };
        }
        for session in 0..sessions {
            if state.sessions[session] == Life::Open {
                state = recorder.play(state, Move::Do(Action::Ask(Request::Close(session))));
            }
        }
        for consumer in consumers..scope.consumers.len() {
            state = recorder.play(state, Move::Do(Action::Ask(Request::Subscribe(consumer))));
            state = recorder.drain(state, consumer, leftovers);
        }
        recorder.events
    }
}

struct Recorder<'a> {
    broker: &'a Broker,
    events: Vec<Event>,
    ops: u64,
    incarnation: u64,
}

impl Recorder<'_> {
    fn play(&mut self, state: State, next: Move) -> State {
        match next {
            Move::Do(Action::Open(session)) => self.open(&state, session),
            Move::Do(Action::Ask(request)) => {
                let op = self.ask(&state, request);
                self.events.push(Event::Ok(op));
            }
            Move::Do(Action::Dispatch { .. } | Action::Reclaim(_)) => {}
            Move::Do(Action::Receive { consumer, message, redelivered }) => {
                self.events.push(Event::Deliver(history::Deliver {
                    consumer: ConsumerId(consumer as u64),
                    message: MessageId(message as u64),
                    checksum: message as u64,
                    redelivered,
                    priority: None,
                }));
            }
            Move::Do(Action::Fail(fault)) => self.fail(&state, None, fault),
            Move::InDoubt { request, fault, .. } => {
                let op = self.ask(&state, request);
                self.fail(&state, Some(request.session(self.broker.scope())), fault);
                self.events.push(Event::Unknown(op));
            }
        }
        self.broker.follow(state, next)
    }

    fn drain(&mut self, state: State, consumer: usize, leftovers: Leftovers) -> State {
        let state = self.take(state, consumer, |from| match leftovers {
            Leftovers::Delivered => from.ready,
            Leftovers::Dropped => from.ready - from.optional,
        });
        self.events.push(Event::Drained(vec![ConsumerId(consumer as u64)]));
        state
    }

    /// Lets a consumer see its buffer, and then the wanted messages of its subscription.
    fn take(
        &mut self,
        mut state: State,
        consumer: usize,
        wanted: impl Fn(Subscription) -> Set,
    ) -> State {
        let scope = self.broker.scope();
        // A variant of the model may never run dry. Two rounds are enough to show that.
        for _ in 0..4 * scope.messages.len() {
            let wanted = wanted(state.subscriptions[scope.subscription(consumer)]);
            let buffer = state.consumers[consumer].buffer.iter();
            let receives = buffer.flat_map(|&message| {
                [false, true].map(|redelivered| Action::Receive { consumer, message, redelivered })
            });
            let dispatches = wanted.iter().map(|message| Action::Dispatch { consumer, message });
            let next =
                receives.chain(dispatches).find(|&it| self.broker.step(&state, it).is_some());
            let Some(action) = next else { break };
            state = self.play(state, Move::Do(action));
        }
        state
    }

    fn open(&mut self, state: &State, session: usize) {
        if state.sessions[session] == Life::Unused {
            self.events.push(Event::Open(history::Open {
                session: SessionId(session as u64),
                connection: ConnectionId(session as u64),
                broker: BrokerId::default(),
                incarnation: self.incarnation,
            }));
        }
    }

    /// Records a fault. A crash breaks every connection, with that of a session that is `asking`.
    fn fail(&mut self, state: &State, asking: Option<usize>, fault: Fault) {
        let lost = |session| Event::Lost(SessionId(session as u64));
        match fault {
            Fault::Lose(session) => self.events.push(lost(session)),
            Fault::Crash => {
                self.incarnation += 1;
                self.events.push(Event::Crash(BrokerId::default()));
                let is_open = |&s: &usize| state.sessions[s] == Life::Open || asking == Some(s);
                self.events.extend((0..state.sessions.len()).filter(is_open).map(lost));
            }
        }
    }

    fn ask(&mut self, state: &State, request: Request) -> OpId {
        let scope = self.broker.scope();
        self.open(state, request.session(scope));
        self.ops += 1;
        let (op, session) = (OpId(self.ops), SessionId(request.session(scope) as u64));
        self.events.push(match request {
            Request::Subscribe(consumer) => {
                let spec = &scope.consumers[consumer];
                Event::Subscribe(history::Subscribe {
                    op,
                    session,
                    consumer: ConsumerId(consumer as u64),
                    from: spec.destination(),
                    ack: spec.mode,
                    durable: spec.durable_name(),
                    prefetch: Some(spec.prefetch),
                    options: None,
                })
            }
            Request::Send(message) => {
                let spec = &scope.messages[message];
                Event::Send(history::Send {
                    op: Some(op),
                    session,
                    message: MessageId(message as u64),
                    to: destination(spec.to),
                    checksum: message as u64,
                    persistent: spec.persistent,
                    tx: spec.tx,
                    marker: spec.marker,
                    headers: None,
                })
            }
            Request::Settle(settle) => {
                let ack = history::Ack {
                    op: Some(op),
                    consumer: ConsumerId(settle.consumer as u64),
                    message: MessageId(settle.message as u64),
                    tx: settle.tx,
                };
                if settle.reject { Event::Nack(ack) } else { Event::Ack(ack) }
            }
            Request::Commit(_, tx) => Event::Commit(history::EndTransaction { op, session, tx }),
            Request::Rollback(_, tx) => {
                Event::Rollback(history::EndTransaction { op, session, tx })
            }
            Request::Recover(_) => Event::Recover(history::SessionRequest { op, session }),
            Request::CloseConsumer(consumer) => Event::CloseConsumer(history::CloseConsumer {
                op,
                consumer: ConsumerId(consumer as u64),
            }),
            Request::Unsubscribe(_) => Event::Unsubscribe(history::Unsubscribe {
                op,
                session,
                durable: DURABLE_NAME.to_owned(),
            }),
            Request::Close(_) => Event::Close(history::SessionRequest { op, session }),
        });
        op
    }
}
