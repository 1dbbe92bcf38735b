//! Saying what a journal holds, and whether it is sound.

use std::fmt;
use std::path::PathBuf;

use bytes::Bytes;
use refmq_terms::stored::{BacklogId, StoreId};

use crate::directory::Directory;
use crate::format::{VERSION, names};
use crate::{Disk, Error, Report};

/// What a journal holds. If it is damaged, this is what can still be read of its records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    /// The store's identity.
    pub store: StoreId,
    /// How often it has been opened.
    pub incarnation: u64,
    /// Its segments, oldest first.
    pub segments: Vec<SegmentSummary>,
    /// Its queues and durable subscriptions.
    pub backlogs: Vec<BacklogSummary>,
    /// Whether it is sound.
    pub verification: Verification,
}

/// One segment of the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SegmentSummary {
    /// The file's name.
    pub file: String,
    /// How much of the file is written.
    pub bytes: u64,
    /// About how much of that belongs to messages that are not yet consumed.
    pub live_bytes: u64,
}

/// One queue or durable subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BacklogSummary {
    /// Its id.
    pub id: BacklogId,
    /// Its definition, which only the broker's core can read.
    pub definition: Bytes,
    /// What a listing calls it: its definition with escapes, unless the caller knows better.
    pub name: String,
    /// How many messages wait in it.
    pub messages: usize,
    /// How many of them will return flagged as redelivered.
    pub marked: usize,
    /// The length of their payloads together.
    pub payload_bytes: u64,
}

/// The outcome of checking every byte of a journal's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verification {
    /// The journal's directory.
    pub directory: PathBuf,
    /// All that was found.
    pub report: Report,
}

impl Verification {
    /// Whether the journal opens, and every message in it can be read.
    #[must_use]
    pub fn is_sound(&self) -> bool {
        !self.report.has_damage()
    }
}

/// Describes a journal, such as `FileDisk::lock(directory)?`, without changing it.
///
/// # Errors
/// If there is no journal that this release can read. Damage is not an error.
pub fn inspect(disk: impl Disk) -> Result<Inspection, Error> {
    let mut directory = Directory(disk);
    let (_, replay, report) = super::examine(&mut directory)?;
    let (ledger, recovered) = (&replay.ledger, replay.ledger.recovered());
    let segments = ledger.segments().map(|end| SegmentSummary {
        file: names::segment(end.segment),
        bytes: end.offset.into(),
        live_bytes: ledger.index.live_bytes_in(end.segment).min(end.offset.into()),
    });
    let backlogs = recovered.backlogs.into_iter().map(|backlog| BacklogSummary {
        id: backlog.id,
        name: backlog.definition.escape_ascii().to_string(),
        definition: backlog.definition,
        messages: backlog.entries.len(),
        marked: backlog.entries.iter().filter(|entry| entry.marked).count(),
        payload_bytes: backlog.entries.iter().map(|entry| u64::from(entry.payload_bytes)).sum(),
    });
    Ok(Inspection {
        store: recovered.store,
        incarnation: recovered.incarnation,
        segments: segments.collect(),
        backlogs: backlogs.collect(),
        verification: Verification { directory: directory.path(), report },
    })
}

/// Checks a journal, such as `FileDisk::lock(directory)?`, without changing it.
///
/// # Errors
/// If there is no journal that this release can read. Damage is not an error.
pub fn verify(disk: impl Disk) -> Result<Verification, Error> {
    let mut directory = Directory(disk);
    let (_, _, report) = super::examine(&mut directory)?;
    Ok(Verification { directory: directory.path(), report })
}

impl fmt::Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { store: StoreId(store), incarnation, .. } = self;
        writeln!(f, "store {store:032x}, format {VERSION}, incarnation {incarnation}\n")?;
        writeln!(f, "{:<22} {:>12} {:>12}", "segment", "bytes", "live")?;
        for SegmentSummary { file, bytes, live_bytes } in &self.segments {
            writeln!(f, "{file:<22} {bytes:>12} {live_bytes:>12}")?;
        }
        writeln!(f, "\nbacklog     messages       marked        bytes  name")?;
        for BacklogSummary { id, name, messages, marked, payload_bytes, .. } in &self.backlogs {
            writeln!(f, "{id:<7} {messages:>12} {marked:>12} {payload_bytes:>12}  {name}")?;
        }
        write!(f, "\n{}", self.verification)
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_sound() {
            write!(f, "the journal in {} is sound\n{}", self.directory.display(), self.report)
        } else {
            writeln!(f, "{}", Error::damaged(self.directory.clone(), self.report.findings.clone()))
        }
    }
}
