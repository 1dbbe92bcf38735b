//! Each scope is searched to the end, and each of its transitions is put before the rules.

use std::{collections::BTreeSet, fmt::Write};

use refmq_model::{
    Broker, Checker, Leftovers, PROPERTIES, Scope, Set, StepFn, Verdict, cover, scopes, step,
};
use refmq_oracle::Rule;

use crate::{assert_allowed, judge};

/// Pins the scope's size, its witnesses and the rules that its paths exercise, so that a model
/// that quietly shrinks fails.
fn check(scope: Scope) {
    let (name, broker, checker) = (scope.name, Broker::new(scope), Checker::default());
    let report = checker.check(&broker);
    if let Verdict::Fails(counterexample) = &report.verdict {
        panic!("{}", broker.story(counterexample));
    }
    assert_eq!(report.verdict, Verdict::Holds);

    let mut exercised = BTreeSet::new();
    let coverage = cover(&broker, checker.states_max, |path| {
        let mut histories =
            [Leftovers::Delivered, Leftovers::Dropped].map(|it| broker.history(path, it)).to_vec();
        histories.dedup();
        for history in histories {
            let judgement = assert_allowed(&history);
            let rules = Rule::ALL.iter().filter(|&&rule| judgement.tally(rule).exercised > 0);
            exercised.extend(rules.map(|rule| rule.id()));
        }
    })
    .expect("the search finished within the same budget");
    assert_eq!(coverage.states, report.states, "the search compares hashes, and two collided");

    let mut summary = format!("{coverage:?}\n\nWitnessed:\n");
    for property in PROPERTIES.iter().filter(|it| report.witnessed.contains(&it.witness)) {
        writeln!(summary, "  {}", property.name).unwrap();
    }
    summary += "\nRules exercised:\n";
    exercised.iter().for_each(|id| writeln!(summary, "  {id}").unwrap());
    insta::assert_snapshot!(name, summary);
}

macro_rules! scope_tests {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            check(scopes::$name());
        })*

        #[test]
        fn every_scope_has_a_test() {
            assert_eq!(scopes::all(), [$(scopes::$name()),*]);
        }
    };
}

scope_tests! {
    competing auto_ack lazy_ack client_ack stomp_ack stomp_tx producer_tx consumer_tx
    receive_and_send topic durable persistence
}

#[test]
fn every_property_has_its_witness_in_some_scope() {
    let mut missing: Vec<_> = PROPERTIES.iter().map(|it| it.witness).collect();
    for scope in scopes::all() {
        let checker = Checker { states_max: 3_000, ..Checker::default() };
        let witnessed = checker.check(&Broker::new(scope)).witnessed;
        missing.retain(|witness| !witnessed.contains(witness));
    }
    assert_eq!(missing, [""; 0]);
}

/// STOMP lets a broker return one rejected message and discard another, and so does the model. The
/// rule takes that for a nack that missed a message. It must pass a broker that is even-handed.
#[test]
fn only_a_broker_that_treats_rejected_messages_unequally_breaks_nack_cumulative() {
    let breaks_the_rule = |step: StepFn| {
        let broker = Broker::with_step(Scope { faults: 0, ..scopes::stomp_ack() }, step);
        let mut broken = 0;
        cover(&broker, usize::MAX, |path| {
            let history = broker.history(path, Leftovers::Dropped);
            broken += judge(&history).tally(Rule::NackCumulative).broken;
        });
        broken > 0
    };
    let returns_all: StepFn = |scope, state, action| {
        let mut next = step(scope, state, action)?;
        next.subscriptions[0].optional = Set::EMPTY;
        Some(next)
    };
    let discards_all: StepFn = |scope, state, action| {
        let mut next = step(scope, state, action)?;
        let queue = &mut next.subscriptions[0];
        queue.ready -= std::mem::take(&mut queue.optional);
        Some(next)
    };
    assert_eq!([step, returns_all, discards_all].map(breaks_the_rule), [true, false, false]);
}
