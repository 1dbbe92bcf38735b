//! Runs too long to read as transcripts. What the rules say of random runs is tested elsewhere;
//! these check what no client can see at once: that usage keeps within its limits and returns to
//! zero, that nothing is stranded, and that consuming unblocks every producer.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg32;
use refmq_core::Usage;

use crate::bench::Bench;

const MEMORY_BYTES: u64 = 12_000;
const STORE_BYTES: u64 = 15_000;
const TEMP_BYTES: u64 = 6000;
/// What the last request admitted may add: a transaction, each of whose sends has three copies.
const OVERSHOOT_BYTES: u64 = 3 * 3300;

fn random_bench(rng: &mut Pcg32) -> Bench {
    let mut pick = |choices: &[&'static str]| *choices.choose(rng).unwrap();
    let mut bench = Bench::new();
    bench.run("set configured");
    for pattern in ["queue://q", "queue://r", "topic://t"] {
        let cursor = pick(&["", "vm", "file"]);
        let flow = pick(&["", "", "no-flow-control"]);
        let more = pick(&["", "prioritized", "pending=2", "strict"]);
        bench.run(&format!("set policy {pattern} memory=4000 {cursor} {flow} {more}"));
    }
    bench.run(pick(&["", "set redelivery max=2", "set fail 0", "set fail 2000"]));
    let temp_bytes = if pick(&["spool", "spool", ""]).is_empty() { 0 } else { TEMP_BYTES };
    let limits = [("memory", MEMORY_BYTES), ("store", STORE_BYTES), ("temp", temp_bytes)];
    for (name, value) in limits.into_iter().chain([("transaction", 3100), ("groups", 2)]) {
        bench.run(&format!("limit {name} {value}"));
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
    let to = pick(&["queue://q", "queue://r", "topic://t", "topic://t", "queue://q,r,topic://t"]);
    let from = pick(&[to, to, to, "queue://*"]);
    let (tx, volatile) = (pick(&["", "", "tx=1", "tx=2"]), pick(&["", "volatile"]));
    let extra = pick(&["", "", "priority=9", "expires=7000", "group=f", "group=g", "group=h last"]);
    let durable = if from == "topic://t" { pick(&["", "durable=d"]) } else { "" };
    let option = pick(&["", "", "", "where n = 1", "browser", "exclusive", "rank=1"]);
    let mode = pick(&["auto", "client", "individual", "cumulative", "transacted", "presettled"]);
    let (prefetch, unknown) = (pick(&["0", "1", "5"]), pick(&["", "unknown"]));
    let (settle, end) = (pick(&["ack", "ack", "nack"]), pick(&["commit", "commit", "rollback"]));
    let (ask, recent) = (pick(&["", "?"]), &deliveries[deliveries.len().saturating_sub(6)..]);
    match (rng.random_range(0..44), recent.choose(rng)) {
        (0..8 | 40.., _) => format!("{c}: send {to} m{step} n={k} {extra} {tx} {volatile}{ask}"),
        (8..12, _) => {
            format!("{c}: subscribe {c}{k} {from} {mode} prefetch={prefetch} {durable} {option}")
        }
        (12..17, Some([c, consumer, label])) => {
            format!("{c}: {settle} {consumer} {label} {tx}{ask}")
        }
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

fn reconnect(bench: &mut Bench) {
    for c in ["a", "b", "c"] {
        bench.run(&format!("lose {c}"));
        bench.run(&format!("connect {c} id={c}"));
    }
}

#[test]
fn usage_keeps_within_its_limits_and_any_run_drains() {
    let mut peak = Usage::default();
    for seed in 0..300 {
        println!("seed {seed}");
        let mut rng = Pcg32::seed_from_u64(seed);
        let (mut bench, mut deliveries) = (random_bench(&mut rng), Vec::new());
        let mut dead_letter_bytes = 0;
        reconnect(&mut bench);
        bench.run("slow");
        for step in 0..300 {
            for line in random_command(&mut rng, step, &deliveries).lines() {
                let effects = bench.run(line);
                deliveries.extend(effects.iter().filter_map(|effect| delivery(effect)));
                // A dead letter is never held up, and may be one of several for a message.
                let moves = effects.iter().filter(|effect| effect.contains("remove"));
                dead_letter_bytes +=
                    1200 * moves.map(|it| it.matches("add").count() as u64).sum::<u64>();
                let Usage { memory_bytes, store_bytes, temp_bytes } = bench.core.usage();
                peak.memory_bytes = peak.memory_bytes.max(memory_bytes);
                peak.temp_bytes = peak.temp_bytes.max(temp_bytes);
                peak.store_bytes =
                    peak.store_bytes.max(store_bytes.saturating_sub(dead_letter_bytes));
            }
        }
        bench.run("fast");
        bench.run("connect p");
        let mut heard = bench.run("p: send queue://last m?");
        heard.extend(["a", "b", "c"].iter().flat_map(|c| bench.run(&format!("lose {c}"))));
        for c in ["a", "b", "c"] {
            heard.extend(bench.run(&format!("connect {c} id={c}")));
            heard.extend(bench.run(&format!("{c}: unsubscribe d")));
        }
        heard.extend(bench.run("a: subscribe drain queue://> presettled"));
        assert!(heard.iter().any(|effect| effect.starts_with("p <- ")), "a producer is stranded");
        bench.run("wait 9000");
        assert_eq!(bench.core.usage(), Usage::default());
        assert!(bench.store.is_empty() && bench.core.next_deadline().is_none());
    }
    let is_near = |peak, limit, overshoot| (limit..=limit + overshoot).contains(&peak);
    assert!(is_near(peak.memory_bytes, MEMORY_BYTES, OVERSHOOT_BYTES), "{peak:?}");
    assert!(is_near(peak.store_bytes, STORE_BYTES, OVERSHOOT_BYTES), "{peak:?}");
    assert!(is_near(peak.temp_bytes, TEMP_BYTES, 1100), "{peak:?}");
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
