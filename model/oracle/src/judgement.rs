//! What the rules found.

use serde::Serialize;

use crate::{Line, Rule};

/// How many violations of one rule, and how many open questions, are kept in full.
const EXAMPLES_MAX: usize = 3;

/// The answer to "does this broker keep its promises?".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Something was judged, nothing was left open, and no must-rule was broken.
    Pass,
    /// A must-rule was broken.
    Fail,
    /// No must-rule was broken, but the history is too incomplete to say more.
    Inconclusive,
}

/// One event that helps to prove a violation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Proof {
    /// Its line in the history.
    pub line: Line,
    /// What happened there.
    pub text: String,
}

/// One breach of a rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// What went wrong, in one sentence. It may quote the broker, control characters and all.
    pub summary: String,
    /// The scenario in which it happened.
    pub scenario: Option<String>,
    /// The events that prove it, in order.
    pub events: Vec<Proof>,
}

/// A violation's sentence and proof.
pub(crate) struct Case {
    summary: String,
    events: Vec<Proof>,
}

impl Case {
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), events: Vec::new() }
    }

    pub fn at(self, line: Line, text: impl Into<String>) -> Self {
        self.citing([Proof { line, text: text.into() }])
    }

    pub fn citing(mut self, events: impl IntoIterator<Item = Proof>) -> Self {
        self.events.extend(events);
        self
    }
}

/// How one rule fared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How often its situation arose.
    pub exercised: u64,
    /// How often it was broken.
    pub broken: u64,
    /// The first few breaches.
    pub examples: Vec<Violation>,
}

/// How every rule fared on one history.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    tallies: Vec<Tally>,
    open_questions: Vec<String>,
    pub(crate) scenario: Option<String>,
}

impl Default for Judgement {
    fn default() -> Self {
        let tallies = vec![Tally::default(); Rule::ALL.len()];
        Self { tallies, open_questions: Vec::new(), scenario: None }
    }
}

impl Judgement {
    /// The verdict on all the rules.
    pub fn verdict(&self) -> Verdict {
        self.verdict_on(Rule::ALL)
    }

    /// The verdict on some of the rules.
    pub fn verdict_on(&self, rules: &[Rule]) -> Verdict {
        if rules.iter().any(|&rule| self.tally(rule).broken > 0 && rule.is_must()) {
            Verdict::Fail
        } else if self.open_questions.is_empty()
            && rules.iter().any(|&rule| self.tally(rule).exercised > 0)
        {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        }
    }

    /// How this rule fared.
    pub fn tally(&self, rule: Rule) -> &Tally {
        &self.tallies[rule as usize]
    }

    /// The rules that were broken, must and should alike.
    pub fn broken(&self) -> impl Iterator<Item = Rule> {
        Rule::ALL.iter().copied().filter(|&rule| self.tally(rule).broken > 0)
    }

    /// The first few breaches of each broken rule.
    pub fn violations(&self) -> impl Iterator<Item = &Violation> {
        self.tallies.iter().flat_map(|tally| &tally.examples)
    }

    /// The first few reasons why the history cannot pass, even with no violation.
    pub fn open_questions(&self) -> &[String] {
        &self.open_questions
    }

    pub(crate) fn exercise(&mut self, rule: Rule) {
        self.exercise_times(rule, 1);
    }

    pub(crate) fn exercise_times(&mut self, rule: Rule, times: u64) {
        self.tallies[rule as usize].exercised += times;
    }

    pub(crate) fn wants_example(&self, rule: Rule) -> bool {
        self.tally(rule).examples.len() < EXAMPLES_MAX
    }

    pub(crate) fn violate(&mut self, rule: Rule, case: impl FnOnce() -> Case) {
        let case = self.wants_example(rule).then(case);
        let tally = &mut self.tallies[rule as usize];
        tally.broken += 1;
        tally.exercised = tally.exercised.max(tally.broken);
        if let Some(Case { summary, mut events }) = case {
            events.sort();
            events.dedup_by_key(|proof| proof.line);
            let scenario = self.scenario.clone();
            tally.examples.push(Violation { rule, summary, scenario, events });
        }
    }

    /// Exercises the rule, and breaks it unless it `holds`.
    pub(crate) fn check(&mut self, rule: Rule, holds: bool, case: impl FnOnce() -> Case) {
        self.exercise(rule);
        if !holds {
            self.violate(rule, case);
        }
    }

    pub(crate) fn leave_open(&mut self, reason: &str) {
        if self.open_questions.len() < EXAMPLES_MAX {
            let place = self.scenario.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            self.open_questions.push(format!("{place}{reason}"));
        }
    }
}
