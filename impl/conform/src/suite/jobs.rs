//! The pieces of a run: each probe, scenario and workload, on each target.

use refmq_oracle::Rule;
use refmq_terms::scenario::Scenario;

use super::{Options, matching};
use crate::{
    scenarios,
    stomp::probes::{PROBES, Probe},
    target::Target,
    workload::{MIXES, Mix},
};

#[derive(Clone)]
pub struct Job<'a> {
    pub target: &'a dyn Target,
    pub name: String,
    pub rules: Vec<Rule>,
    /// Which repeat of its scenario, or which workload of its kind, it is.
    pub number: u32,
    pub work: Work,
}

#[derive(Clone)]
pub enum Work {
    Probe(&'static Probe),
    Written(Scenario),
    Random(&'static Mix),
}

impl Job<'_> {
    pub fn label(&self, seed: u64) -> String {
        format!("{} #{} over {}, seed {seed}", self.name, self.number, self.target.interface())
    }
}

/// Every job there is for a target, each with whether the target can run it.
pub fn jobs_for<'a>(target: &'a dyn Target, options: &Options) -> Vec<(Job<'a>, bool)> {
    let can = target.capabilities();
    let mut jobs = Vec::new();
    let mut add = |name: &str, rules: Vec<Rule>, count, work: Work, possible| {
        let job = Job { target, name: name.to_owned(), rules, number: 0, work };
        jobs.extend((1..=count).map(|number| (Job { number, ..job.clone() }, possible)));
    };
    if let Some(given) = &options.scenarios {
        for it in given {
            add(&it.name, Rule::ALL.to_vec(), it.repeat, Work::Written(it.clone()), can.allow(it));
        }
        return jobs;
    }
    for probe in PROBES {
        add(probe.name, probe.rules.to_vec(), 1, Work::Probe(probe), target.frames().is_some());
    }
    for it in scenarios::written() {
        add(&it.name, matching(&it.rules), it.repeat, Work::Written(it.clone()), can.allow(&it));
    }
    for mix in MIXES {
        let possible = mix.generate(can, 0, 0).is_some();
        add(mix.name, matching(mix.rules), mix.count, Work::Random(mix), possible);
    }
    jobs
}
