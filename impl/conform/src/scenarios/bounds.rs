//! What a scenario file may ask for.

use std::collections::BTreeSet;

use refmq_terms::{
    Destination,
    scenario::{Scenario, Step},
};

const NAME_MAX_BYTES: usize = 100;
/// These hold for a whole file, with each repeat counted.
const RUNS_MAX: u64 = 10_000;
const STEPS_MAX: u64 = 1_000_000;
const MESSAGES_MAX: u64 = 1_000_000;
const SLEEP_MAX_MS: u64 = 3_600_000;
const BODIES_MAX_BYTES: u64 = 256 << 20;

/// Says what is wrong with a file's scenarios, if anything is.
pub(super) fn check(scenarios: &[Scenario]) -> Result<(), String> {
    let mut names = BTreeSet::new();
    for scenario in scenarios {
        check_name(&scenario.name)?;
        scenario.steps.iter().flat_map(names_on_broker).try_for_each(check_name)?;
        let configures = |step: &Step| matches!(step, Step::Configure(_));
        if scenario.steps.iter().skip_while(|step| configures(step)).any(configures) {
            return Err(format!(
                "in {}, a configure step follows a step of another kind",
                scenario.name
            ));
        }
        if !names.insert(&scenario.name) {
            return Err(format!("two scenarios are named {}", scenario.name));
        }
    }
    let total = |of: &dyn Fn(&Step) -> u64| {
        let amounts = scenarios.iter().flat_map(|scenario| {
            scenario.steps.iter().map(|step| of(step).saturating_mul(scenario.repeat.into()))
        });
        amounts.fold(0, u64::saturating_add)
    };
    let runs = scenarios.iter().map(|scenario| u64::from(scenario.repeat)).sum();
    if runs == 0 {
        return Err("it has no scenario to run".to_owned());
    }
    for (what, amount, limit) in [
        ("runs", runs, RUNS_MAX),
        ("steps", total(&|_| 1), STEPS_MAX),
        ("messages", total(&|step| sends(step).0), MESSAGES_MAX),
        ("milliseconds of sleep", total(&sleep_ms), SLEEP_MAX_MS),
        ("bytes of bodies", total(&|step| sends(step).0 * sends(step).1), BODIES_MAX_BYTES),
    ] {
        if amount > limit {
            return Err(format!("it asks for {amount} {what}, and the limit is {limit}"));
        }
    }
    Ok(())
}

/// How many messages a step sends, and the arbitrary bytes of each.
fn sends(step: &Step) -> (u64, u64) {
    match step {
        Step::Send(send) => (send.count.into(), send.binary_bytes.into()),
        _ => (0, 0),
    }
}

fn sleep_ms(step: &Step) -> u64 {
    if let Step::Sleep { ms } = step { (*ms).into() } else { 0 }
}

fn names_on_broker<'a>(step: &'a Step) -> Vec<&'a str> {
    let name = |destination: &'a Destination| &*destination.name;
    match step {
        Step::Configure(policy) => {
            let others = policy.forward_to.iter().chain(&policy.dead_letters);
            others.chain([&policy.destination]).map(name).collect()
        }
        // A wildcard stays behind the run's prefix, as a whole segment of a topic's name.
        Step::Subscribe(subscribe) => (name(&subscribe.from).split('.'))
            .filter(|segment| !(subscribe.from.is_topic() && matches!(*segment, "*" | ">")))
            .chain(subscribe.durable.as_deref())
            .collect(),
        Step::Send(send) => {
            let headers = send.headers.iter();
            let properties =
                headers.clone().flat_map(|it| it.properties.keys().map(String::as_str));
            let reply_to = headers.filter_map(|it| it.reply_to.as_ref());
            reply_to.chain([&send.to]).map(name).chain(properties).collect()
        }
        Step::Unsubscribe { durable } | Step::Contend { durable } => vec![durable],
        _ => Vec::new(),
    }
}

/// Brokers give other characters a meaning: wildcards, lists, options and paths. Any of those could
/// reach past the run's prefix. A scenario's own name goes into a shell command.
fn check_name(name: &str) -> Result<(), String> {
    let is_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphanumeric())
            && word.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_'))
    };
    if name.len() > NAME_MAX_BYTES {
        Err(format!("a name is longer than the limit of {NAME_MAX_BYTES} bytes"))
    } else if name.split('.').all(is_word) {
        Ok(())
    } else {
        Err(format!("the name {name:?} must be words of letters, digits, - and _, joined by dots"))
    }
}
