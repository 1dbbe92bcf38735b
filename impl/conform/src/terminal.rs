//! The report for a terminal.

use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};
use refmq_oracle::{Level, Rule, Verdict};

use crate::{Finding, Report, RuleResult, Status};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GREEN: Style = AnsiColor::Green.on_default();
const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The text with every character that could steer a terminal written as an escape.
pub fn plain_text(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => plain.push(character),
            _ => plain.extend(character.escape_debug()),
        }
    }
    plain
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{BOLD}{}{BOLD:#}", plain_text(&self.subject))?;
        let group = |result: &RuleResult| result.id.id().split('.').next();
        for results in self.rules.chunk_by(|a, b| group(a) == group(b)) {
            writeln!(f)?;
            results.iter().try_for_each(|result| write_result(f, result))?;
        }
        self.violations.iter().try_for_each(|finding| write_finding(f, finding, RED))?;
        self.warnings.iter().try_for_each(|finding| write_finding(f, finding, YELLOW))?;
        writeln!(f)?;
        for note in &self.notes {
            writeln!(f, "{YELLOW}incomplete{YELLOW:#}: {}", plain_text(note))?;
        }
        self.write_summary(f)
    }
}

impl Report {
    fn write_summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (word, style) = match self.verdict {
            Verdict::Pass => ("PASS", GREEN.bold()),
            Verdict::Fail => ("FAIL", RED),
            Verdict::Inconclusive => ("INCONCLUSIVE", YELLOW.bold()),
        };
        let with = |status| self.rules.iter().filter(|result| result.status == status).count();
        let broken = || self.violations.iter().map(|it| it.example.rule.entry());
        let stomp = broken().filter(|it| it.stomp.is_some()).count();
        let jms = broken().filter(|it| it.stomp.is_none() && it.jms.is_some()).count();
        let counts = [
            (with(Status::Pass), "kept"),
            (stomp, "broken that STOMP 1.2 requires"),
            (jms, "broken that only JMS requires"),
            (self.violations.len() - stomp - jms, "broken that only ActiveMQ documents"),
            (self.warnings.len(), "with a warning"),
            (with(Status::NotExercised), "not exercised"),
            (with(Status::Unsupported), "unsupported"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(count, what)| format!("{count} {what}")).collect();
        let rules = if self.rules.len() == 1 { "rule" } else { "rules" };
        writeln!(f, "{style}{word}{style:#}  {} {rules}: {}", self.rules.len(), counts.join(", "))
    }
}

fn write_result(f: &mut Formatter<'_>, result: &RuleResult) -> fmt::Result {
    let &RuleResult { id, exercised, broken, .. } = result;
    let (word, style, detail) = match (result.status, result.level) {
        (Status::Pass, _) => ("ok", GREEN, format!("{exercised} checked")),
        (Status::Fail, Level::Must) => {
            ("FAIL", RED, format!("{broken} broken: {}", id.entry().consequence()))
        }
        (Status::Fail, Level::Should) => ("warn", YELLOW, format!("{broken} broken")),
        (Status::NotExercised, _) => ("-", DIM, "not exercised".to_owned()),
        (Status::Unsupported, _) => ("-", DIM, "unsupported by this target".to_owned()),
    };
    let width = Rule::id_width();
    writeln!(f, "  {style}{word:<4}{style:#}  {id:<width$}  {DIM}{detail}{DIM:#}")
}

fn write_finding(f: &mut Formatter<'_>, finding: &Finding, style: Style) -> fmt::Result {
    let Finding { example, consequence, source, replay, .. } = finding;
    writeln!(f, "\n{style}{}{style:#}: {consequence} ({source})", example.rule)?;
    writeln!(f, "  {}", plain_text(&example.summary))?;
    for proof in &example.events {
        writeln!(f, "    {DIM}line {:>6}{DIM:#}  {}", proof.line, plain_text(&proof.text))?;
    }
    if let Some(scenario) = &example.scenario {
        writeln!(f, "  scenario: {}", plain_text(scenario))?;
    }
    replay.iter().try_for_each(|replay| writeln!(f, "  replay:   {}", plain_text(replay)))
}
