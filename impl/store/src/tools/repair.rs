//! Making a damaged journal open again, with all that can still be read.
//!
//! The originals and the account of the loss are durable before anything else changes.

use std::collections::BTreeSet;
use std::fmt;

use refmq_terms::stored::{BacklogId, Sequence};

use crate::directory::Directory;
use crate::engine::{Engine, Reader, new_identity};
use crate::format::frame::Change;
use crate::format::names::{self, Kind};
use crate::format::{Identity, Position};
use crate::ledger::Ledger;
use crate::recovery::Replay;
use crate::{Disk, Error, Gap, Options, Report, Row};

/// What a repair did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repair {
    /// What was found. If none of it is damage, nothing was changed.
    pub report: Report,
    /// Entries that are known to be lost.
    pub lost: Vec<LostEntry>,
    /// Stretches of the log whose records are unknown.
    pub gaps: Vec<Gap>,
    /// The names, in the journal's directory, of the files as they were, and of this account.
    pub originals: Vec<String>,
}

/// A message that one backlog has lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LostEntry {
    /// The backlog.
    pub backlog: BacklogId,
    /// The message.
    pub message: Sequence,
}

impl Repair {
    /// Whether records may be gone of which nothing is left to show.
    #[must_use]
    pub fn has_unknown_loss(&self) -> bool {
        !self.gaps.is_empty() || self.report.has(Row::WatermarkLost)
    }
}

/// Salvages a journal, such as `FileDisk::lock(directory)?`. A sound one is left as it is.
///
/// # Errors
/// If there is no journal that this release can read, or the disk fails. It can be run again.
pub fn repair(disk: impl Disk) -> Result<Repair, Error> {
    let mut directory = Directory(disk);
    let (listing, replay, report) = super::examine(&mut directory)?;
    let mut repair = Repair { report, ..Repair::default() };
    if !repair.report.has_damage() {
        return Ok(repair);
    }
    let suspects = suspects(&replay, &listing.segments);
    let Replay { mut ledger, gaps, orphans, .. } = replay;
    repair.gaps = gaps;
    repair.lost = drop_unreadable(&mut directory, &mut ledger, &suspects, &listing.segments)?;
    repair
        .lost
        .extend(orphans.into_iter().map(|(message, backlog)| LostEntry { backlog, message }));
    repair.lost.sort_unstable();
    if repair.has_unknown_loss() {
        mark_everything(&mut ledger);
    }
    if ledger.identity == Identity::default() {
        ledger.identity = new_identity(&mut directory)?;
    }

    let number = listing.repairs.saturating_add(1);
    let abandoned: Vec<_> =
        suspects.intersection(&listing.segments).map(|&number| names::segment(number)).collect();
    let mut bytes = Vec::new();
    for name in listing.control.iter().chain(&abandoned) {
        let original = names::original(number, name);
        directory.read(name, 0, u64::MAX, &mut bytes)?;
        directory.publish(&original, &bytes)?;
        repair.originals.push(original);
    }
    let account = names::original(number, "account.txt");
    repair.originals.push(account.clone());
    directory.publish(&account, repair.to_string().as_bytes())?;

    let mut directory = Engine::new(directory, Options::default(), ledger).abandon(&suspects)?;
    abandoned.iter().try_for_each(|name| directory.remove(name))?;
    directory.sync_directory()?;
    Ok(repair)
}

/// The segments to do without: those that are damaged or missing, those whose records were not
/// all applied, and the newest, whose tail may be torn.
fn suspects(replay: &Replay, present: &BTreeSet<u32>) -> BTreeSet<u32> {
    let named = replay.findings.iter().filter_map(|finding| match names::kind(&finding.file) {
        Kind::Segment(number) => Some(number),
        _ => None,
    });
    let mut suspects: BTreeSet<u32> = named.chain([replay.ledger.end().segment]).collect();
    if !replay.orphans.is_empty() {
        suspects.extend(present.range(replay.checkpointed.segment..));
    }
    suspects
}

fn drop_unreadable(
    directory: &mut Directory<impl Disk>,
    ledger: &mut Ledger,
    suspects: &BTreeSet<u32>,
    present: &BTreeSet<u32>,
) -> Result<Vec<LostEntry>, Error> {
    let (mut lost, mut reader) = (Vec::new(), Reader::default());
    for (message, place, holders) in ledger.index.messages() {
        let segment = place.at.segment;
        let readable = !suspects.contains(&segment)
            || (present.contains(&segment)
                && reader.read(directory, ledger, message, place)?.is_some());
        if !readable {
            lost.extend(
                holders.iter().map(|holder| LostEntry { backlog: holder.backlog, message }),
            );
        }
    }
    lost.iter().for_each(|entry| ledger.index.remove(entry.backlog, entry.message));
    Ok(lost)
}

/// Any delivery mark may have been among the lost records.
fn mark_everything(ledger: &mut Ledger) {
    for backlog in ledger.index.backlogs() {
        for entry in backlog.entries {
            let mark = Change::Mark { backlog: backlog.id, message: entry.message };
            ledger.index.apply(&mark, Position::default()).expect("a mark always fits");
        }
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.report.has_damage() {
            return write!(f, "the journal is sound, so nothing was changed\n{}", self.report);
        }
        write!(f, "found:\n{}", self.report)?;
        if self.lost.is_empty() && !self.has_unknown_loss() {
            writeln!(f, "nothing was lost")?;
        }
        for entries in self.lost.chunk_by(|a, b| a.backlog == b.backlog) {
            write!(
                f,
                "lost from backlog {}, {} in all, by sequence:",
                entries[0].backlog,
                entries.len()
            )?;
            for run in entries.chunk_by(|a, b| b.message.0 - a.message.0 == 1) {
                write!(f, " {}", run[0].message)?;
                if let [_, .., last] = run {
                    write!(f, "-{}", last.message)?;
                }
            }
            writeln!(f)?;
        }
        if self.has_unknown_loss() {
            writeln!(f, "records that cannot be read:")?;
            self.gaps.iter().try_for_each(|gap| writeln!(f, "  {gap}"))?;
            if self.report.has(Row::WatermarkLost) {
                writeln!(
                    f,
                    "  any that were cut from the end of the log, which now cannot be told"
                )?;
            }
            writeln!(
                f,
                "the sends, acknowledgements and subscription changes among them are undone, \
                 and every message that is left will be flagged as redelivered"
            )?;
        }
        writeln!(f, "kept in the journal's directory, until you delete them:")?;
        self.originals.iter().try_for_each(|name| writeln!(f, "  {name}"))
    }
}
