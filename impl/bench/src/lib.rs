//! Measures STOMP brokers side by side, with every message accounted for.
//!
//! A figure stands only if, in every round, each message reached each consumer once, whole and in
//! its producer's order, and none was left behind. Otherwise it is [`Void`].

mod account;
mod client;
mod disk;
mod report;
mod round;
mod workload;

use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use refmq_conform::stomp::StompTarget;

pub use account::Void;
pub use disk::SyncRates;
pub use report::{Figure, Report, Row};
pub use round::Sample;
pub use workload::{WORKLOADS, Workload};

/// A broker to measure.
pub struct Contender {
    /// What the report calls it.
    pub name: String,
    /// The way to it.
    pub target: StompTarget,
}

/// What to measure, and for how long.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The workloads, in order.
    pub workloads: Vec<&'static Workload>,
    /// How long producers send in each round.
    pub duration: Duration,
    /// How many rounds count. A warm-up round comes before them.
    pub rounds: u32,
}

impl Default for Plan {
    fn default() -> Self {
        Self { workloads: WORKLOADS.iter().collect(), duration: Duration::from_secs(2), rounds: 3 }
    }
}

impl Plan {
    /// Runs it. The first contender is the subject of the ratios, and the others are its peers.
    /// `progress` hears the workload and the contender of each round before it starts.
    pub fn run(&self, contenders: &[Contender], mut progress: impl FnMut(&str, &str)) -> Report {
        let space = format!("refmq.bench.{:012x}", Pcg64Mcg::from_os_rng().random::<u64>() >> 16);
        let rows = self.workloads.iter().map(|workload| {
            let mut outcomes = vec![Ok(Vec::new()); contenders.len()];
            for round in 0..=self.rounds {
                // Each round starts with another broker, so that none always follows the same one.
                for turn in 0..contenders.len() {
                    let at = (turn + round as usize) % contenders.len();
                    let Ok(samples) = &mut outcomes[at] else { continue };
                    let Contender { name, target } = &contenders[at];
                    progress(workload.name, name);
                    match round::measure(target, &space, workload, round, self.duration) {
                        Ok(sample) => samples.extend((round > 0).then_some(sample)),
                        Err(void) => outcomes[at] = Err(void),
                    }
                }
            }
            let figures = contenders.iter().zip(outcomes);
            Row::new(
                workload,
                figures.map(|(it, outcome)| Figure::new(&it.name, outcome)).collect(),
            )
        });
        Report::new(self, rows.collect())
    }
}
