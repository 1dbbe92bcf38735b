//! The reference broker with no protocol in between: JMS sessions on its core, over its journal on
//! a simulated disk. The client here makes no delivery decision, and a seed makes each run repeat.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use refmq_core::{
    self as core, ConnectOptions, Core, Cover, Delivery, Effect, Head, Input, Limits,
    MessageBuilder, Seen, Verdict,
};
use refmq_store::{Options, SimDisk, SteppedJournal, Store};
use refmq_terms::{
    AckMode, ConnectionId, ConsumerId, OpId, SessionId, TxId,
    history::{Ack, Feature, Refused},
    stored::Sequence,
};

use crate::target::{Breakage, Capabilities, Link, Observation, Received, Request, Tag, Target};

const DEFAULT_PREFETCH: u32 = 1000;
/// A transaction that no scenario begins.
const NEVER_BEGUN: TxId = TxId(u64::MAX);

/// The reference broker, driven through its core. Each link has a broker of its own.
#[derive(Clone, Copy, Debug, Default)]
pub struct DirectTarget;

impl Target for DirectTarget {
    fn interface(&self) -> &str {
        "jms"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { jms_sessions: true, durable: true, crash: true }
    }

    fn link(&self, _space: &str, seed: u64) -> Box<dyn Link + '_> {
        let disk = SimDisk::new(seed);
        Box::new(DirectLink {
            broker: Incarnation::start(&disk),
            disk,
            random: Pcg64Mcg::seed_from_u64(seed),
            now: Duration::ZERO,
        })
    }
}

struct DirectLink {
    disk: SimDisk,
    broker: Incarnation,
    random: Pcg64Mcg,
    now: Duration,
}

/// The broker and its clients, between two crashes.
struct Incarnation {
    core: Core,
    journal: SteppedJournal,
    /// What clients have asked, and the broker has yet to read.
    inputs: VecDeque<(SessionId, Input)>,
    /// Each session's open transactions.
    sessions: BTreeMap<SessionId, BTreeSet<TxId>>,
    consumers: BTreeMap<ConsumerId, Consumer>,
    features: BTreeMap<OpId, Feature>,
    observed: Vec<Observation>,
}

struct Consumer {
    session: SessionId,
    mode: AckMode,
    buffer: VecDeque<Delivery>,
}

impl Link for DirectLink {
    fn perform(&mut self, request: Request) {
        // A cut or a crash falls anywhere among the requests that are on their way.
        let read = self.random.random_range(0..=self.broker.inputs.len() * 3 / 2 + 1);
        match request {
            Request::Cut(session) => {
                self.broker.read(read, self.now);
                self.broker.lose(session, self.now);
            }
            Request::Crash => {
                self.disk.die_after(self.random.random_range(0..4));
                self.broker.read(read, self.now);
                self.broker.settle(self.now);
                self.disk.crash(self.random.random());
                self.broker = Incarnation::start(&self.disk);
            }
            request => self.broker.ask(request),
        }
    }

    fn poll(&mut self, wait: Duration, wanted: &[ConsumerId], out: &mut Vec<Observation>) {
        self.broker.read(usize::MAX, self.now);
        self.broker.settle(self.now);
        if self.broker.observed.is_empty() {
            self.broker.receive(wanted);
        }
        if self.broker.observed.is_empty() {
            self.now += wait;
            self.broker.core.handle(Input::Tick, self.now);
        }
        out.append(&mut self.broker.observed);
    }

    fn now(&self) -> Duration {
        self.now
    }
}

impl Incarnation {
    fn start(disk: &SimDisk) -> Self {
        let options = Options { segment_bytes: 16 << 10, ..Options::default() };
        let opened = SteppedJournal::open(disk.clone(), options).expect("a crash damages nothing");
        Self {
            core: Core::new(opened.recovered, Limits::default())
                .expect("the core wrote this store"),
            journal: opened.store,
            inputs: VecDeque::new(),
            sessions: BTreeMap::new(),
            consumers: BTreeMap::new(),
            features: BTreeMap::new(),
            observed: Vec::new(),
        }
    }

