//! What an operator can do with a journal that is not running. Only [`repair`] writes.

mod inspect;
mod repair;

pub use inspect::{BacklogSummary, Inspection, SegmentSummary, Verification, inspect, verify};
pub use repair::{LostEntry, Repair, repair};

use crate::directory::Directory;
use crate::recovery::{Listing, Replay, Report, survey};
use crate::{Disk, Error};

/// Surveys a journal that must exist, with every byte checked.
fn examine(directory: &mut Directory<impl Disk>) -> Result<(Listing, Replay, Report), Error> {
    let survey = survey(directory, u64::MAX)?;
    let report = survey.report();
    let replay = survey.replay.ok_or_else(|| Error::NoJournal(directory.path()))?;
    Ok((survey.listing, replay, report))
}
