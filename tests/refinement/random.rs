//! The model allows whatever the broker does on random steps.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};
use refmq_conform::{DirectTarget, matching, scenarios, target::Target};
use refmq_oracle::Rule;
use refmq_terms::scenario::Scenario;

use crate::{
    operations::{Choice, check, scenario},
    options,
};

const CASES: u32 = 5000;
const STEPS_MAX: usize = 40;
/// A file cannot say where a cut or a crash falls among unanswered requests, so it tries often.
const REPEAT: u32 = 100;

#[derive(Debug, Default)]
pub struct Totals {
    refined: u32,
    outside: u32,
    exercised: BTreeSet<Rule>,
}

/// A failure that has been shrunk, and written as a scenario file.
#[derive(Debug)]
pub struct Shrunk {
    pub findings: String,
    pub file: PathBuf,
}

/// Tries random scenarios. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give a longer or another search.
pub fn search(target: &dyn Target, file_name: &str) -> Result<Totals, Shrunk> {
    search_with(target, file_name, |choices, _| scenario(choices))
}

fn search_with(
    target: &dyn Target,
    file_name: &str,
    scenario: fn(&[Choice], u64) -> Scenario,
) -> Result<Totals, Shrunk> {
    let mut config = Config { failure_persistence: None, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = CASES;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let totals = RefCell::new(Totals::default());
    let cases = (vec(any::<Choice>(), 1..=STEPS_MAX), any::<u64>().no_shrink());
    let outcome = TestRunner::new(config).run(&cases, |(choices, seed)| {
        let passed = check(target, &scenario(&choices, seed), seed).map_err(TestCaseError::fail)?;
        let totals = &mut *totals.borrow_mut();
        *if passed.is_refined { &mut totals.refined } else { &mut totals.outside } += 1;
        let exercised = Rule::ALL.iter().filter(|&&it| passed.judgement.tally(it).exercised > 0);
        totals.exercised.extend(exercised);
        Ok(())
    });
    match outcome {
        Ok(()) => Ok(totals.into_inner()),
        Err(TestError::Fail(findings, (choices, seed))) => {
            let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(file_name);
            let shrunk = Scenario { repeat: REPEAT, ..scenario(&choices, seed) };
            fs::write(&file, scenarios::to_text(&shrunk)).unwrap();
            Err(Shrunk { findings: findings.to_string(), file })
        }
        Err(TestError::Abort(reason)) => panic!("{reason}"),
    }
}

#[test]
fn failures_that_were_found_stay_fixed() {
    for scenario in scenarios::parse("found.toml", include_str!("found.toml")).unwrap() {
        let passed = check(&DirectTarget, &scenario, 0).unwrap_or_else(|it| panic!("{it}"));
        assert!(passed.is_refined, "{}", scenario.name);
    }
}

#[test]
fn the_model_and_the_rules_allow_random_runs() {
    let totals = expect_pass(search(&DirectTarget, "refinement.toml"));
    let Totals { refined, outside, .. } = totals;
    println!("{refined} runs refine the model, and {outside} are outside it");
    assert!(outside * 100 <= refined, "{outside} runs are outside the model");
    let mut rules = matching(&["queue.*", "topic.*", "durable.*", "tx.*", "ack.*", "crash.*"]);
    rules.retain(|rule| ![Rule::TopicNoLocal, Rule::DurableOneConsumer].contains(rule));
    expect_exercised(&totals, rules);
}

#[test]
fn the_rules_allow_random_runs_with_options() {
    let scenario = |choices: &[Choice], seed| options::scenario(seed as u8, choices);
    let totals = expect_pass(search_with(&DirectTarget, "options.toml", scenario));
    let mut rules = matching(&[
        "selector.*",
        "priority.*",
        "expiry.*",
        "dead-letter.*",
        "browse.*",
        "dispatch.*",
    ]);
    rules.retain(|rule| ![Rule::SelectorRejectsInvalid, Rule::DispatchPrefetch].contains(rule));
    expect_exercised(&totals, rules);
}

fn expect_pass(outcome: Result<Totals, Shrunk>) -> Totals {
    outcome.unwrap_or_else(|Shrunk { findings, file }| {
        panic!("{findings}\nreplay: refmq conform --scenario {}", file.display())
    })
}

fn expect_exercised(totals: &Totals, mut rules: Vec<Rule>) {
    rules.retain(|rule| !totals.exercised.contains(rule));
    assert_eq!(rules, [], "the runs never met these rules' situations");
}