    fn queue(&mut self, session: SessionId, op: Option<OpId>, request: core::Request) {
        let connection = ConnectionId(session.0);
        self.inputs.push_back((session, Input::Request { connection, op, request }));
    }

    /// Begins the transaction, if this is its first use.
    fn within(&mut self, session: SessionId, tx: Option<TxId>) -> Option<TxId> {
        let transaction = tx?;
        if self.sessions.get_mut(&session)?.insert(transaction) {
            self.queue(session, None, core::Request::Begin { session, transaction });
        }
        tx
    }

    fn end_transaction(&mut self, session: SessionId, tx: TxId) {
        self.within(session, Some(tx));
        self.sessions.get_mut(&session).map(|open| open.remove(&tx));
    }

    fn ask(&mut self, request: Request) {
        let feature = request.feature();
        let Some((session, op, request)) = self.translate(request) else { return };
        self.features.extend(op.zip(feature));
        self.queue(session, op, request);
    }

    fn translate(&mut self, request: Request) -> Option<(SessionId, Option<OpId>, core::Request)> {
        Some(match request {
            Request::Open(open, durable) => {
                let connection = ConnectionId(open.session.0);
                let options =
                    ConnectOptions { client_id: durable.map(Into::into), ..Default::default() };
                self.inputs
                    .push_back((open.session, Input::Connect { connection, op: None, options }));
                self.sessions.insert(open.session, BTreeSet::new());
                (open.session, None, core::Request::OpenSession(open.session))
            }
            Request::Subscribe(subscribe) => {
                let (session, consumer, mode) =
                    (subscribe.session, subscribe.consumer, subscribe.ack);
                self.consumers
                    .insert(consumer, Consumer { session, mode, buffer: VecDeque::new() });
                let request = core::Subscribe {
                    durable: subscribe.durable.map(Into::into),
                    prefetch: Some(subscribe.prefetch.unwrap_or(DEFAULT_PREFETCH).max(1)),
                    ..core::Subscribe::new(session, consumer, subscribe.from, mode)
                };
                (session, Some(subscribe.op), core::Request::Subscribe(request))
            }
            Request::Send(send, content) => {
                let head = Head { persistent: send.persistent, ..Head::new(&send.to) };
                let message = MessageBuilder::default().build(&head, &content.body);
                let session = send.session;
                let transaction =
                    self.within(session, send.tx).or(content.invalid.then_some(NEVER_BEGUN));
                (session, send.op, core::Request::Send { session, transaction, message })
            }
            Request::Ack(ack, tag) => self.ack(&ack, &tag, Verdict::Consume)?,
            Request::Nack(nack, tag) => self.ack(&nack, &tag, Verdict::Reject)?,
            Request::Commit(end) => {
                let (session, transaction) = (end.session, end.tx);
                self.end_transaction(session, transaction);
                (session, Some(end.op), core::Request::Commit { session, transaction })
            }
            Request::Rollback(end) => {
                let (session, transaction) = (end.session, end.tx);
                self.end_transaction(session, transaction);
                (session, Some(end.op), core::Request::Rollback { session, transaction })
            }
            Request::Recover(recover) => {
                (recover.session, Some(recover.op), core::Request::Recover(recover.session))
            }
            Request::CloseConsumer(close) => {
                let (consumer, seen) = (close.consumer, Seen::AsReported);
                let session = self.consumers.get(&consumer)?.session;
                (session, Some(close.op), core::Request::CloseConsumer { consumer, seen })
            }
            Request::Unsubscribe(unsubscribe, _) => {
                let request = core::Request::Unsubscribe(unsubscribe.durable.into());
                (unsubscribe.session, Some(unsubscribe.op), request)
            }
            Request::Close(close) => {
                (close.session, Some(close.op), core::Request::Disconnect(Seen::AsReported))
            }
            Request::Cut(_) | Request::Crash => return None,
        })
    }

