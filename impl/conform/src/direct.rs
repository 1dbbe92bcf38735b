//! The reference broker with no protocol in between: JMS sessions on its core, over its journal on
//! a simulated disk. The client here makes no delivery decision, and a seed makes each run repeat.

mod requests;
mod setup;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use refmq_core::{self as core, Core, Delivery, Effect, Input, Settings};
use refmq_store::{Options, SimDisk, SteppedJournal, Store};
use refmq_terms::{
    AckMode, ConnectionId, ConsumerId, Destination, OpId, SessionId, TxId,
    history::{Feature, Refused},
};

use crate::target::{
    Breakage, Capabilities, Extra, Extras, Link, Observation, Received, Request, Tag, Target,
};

/// The reference broker, driven through its core. Each link has a broker of its own.
#[derive(Clone, Copy, Debug, Default)]
pub struct DirectTarget;

impl Target for DirectTarget {
    fn interface(&self) -> &str {
        "jms"
    }

    fn capabilities(&self) -> Capabilities {
        // Those two are a matter of STOMP's names and headers.
        let extras = Extras::ALL.without(Extra::Bounded).without(Extra::VirtualTopic);
        Capabilities { jms_sessions: true, durable: true, crash: true, extras }
    }

    fn link(&self, _space: &str, seed: u64) -> Box<dyn Link + '_> {
        let disk = SimDisk::new(seed);
        Box::new(DirectLink {
            broker: Incarnation::start(&disk, Settings::default()),
            settings: Settings::default(),
            disk,
            random: Pcg64Mcg::seed_from_u64(seed),
            now: Duration::ZERO,
        })
    }
}

struct DirectLink {
    disk: SimDisk,
    settings: Settings,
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
    temporary: BTreeSet<Destination>,
    features: BTreeMap<OpId, Feature>,
    observed: Vec<Observation>,
}

struct Consumer {
    session: SessionId,
    mode: AckMode,
    buffer: VecDeque<Delivery>,
    /// Whether it is a browser, and its end follows what is in its buffer.
    browse_ended: bool,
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
                self.broker = Incarnation::start(&self.disk, self.settings.clone());
            }
            Request::Configure(policy) => {
                setup::configure(&mut self.settings, &policy);
                self.broker = Incarnation::start(&self.disk, self.settings.clone());
            }
            request => self.broker.ask(request, self.now),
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
    fn start(disk: &SimDisk, settings: Settings) -> Self {
        let options = Options { segment_bytes: 16 << 10, ..Options::default() };
        let opened = SteppedJournal::open(disk.clone(), options).expect("a crash damages nothing");
        Self {
            core: Core::new(opened.recovered, settings).expect("the core wrote this store"),
            journal: opened.store,
            inputs: VecDeque::new(),
            sessions: BTreeMap::new(),
            consumers: BTreeMap::new(),
            temporary: BTreeSet::new(),
            features: BTreeMap::new(),
            observed: Vec::new(),
        }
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
            core::Event::Browsed(id) => {
                self.consumers.entry(id).and_modify(|browser| browser.browse_ended = true);
            }
            core::Event::NoMessage(_) | core::Event::Closed(None) => {}
        }
    }

    /// Hands each session at most one message, as a JMS session works on one at a time.
    fn receive(&mut self, wanted: &[ConsumerId]) {
        let mut served = BTreeSet::new();
        for &id in wanted {
            let consumer = self.consumers.get_mut(&id).filter(|c| !served.contains(&c.session));
            let Some(Consumer { session, mode, buffer, browse_ended }) = consumer else { continue };
            let Some(Delivery { sequence, redeliveries, message, .. }) = buffer.pop_front() else {
                self.observed
                    .extend(std::mem::take(browse_ended).then_some(Observation::BrowseEnded(id)));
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
                priority: message.head().priority,
                body: message.body().to_vec(),
                redelivered: redeliveries > 0,
            }));
        }
    }
}
