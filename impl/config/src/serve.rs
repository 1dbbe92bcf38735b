//! The settings for refmq's own broker, or the reasons why it must not start.

use std::{collections::BTreeSet, fmt, fs, path::Path};

use refmq_terms::config::{BrokerConfig, StoreChoice};

use crate::document::{self, Document};
use crate::element::{Element, Mark};
use crate::finding::{self, Draft};
use crate::read::{self, Reading};

use crate::{Finding, Level, Options, Rule, Source, check};

/// What a file asks of refmq's broker.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The settings to run.
    pub broker: BrokerConfig,
    /// The names of the harmless settings that have no effect, each once.
    pub ignored: Vec<String>,
    /// The connectors that are not served.
    pub unspoken: Vec<Unspoken>,
}

/// A connector whose protocol refmq does not speak.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unspoken {
    /// Its `name`, or else its scheme.
    pub name: String,
    /// The scheme of its URI.
    pub scheme: String,
}

impl fmt::Display for Unspoken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}://)", self.name, self.scheme)
    }
}

/// Every reason why refmq's broker must not start from a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
pub struct Refusal(pub Vec<Finding>);

/// Reads the settings of the one broker in `source`. Nothing is written.
///
/// # Errors
/// If the file is invalid, if it has a setting that refmq neither obeys nor knows to be harmless,
/// or if the store's directory holds ActiveMQ's own files.
pub fn load(source: &Source, options: &Options) -> Result<Settings, Refusal> {
    let Document { text, root, mut drafts } = Document::read(source, options);
    let settings = root.and_then(|root| settings(&root, options, &mut drafts));
    match settings {
        Some(settings) if drafts.is_empty() => Ok(settings),
        _ => Err(Refusal(finding::finish(drafts, &source.path, &text))),
    }
}

/// Leaves in `drafts` only what stops the start.
fn settings(root: &Element, options: &Options, drafts: &mut Vec<Draft>) -> Option<Settings> {
    let brokers = document::brokers(root);
    let reading = read::broker(brokers.first()?, options);
    for other in &brokers[1..] {
        other.mark.set(Mark::Refused("is a second broker, and refmq serves one from a file"));
    }
    check::start::check(&reading, drafts);
    drafts.extend(foreign_store(&reading));
    let mut leftovers = reading.leftovers;
    leftovers.top_level(root);

    let refused: BTreeSet<_> = leftovers.refused.iter().map(|draft| draft.span.start).collect();
    // What only may be invalid still stops the start, since it may be a setting that matters.
    drafts.retain_mut(|draft| {
        if draft.rule == Rule::PropertyFile {
            leftovers.ignored.insert("a property file that cannot be read".into());
        }
        draft.level = draft.rule.level();
        let explains = draft.rule == Rule::Unresolved && refused.contains(&draft.span.start);
        if explains || draft.rule == Rule::Repeated {
            draft.level = Level::Violation;
        }
        draft.level != Level::Warning
    });
    let reported: BTreeSet<_> = drafts.iter().map(|draft| draft.span.start).collect();
    drafts.extend(leftovers.refused.into_iter().filter(|it| !reported.contains(&it.span.start)));

    let ignored = leftovers.ignored.into_iter().collect();
    Some(Settings { broker: reading.config, ignored, unspoken: reading.unspoken })
}

fn foreign_store(reading: &Reading<'_>) -> Option<Draft> {
    let StoreChoice::Journal(journal) = &reading.config.store else { return None };
    let (directory, file) = [Some(&journal.directory), journal.archive.as_ref()]
        .into_iter()
        .flatten()
        .find_map(|directory| Some((directory, activemq_file(directory)?)))?;
    let adapter = reading.element.beans("persistenceAdapter").next().unwrap_or(reading.element);
    let message = format!("{} holds ActiveMQ's own `{file}`", directory.display());
    let fix = "give refmq a directory of its own, with `--data` or `directory`";
    Some(Rule::ForeignStore.at(adapter.span_of("directory"), message).fix(fix))
}

/// The first file of KahaDB, the AMQ store or LevelDB in `directory`. If that cannot be listed,
/// opening the journal says why.
fn activemq_file(directory: &Path) -> Option<String> {
    let names = fs::read_dir(directory).ok()?.flatten().map(|entry| entry.file_name());
    let is_activemqs = |name: &String| {
        let numbered = |prefix, suffix| {
            let number = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
            number.is_some_and(|number| {
                u64::from_str_radix(number, 16).is_ok()
                    && number.starts_with(|c: char| c.is_ascii_digit())
            })
        };
        ["db.data", "db.redo", "db.free", "kr-store", "store-version.txt", "dirty.index"]
            .contains(&name.as_str())
            || numbered("db-", ".log")
            || numbered("", ".log")
            || numbered("", ".index")
            || (name == "journal" && directory.join("journal/data-control").exists())
    };
    names.filter_map(|name| name.into_string().ok()).filter(is_activemqs).min()
}
