//! Walking the frames of the log, and telling a torn tail from damage.
//!
//! A frame is written only after the one before it is synced. So a crash can tear the last frame
//! and no other, and any frame proves that all before it was once whole.

use std::collections::BTreeSet;
use std::ops::Range;

use refmq_terms::stored::{BacklogId, Sequence};

use super::{Finding, Row};
use crate::format::frame::{Change, Frame};
use crate::format::{LABEL_BYTES, Position, Watermark, names};
use crate::ledger::Ledger;

/// A stretch of the log, after the checkpoint, whose records are gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The segment in which it starts.
    pub file: String,
    /// Where it starts in that segment.
    pub offset: u64,
    /// Any message that was added in it has a sequence in this range.
    pub messages: Range<Sequence>,
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Range { start, end } = self.messages;
        write!(f, "{}, from offset {}: ", self.file, self.offset)?;
        if end == UNBOUNDED {
            write!(f, "messages numbered {start} or higher may have been added here")
        } else if start == end {
            write!(f, "no message was added here")
        } else {
            write!(f, "messages numbered {start} to {} may have been added here", end.0 - 1)
        }
    }
}

/// The end of a gap's messages, until a later record tells.
const UNBOUNDED: Sequence = Sequence(u64::MAX);

#[derive(Debug)]
pub(crate) struct Replay {
    pub ledger: Ledger,
    pub findings: Vec<Finding>,
    /// The ledger already holds the effect of the log before this.
    pub checkpointed: Position,
    /// Where the last frame starts, if nothing says that it was synced.
    pub unsynced: Option<u32>,
    pub gaps: Vec<Gap>,
    /// Entries whose backlog was declared in a gap.
    pub orphans: BTreeSet<(Sequence, BacklogId)>,
    watermark: Option<Watermark>,
}

impl Replay {
    pub fn new(ledger: Ledger, watermark: Option<Watermark>, findings: Vec<Finding>) -> Self {
        let (checkpointed, gaps, orphans) = (ledger.end(), Vec::new(), BTreeSet::new());
        Self { ledger, findings, checkpointed, unsynced: None, gaps, orphans, watermark }
    }

    pub fn synced(&self) -> Position {
        self.watermark.map(|watermark| watermark.synced).unwrap_or_default()
    }

    /// Notes that the segments from `first` to `last` are not there.
    pub fn missing(&mut self, first: u32, last: u32) {
        let mut finding = Finding::new(Row::SegmentMissing, names::segment(first), 0);
        if last > first {
            finding = finding.with(format!("nor are the others up to {}", names::segment(last)));
        }
        self.findings.push(finding);
        self.lose(Position { segment: first, offset: 0 }, self.ledger.length(first).max(1));
    }

    /// Reads a segment that is known to have been synced up to `known`.
    pub fn segment(&mut self, known: Position, bytes: &[u8], is_last: bool) {
        let (identity, name) = (self.ledger.identity, names::segment(known.segment));
        let mut at = Position { offset: LABEL_BYTES, ..known };
        loop {
            let frame = Frame::parse(&identity, at, bytes);
            let damaged = frame.as_ref().map(|frame| frame.damaged_payloads(&identity, bytes));
            let whole = damaged.as_ref().is_some_and(Vec::is_empty);
            let next = if whole { None } else { Frame::find(&identity, at, bytes) };
            let was_synced = at < known || next.is_some() || !is_last;

            if let Some(frame) = frame.filter(|_| whole || was_synced) {
                for (message, place) in damaged.into_iter().flatten() {
                    self.findings.push(Finding::damaged_payload(message, place));
                }
                self.unsynced = (!was_synced).then_some(at.offset);
                at.offset = self.frame(at, frame);
                continue;
            }

            let rest = bytes.get(at.offset as usize..).unwrap_or_default();
            let written = rest.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            if at >= known && written == 0 {
                break;
            }
            if !was_synced {
                let finding = Finding::new(Row::TornTail, &name, at.offset);
                self.findings.push(finding.with(format!("{written} bytes")));
                break;
            }
            let end = next.unwrap_or(known.offset.max(at.offset + written as u32));
            let row = match next {
                None if bytes.len() < known.offset as usize => Row::SegmentShort,
                _ if at < known => Row::FrameDamaged,
                _ => Row::FrameOvertaken,
            };
            let finding = Finding::new(row, &name, at.offset);
            self.findings.push(finding.with(format!("up to offset {end}")));
            self.lose(at, end);
            at.offset = end;
            if next.is_none() {
                break;
            }
        }
        self.ledger.extend_to(at);
    }

    /// Applies a frame unless the checkpoint has it already, and returns its end.
    fn frame(&mut self, start: Position, frame: Frame) -> u32 {
        if start >= self.checkpointed {
            for (mut change, at) in frame.changes {
                if !self.gaps.is_empty() && !self.salvage(&mut change) {
                    continue;
                }
                if let Err(misfit) = self.ledger.index.apply(&change, at) {
                    let name = names::segment(start.segment);
                    let finding = Finding::new(Row::Inconsistent, name, start.offset);
                    self.findings.push(finding.with(misfit.to_string()));
                    if let Change::Add { message, backlogs, .. } = change {
                        self.orphans.extend(backlogs.iter().map(|&backlog| (message, backlog)));
                    }
                }
            }
        }
        frame.end
    }

    /// Fits a change to a ledger that has missed some. Returns whether anything is left of it.
    fn salvage(&mut self, change: &mut Change) -> bool {
        match change {
            Change::Add { message, backlogs, .. } => {
                self.bound_gaps(*message);
                let index = &mut self.ledger.index;
                let (known, unknown): (Vec<_>, Vec<_>) =
                    backlogs.iter().partition(|&&backlog| index.has_backlog(backlog));
                self.orphans.extend(unknown.into_iter().map(|backlog| (*message, backlog)));
                if known.is_empty() {
                    index.count_from(Sequence(message.0.saturating_add(1)), BacklogId(0));
                    return false;
                }
                *backlogs = known.into();
            }
            Change::Remove { backlog, message } => _ = self.orphans.remove(&(*message, *backlog)),
            Change::Drop { backlog } => self.orphans.retain(|(_, other)| other != backlog),
            Change::Declare { .. } | Change::Mark { .. } | Change::Move { .. } => {}
        }
        true
    }

    /// Notes that the log is unreadable from `start` to the offset `end`.
    pub fn lose(&mut self, start: Position, end: u32) {
        if (Position { offset: end, ..start }) > self.checkpointed {
            self.gaps.push(Gap {
                file: names::segment(start.segment),
                offset: start.offset.into(),
                messages: self.ledger.index.next_sequence..UNBOUNDED,
            });
        }
    }

    fn bound_gaps(&mut self, next: Sequence) {
        for gap in self.gaps.iter_mut().rev().take_while(|gap| gap.messages.end == UNBOUNDED) {
            gap.messages.end = next.max(gap.messages.start);
        }
    }

    pub fn finish(&mut self) {
        if let Some(offset) = self.unsynced {
            let name = names::segment(self.ledger.end().segment);
            self.findings.push(Finding::new(Row::WholeTail, name, offset));
        }
        if let Some(watermark) = self.watermark {
            // A watermark that lags behind the end of the log bounds nothing.
            if watermark.synced >= self.ledger.end() {
                self.bound_gaps(watermark.next_sequence);
            }
            self.ledger.index.count_from(watermark.next_sequence, watermark.next_backlog);
            self.ledger.incarnation = self.ledger.incarnation.max(watermark.incarnation);
        }
    }
}
