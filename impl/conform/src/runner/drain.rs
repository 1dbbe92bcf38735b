//! The end of a scenario: taking all that the broker has, so that the rules can judge loss.
//!
//! A drain ends only as markers come through behind everything else. While the rules still miss a
//! message, it goes on for many more rounds of markers, so a slow broker is never called lossy.

use std::{collections::BTreeMap, time::Duration};

use refmq_terms::{AckMode, ConsumerId, Destination, history::Event};

use super::{
    Consumer, HOPE, PATIENCE, Runner, Source, Stall,
    sends::Markers,
    steps::{GLANCE, Verdict},
};

/// How many rounds must bring nothing but markers when nothing is missing.
const QUIET_ROUNDS: u32 = 2;
/// How many must, when something is.
const MISSING_ROUNDS: u32 = 50;
/// The least time between those.
const ROUND_PAUSE: Duration = Duration::from_millis(100);
/// How long to wait for a marker before another is sent, in case the broker lost it.
const MARKER_WAIT: Duration = Duration::from_millis(500);
/// A broker that never runs out of messages must not hold a run for ever.
const ROUNDS_MAX: u32 = 500;
/// How often a drain starts again after the broker ended one of its sessions.
const ATTEMPTS: u64 = 6;
/// A long drain is likelier to be interrupted, so this many sends earn it one more attempt.
const SENDS_PER_ATTEMPT: u64 = 50;
/// The prefetch of those attempts, so that each consumes something before it too is interrupted.
const CAUTIOUS_PREFETCH: u32 = 20;

