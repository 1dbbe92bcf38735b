//! Brokers that freeze, die, flood or blab. Each scenario must end soon, by its own clock.

use std::{io, time::Duration};

use refmq_conform::{Observer, Report, Suite};
use refmq_oracle::{Rule, Verdict};
use refmq_terms::history::Event;

use crate::{
    broken, fault,
    frame::Frame,
    options,
    proxy::{self, Fault, PASSWORD},
};

/// The worst that any scenario's history shows.
#[derive(Default)]
struct Worst {
    time: Duration,
    events: usize,
    holds_password: bool,
}

impl Observer for Worst {
    fn scenario_ended(&mut self, events: &[Event], _: usize, _: usize) -> io::Result<()> {
        for event in events {
            if let Event::Clock(ms) = event {
                self.time = self.time.max(Duration::from_millis(*ms));
            }
        }
        self.events = self.events.max(events.len());
        self.holds_password |= format!("{events:?}").contains(PASSWORD);
        Ok(())
    }
}

fn run(fault: Fault, only: &[&str]) -> (Report, Worst) {
    let options = options(only);
    let (target, mut worst) = (proxy::target(fault), Worst::default());
    (Suite::new(&[&target], &options).unwrap().run(&mut worst).unwrap(), worst)
}

fn assert_gives_up(fault: Fault) {
    let (report, worst) = run(fault, &[]);
    assert_eq!((report.verdict, broken(&report)), (Verdict::Inconclusive, vec![]), "{report}");
    assert!(worst.time < Duration::from_secs(35), "a scenario took {:?}", worst.time);
}

#[test]
fn a_broker_that_freezes_is_inconclusive() {
    assert_gives_up(fault!(p, f:
        !p.kept.is_empty() => f.discard(),
        f.is("SEND") && p.one_in(100) => p.kept.push(f.clone())));
}

#[test]
fn a_broker_that_dies_is_inconclusive() {
    assert_gives_up(fault!(p, f: f.is("SEND") && p.one_in(100) => p.die()));
}

#[test]
fn a_flood_of_messages_ends_the_scenario() {
    let flood: Fault = fault!(p, f: f.is("MESSAGE") => {
        let junk = Frame { body: vec![b'x'; f.body.len()], ..f.clone() }.with("refmq_label", "none");
        (0..3000).for_each(|_| p.pass(&junk));
    });
    let (report, worst) = run(flood, &["queue-beside-topic", "frames-round-trip"]);
    assert!(broken(&report).contains(&Rule::MessageNotInvented), "{report}");
    assert!(worst.events < 25_000, "a scenario recorded {} events", worst.events);
}

#[test]
fn a_refusal_stops_no_run_of_a_broker_that_never_confirms_a_disconnect() {
    let fault: Fault = fault!(p, f:
        f.is("DISCONNECT") => f.remove("receipt"),
        f.plain("NACK") => f.refuse());
    let (report, _) = run(fault, &["nack.*"]);
    assert_eq!((broken(&report), report.notes), (vec![Rule::NackAccepted], vec![]));
}

#[test]
fn an_echoed_password_reaches_no_history() {
    let fault: Fault = fault!(p, f:
        f.is("MESSAGE") || f.is("CONNECTED") => f.set("passcode", PASSWORD),
        f.is("ERROR") => f.set("message", PASSWORD));
    let (report, worst) = run(fault, &["frames-*", "queue-refused-send"]);
    assert_eq!((report.verdict, worst.holds_password), (Verdict::Pass, false));
}
