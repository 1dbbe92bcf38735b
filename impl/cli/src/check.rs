//! `refmq check`.

use std::{
    fmt::{self, Display, Formatter},
    path::PathBuf,
    process::ExitCode,
};

use annotate_snippets::{AnnotationKind, Renderer, Snippet};
use anyhow::{Context, Result, bail};
use refmq_config::{Finding, Level, Options, Place, Report, Source, Verdict};
use refmq_conform::plain_text;
use serde::Serialize;

use crate::output;

/// Check ActiveMQ configuration files, each broker alone
#[derive(clap::Args)]
#[command(after_help = "Examples:
  refmq check conf/activemq.xml
  refmq check a.xml b.xml --json")]
pub struct Arguments {
    /// The activemq.xml files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// The value of ${activemq.data}
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

pub fn run(Arguments { files, json, data }: Arguments) -> Result<ExitCode> {
    let open = |path: &PathBuf| {
        Source::open(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let sources = files.iter().map(open).collect::<Result<Vec<_>>>()?;
    let report = refmq_config::check(&sources, &Options::of_process(data));
    let verdict = match report.verdict {
        Verdict::Pass => refmq_oracle::Verdict::Pass,
        Verdict::Fail => refmq_oracle::Verdict::Fail,
        Verdict::Inconclusive => refmq_oracle::Verdict::Inconclusive,
    };
    let code = output::conclude_with(&Shown(&report), verdict, json)?;
    match report.unreadable.first() {
        Some(Finding { place: Place { file, line, .. }, message, .. }) => {
            bail!("cannot read {file}: line {line}: {message}")
        }
        None => Ok(code),
    }
}

#[derive(Serialize)]
struct Shown<'a>(&'a Report);

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(report) = self;
        report.findings().try_for_each(|finding| writeln!(f, "{}\n", render(finding)))?;
        report.notes.iter().try_for_each(|note| writeln!(f, "note: {}", plain_text(note)))?;
        let count = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        writeln!(
            f,
            "{}  {}: {}, {}",
            format!("{:?}", report.verdict).to_uppercase(),
            count(report.brokers.len(), "broker"),
            count(report.unreadable.len() + report.violations.len(), "error"),
            count(report.undecided.len() + report.warnings.len(), "warning"),
        )
    }
}

/// A finding in the manner of a compiler's, with styles.
pub fn render(finding: &Finding) -> String {
    use annotate_snippets::Level as Heading;
    let heading = match finding.level {
        Level::Unreadable | Level::Violation => Heading::ERROR,
        Level::Undecided => Heading::WARNING.with_name("undecided"),
        Level::Warning => Heading::WARNING,
    };
    let doubt = if finding.level > finding.rule.level() { "if so, " } else { "" };
    let related = (finding.related.iter())
        .map(|it| snippet(&it.place, AnnotationKind::Context, Some(it.label)));
    let group = heading
        .primary_title(plain_text(&finding.message))
        .id(finding.rule.id())
        .element(snippet(&finding.place, AnnotationKind::Primary, None))
        .elements(related)
        .element(
            Heading::NOTE
                .with_name("consequence")
                .message(format!("{doubt}{}", finding.consequence)),
        )
        .element(Heading::HELP.with_name("fix").message(plain_text(&finding.fix)));
    Renderer::styled().render(&[group])
}

fn snippet<'a>(
    Place { file, line, excerpt, .. }: &Place,
    kind: AnnotationKind,
    label: Option<&'a str>,
) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let [before, marked, after] =
        [&excerpt.before, &excerpt.marked, &excerpt.after].map(|part| plain_text(part));
    Snippet::source(format!("{before}{marked}{after}"))
        .path(plain_text(file))
        .line_start(*line)
        .annotation(kind.span(before.len()..before.len() + marked.len()).label(label))
}
