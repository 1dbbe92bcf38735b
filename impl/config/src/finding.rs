//! Findings, and the places that they point at.

use std::{fmt, ops::Range, path::Path};

use serde::Serialize;

use crate::excerpt::{Excerpt, Quoter};
use crate::{FINDINGS_MAX, Rule};

/// Bytes of the decoded text.
pub(crate) type Span = Range<usize>;

/// How grave a finding is, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// The file cannot be read as XML.
    Unreadable,
    /// The broker does not start.
    Violation,
    /// Something that the verdict depends on is not known.
    Undecided,
    /// A trade-off, a setting that does not do what it seems to, or a doubt.
    Warning,
}

/// One thing that is wrong with a file. Its text may hold any character that the file does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Its kind.
    pub rule: Rule,
    /// How grave it is.
    pub level: Level,
    /// What was found.
    pub message: String,
    /// What follows from it.
    pub consequence: &'static str,
    /// What to do about it.
    pub fix: String,
    /// Where it is.
    #[serde(flatten)]
    pub place: Place,
    /// Another place that takes part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub related: Option<Related>,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, message, fix, place: Place { file, line, column, .. }, .. } = self;
        write!(f, "{file}:{line}:{column}: {rule}: {message}; {fix}")
    }
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    /// The path, as it was given.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
    /// The line, with secrets masked.
    #[serde(rename = "source")]
    pub excerpt: Excerpt,
}

/// A second place of a [`Finding`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Related {
    /// Its part in the finding.
    pub label: &'static str,
    /// Where it is.
    #[serde(flatten)]
    pub place: Place,
}

/// A finding whose places are still spans.
pub(crate) struct Draft {
    pub rule: Rule,
    pub level: Level,
    pub span: Span,
    message: String,
    fix: String,
    related: Option<(Span, &'static str)>,
}

/// A [`Draft`] that still lacks its fix.
pub(crate) struct Unfixed(Draft);

impl Rule {
    pub(crate) fn at(self, span: &Span, message: impl Into<String>) -> Unfixed {
        let (span, message, fix) = (span.clone(), message.into(), String::new());
        Unfixed(Draft { rule: self, level: self.level(), span, message, fix, related: None })
    }
}

impl Unfixed {
    pub fn fix(self, fix: impl Into<String>) -> Draft {
        Draft { fix: fix.into(), ..self.0 }
    }
}

impl Draft {
    pub fn see(self, span: &Span, label: &'static str) -> Self {
        Self { related: Some((span.clone(), label)), ..self }
    }

    /// Lowers the finding to `level` if there is `doubt`.
    pub fn lowered(self, level: Level, doubt: bool) -> Self {
        if doubt { Self { level, ..self } } else { self }
    }
}

/// The gravest [`FINDINGS_MAX`] drafts, in the order of the file.
pub(crate) fn finish(mut drafts: Vec<Draft>, path: &Path, text: &str) -> Vec<Finding> {
    drafts.sort_by_key(|draft| (draft.level, draft.span.start));
    drafts.truncate(FINDINGS_MAX);
    drafts.sort_by_key(|draft| draft.span.start);
    let quoter = Quoter::new(text);
    let place = |span: Span| {
        let (line, column, excerpt) = quoter.quote(&span);
        Place { file: path.display().to_string(), line, column, excerpt }
    };
    let finish = |Draft { rule, level, span, message, fix, related }| Finding {
        rule,
        level,
        message,
        consequence: rule.consequence(),
        fix,
        place: place(span),
        related: related.map(|(span, label)| Related { label, place: place(span) }),
    };
    drafts.into_iter().map(finish).collect()
}
