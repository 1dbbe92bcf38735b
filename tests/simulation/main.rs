//! The simulator passes the broker, injects every fault that it claims to, and catches defects.

mod planted;
mod resets;

use std::io;

use refmq_conform::{Observer, Status};
use refmq_oracle::Verdict;
use refmq_sim::{Happening, Simulation};
use refmq_terms::history::Event;

#[derive(Default)]
struct History(Vec<Event>);

impl Observer for History {
    fn scenario_ended(&mut self, events: &[Event], _: usize, _: usize) -> io::Result<()> {
        self.0.extend_from_slice(events);
        Ok(())
    }
}

#[test]
fn the_broker_passes_under_every_kind_of_fault() {
    let summary = Simulation { seeds: 200, ..Simulation::default() }.run(&mut ()).unwrap();
    assert_eq!(summary.report.verdict, Verdict::Pass, "{summary}");
    assert!(summary.report.warnings.is_empty(), "{summary}");
    assert!(summary.steps >= 200 * Simulation::default().steps, "{summary}");
    for &happening in Happening::ALL {
        assert!(summary.counts.count(happening) >= 20, "too few {}:\n{summary}", happening.label());
    }
    for rule in summary.report.rules.iter().filter(|rule| rule.id.id().starts_with("crash.")) {
        assert_eq!(rule.status, Status::Pass, "{}", rule.id);
    }
}

#[test]
fn a_seed_has_the_same_history_alone_and_among_others() {
    let history = |seed, seeds| {
        let mut history = History::default();
        Simulation { seed, seeds, ..Simulation::default() }.run(&mut history).unwrap();
        history.0
    };
    let (first, second) = (history(5, 1), history(6, 1));
    assert!(first[1..] != second[1..]);
    assert!(history(5, 2) == [first, second].concat());
}
