//! A whole simulation: for each seed, scenarios one after another, into one history.

use std::net::{Ipv4Addr, SocketAddr};

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;
use refmq_conform::{
    Error, Observer, Report, run_scenario, scenarios, stomp::StompTarget, target::Target,
    workload::MIXES,
};
use refmq_oracle::{Oracle, Rule, Verdict};
use refmq_terms::{history::Event, scenario::Scenario};

use crate::{
    Failure, Happening, OpenStore, Summary, Tally,
    clients::{SharedWorld, SimLink},
    open_journal,
    world::World,
};

/// How many scenarios share a disk. Each leaves some messages there, for compaction to move.
const SCENARIOS_PER_DISK: u64 = 16;
const MESSAGES_MAX: u32 = 200;
/// What comes before the seed at the end of a scenario's label.
const SEED_PREFIX: &str = ", seed ";

/// What to simulate.
#[derive(Clone, Copy, Debug)]
pub struct Simulation {
    /// The first seed.
    pub seed: u64,
    /// How many seeds to run, counting up from the first.
    pub seeds: u64,
    /// The least [steps](Tally::steps) for each seed. Its last scenario still runs to its end.
    pub steps: u64,
    /// The broker's store.
    pub open_store: OpenStore,
}

impl Default for Simulation {
    fn default() -> Self {
        Self { seed: 1, seeds: 1, steps: 10_000, open_store: open_journal }
    }
}

impl Simulation {
    /// Runs it, until its end or its first [`Failure`]. The observer's progress counts seeds.
    ///
    /// # Errors
    /// If the observer fails.
    pub fn run(&self, observer: &mut dyn Observer) -> Result<Summary, Error> {
        let mut runs = Runs::new(self)?;
        let (mut seeds, mut failure) = (0, None);
        while seeds < self.seeds && failure.is_none() {
            let (done, planned) = (seeds as usize, self.seeds as usize);
            failure = runs.run_seed(self.seed.wrapping_add(seeds), |events| {
                observer.scenario_ended(events, done, planned).map_err(Error::Write)
            })?;
            seeds += 1;
        }
        let Runs { oracle, counts, .. } = runs;
        let mut report = Report::new(&oracle.finish(), Rule::ALL, None);
        for finding in report.violations.iter_mut().chain(&mut report.warnings) {
            finding.replay = finding.example.scenario.as_deref().map(|label| self.replay(label));
        }
        if failure.is_some() {
            report.verdict = Verdict::Fail;
        }
        let steps = counts.steps();
        let which = match seeds {
            1 => format!("seed {}", self.seed),
            _ => format!("{seeds} seeds from {}", self.seed),
        };
        report.subject = format!("refmq, simulated for {steps} steps, {which}");
        report.seed = Some(self.seed);
        Ok(Summary { report, failure, seeds, steps, counts })
    }

    fn replay(&self, label: &str) -> String {
        let (_, seed) = label.rsplit_once(SEED_PREFIX).expect("a label ends with its seed");
        format!("refmq simulate --seed {seed} --steps {}", self.steps)
    }
}

/// What the seeds of a simulation share. None of it bears on a seed's history.
struct Runs<'a> {
    simulation: &'a Simulation,
    world: SharedWorld,
    target: StompTarget,
    written: Vec<Scenario>,
    oracle: Oracle,
    counts: Tally,
}

impl<'a> Runs<'a> {
    fn new(simulation: &'a Simulation) -> Result<Self, Error> {
        let world = SharedWorld::new(World::new(open_journal, 0));
        // Only a name for the CONNECT frame: the world is the dialer, and opens no socket.
        let endpoint = SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into();
        let target = StompTarget::over(Box::new(world.clone()), endpoint, None)?;
        let mut written = scenarios::written();
        // A consumer whose connection is backed up has no room, and a history cannot show that.
        let mut can = target.capabilities();
        can.extras = can.extras.without(refmq_conform::target::Extra::ConsumerPriority);
        written.retain(|scenario| can.allow(scenario));
        let mut oracle = Oracle::new();
        // A history file begins with its header.
        oracle.skip_line();
        Ok(Self { simulation, world, target, written, oracle, counts: Tally::default() })
    }

    fn run_seed(
        &mut self,
        seed: u64,
        mut write: impl FnMut(&[Event]) -> Result<(), Error>,
    ) -> Result<Option<Failure>, Error> {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let enough = self.counts.steps().saturating_add(self.simulation.steps);
        for number in 0.. {
            if number % SCENARIOS_PER_DISK == 0 {
                *self.world.lock() = World::new(self.simulation.open_store, random.random());
            }
            let scenario = self.choose(&mut random);
            let label = format!("{} #{}{SEED_PREFIX}{seed}", scenario.name, number + 1);
            let mut events = vec![Event::Scenario(label.clone())];
            events.extend(self.play(&scenario, &format!("sim.{number}"), random.random()));
            write(&events)?;
            let unsound = self.judge(&events).err();
            if let Some(summary) = self.world.lock().failure.take().or(unsound) {
                let replay = self.simulation.replay(&label);
                return Ok(Some(Failure { summary, scenario: label, replay }));
            } else if self.counts.steps() >= enough {
                break;
            }
        }
        Ok(None)
    }

    /// A workload, or at times a written scenario, which makes requests that no workload does.
    fn choose(&self, random: &mut Pcg64Mcg) -> Scenario {
        let scenario = if random.random_ratio(1, 3) {
            self.written.choose(random).cloned()
        } else {
            let (messages, seed) = (random.random_range(1..=MESSAGES_MAX), random.random());
            let can = self.target.capabilities();
            MIXES.choose(random).and_then(|mix| mix.generate(can, messages, seed))
        };
        scenario.expect("the simulated broker can run every workload")
    }

    fn play(&mut self, scenario: &Scenario, space: &str, seed: u64) -> Vec<Event> {
        self.world.lock().change_weather();
        let mut link = SimLink { stomp: self.target.link(space, seed), world: &self.world };
        let mut run = run_scenario(&mut link, scenario, space, seed);
        let tally = self.world.lock().take_tally();
        self.counts.absorb(&tally);
        // A client cannot tell a broken connection from a refusal, and after a crash it may ask for
        // what no longer makes sense. With neither, a refusal is the broker's own.
        let excuses = [Happening::Reset, Happening::PowerCut, Happening::Kill];
        if excuses.iter().all(|&excuse| tally.count(excuse) == 0) {
            run.events.extend(run.refused.map(Event::Refused));
        }
        run.events
    }

    /// Puts the events before the rules. The error is what keeps the rules from a verdict.
    fn judge(&mut self, events: &[Event]) -> Result<(), String> {
        events.iter().try_for_each(|event| {
            let outcome = self.oracle.observe(event);
            match event {
                Event::Send(_) => self.counts.note(Happening::Send),
                Event::Deliver(_) => self.counts.note(Happening::Delivery),
                Event::GaveUp(reason) => return Err(format!("the run stalled: {reason}")),
                _ => {}
            }
            outcome.map_err(|malformed| format!("the history is malformed: {malformed}"))
        })
    }
}
