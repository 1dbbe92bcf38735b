//! Reading a journal without changing it. Opening, verifying and repairing all start here.
//!
//! Each decision is a [`Row`] of the table in `specs/recovery.md`. A survey goes on past damage,
//! so that it reports everything in one pass and gives a repair all that can be read.

mod findings;
mod replay;

use std::collections::{BTreeMap, BTreeSet};

pub use findings::{Finding, Report, Row};
pub use replay::Gap;
pub(crate) use replay::Replay;

use crate::directory::Directory;
use crate::format::names::{self, Kind};
use crate::format::{LABEL_BYTES, Label, Position, SegmentHeader, Watermark, checkpoint};
use crate::ledger::Ledger;
use crate::{Disk, Error};

/// The files in a journal's directory.
#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub segments: BTreeSet<u32>,
    /// The checkpoints and the watermark.
    pub control: BTreeSet<String>,
    pub drafts: BTreeSet<String>,
    /// The number of the latest repair whose originals are still here.
    pub repairs: u32,
}

impl Listing {
    fn read(directory: &mut Directory<impl Disk>) -> Result<Self, Error> {
        let mut found = directory.attempt("list", "", Disk::list)?;
        found.sort_unstable();
        let mut listing = Self::default();
        for name in found {
            match names::kind(&name) {
                Kind::Segment(number) => _ = listing.segments.insert(number),
                Kind::Control => _ = listing.control.insert(name),
                Kind::Draft => _ = listing.drafts.insert(name),
                Kind::Original(repair) => listing.repairs = listing.repairs.max(repair),
                Kind::Foreign => return Err(Error::Foreign(directory.path().join(name))),
                Kind::Unrelated => {}
            }
        }
        Ok(listing)
    }
}

/// What a directory holds.
#[derive(Debug)]
pub(crate) struct Survey {
    pub listing: Listing,
    /// `None` if there is no store yet.
    pub replay: Option<Replay>,
}

pub(crate) fn survey(
    directory: &mut Directory<impl Disk>,
    audit_bytes: u64,
) -> Result<Survey, Error> {
    let listing = Listing::read(directory)?;
    let (mut saved, mut bad_copies) = (None, Vec::new());
    for name in names::CHECKPOINTS {
        if !(listing.control.contains(name) && checkpoint::read(directory, name, &mut saved)?) {
            bad_copies.push(name);
        }
    }
    let mut watermark = None;
    if listing.control.contains(names::WATERMARK) {
        watermark = Watermark::read(directory, names::WATERMARK)?;
    }
    // Creation starts with a watermark from before the first incarnation.
    let unborn = watermark.is_some_and(|watermark| watermark.incarnation == 0);
    if listing.segments.is_empty() && listing.control.len() == usize::from(unborn) {
        return Ok(Survey { listing, replay: None });
    }

    let mut headers = BTreeMap::new();
    for &number in &listing.segments {
        let header = SegmentHeader::read(directory, &names::segment(number))?;
        headers.extend(header.filter(|header| header.number == number).map(|it| (number, it)));
    }
    let row = if saved.is_some() { Row::CheckpointCopy } else { Row::CheckpointsLost };
    let mut findings: Vec<_> = bad_copies.iter().map(|name| Finding::new(row, *name, 0)).collect();
    let ledger = saved.unwrap_or_else(|| {
        let of_segments = headers.values().next().map(|header| header.identity);
        Ledger::new(watermark.map(|it| it.identity).or(of_segments).unwrap_or_default())
    });
    headers.retain(|_, header| header.identity == ledger.identity);
    let watermark = watermark.filter(|watermark| watermark.identity == ledger.identity);
    if watermark.is_none() {
        findings.push(Finding::new(Row::WatermarkLost, names::WATERMARK, 0));
    }

    let mut replay = Replay::new(ledger, watermark, findings);
    read_log(directory, &listing, &headers, audit_bytes, &mut replay)?;
    replay.finish();
    Ok(Survey { listing, replay: Some(replay) })
}

/// Checks the segments that the checkpoint lists, and replays the log after it.
fn read_log(
    directory: &mut Directory<impl Disk>,
    listing: &Listing,
    headers: &BTreeMap<u32, SegmentHeader>,
    mut audit_bytes: u64,
    replay: &mut Replay,
) -> Result<(), Error> {
    let (checkpointed, synced) = (replay.checkpointed, replay.synced());
    let mut needed: BTreeSet<u32> = replay.ledger.segments().map(|end| end.segment).collect();
    needed.extend(listing.segments.range(checkpointed.segment..));
    needed.extend(Some(synced.segment).filter(|&number| number > checkpointed.segment));

    // A retired segment is about to be deleted, so it must be this store's own.
    for &number in listing.segments.difference(&needed).filter(|it| !headers.contains_key(it)) {
        replay.findings.push(Finding::new(Row::SegmentHeader, names::segment(number), 0));
    }

    let mut bytes = Vec::new();
    let mut previous = checkpointed.segment;
    for &number in &needed {
        if number - previous.min(number) > 1 {
            replay.missing(previous + 1, number - 1);
        }
        previous = previous.max(number);
        let successor = number.checked_add(1).and_then(|next| headers.get(&next));
        let known = (replay.ledger.length(number).max(LABEL_BYTES))
            .max(successor.map_or(0, |header| header.previous_bytes))
            .max(if synced.segment == number { synced.offset } else { 0 });
        let known = Position { segment: number, offset: known };
        replay.ledger.extend_to(known);

        let name = names::segment(number);
        if listing.segments.contains(&number) {
            if !headers.contains_key(&number) {
                replay.findings.push(Finding::new(Row::SegmentHeader, &name, 0));
            }
            let length = directory.length(&name)?;
            if number >= checkpointed.segment || audit_bytes > 0 || length < known.offset.into() {
                audit_bytes = audit_bytes.saturating_sub(length);
                directory.read(&name, 0, u32::MAX.into(), &mut bytes)?;
                replay.segment(known, &bytes, needed.last() == Some(&number));
            }
        } else {
            replay.missing(number, number);
        }
        // Only the next header says where a segment ends: without it, lost frames leave no trace.
        let has_next = number.checked_add(1).is_some_and(|next| listing.segments.contains(&next));
        if has_next && successor.is_none() {
            replay.lose(Position { offset: replay.ledger.length(number), ..known }, u32::MAX);
        }
    }
    Ok(())
}

impl Survey {
    /// Drafts, and segments that the checkpoint has retired.
    pub fn leftovers(&self) -> impl Iterator<Item = (String, Option<u32>)> {
        let retired = self.listing.segments.iter().filter(|&&number| {
            self.replay.as_ref().is_some_and(|replay| replay.ledger.length(number) == 0)
        });
        (self.listing.drafts.iter().map(|draft| (draft.clone(), None)))
            .chain(retired.map(|&number| (names::segment(number), Some(number))))
    }

    pub fn report(&self) -> Report {
        let mut findings = match &self.replay {
            Some(replay) => replay.findings.clone(),
            None => vec![Finding::new(Row::Fresh, names::CHECKPOINTS[0], 0)],
        };
        for (name, _) in self.leftovers() {
            if findings.iter().all(|finding| finding.file != name) {
                findings.push(Finding::new(Row::Leftover, name, 0));
            }
        }
        Report { findings }
    }
}
