//! Takes a scenario's steps on a link, and records the history.
//!
//! Time decides only how long to keep waiting. Running out of it ends a run as inconclusive, or
//! leaves a rule unexercised; it never breaks one.

mod drain;
mod options;
mod sends;
mod sessions;
mod steps;
mod watchdog;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use refmq_oracle::Oracle;
use refmq_terms::{
    AckMode, ConnectionId, ConsumerId, Destination, MessageId, OpId, SessionId, TxId,
    history::{Deliver, Event, Refused},
    options::ConsumerOptions,
    scenario::Scenario,
    wire::Wire,
};

use self::watchdog::Watchdog;
use crate::{
    history::Recorder,
    label,
    target::{Breakage, Link, Observation, Received, Request, Tag},
};

/// How long a broker may say nothing, while an answer is due, before the run gives up.
pub(crate) const PATIENCE: Duration = Duration::from_secs(15);
/// How long to wait for something that a broken broker may never send.
pub(crate) const HOPE: Duration = Duration::from_secs(5);

/// One run of one scenario.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// Its history, with no [`Event::Scenario`].
    pub events: Vec<Event>,
    /// The first valid request that the broker turned down.
    pub refused: Option<Refused>,
    /// Whether the broker stopped answering.
    pub gave_up: bool,
    /// The durable subscriptions that it left on the broker, each with its topic.
    pub durables: Vec<(String, Destination)>,
}

/// Takes the scenario's steps, and drains every destination.
///
/// A step that cannot apply, such as an ack by a consumer that has ended, is skipped. So any list
/// of steps is a valid scenario.
pub fn run_scenario(link: &mut dyn Link, scenario: &Scenario, space: &str, seed: u64) -> Run {
    let mut runner = Runner {
        link,
        space,
        random: Pcg64Mcg::seed_from_u64(seed),
        recorder: Recorder::default(),
        oracle: Oracle::new(),
        ids: Ids::default(),
        session_names: BTreeMap::new(),
        sessions: BTreeMap::new(),
        consumer_names: BTreeMap::new(),
        consumers: BTreeMap::new(),
        pending: BTreeMap::new(),
        destinations: BTreeMap::new(),
        without_backlog: BTreeSet::new(),
        unannounced: BTreeMap::new(),
        durables: BTreeMap::new(),
        uses_selectors: false,
        uses_priority: false,
        markers: BTreeMap::new(),
        deliveries: 0,
        incarnation: 0,
        refused: None,
        last_breakage: None,
        watchdog: Watchdog::default(),
    };
    let steps = scenario.steps.iter().try_for_each(|step| runner.step(step));
    let outcome = steps.and_then(|()| runner.finish());
    let outcome = runner.watchdog.check().and(outcome);
    if let Err(Stall(waiting_for)) = &outcome {
        let cause = runner.last_breakage.take().map(|reason| format!(" (last error: {reason})"));
        runner.cut_all();
        let reason = format!("gave up waiting for {waiting_for}{}", cause.unwrap_or_default());
        runner.record(Event::GaveUp(reason));
    }
    let durables = runner.durables.into_iter().map(|(name, source)| (name, source.from)).collect();
    Run {
        events: runner.recorder.events,
        refused: runner.refused,
        gave_up: outcome.is_err(),
        durables,
    }
}

/// The run cannot go on for want of this.
#[derive(Clone, Copy)]
struct Stall(&'static str);

struct Runner<'a> {
    link: &'a mut dyn Link,
    space: &'a str,
    random: Pcg64Mcg,
    recorder: Recorder,
    /// Asked only whether a drain must go on.
    oracle: Oracle,
    ids: Ids,
    session_names: BTreeMap<String, SessionId>,
    sessions: BTreeMap<SessionId, Session>,
    consumer_names: BTreeMap<String, ConsumerId>,
    consumers: BTreeMap<ConsumerId, Consumer>,
    pending: BTreeMap<OpId, Pending>,
    /// Each destination in use, with the delivery modes sent to it: non-persistent, persistent.
    destinations: BTreeMap<Destination, [bool; 2]>,
    /// The queues that a new consumer cannot drain: composite and temporary ones.
    without_backlog: BTreeSet<Destination>,
    /// The temporary queues that nobody can address yet, each with the requests that name it.
    unannounced: BTreeMap<Destination, BTreeSet<MessageId>>,
    durables: BTreeMap<String, Source>,
    uses_selectors: bool,
    uses_priority: bool,
    /// Each marker, and whether it is persistent.
    markers: BTreeMap<MessageId, bool>,
    /// How many messages other than markers have arrived.
    deliveries: u64,
    incarnation: u64,
    refused: Option<Refused>,
    last_breakage: Option<String>,
    watchdog: Watchdog,
}

/// The last id given out, of each kind.
#[derive(Default)]
struct Ids {
    session: u64,
    consumer: u64,
    message: u64,
    op: u64,
}

fn next(counter: &mut u64) -> u64 {
    *counter += 1;
    *counter
}

#[derive(Default)]
struct Session {
    durable: Option<String>,
    pending: usize,
    /// Whether it has done something that a sound broker may answer with an error.
    may_break: bool,
    /// What each open transaction has acknowledged, to be put back in hand by a rollback.
    acked: BTreeMap<TxId, Vec<(ConsumerId, Held)>>,
}

/// What a consumer consumes.
#[derive(Clone)]
struct Source {
    from: Destination,
    durable: Option<String>,
    options: Option<Box<ConsumerOptions>>,
}

