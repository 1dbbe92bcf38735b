//! A whole run: which scenarios, on which targets, side by side, into one history.

mod jobs;
mod leftovers;
mod setbacks;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use refmq_oracle::{Oracle, Rule};
use refmq_terms::{history::Event, scenario::Scenario};
use wildmatch::WildMatch;

use self::jobs::{Job, Work, jobs_for};
use crate::{
    Error, Report, Run, run_scenario, stomp::probes::refusal_of_plain_use, target::Target,
    workload::MESSAGES,
};

/// How many scenarios run at once. They spend most of their time waiting.
const WORKERS: usize = 16;

/// What to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The seed of the random workloads.
    pub seed: u64,
    /// Keep running random workloads, with the following seeds, until this much time has passed.
    pub duration: Option<Duration>,
    /// Patterns with `*` and `?` for the rules to judge or the scenarios to run. Empty means all.
    pub only: Vec<String>,
    /// Scenarios to run in place of all the built-in ones.
    pub scenarios: Option<Vec<Scenario>>,
    /// The command that repeats the run, before `--seed` and `--only`.
    pub command: String,
}

impl Default for Options {
    fn default() -> Self {
        let command = "refmq conform".to_owned();
        Self { seed: 1, duration: None, only: Vec::new(), scenarios: None, command }
    }
}

/// Follows a run.
pub trait Observer {
    /// Takes the next part of the history, when `done` of the `planned` scenarios have ended.
    ///
    /// # Errors
    /// To stop the run, if the history cannot be written.
    fn scenario_ended(&mut self, events: &[Event], done: usize, planned: usize) -> io::Result<()>;
}

impl Observer for () {
    fn scenario_ended(&mut self, _: &[Event], _: usize, _: usize) -> io::Result<()> {
        Ok(())
    }
}

/// A run that is ready to start.
pub struct Suite<'a> {
    options: &'a Options,
    jobs: Vec<Job<'a>>,
    /// The rules that the verdict is about.
    rules: Vec<Rule>,
    /// The rules that some scenario is written for, and some target can run it.
    supported: BTreeSet<Rule>,
    /// The start of every name that the run uses on a broker.
    prefix: String,
    spaces: AtomicUsize,
    leftovers: Mutex<Vec<leftovers::Leftover<'a>>>,
    /// Set once a broker has stopped answering.
    stopped: AtomicBool,
}

/// The rules whose ids match one of these patterns with `*` and `?`.
pub fn matching<S: AsRef<str>>(patterns: &[S]) -> Vec<Rule> {
    let patterns: Vec<_> = patterns.iter().map(|it| WildMatch::new(it.as_ref())).collect();
    let matches = |rule: &Rule| patterns.iter().any(|pattern| pattern.matches(rule.id()));
    Rule::ALL.iter().copied().filter(matches).collect()
}

