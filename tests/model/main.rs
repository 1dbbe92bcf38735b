//! The model checks: every scope, every planted defect, the checker and the refinement checker.

mod checker;
mod defects;
mod delivery;
mod flow;
mod refinement;
mod scenarios;
mod scopes;
mod spoil;
mod studies;
mod walks;

use refmq_oracle::{Judgement, Oracle, Rule};
use refmq_terms::history::Event;

fn judge(history: &[Event]) -> Judgement {
    let mut oracle = Oracle::new();
    for event in history {
        oracle.observe(event).unwrap_or_else(|error| panic!("{error}\n{}", listing(history)));
    }
    oracle.finish()
}

/// A history with the line numbers that the oracle cites.
fn listing(history: &[Event]) -> String {
    (1..).zip(history).map(|(line, event)| format!("{line:3} {event:?}\n")).collect()
}

/// Fails unless both the rules and the refinement checker allow this history of the model.
///
/// `nack.cumulative` is left to a test of its own: it asks for more than the model does.
fn assert_allowed(history: &[Event]) -> Judgement {
    let judgement = judge(history);
    if let Some(violation) = judgement.violations().find(|it| it.rule != Rule::NackCumulative) {
        panic!("the rules reject a path of the model: {violation:#?}\n{}", listing(history));
    }
    let open = judgement.open_questions();
    assert!(open.is_empty(), "{open:?}\n{}", listing(history));
    if let Err(error) = refmq_model::refines(history) {
        panic!("{error}\n{}", listing(history));
    }
    judgement
}