struct Consumer {
    session: SessionId,
    source: Source,
    mode: AckMode,
    open: bool,
    /// Its unacknowledged deliveries, from the oldest.
    held: VecDeque<Held>,
    /// The newest marker that it has seen of each delivery mode: non-persistent, persistent.
    markers: [Option<MessageId>; 2],
}

#[derive(Clone)]
struct Held {
    message: MessageId,
    tag: Tag,
    /// Its place among all deliveries.
    position: usize,
    marker: bool,
    /// Whether a `receive` step has taken it in hand.
    taken: bool,
    /// Whether an ack of it was rolled back.
    rolled_back: bool,
}

struct Pending {
    session: SessionId,
    /// Whether it is a send that should be refused, so that a receipt leaves its meaning open.
    invalid: bool,
}

impl Runner<'_> {
    fn record(&mut self, event: Event) {
        let recorded = self.recorder.events.len();
        self.recorder.record(self.link.now(), event);
        // The run's own judge sees the same events, and reports any that are malformed.
        for event in &self.recorder.events[recorded..] {
            let _ = self.oracle.observe(event);
        }
    }

    fn perform(&mut self, request: Request) {
        self.record(request.event());
        self.link.perform(request);
    }

    fn new_op(&mut self, session: SessionId) -> OpId {
        let op = OpId(next(&mut self.ids.op));
        self.pending.insert(op, Pending { session, invalid: false });
        if let Some(session) = self.sessions.get_mut(&session) {
            session.pending += 1;
        }
        op
    }

    /// Polls until `done`, or until `limit` passes with nothing heard. Returns whether it is done.
    fn wait(
        &mut self,
        limit: Duration,
        wanted: &[ConsumerId],
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> bool {
        const POLL_MAX: Duration = Duration::from_millis(20);
        /// A broker that only chatters must not hold a run for ever.
        const EXTENSIONS_MAX: u32 = 20;
        let start = self.link.now();
        let mut deadline = start + limit;
        let mut observations = Vec::new();
        while !done(self) {
            let left = deadline.saturating_sub(self.link.now());
            if left.is_zero() || self.watchdog.check().is_err() {
                return false;
            }
            self.link.poll(left.min(POLL_MAX), wanted, &mut observations);
            if !observations.is_empty() {
                deadline = (self.link.now() + limit).min(start + limit * EXTENSIONS_MAX);
            }
            observations.drain(..).for_each(|observation| self.observe(observation));
        }
        true
    }

    /// Waits until the session has at most this many requests unanswered, or has ended.
    fn await_answers(&mut self, session: SessionId, left_max: usize) -> Result<(), Stall> {
        let answered = |runner: &mut Self| {
            runner.sessions.get(&session).is_none_or(|session| session.pending <= left_max)
        };
        self.wait(PATIENCE, &[], answered).then_some(()).ok_or(Stall("the answer to a request"))
    }

    fn observe(&mut self, observation: Observation) {
        if !(matches!(observation, Observation::Broken(..)) && self.link.injects_faults()) {
            self.watchdog.observe(&observation, self.link.now());
        }
        match observation {
            Observation::Ok(op) => match self.pending.get(&op) {
                Some(Pending { invalid: true, .. }) => self.conclude(op, Event::Unknown),
                _ => self.conclude(op, Event::Ok),
            },
            Observation::Failed(op) => self.conclude(op, Event::Failed),
            Observation::Died => self.crash(),
            Observation::Message(received) => self.receive(received),
            Observation::BrowseEnded(id) => {
                self.consumers.entry(id).and_modify(|browser| browser.open = false);
            }
            Observation::Broken(id, breakage) => {
                let Some(session) = self.sessions.get(&id) else { return };
                self.last_breakage = Some(match breakage {
                    Breakage::Refused(refused) if !session.may_break => {
                        self.refused.get_or_insert(refused.clone());
                        refused.reason
                    }
                    Breakage::Refused(Refused { reason, .. }) | Breakage::Lost(reason) => reason,
                    Breakage::Garbled(reason) => {
                        let connection = ConnectionId(id.0);
                        let garbled = Wire::Garbled { connection, reason: reason.clone() };
                        self.record(Event::Wire(Box::new(garbled)));
                        reason
                    }
                });
                self.cut(id);
            }
        }
    }

    fn conclude(&mut self, op: OpId, outcome: fn(OpId) -> Event) {
        let Some(Pending { session, .. }) = self.pending.remove(&op) else { return };
        if let Some(session) = self.sessions.get_mut(&session) {
            session.pending -= 1;
        }
        self.record(outcome(op));
    }

    fn receive(&mut self, received: Received) {
        let Received { consumer: id, tag, label, body, redelivered, priority } = received;
        let position = self.recorder.events.len();
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        let message = label::read(self.space, label.as_deref(), &body)
            .unwrap_or_else(|| MessageId(next(&mut self.ids.message)));
        self.unannounced.retain(|_, requests| !requests.contains(&message));
        let marker = self.markers.get(&message);
        match marker {
            Some(&persistent) => {
                let newest = &mut consumer.markers[usize::from(persistent)];
                *newest = (*newest).max(Some(message));
            }
            None => self.deliveries += 1,
        }
        consumer.held.retain(|held| held.message != message);
        let marker = marker.is_some();
        consumer.held.push_back(Held {
            message,
            tag,
            position,
            marker,
            taken: false,
            rolled_back: false,
        });
        let checksum = label::checksum(&body);
        let priority = self.uses_priority.then_some(priority);
        self.record(Event::Deliver(Deliver {
            consumer: id,
            message,
            checksum,
            redelivered,
            priority,
        }));
    }
}
