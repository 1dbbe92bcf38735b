//! What the tests of the smaller models share.

use std::fmt::Write;

use refmq_model::{Checker, Step, Study, Subject, Verdict, cover};

/// Searches a scope to the end, and visits paths that take all its transitions. Returns its size
/// and its witnesses, for a snapshot to pin.
pub fn prove<S: Subject>(study: &Study<S>, visit: impl FnMut(&[S::Action])) -> String {
    let checker = Checker::default();
    let report = checker.check(study);
    if let Verdict::Fails(counterexample) = &report.verdict {
        panic!("{}", study.story(counterexample));
    }
    assert_eq!(report.verdict, Verdict::Holds);
    let coverage = cover(study, checker.states_max, visit).expect("the search finished");
    assert_eq!(coverage.states, report.states, "the search compares hashes, and two collided");

    let mut summary = format!("{coverage:?}\n\nWitnessed:\n");
    for invariant in S::INVARIANTS.iter().filter(|it| report.witnessed.contains(&it.witness)) {
        writeln!(summary, "  {}", invariant.name).unwrap();
    }
    summary
}

/// The model under a defect, with a shortest path on which the property fails, and its story.
pub fn refute<S: Subject>(
    scope: S,
    defect: Step<S>,
    property: &'static str,
) -> (Study<S>, Vec<S::Action>, String) {
    let study = Study::with_step(scope, defect);
    let checker = Checker { only: Some(property), ..Checker::default() };
    let Verdict::Fails(counterexample) = checker.check(&study).verdict else {
        panic!("{property} does not catch the defect");
    };
    assert!(counterexample.is_shortest);
    let story = study.story(&counterexample);
    (study, counterexample.path, story)
}

pub fn assert_all_witnessed<S: Subject>(scopes: impl IntoIterator<Item = S>) {
    let mut missing: Vec<_> = S::INVARIANTS.iter().map(|it| it.witness).collect();
    for scope in scopes {
        let witnessed = Checker::default().check(&Study::new(scope)).witnessed;
        missing.retain(|witness| !witnessed.contains(witness));
    }
    assert_eq!(missing, [""; 0]);
}

/// Defines a test for each scope and each defect. The module that calls it has `Scope`, `scopes`,
/// `steps`, and the functions `check_scope` and `check_defect`, whose results are pinned.
macro_rules! study_tests {
    (scopes: $($scope:ident)*; $($defect:ident in $at:ident fails $property:literal;)*) => {
        $(#[test]
        fn $scope() {
            insta::assert_snapshot!(stringify!($scope), check_scope(scopes::$scope()));
        })*

        $(#[test]
        fn $defect() {
            let story = check_defect(scopes::$at(), steps::$defect, $property);
            insta::assert_snapshot!(stringify!($defect), story);
        })*

        #[test]
        fn every_property_has_a_defect() {
            for invariant in Scope::INVARIANTS {
                assert!([$($property),*].contains(&invariant.name), "{}", invariant.name);
            }
        }

        #[test]
        fn every_property_has_its_witness_in_some_scope() {
            crate::studies::assert_all_witnessed([$(scopes::$scope()),*]);
        }
    };
}

pub(crate) use study_tests;
