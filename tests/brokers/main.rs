//! `conform` against real brokers: the same verdict whatever the seed, the load or the network.
//!
//! These run when `REFMQ_REAL_BROKERS` is set, and then a missing broker is a failure.
//! `REFMQ_SEEDS` is the number of seeds for each condition.

mod proxy;
mod server;

use std::{
    env,
    io::{self, Write},
    net::SocketAddr,
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Instant,
};

use refmq_conform::{Finding, Options, Report, Suite, stomp::StompTarget};

use crate::server::Server;

#[test]
fn activemq() {
    judge(
        "activemq",
        &[
            "consumer.close-stops",
            "tx.atomic-after-close",
            "nack.in-transaction",
            "nack.cumulative",
            "redelivery.durable-flag",
            "selector.null-logic",
            "stomp.undefined-escape",
            "stomp.error-closes",
        ],
    );
}

#[test]
fn rabbitmq() {
    judge(
        "rabbitmq",
        &[
            "durable.one-consumer",
            "ack.own-subscription",
            "stomp.error-closes",
            "stomp.error-or-receipt",
        ],
    );
}

/// Prints past the test harness, which hides the output of a test that passes.
fn say(text: &str) {
    writeln!(io::stderr().lock(), "{text}").unwrap();
}

fn judge(broker: &str, expected: &[&str]) {
    if env::var_os("REFMQ_REAL_BROKERS").is_none() {
        return say(&format!("left out: conform on {broker}; set REFMQ_REAL_BROKERS=1 to run it"));
    }
    let seeds: u64 = env::var("REFMQ_SEEDS").map_or(2, |count| count.parse().unwrap());
    let server = Server::start(broker);
    let check = |condition: &str, address| {
        for seed in 1..=seeds {
            let start = Instant::now();
            let report = conform(address, seed);
            say(&format!("{broker}, {condition}, seed {seed}: {:.1?}", start.elapsed()));
            let id = |finding: &Finding| finding.example.rule.id();
            assert_eq!(report.violations.iter().map(id).collect::<Vec<_>>(), expected, "{report}");
            assert!(report.notes.is_empty(), "{report}");
        }
    };
    check("as it is", server.address);
    check("through a slow proxy", proxy::start(server.address));
    with_busy_cores(|| check("with every core busy", server.address));

    let confirmed = Command::new("/usr/bin/python3")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/clients/confirm.py"))
        .args([broker, &server.address.port().to_string()])
        .args(expected)
        .status();
    assert!(confirmed.unwrap().success(), "an independent client does not see each violation");
}

fn conform(address: SocketAddr, seed: u64) -> Report {
    let endpoint = format!("stomp://guest:guest@{address}").parse().unwrap();
    let target = StompTarget::connect(endpoint, None).unwrap();
    let options = Options { seed, ..Options::default() };
    Suite::new(&[&target], &options).unwrap().run(&mut ()).unwrap()
}

fn with_busy_cores(work: impl FnOnce() + Send) {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        let outcome = scope.spawn(work).join();
        done.store(true, Relaxed);
        outcome.unwrap();
    });
}
