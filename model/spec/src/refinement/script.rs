//! A history in the model's words: the scope that it needs, and what each event means there.

use std::hash::Hash;

use refmq_terms::{
    BrokerId, ConsumerId, Destination, MessageId, OpId, SessionId,
    history::{self, Event},
};
use rustc_hash::FxHashMap;

use crate::{Action, ConsumerSpec, Fault, MessageSpec, Request, Scope, Set, Settle, Source};

type Reason = &'static str;

#[derive(Default)]
pub(super) struct Script {
    pub scope: Scope,
    /// For each session, its requests that did not fail.
    pub requests: Vec<Vec<(Request, Fate)>>,
    /// One for each event.
    pub cues: Vec<Cue>,
}

pub(super) enum Cue {
    Nothing,
    /// No state allows it: a delivery of something that was not sent.
    Impossible,
    /// This session made its next request.
    Asked(usize),
    /// A request has taken effect.
    Answered {
        session: usize,
        place: usize,
    },
    Happened(Action),
    Drained(Vec<usize>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    /// It is answered with `Ok`.
    Granted,
    /// It changes only an open transaction, and has no answer of its own.
    Staged,
    /// It may or may not take effect.
    InDoubt,
}

impl Script {
    /// Reads one scenario, or says which event cannot be expressed and why.
    pub fn read(events: &[Event]) -> Result<Self, (usize, Reason)> {
        let mut reader = Reader::default();
        for event in events {
            if let Event::Ok(op) | Event::Failed(op) = event {
                reader.succeeds.insert(*op, matches!(event, Event::Ok(_)));
            }
        }
        for (index, event) in events.iter().enumerate() {
            let cue = reader.cue(event).map_err(|reason| (index, reason))?;
            reader.script.cues.push(cue);
        }
        Ok(reader.script)
    }
}

#[derive(Default)]
struct Reader {
    script: Script,
    succeeds: FxHashMap<OpId, bool>,
    /// The session and place of each request.
    ops: FxHashMap<OpId, (usize, usize)>,
    sessions: FxHashMap<SessionId, usize>,
    consumers: FxHashMap<ConsumerId, usize>,
    messages: FxHashMap<MessageId, usize>,
    checksums: Vec<u64>,
    broker: Option<BrokerId>,
    queue: Option<Destination>,
    topic: Option<Destination>,
    durable: Option<String>,
}

impl Reader {
    fn cue(&mut self, event: &Event) -> Result<Cue, Reason> {
        let (op, request) = match event {
            Event::Scenario(_) | Event::Clock(_) | Event::Failed(_) | Event::Unknown(_) => {
                return Ok(Cue::Nothing);
            }
            Event::Policy(_)
            | Event::Subscribe(refmq_terms::history::Subscribe { options: Some(_), .. })
            | Event::Send(refmq_terms::history::Send { headers: Some(_), .. })
            | Event::Refused(_)
            | Event::GaveUp(_)
            | Event::Wire(_) => {
                return Err("it has no meaning in the model");
            }
            Event::Open(open) => {
                only(&mut self.broker, &open.broker, "it names a second broker")?;
                self.script.scope.sessions += 1;
                self.script.requests.push(Vec::new());
                return Ok(Cue::Happened(Action::Open(add(&mut self.sessions, open.session)?)));
            }
            Event::Deliver(deliver) => return self.deliver(deliver),
            Event::Lost(session) => {
                return Ok(Cue::Happened(Action::Fail(Fault::Lose(self.session(*session)?))));
            }
            Event::Crash(broker) => {
                only(&mut self.broker, broker, "it names a second broker")?;
                return Ok(Cue::Happened(Action::Fail(Fault::Crash)));
            }
            Event::Ok(op) => {
                return find(&self.ops, *op)
                    .map(|(session, place)| Cue::Answered { session, place });
            }
            Event::Drained(consumers) => {
                let places = consumers.iter().map(|&consumer| find(&self.consumers, consumer));
                return places.collect::<Result<_, _>>().map(Cue::Drained);
            }
            Event::Subscribe(it) => (Some(it.op), self.subscribe(it)?),
            Event::Send(it) => (it.op, self.send(it)?),
            Event::Ack(it) | Event::Nack(it) => {
                let settle = Settle {
                    consumer: find(&self.consumers, it.consumer)?,
                    message: find(&self.messages, it.message)?,
                    tx: it.tx,
                    reject: matches!(event, Event::Nack(_)),
                };
                (it.op, Request::Settle(settle))
            }
            Event::Commit(it) => (Some(it.op), Request::Commit(self.session(it.session)?, it.tx)),
            Event::Rollback(it) => {
                (Some(it.op), Request::Rollback(self.session(it.session)?, it.tx))
            }
            Event::Recover(it) => (Some(it.op), Request::Recover(self.session(it.session)?)),
            Event::CloseConsumer(it) => {
                (Some(it.op), Request::CloseConsumer(find(&self.consumers, it.consumer)?))
            }
            Event::Unsubscribe(it) => {
                self.name_durable(&it.durable)?;
                (Some(it.op), Request::Unsubscribe(self.session(it.session)?))
            }
            Event::Close(it) => (Some(it.op), Request::Close(self.session(it.session)?)),
        };
        self.ask(op, request)
    }

