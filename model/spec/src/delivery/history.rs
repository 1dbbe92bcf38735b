//! A path of delivery as its clients would record it, carried on to a finished drain.

use refmq_terms::{
    AckMode, BrokerId, ConnectionId, ConsumerId, Destination, MessageId, OpId, SessionId,
    history::{self, Event},
    options::{ConsumerOptions, Headers, Policy, Property},
};

use super::{
    Action, CONSUMERS_MAX, DEAD, MAIN, Scope, State,
    scopes::{READER, UNDERTAKER},
};
use crate::{Set, Study};

/// Both far exceed the slack that the rules give a broker's clock.
const TTL_MS: u64 = 10_000;
const TICK_MS: u64 = 2 * TTL_MS;

impl Study<Scope> {
    /// The history of a path. After it, the open consumers acknowledge all that they can get, and
    /// close. Then fresh ones empty the queue and the dead-letter queue.
    ///
    /// # Panics
    /// If the actions are not a path of this model.
    pub fn history(&self, path: &[Action]) -> Vec<Event> {
        let mut scope = self.scope.clone();
        let fresh = scope.consumers.len();
        scope.consumers.extend([READER, UNDERTAKER]);
        let policy = Policy {
            destination: destination(MAIN),
            prioritized: scope.prioritized,
            forward_to: Vec::new(),
            dead_letters: Some(destination(DEAD)),
            redeliveries: scope.redeliveries.unwrap_or(0).into(),
        };
        let study = &Study::with_step(scope, self.step);
        let mut recorder = Recorder {
            study,
            state: State::default(),
            events: vec![Event::Clock(0), Event::Policy(Box::new(policy))],
            unanswered: [None; CONSUMERS_MAX],
            seen: Set::EMPTY,
            now_ms: 0,
        };
        recorder.open(recorder.producer());
        path.iter().for_each(|&action| recorder.play(action));
        recorder.drain();
        for consumer in [fresh, fresh + 1] {
            recorder.play(Action::Subscribe(consumer));
            recorder.drain();
        }
        recorder.events
    }
}

fn destination(queue: usize) -> Destination {
    Destination::queue(if queue == MAIN { "q" } else { "dead" })
}

/// A consumer's session and connection have its number.
struct Recorder<'a> {
    study: &'a Study<Scope>,
    state: State,
    events: Vec<Event>,
    unanswered: [Option<OpId>; CONSUMERS_MAX],
    seen: Set,
    now_ms: u64,
}

impl Recorder<'_> {
    fn play(&mut self, action: Action) {
        match action {
            Action::Send(message) => self.send(message),
            Action::Subscribe(consumer) => self.subscribe(consumer),
            Action::Dispatch(consumer, message) => {
                self.events.push(Event::Deliver(history::Deliver {
                    consumer: ConsumerId(consumer as u64),
                    message: MessageId(message as u64),
                    checksum: message as u64,
                    redelivered: self.seen.contains(message),
                    priority: Some(self.study.scope.messages[message].priority),
                }));
                self.seen |= Set::of(message);
            }
            Action::Ack(consumer, message) => self.settle(Event::Ack, consumer, message),
            Action::Reject(consumer, message) => self.settle(Event::Nack, consumer, message),
            Action::Lose(consumer) => self.lose(consumer),
            Action::Tick => {
                self.now_ms += TICK_MS;
                self.events.push(Event::Clock(self.now_ms));
            }
            Action::Crash => {
                self.events.push(Event::Crash(BrokerId::default()));
                self.events.push(Event::Lost(self.producer()));
                self.state.open.clone().into_iter().for_each(|it| self.lose(it));
            }
            Action::Expire(_) | Action::Wake(_) | Action::Sync => {}
        }
        self.advance(action);
        if action == Action::Crash {
            self.open(self.producer());
        }
    }

    /// Takes the step, and records the answers that it releases.
    fn advance(&mut self, action: Action) {
        self.state = self.study.after(&self.state, action).expect("the actions are a path");
        for (consumer, op) in self.unanswered.iter_mut().enumerate() {
            self.events.extend(op.take_if(|_| !self.state.is_asking(consumer)).map(Event::Ok));
        }
    }

    fn drain(&mut self) {
        let is_due = |it: Action| it.is_brokers() || matches!(it, Action::Ack(..));
        // A variant of the model may never run dry.
        for _ in 0..16 * self.study.scope.messages.len() {
            let Some(action) = self.study.possible(&self.state, is_due) else { break };
            self.play(action);
        }
        let open = self.state.open.clone();
        if !open.is_empty() {
            self.events
                .push(Event::Drained(open.iter().map(|&it| ConsumerId(it as u64)).collect()));
        }
        for consumer in open {
            let session = SessionId(consumer as u64);
            self.ask(|op| Event::Close(history::SessionRequest { op, session }));
            self.advance(Action::Lose(consumer));
        }
    }

    fn producer(&self) -> SessionId {
        SessionId(CONSUMERS_MAX as u64 + u64::from(self.state.crashed))
    }

    fn open(&mut self, session: SessionId) {
        self.events.push(Event::Open(history::Open {
            session,
            connection: ConnectionId(session.0),
            broker: BrokerId::default(),
            incarnation: self.state.crashed.into(),
        }));
    }

    fn lose(&mut self, consumer: usize) {
        self.events.push(Event::Lost(SessionId(consumer as u64)));
        self.events.extend(self.unanswered[consumer].take().map(Event::Unknown));
    }

    fn next_op(&self) -> OpId {
        OpId(self.events.len() as u64)
    }

    /// Records a request that is granted at once.
    fn ask(&mut self, request: impl FnOnce(OpId) -> Event) {
        let op = self.next_op();
        self.events.extend([request(op), Event::Ok(op)]);
    }

    fn settle(&mut self, verb: fn(history::Ack) -> Event, consumer: usize, message: usize) {
        self.unanswered[consumer] = Some(self.next_op());
        self.events.push(verb(history::Ack {
            op: self.unanswered[consumer],
            consumer: ConsumerId(consumer as u64),
            message: MessageId(message as u64),
            tx: None,
        }));
    }

    fn send(&mut self, message: usize) {
        let (spec, session) = (self.study.scope.messages[message], self.producer());
        let headers = Headers {
            priority: Some(spec.priority),
            ttl_ms: spec.expires.then_some(TTL_MS),
            group: spec.group.map(|group| format!("g{group}")),
            reply_to: None,
            properties: [("colour".to_owned(), Property::Number(spec.colour.into()))].into(),
        };
        self.ask(|op| {
            Event::Send(history::Send {
                op: Some(op),
                session,
                message: MessageId(message as u64),
                to: destination(MAIN),
                checksum: message as u64,
                persistent: spec.persistent,
                tx: None,
                marker: false,
                headers: Some(Box::new(headers)),
            })
        });
    }

    fn subscribe(&mut self, consumer: usize) {
        let (spec, session) = (self.study.scope.consumers[consumer], SessionId(consumer as u64));
        let options = ConsumerOptions {
            selector: spec.selector.map(|colour| format!("colour = {colour}")),
            exclusive: spec.exclusive,
            bounded: true,
            ..ConsumerOptions::default()
        };
        self.open(session);
        self.ask(|op| {
            Event::Subscribe(history::Subscribe {
                op,
                session,
                consumer: ConsumerId(consumer as u64),
                from: destination(spec.queue),
                ack: AckMode::Individual,
                durable: None,
                prefetch: Some(spec.prefetch as u32),
                options: Some(Box::new(options)),
            })
        });
    }
}