impl Runner<'_> {
    pub(super) fn finish(&mut self) -> Result<(), Stall> {
        self.link.end_faults();
        for session in self.sessions.keys().copied().collect::<Vec<_>>() {
            self.await_answers(session, 0)?;
        }
        self.wait(HOPE * 2, &[], |runner| runner.link.cuts_noticed());
        // What is due to these consumers ends with them.
        let reachable = |it: &Consumer| it.open && !self.unannounced.contains_key(&it.source.from);
        let open = || self.consumers.iter().filter(|(_, consumer)| reachable(consumer));
        let particular = |it: &Consumer| {
            it.mode == AckMode::Presettled
                || it.source.has(|it| it.selector.is_some() || it.temporary)
        };
        let mortal = open().filter(|(_, consumer)| match consumer.source.from.is_topic() {
            true => consumer.source.durable.is_none() || consumer.mode == AckMode::Presettled,
            // Its rivals drain with it, since any of them may get the markers.
            false => open().any(|(_, it)| it.source.from == consumer.source.from && particular(it)),
        });
        let mortal: Vec<_> = mortal.map(|(&id, _)| id).collect();
        self.drain(&mortal)?;
        let attempts = ATTEMPTS + self.watchdog.sends() / SENDS_PER_ATTEMPT;
        for attempt in 1.. {
            self.close_all()?;
            let consumers = self.subscribe_to_all((attempt > 1).then_some(CAUTIOUS_PREFETCH))?;
            if self.drain(&consumers)? {
                break;
            } else if attempt == attempts {
                return Err(Stall("a drain that the broker does not interrupt"));
            }
        }
        self.close_all()
    }

    /// A new consumer for each queue and durable subscription, each on a session of its own.
    fn subscribe_to_all(&mut self, prefetch: Option<u32>) -> Result<Vec<ConsumerId>, Stall> {
        let queues = (self.destinations.keys())
            .filter(|to| !to.is_topic() && !self.without_backlog.contains(to))
            .map(|to| Source { from: to.clone(), durable: None, options: None });
        let sources: Vec<_> = queues.chain(self.durables.values().cloned()).collect();
        let mut consumers = Vec::new();
        for source in sources {
            let session = self.open(source.durable.as_deref());
            consumers.push(self.subscribe(session, source, AckMode::Individual, prefetch));
            self.await_answers(session, 0)?;
        }
        Ok(consumers)
    }

    /// Drains through these consumers. Returns whether they all lasted to the end.
    fn drain(&mut self, consumers: &[ConsumerId]) -> Result<bool, Stall> {
        if consumers.is_empty() {
            return Ok(true);
        }
        let mut quiet_rounds = 0;
        for _ in 0..ROUNDS_MAX {
            let deliveries = self.deliveries;
            self.pass_markers(consumers)?;
            // A marker that went to a rival shows nothing of what a presettled consumer has yet to
            // see, and the rules do not miss that.
            let mut live = consumers.iter().filter_map(|id| self.consumers.get(id));
            if live.any(|consumer| consumer.mode == AckMode::Presettled) {
                self.consume(GLANCE, consumers, |_| false);
            }
            quiet_rounds = if self.deliveries == deliveries { quiet_rounds + 1 } else { 0 };
            let complete = self.oracle.is_drained(consumers);
            if quiet_rounds >= if complete { QUIET_ROUNDS } else { MISSING_ROUNDS } {
                self.record(Event::Drained(consumers.to_vec()));
                return Ok(consumers.iter().all(|id| self.consumers.contains_key(id)));
            } else if !complete {
                self.consume(ROUND_PAUSE, consumers, |runner| runner.oracle.is_drained(consumers));
            }
        }
        Err(Stall("the end of the messages"))
    }

    /// Sends markers until a set that was sent from now on has reached each backlog.
    fn pass_markers(&mut self, consumers: &[ConsumerId]) -> Result<(), Stall> {
        let mut first = BTreeMap::<Destination, Markers>::new();
        let mut fruitless = Duration::ZERO;
        for _ in 0..ROUNDS_MAX {
            self.watchdog.check()?;
            let (deliveries, pending) = (self.deliveries, self.pending.len());
            let start = self.link.now();
            let session = self.session("(markers)", None);
            for to in self.unreached(consumers, &first) {
                let markers = self.send_markers(session, &to);
                first.entry(to).or_insert(markers);
            }
            let passed = |runner: &mut Self| runner.unreached(consumers, &first).is_empty();
            if self.consume(MARKER_WAIT, consumers, passed) {
                return Ok(());
            }
            fruitless += self.link.now() - start;
            // A broker that is still working through earlier requests is only slow.
            if self.deliveries != deliveries || self.pending.len() < pending {
                fruitless = Duration::ZERO;
            } else if fruitless > PATIENCE {
                break;
            }
        }
        Err(Stall("a marker at the end of a drain"))
    }

    /// The destinations on which one of these consumers' backlogs has yet to yield its markers.
    fn unreached(
        &self,
        consumers: &[ConsumerId],
        markers: &BTreeMap<Destination, Markers>,
    ) -> Vec<Destination> {
        let live = || consumers.iter().filter_map(|id| self.consumers.get(id));
        let mut unreached: Vec<_> = live()
            .filter(|consumer| {
                markers.get(&consumer.source.from).is_none_or(|markers| {
                    match consumer.source.from.is_topic() {
                        true => !markers.reached([*consumer]),
                        false => !markers.reached(
                            self.consumers
                                .values()
                                .filter(|c| c.source.from == consumer.source.from),
                        ),
                    }
                })
            })
            .map(|consumer| consumer.source.from.clone())
            .collect();
        unreached.sort();
        unreached.dedup();
        unreached
    }

    /// Waits as [`Runner::wait`] does, while these consumers acknowledge all that they get.
    fn consume(
        &mut self,
        limit: Duration,
        consumers: &[ConsumerId],
        mut done: impl FnMut(&mut Self) -> bool,
    ) -> bool {
        self.wait(limit, consumers, |runner| {
            for &id in consumers {
                while let Some(held) = runner.consumers.get(&id).and_then(|c| c.held.front()) {
                    let message = held.message;
                    runner.settle(id, message, None, Verdict::Consume);
                    runner.consumers.entry(id).and_modify(|consumer| {
                        consumer.held.pop_front_if(|held| held.message == message);
                    });
                }
            }
            done(runner)
        })
    }
}
