//! Judges each broker alone, as ActiveMQ would run it.

mod flow;
mod policies;
mod security;
pub(crate) mod start;
mod storage;

use serde::Serialize;

use crate::document::{self, Document};
use crate::{FINDINGS_MAX, Finding, Level, Options, Source, finding, read};

/// The answer to "will ActiveMQ run these files?".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// There is no violation, and nothing was left open.
    Pass,
    /// There is a violation.
    Fail,
    /// There is no violation, but a file is unreadable or a finding is undecided.
    Inconclusive,
}

/// What [`check`] found. Each list is in the order of the files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    /// The verdict.
    pub verdict: Verdict,
    /// The names of the brokers that were judged.
    pub brokers: Vec<String>,
    /// The findings at [`Level::Unreadable`].
    pub unreadable: Vec<Finding>,
    /// The findings at [`Level::Violation`].
    pub violations: Vec<Finding>,
    /// The findings at [`Level::Undecided`].
    pub undecided: Vec<Finding>,
    /// The findings at [`Level::Warning`].
    pub warnings: Vec<Finding>,
    /// What was left out.
    pub notes: Vec<String>,
}

impl Report {
    /// Every finding, gravest first.
    pub fn findings(&self) -> impl DoubleEndedIterator<Item = &Finding> {
        [&self.unreadable, &self.violations, &self.undecided, &self.warnings].into_iter().flatten()
    }

    fn add(&mut self, source: &Source, options: &Options) {
        let Document { text, root, mut drafts } = Document::read(source, options);
        let file = source.path.display();
        for broker in root.iter().flat_map(document::brokers) {
            let reading = read::broker(broker, options);
            for check in
                [start::check, flow::check, policies::check, storage::check, security::check]
            {
                check(&reading, &mut drafts);
            }
            let name = reading.config.name;
            if broker.beans("networkConnectors").next().is_some() {
                self.notes.push(format!(
                    "{file}: {name} has network connectors, and is judged alone: \
                    nothing here says whether messages cross a bridge or come back"
                ));
            }
            self.brokers.push(name);
        }
        if drafts.len() > FINDINGS_MAX {
            let count = drafts.len();
            self.notes.push(format!("{file}: only {FINDINGS_MAX} of {count} findings are shown"));
        }
        for finding in finding::finish(drafts, &source.path, &text) {
            match finding.level {
                Level::Unreadable => self.unreadable.push(finding),
                Level::Violation => self.violations.push(finding),
                Level::Undecided => self.undecided.push(finding),
                Level::Warning => self.warnings.push(finding),
            }
        }
    }
}

/// Finds everything that is wrong with these files, in one pass.
pub fn check(sources: &[Source], options: &Options) -> Report {
    let mut report = Report {
        verdict: Verdict::Inconclusive,
        brokers: Vec::new(),
        unreadable: Vec::new(),
        violations: Vec::new(),
        undecided: Vec::new(),
        warnings: Vec::new(),
        notes: Vec::new(),
    };
    for source in sources {
        report.add(source, options);
    }
    if !report.violations.is_empty() {
        report.verdict = Verdict::Fail;
    } else if report.unreadable.is_empty() && report.undecided.is_empty() && !sources.is_empty() {
        report.verdict = Verdict::Pass;
    }
    report
}
