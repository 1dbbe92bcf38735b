//! Rounds of `kill -9` under load, judged by the rules.
//!
//! `REFMQ_KILLS` sets how many, and `REFMQ_SEED` the workloads. The moments of the kills vary with
//! the machine as well.

use std::{
    env, fs, io,
    path::Path,
    sync::{Arc, Mutex},
    thread::sleep,
    time::{Duration, Instant},
};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use refmq_conform::{
    Report, matching, run_scenario,
    stomp::{Dialer, Endpoint, Network, Socket, SocketEvent, StompTarget, TcpDialer},
    target::Target,
    workload::{MESSAGES, MIXES},
};
use refmq_oracle::{Oracle, Rule, Verdict};
use refmq_terms::{history::Event, scenario::Step};
use tempfile::TempDir;

use crate::{
    client::Client,
    serve::{Serve, refmq},
};

/// A broker and its directory, which outlive every workload.
struct Victim {
    broker: Serve,
    data: TempDir,
    /// What happens to the directory after each kill.
    meddle: fn(&Path),
    random: Pcg64Mcg,
    recovery: Duration,
    kills: u64,
    kills_in_recovery: u64,
}

impl Victim {
    fn kill_and_restart(&mut self) {
        sleep(Duration::from_micros(1 << self.random.random_range(0..14)));
        self.broker.kill();
        self.kills += 1;
        (self.meddle)(self.data.path());
        let spawn = || Serve::spawn(self.data.path(), self.broker.address);
        while self.random.random_bool(0.4) {
            let mut recovering = spawn();
            sleep(self.recovery.mul_f64(self.random.random()));
            self.kills_in_recovery += u64::from(!recovering.kill());
        }
        let start = Instant::now();
        self.broker = spawn().listening().unwrap_or_else(|log| panic!("no restart: {log}"));
        self.recovery = start.elapsed();
    }
}

/// A dialer or a network that can crash the victim.
struct Killing<T>(T, Arc<Mutex<Victim>>);

impl Dialer for Killing<TcpDialer> {
    fn network(&self, seed: u64) -> Box<dyn Network + '_> {
        Box::new(Killing(self.0.network(seed), self.1.clone()))
    }

    fn can_crash(&self) -> bool {
        true
    }
}

impl Network for Killing<Box<dyn Network + '_>> {
    fn crash(&mut self) {
        // The requests that are queued leave first, so that the kill finds the broker at work.
        self.0.poll(Duration::ZERO, &mut Vec::new());
        self.1.lock().unwrap().kill_and_restart();
    }

    fn connect(&mut self) -> io::Result<Socket> {
        self.0.connect()
    }

    fn write(&mut self, socket: Socket, bytes: &[u8]) {
        self.0.write(socket, bytes);
    }

    fn finish(&mut self, socket: Socket) {
        self.0.finish(socket);
    }

    fn close(&mut self, socket: Socket) {
        self.0.close(socket);
    }

    fn poll(&mut self, wait: Duration, out: &mut Vec<SocketEvent>) {
        self.0.poll(wait, out);
    }

    fn now(&self) -> Duration {
        self.0.now()
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn newest_segment(data: &Path) -> u32 {
    let names = fs::read_dir(data).unwrap().map(|it| it.unwrap().file_name());
    let number = |name: &str| name.strip_prefix("segment-")?.strip_suffix(".log")?.parse().ok();
    names.filter_map(|name| number(name.to_str()?)).max().unwrap_or(0)
}

fn victim(seed: u64, meddle: fn(&Path)) -> Arc<Mutex<Victim>> {
    let data = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let start = Instant::now();
    let broker = Serve::start(data.path()).unwrap();
    let (random, recovery) = (Pcg64Mcg::seed_from_u64(seed), start.elapsed());
    let victim = Victim { broker, data, meddle, random, recovery, kills: 0, kills_in_recovery: 0 };
    Arc::new(Mutex::new(victim))
}

/// Runs the crash workloads in turn, with their binary bodies `scale` times as long, until `enough`.
fn judge(
    victim: &Arc<Mutex<Victim>>,
    seed: u64,
    scale: u32,
    enough: impl Fn(&Victim) -> bool,
) -> Report {
    let endpoint = Endpoint::from(victim.lock().unwrap().broker.address);
    let dialer = Killing(TcpDialer::new(&endpoint).unwrap(), victim.clone());
    let target = StompTarget::over(Box::new(dialer), endpoint, None).unwrap();
    let mixes: Vec<_> = MIXES.iter().filter(|mix| mix.rules == ["crash.*"]).collect();
    let (mut oracle, mut seeds) = (Oracle::new(), seed..);
    while !enough(&victim.lock().unwrap()) {
        for (mix, seed) in mixes.iter().zip(&mut seeds) {
            let mut scenario = mix.generate(target.capabilities(), MESSAGES, seed).unwrap();
            for step in &mut scenario.steps {
                if let Step::Send(send) = step {
                    send.binary_bytes *= scale;
                }
            }
            let space = format!("kill.{seed}");
            let run = run_scenario(&mut *target.link(&space, seed), &scenario, &space, seed);
            let title = Event::Scenario(format!("{}, seed {seed}", mix.name));
            [title].iter().chain(&run.events).for_each(|event| oracle.observe(event).unwrap());
        }
    }
    Report::new(&oracle.finish(), Rule::ALL, None)
}

#[test]
fn kill_9_under_load_and_in_recovery_breaks_no_rule() {
    let (kills, seed) = (setting("REFMQ_KILLS", 20), setting("REFMQ_SEED", 1));
    let victim = victim(seed, |_| {});
    // These wait through every round, so compaction must move them.
    let mut client = Client::connect(&victim.lock().unwrap().broker);
    assert!((0..5).all(|number| client.send("/queue/stuck", number, 100)));

    let report = judge(&victim, seed, 2000, |it| {
        let is_compacted = !it.data.path().join("segment-0000000001.log").exists();
        let is_varied = is_compacted && it.kills_in_recovery > 0;
        assert!(is_varied || it.kills < 200, "no compaction, or no kill in recovery");
        is_varied && it.kills >= kills
    });
    assert_eq!(report.verdict, Verdict::Pass, "REFMQ_SEED={seed}\n{report}");
    let crash_rules = matching(&["crash.*"]);
    let tallies = report.rules.iter().filter(|rule| crash_rules.contains(&rule.id));
    let tallies: Vec<_> = tallies.map(|rule| (rule.id.id(), rule.exercised)).collect();
    assert!(tallies.iter().all(|&(_, exercised)| exercised > 0), "{tallies:?}");

    let Victim { broker, data, kills, kills_in_recovery, .. } = &mut *victim.lock().unwrap();
    assert_eq!(Client::connect(broker).drain("/queue/stuck", 100), [0, 1, 2, 3, 4]);
    broker.kill();
    let verified = refmq().args(["journal", "verify"]).arg(data.path()).output().unwrap();
    assert!(verified.status.success(), "{verified:?}");
    let segments = newest_segment(data.path());
    println!("{kills} kills under load, {kills_in_recovery} in recovery, {segments} segments");
    println!("exercised: {tallies:?}");
}

#[test]
fn a_broker_that_forgets_its_journal_is_caught() {
    let victim = victim(1, |data| fs::remove_dir_all(data).unwrap());
    let report = judge(&victim, 1, 1, |it| it.kills > 0);
    let is_about_crashes = |rule: Rule| rule.id().starts_with("crash.");
    assert!(report.violations.iter().any(|it| is_about_crashes(it.example.rule)), "{report}");
}
