//! The checker on a model small enough to know the answers: a counter that adds one or jumps.

use std::time::Duration;

use refmq_model::{Checker, Counterexample, Verdict, cover};
use stateright::{Model, Property};

#[derive(Clone)]
struct Counter {
    last: u32,
    forbidden_from: u32,
}

impl Model for Counter {
    type State = u32;
    type Action = u32;

    fn init_states(&self) -> Vec<u32> {
        vec![0]
    }

    fn actions(&self, _: &u32, actions: &mut Vec<u32>) {
        actions.extend([10, 1]);
    }

    fn next_state(&self, count: &u32, more: u32) -> Option<u32> {
        Some(count + more).filter(|&next| next <= self.last)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::<Self>::always("bounded", |it, &count| count <= it.last),
            Property::<Self>::always("low", |it, &count| count < it.forbidden_from),
            Property::sometimes("seven", |_, &count| count == 7),
            Property::<Self>::sometimes("beyond", |it, &count| count > it.last),
        ]
    }
}

const SOUND: Counter = Counter { last: 99, forbidden_from: 100 };

#[test]
fn a_finished_search_counts_states_and_names_only_the_witnesses_that_it_met() {
    let report = Checker { states_max: 100, ..Checker::default() }.check(&SOUND);
    assert_eq!((report.verdict, report.states), (Verdict::Holds, 100));
    assert_eq!(report.witnessed, ["seven"]);
}

#[test]
fn a_search_one_state_short_is_incomplete() {
    let report = Checker { states_max: 99, ..Checker::default() }.check(&SOUND);
    assert_eq!((report.verdict, report.states), (Verdict::Incomplete, 99));
}

#[test]
fn a_search_out_of_time_is_incomplete() {
    let endless = Counter { last: u32::MAX - 10, forbidden_from: u32::MAX };
    let checker = Checker { states_max: usize::MAX, time_max: Some(Duration::ZERO), only: None };
    assert_eq!(checker.check(&endless).verdict, Verdict::Incomplete);
}

#[test]
fn a_counterexample_is_shortest_though_another_property_stays_open() {
    let verdict = Checker::default().check(&Counter { last: 99, forbidden_from: 30 }).verdict;
    let shortest = Counterexample { property: "low", path: vec![10; 3], is_shortest: true };
    assert_eq!(verdict, Verdict::Fails(shortest));
}

#[test]
fn a_counterexample_stands_when_the_search_for_a_shorter_one_is_cut_off() {
    /// Depth first goes straight to the fault, and breadth first runs out on the way.
    #[derive(Clone)]
    struct Tree;

    impl Model for Tree {
        type State = u32;
        type Action = u32;

        fn init_states(&self) -> Vec<u32> {
            vec![1]
        }

        fn actions(&self, _: &u32, actions: &mut Vec<u32>) {
            actions.extend([0, 1]);
        }

        fn next_state(&self, node: &u32, side: u32) -> Option<u32> {
            Some(2 * node + side)
        }

        fn properties(&self) -> Vec<Property<Self>> {
            vec![Property::always("shallow", |_, &node| node < 1 << 10)]
        }
    }

    let verdict = Checker { states_max: 50, ..Checker::default() }.check(&Tree).verdict;
    let found = Counterexample { property: "shallow", path: vec![1; 10], is_shortest: false };
    assert_eq!(verdict, Verdict::Fails(found));
}

#[test]
#[should_panic(expected = "there is no property to check")]
fn a_misspelt_property_is_no_pass() {
    Checker { only: Some("lo"), ..Checker::default() }.check(&SOUND);
}

#[test]
fn a_cover_takes_every_transition() {
    let mut taken = std::collections::BTreeSet::new();
    let coverage = cover(&SOUND, 100, |path| {
        path.iter().fold(0, |count, &more| {
            taken.insert((count, more));
            SOUND.next_state(&count, more).unwrap()
        });
    });
    assert_eq!(taken.len(), 99 + 90);
    assert_eq!(coverage.map(|it| (it.states, it.transitions)), Some((100, taken.len())));
    assert_eq!(cover(&SOUND, 99, |_| panic!("the graph is too large")), None);
}
