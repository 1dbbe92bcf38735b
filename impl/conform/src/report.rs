//! The result of a run or of a history, as `--json` prints it.

use std::collections::BTreeSet;

use refmq_oracle::{Judgement, Level, Rule, Verdict, Violation};
use serde::Serialize;

/// The version of the report's JSON form.
const VERSION: u32 = 1;

/// How a broker fared. Its `Display` form is the terminal report, with ANSI styles.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The version of this format.
    pub refmq_report: u32,
    /// The verdict.
    pub verdict: Verdict,
    /// What was judged.
    pub subject: String,
    /// The seed of the random workloads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// One entry for each broken must-rule.
    pub violations: Vec<Finding>,
    /// One entry for each broken should-rule.
    pub warnings: Vec<Finding>,
    /// Why the run is incomplete.
    pub notes: Vec<String>,
    /// Each rule that the verdict is about.
    pub rules: Vec<RuleResult>,
}

/// A broken rule, with its first breach.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The first breach.
    #[serde(flatten)]
    pub example: Violation,
    /// Whether this breaks STOMP, or is only weaker than JMS.
    pub consequence: &'static str,
    /// The sections that the rule comes from.
    pub source: String,
    /// How often the rule was broken.
    pub count: u64,
    /// A command that runs the breach's scenario again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<String>,
}

/// How one rule fared.
#[derive(Clone, Debug, Serialize)]
pub struct RuleResult {
    /// The rule.
    pub id: Rule,
    /// Its level.
    pub level: Level,
    /// Its outcome.
    pub status: Status,
    /// How often its situation arose.
    pub exercised: u64,
    /// How often it was broken.
    pub broken: u64,
}

/// The outcome of one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It was exercised, and held.
    Pass,
    /// It was broken.
    Fail,
    /// Its situation never arose.
    NotExercised,
    /// The target lacks what it takes to exercise it.
    Unsupported,
}

impl Report {
    /// The report on these rules. `supported` holds those that the target could exercise.
    pub fn new(judgement: &Judgement, rules: &[Rule], supported: Option<&BTreeSet<Rule>>) -> Self {
        let result = |&id: &Rule| {
            let tally = judgement.tally(id);
            let status = match (tally.broken, tally.exercised) {
                (1.., _) => Status::Fail,
                (0, 1..) => Status::Pass,
                _ if supported.is_some_and(|rules| !rules.contains(&id)) => Status::Unsupported,
                _ => Status::NotExercised,
            };
            let (exercised, broken) = (tally.exercised, tally.broken);
            RuleResult { id, level: id.entry().level, status, exercised, broken }
        };
        let finding = |&rule: &Rule| {
            let (tally, entry) = (judgement.tally(rule), rule.entry());
            let example = tally.examples.first()?.clone();
            let (consequence, source) = (entry.consequence(), entry.source());
            Some(Finding { example, consequence, source, count: tally.broken, replay: None })
        };
        let findings = rules.iter().filter_map(finding);
        let (violations, warnings) = findings.partition(|it| it.example.rule.is_must());
        let verdict = judgement.verdict_on(rules);
        let mut notes = judgement.open_questions().to_vec();
        if verdict == Verdict::Inconclusive && notes.is_empty() {
            notes.push("no rule was exercised".to_owned());
        }
        let (subject, rules) = (String::new(), rules.iter().map(result).collect());
        Self {
            refmq_report: VERSION,
            verdict,
            subject,
            seed: None,
            violations,
            warnings,
            notes,
            rules,
        }
    }
}