    fn ask(&mut self, op: Option<OpId>, request: Request) -> Result<Cue, Reason> {
        let is_in_tx = match request {
            Request::Send(message) => self.script.scope.messages[message].tx.is_some(),
            Request::Settle(settle) => settle.tx.is_some(),
            _ => false,
        };
        let entry = match (op.and_then(|op| self.succeeds.get(&op)), request) {
            (Some(true), _) => (request, Fate::Granted),
            // A commit that fails has rolled its transaction back.
            (Some(false), Request::Commit(session, tx)) => {
                (Request::Rollback(session, tx), Fate::Staged)
            }
            (Some(false), _) => return Ok(Cue::Nothing),
            (None, _) if is_in_tx && op.is_none() => (request, Fate::Staged),
            (None, _) => (request, Fate::InDoubt),
        };
        let session = request.session(&self.script.scope);
        let requests = &mut self.script.requests[session];
        if op.is_some_and(|op| self.ops.insert(op, (session, requests.len())).is_some()) {
            return Err(REUSED);
        }
        requests.push(entry);
        Ok(Cue::Asked(session))
    }

    fn subscribe(&mut self, subscribe: &history::Subscribe) -> Result<Request, Reason> {
        self.name_destination(&subscribe.from)?;
        let source = match (&subscribe.durable, subscribe.from.is_topic()) {
            (_, false) => Source::Queue,
            (None, true) => Source::Topic,
            (Some(name), true) => self.name_durable(name).map(|()| Source::Durable)?,
        };
        let session = self.session(subscribe.session)?;
        let (mode, prefetch) = (subscribe.ack, subscribe.prefetch.unwrap_or(u32::MAX));
        self.script.scope.consumers.push(ConsumerSpec { session, source, mode, prefetch });
        add(&mut self.consumers, subscribe.consumer).map(Request::Subscribe)
    }

    fn send(&mut self, send: &history::Send) -> Result<Request, Reason> {
        self.name_destination(&send.to)?;
        if self.messages.len() == Set::CAPACITY {
            return Err("it sends more than 64 messages");
        }
        let session = self.session(send.session)?;
        let &history::Send { persistent, tx, marker, .. } = send;
        let spec = MessageSpec { session, to: send.to.kind, persistent, tx, marker };
        self.script.scope.messages.push(spec);
        self.checksums.push(send.checksum);
        add(&mut self.messages, send.message).map(Request::Send)
    }

    fn deliver(&self, deliver: &history::Deliver) -> Result<Cue, Reason> {
        let (consumer, redelivered) =
            (find(&self.consumers, deliver.consumer)?, deliver.redelivered);
        Ok(match self.messages.get(&deliver.message) {
            Some(&message) if self.checksums[message] == deliver.checksum => {
                Cue::Happened(Action::Receive { consumer, message, redelivered })
            }
            _ => Cue::Impossible,
        })
    }

    fn session(&self, session: SessionId) -> Result<usize, Reason> {
        find(&self.sessions, session)
    }

    fn name_destination(&mut self, destination: &Destination) -> Result<(), Reason> {
        if destination.is_topic() {
            only(&mut self.topic, destination, "it names a second topic")
        } else {
            only(&mut self.queue, destination, "it names a second queue")
        }
    }

    fn name_durable(&mut self, name: &String) -> Result<(), Reason> {
        only(&mut self.durable, name, "it names a second durable subscription")
    }
}

const REUSED: Reason = "it reuses an id";

/// Gives an id the next place.
fn add<K: Eq + Hash>(places: &mut FxHashMap<K, usize>, id: K) -> Result<usize, Reason> {
    let place = places.len();
    places.insert(id, place).map_or(Ok(place), |_| Err(REUSED))
}

fn find<K: Eq + Hash, V: Copy>(places: &FxHashMap<K, V>, id: K) -> Result<V, Reason> {
    places.get(&id).copied().ok_or("it uses an id that no earlier event introduced")
}

/// Takes the first name that is offered, and refuses any other.
fn only<T: Clone + PartialEq>(slot: &mut Option<T>, name: &T, or: Reason) -> Result<(), Reason> {
    if slot.get_or_insert_with(|| name.clone()) == name { Ok(()) } else { Err(or) }
}