    fn ack(
        &mut self,
        ack: &Ack,
        tag: &Tag,
        verdict: Verdict,
    ) -> Option<(SessionId, Option<OpId>, core::Request)> {
        let &Consumer { session, mode, .. } = self.consumers.get(&ack.consumer)?;
        let cover = match mode {
            AckMode::Client => Cover::Session,
            _ => Cover::Message { consumer: ack.consumer, message: Sequence(tag.0.parse().ok()?) },
        };
        let transaction = self.within(session, ack.tx);
        Some((
            session,
            ack.op,
            core::Request::Ack(core::Ack { session, cover, verdict, transaction }),
        ))
    }

    /// Lets the broker read up to this many requests.
    fn read(&mut self, count: usize, now: Duration) {
        for (_, input) in self.inputs.drain(..count.min(self.inputs.len())) {
            self.core.handle(input, now);
        }
    }

    fn lose(&mut self, session: SessionId, now: Duration) {
        self.sessions.remove(&session);
        self.inputs.retain(|(from, _)| *from != session);
        self.consumers.retain(|_, consumer| consumer.session != session);
        self.core.handle(Input::Lost(ConnectionId(session.0)), now);
    }

    /// Runs the core and the journal until neither has more to do.
    fn settle(&mut self, now: Duration) {
        loop {
            while let Some(effect) = self.core.poll_effect() {
                match effect {
                    Effect::Client(connection, event) => self.hear(SessionId(connection.0), event),
                    Effect::Write(batch) => self.journal.append(batch),
                    Effect::Load(message) => self.journal.load(message),
                    Effect::Spill(_) => unreachable!("the default settings allow no tempUsage"),
                    Effect::Pause(_) | Effect::Resume(_) | Effect::Warn(_) | Effect::Halt(_) => {}
                }
            }
            self.journal.flush();
            if !self.journal.step() {
                return;
            }
            while let Some(event) = self.journal.poll() {
                self.core.handle(Input::Store(event), now);
            }
        }
    }

    fn hear(&mut self, session: SessionId, event: core::Event) {
        match event {
            core::Event::Done(op) => {
                self.features.remove(&op);
                self.observed.push(Observation::Ok(op));
            }
            core::Event::Refused(op, refusal) => {
                let reason = refusal.to_string();
                let breakage = match op.and_then(|op| self.features.remove(&op)) {
                    Some(feature) => Breakage::Refused(Refused { feature, reason }),
                    None => Breakage::Lost(reason),
                };
                self.observed.extend(op.map(Observation::Failed));
                self.observed.push(Observation::Broken(session, breakage));
            }
            core::Event::Closed(Some(refusal)) => {
                self.observed
                    .push(Observation::Broken(session, Breakage::Lost(refusal.to_string())));
            }
            core::Event::Deliver(delivery) => {
                if let Some(consumer) = self.consumers.get_mut(&delivery.consumer) {
                    consumer.buffer.push_back(delivery);
                }
            }
            core::Event::Recall(consumer) => {
                self.consumers.entry(consumer).and_modify(|consumer| consumer.buffer.clear());
            }
            core::Event::NoMessage(_) | core::Event::Browsed(_) | core::Event::Closed(None) => {}
        }
    }

    /// Hands each session at most one message, as a JMS session works on one at a time.
    fn receive(&mut self, wanted: &[ConsumerId]) {
        let mut served = BTreeSet::new();
        for &id in wanted {
            let consumer = self.consumers.get_mut(&id).filter(|c| !served.contains(&c.session));
            let Some(Consumer { session, mode, buffer }) = consumer else { continue };
            let Some(Delivery { sequence, redeliveries, message, .. }) = buffer.pop_front() else {
                continue;
            };
            let (session, mode) = (*session, *mode);
            served.insert(session);
            if mode != AckMode::Presettled {
                self.queue(
                    session,
                    None,
                    core::Request::Receive { consumer: id, message: sequence },
                );
            }
            self.observed.push(Observation::Message(Received {
                consumer: id,
                tag: Tag(sequence.to_string()),
                label: None,
                body: message.body().to_vec(),
                redelivered: redeliveries > 0,
            }));
        }
    }
}
