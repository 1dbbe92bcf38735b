//! Runs too long to read as transcripts. What the rules say of random runs is tested elsewhere;
//! these check what no client can see at once: that nothing is stranded, and no memory leaks.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg32;
use refmq_core::DEAD_LETTER_QUEUE;

use crate::bench::Bench;

const LIMITS: [&str; 8] = [
    "cache 64000",
    "memory 9000",
    "backlog 6000",
    "lag 3000",
    "unsynced 5000",
    "uncommitted 7000",
    "entries 60",
    "backlogs 9",
];

fn small_bench() -> Bench {
    let mut bench = Bench::new();
    for limit in LIMITS {
        bench.run(&format!("limit {limit}"));
    }
    bench
}

/// The connection, consumer and message of a delivery in a transcript.
fn delivery(effect: &str) -> Option<[String; 3]> {
    let [connection, "<-", consumer, "gets", label, ..] = effect.split(' ').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    Some([connection, consumer, label.split('#').next()?].map(String::from))
}

fn random_command(rng: &mut Pcg32, step: u32, deliveries: &[[String; 3]]) -> String {
    let mut pick = |choices: &[&'static str]| *choices.choose(rng).unwrap();
    let (c, k) = (pick(&["a", "b", "c"]), pick(&["1", "2"]));
    let to = pick(&["queue://q", "queue://r", "topic://t"]);
    let (tx, volatile) = (pick(&["", "", "tx=1", "tx=2"]), pick(&["", "", "volatile"]));
    let durable = if to == "topic://t" { pick(&["", "durable=d"]) } else { "" };
    let mode = pick(&["auto", "client", "individual", "cumulative", "transacted", "presettled"]);
    let (prefetch, unknown) = (pick(&["0", "1", "5"]), pick(&["", "unknown"]));
    let (settle, end) = (pick(&["ack", "ack", "nack"]), pick(&["commit", "rollback"]));
    let recent = &deliveries[deliveries.len().saturating_sub(6)..];
    match (rng.random_range(0..40), recent.choose(rng)) {
        (0..8, _) => format!("{c}: send {to} m{step} {tx} {volatile}"),
        (8..12, _) => format!("{c}: subscribe {c}{k} {to} {mode} prefetch={prefetch} {durable}"),
        (12..17, Some([c, consumer, label])) => format!("{c}: {settle} {consumer} {label} {tx}"),
        (17..21, Some([c, consumer, label])) => format!("{c}: receive {consumer} {label}"),
        (21..24, _) => format!("{c}: begin tx={k}"),
        (24..26, _) => format!("{c}: {end} tx={k}"),
        (26..28, _) => format!("{c}: close {c}{k} {unknown}"),
        (28, _) => format!("{c}: recover"),
        (29, _) => format!("{c}: pull {c}{k} ms=500"),
        (30, _) => format!("{c}: unsubscribe d"),
        (31, _) => format!("lose {c}\nconnect {c} id={c} window=3000"),
        (32..35, _) => format!("written {c} 0"),
        (35, _) => "wait 3000".into(),
        (36, _) => "load 2".into(),
        _ => "sync 3".into(),
    }
}

/// How much the broker admits of each kind, which is less if it has miscounted.
fn capacity(bench: &mut Bench) -> Vec<usize> {
    let probes =
        ["queue://p m tx=1", "queue://p m volatile", "queue://o m volatile", "queue://n m"];
    let mut admitted = Vec::new();
    for probe in probes {
        bench.run("lose p");
        bench.run("connect p");
        bench.run("p: begin tx=1");
        let is_done = |_: &_| bench.run(&format!("p: send {probe}?")).contains(&"p <- done".into());
        admitted.push((0..99).take_while(is_done).count());
    }
    admitted
}

#[test]
fn any_run_drains_to_an_empty_broker() {
    let fresh = capacity(&mut small_bench());
    assert_eq!(fresh, [7, 6, 3, 51]);
    for seed in 0..200 {
        println!("seed {seed}");
        let (mut bench, mut rng) = (small_bench(), Pcg32::seed_from_u64(seed));
        let mut deliveries = Vec::new();
        let reconnect = |bench: &mut Bench| {
            for c in ["a", "b", "c"] {
                bench.run(&format!("lose {c}"));
                bench.run(&format!("connect {c} id={c}"));
            }
        };
        reconnect(&mut bench);
        bench.run("slow");
        for step in 0..300 {
            for line in random_command(&mut rng, step, &deliveries).lines() {
                deliveries.extend(bench.run(line).iter().filter_map(|effect| delivery(effect)));
            }
        }
        bench.run("fast");
        reconnect(&mut bench);
        for (c, queue) in [("a", "q"), ("b", "r"), ("c", DEAD_LETTER_QUEUE)] {
            bench.run(&format!("{c}: unsubscribe d"));
            bench.run(&format!("{c}: subscribe {c}1 queue://{queue} presettled"));
        }
        reconnect(&mut bench);
        assert!(bench.store.is_empty());
        assert_eq!(capacity(&mut bench), fresh);
    }
}

#[test]
fn a_long_backlog_is_loaded_in_runs_and_drains_in_order() {
    let labels: Vec<_> = (0..3000).map(|number| format!("m{number}")).collect();
    let mut bench = Bench::new();
    bench.run("connect a");
    for label in &labels {
        bench.run(&format!("a: send queue://q {label}"));
    }
    bench.run("crash");
    bench.run("connect a");
    bench.run("slow");
    let mut effects = bench.run("a: subscribe c queue://q presettled");
    let mut runs = BTreeSet::from([effects.len()]);
    while !bench.store.loads.is_empty() {
        let new = bench.run("load 1");
        runs.insert(new.iter().filter(|effect| effect.starts_with("load")).count());
        effects.extend(new);
    }
    effects.extend(bench.run("sync"));
    assert_eq!(runs, BTreeSet::from([0, 440, 768, 1024]));
    let delivered = effects.iter().filter_map(|effect| delivery(effect));
    assert_eq!(delivered.map(|[_, _, label]| label).collect::<Vec<_>>(), labels);
}