impl<'a> Suite<'a> {
    /// Plans a run of one broker, through each of these interfaces to it.
    ///
    /// # Errors
    /// If a pattern of [`Options::only`] matches nothing, or no target can run one of
    /// [`Options::scenarios`].
    pub fn new(targets: &[&'a dyn Target], options: &'a Options) -> Result<Self, Error> {
        let all: Vec<_> = targets.iter().flat_map(|&target| jobs_for(target, options)).collect();
        let is_beyond = |it: &&Scenario| !targets.iter().any(|to| to.capabilities().allow(it));
        if let Some(scenario) = options.scenarios.iter().flatten().find(is_beyond) {
            return Err(Error::BeyondTarget(scenario.name.clone()));
        }
        let mut rules = matching(&options.only);
        let mut named = BTreeSet::new();
        for pattern in &options.only {
            let glob = WildMatch::new(pattern);
            let names = all.iter().map(|(job, _)| &job.name).filter(|name| glob.matches(name));
            if matching(&[pattern]).is_empty() {
                let names: Vec<_> = names.cloned().collect();
                if names.is_empty() {
                    return Err(Error::NothingSelected(pattern.clone()));
                }
                named.extend(names);
            }
        }
        let mut jobs: Vec<_> =
            all.into_iter().filter_map(|(job, can)| can.then_some(job)).collect();
        // A workload's patterns are broad, and say nothing of what a target supports.
        let written = jobs.iter().filter(|job| !matches!(job.work, Work::Random(_)));
        let supported: BTreeSet<_> = written.flat_map(|job| job.rules.clone()).collect();
        let wanted = |rule: &Rule| rules.contains(rule) && supported.contains(rule);
        if !options.only.is_empty() {
            jobs.retain(|job| named.contains(&job.name) || job.rules.iter().any(wanted));
        }
        if options.only.is_empty() || !named.is_empty() {
            rules = Rule::ALL.to_vec();
        }
        let prefix = format!("refmq.{:012x}", Pcg64Mcg::from_os_rng().random::<u64>() >> 16);
        let (spaces, leftovers, stopped) = Default::default();
        Ok(Self { options, jobs, rules, supported, prefix, spaces, leftovers, stopped })
    }

    /// Runs it, and has the rules judge its history.
    ///
    /// # Errors
    /// If the broker lets this client use no queue at all, or the observer fails.
    pub fn run(&self, observer: &mut dyn Observer) -> Result<Report, Error> {
        let start = Instant::now();
        if let Some(target) = self.jobs.iter().find_map(|job| job.target.frames())
            && let Some(reason) = refusal_of_plain_use(target, &self.space())
        {
            return Err(Error::Unusable { prefix: self.prefix.clone(), reason });
        }
        let mut oracle = Oracle::new();
        // A history file begins with its header.
        oracle.skip_line();
        let mut replays = BTreeMap::new();
        let (mut done, mut planned, mut line) = (0, 0, 1);
        let mut jobs: Vec<_> = self.jobs.iter().collect();
        for round in 0.. {
            let seed = self.options.seed.wrapping_add(round);
            planned += jobs.len();
            self.run_all(&jobs, seed, |job, events| {
                for event in &events {
                    line += 1;
                    let malformed = oracle.observe(event).err().map(|it| it.to_string());
                    malformed.map_or(Ok(()), |problem| Err(Error::History { line, problem }))?;
                }
                let replay = format!("{} --seed {seed} --only {}", self.options.command, job.name);
                replays.insert(job.label(seed), replay);
                done += 1;
                observer.scenario_ended(&events, done, planned).map_err(Error::Write)
            })?;
            let left = std::mem::take(&mut *self.leftovers.lock().expect("no worker panics"));
            if !self.stopped.load(SeqCst) {
                leftovers::delete(&left);
            }
            if jobs.iter().any(|job| matches!(job.work, Work::Random(_))) {
                jobs.retain(|job| matches!(job.work, Work::Random(_)));
            }
            let time_left = self.options.duration.is_some_and(|limit| start.elapsed() < limit);
            if !time_left || jobs.is_empty() || self.stopped.load(SeqCst) {
                break;
            }
        }
        let mut report = Report::new(&oracle.finish(), &self.rules, Some(&self.supported));
        for finding in report.violations.iter_mut().chain(&mut report.warnings) {
            finding.replay =
                finding.example.scenario.as_ref().and_then(|it| replays.get(it).cloned());
        }
        report.seed = Some(self.options.seed);
        Ok(report)
    }

    /// Runs the jobs side by side, and hands their histories over in order.
    fn run_all(
        &self,
        jobs: &[&Job<'a>],
        seed: u64,
        mut take: impl FnMut(&Job, Vec<Event>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let next = AtomicUsize::new(0);
        let (sender, results) = mpsc::channel();
        thread::scope(|scope| {
            for sender in vec![sender; WORKERS] {
                let next = &next;
                scope.spawn(move || {
                    while !self.stopped.load(SeqCst) {
                        let index = next.fetch_add(1, SeqCst);
                        let Some(job) = jobs.get(index) else { break };
                        if sender.send((index, self.run_job(job, seed))).is_err() {
                            break;
                        }
                    }
                });
            }
            let (mut early, mut due) = (BTreeMap::new(), 0);
            for (index, events) in results {
                early.insert(index, events);
                while let Some(events) = early.remove(&due) {
                    take(jobs[due], events)?;
                    due += 1;
                }
            }
            Ok(())
        })
    }

    fn run_job(&self, job: &Job<'a>, seed: u64) -> Vec<Event> {
        let mut events = Vec::new();
        let mut refusals = setbacks::Refusals::default();
        loop {
            // Each repeat has a seed of its own, or a simulated link would repeat its luck.
            let mut run = self.attempt(job, seed, refusals.count());
            events.push(Event::Scenario(job.label(seed)));
            let start = events.len();
            events.append(&mut run.events);
            if (run.gave_up || run.refused.is_some()) && !self.is_alive(job.target) {
                if !run.gave_up {
                    events.push(Event::GaveUp("the broker stopped answering".to_owned()));
                }
                self.stopped.store(true, SeqCst);
                return events;
            }
            let short = matches!(&job.work, Work::Written(it) if setbacks::is_short(it));
            let Some(refused) = run.refused.filter(|_| short) else { return events };
            if refusals.confirm(refused.feature, &events[start..]) {
                events.push(Event::Refused(refused));
                return events;
            }
        }
    }

    fn attempt(&self, job: &Job<'a>, seed: u64, repeat: u64) -> Run {
        let salt = crc32c::crc32c(format!("{} {}", job.name, job.number).as_bytes());
        let seed = Pcg64Mcg::seed_from_u64(seed).random::<u64>() ^ u64::from(salt) ^ (repeat << 32);
        let run = match &job.work {
            Work::Probe(probe) => job.target.frames().map(|it| probe.run(it, &self.space(), seed)),
            Work::Written(scenario) => Some(self.play(job.target, scenario, seed)),
            Work::Random(mix) => (mix.generate(job.target.capabilities(), MESSAGES, seed))
                .map(|workload| self.play(job.target, &workload, seed)),
        };
        run.expect("only jobs that their target can run are planned")
    }

    fn play(&self, target: &'a dyn Target, scenario: &Scenario, seed: u64) -> Run {
        let space = self.space();
        let run = run_scenario(&mut *target.link(&space, seed), scenario, &space, seed);
        let left = run.durables.iter().cloned();
        let left = left.map(|(durable, topic)| leftovers::Leftover {
            target,
            space: space.clone(),
            durable,
            topic,
        });
        self.leftovers.lock().expect("no worker panics").extend(left);
        run
    }

    fn space(&self) -> String {
        format!("{}.{}", self.prefix, self.spaces.fetch_add(1, SeqCst))
    }

    fn is_alive(&self, target: &dyn Target) -> bool {
        !self.stopped.load(SeqCst) && setbacks::is_alive(&mut *target.link(&self.space(), 0))
    }
}
