//! All that a journal knows about itself: what a checkpoint saves, and recovery rebuilds.

use std::collections::BTreeMap;

use refmq_terms::stored::{Recovered, StoreId};

use crate::format::{Identity, Position, Watermark};
use crate::index::Index;

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub identity: Identity,
    pub incarnation: u64,
    /// Counts checkpoints, to tell the newer of two copies.
    pub generation: u64,
    pub index: Index,
    /// The length of each segment that is kept, without the zeros ahead of the log.
    lengths: BTreeMap<u32, u32>,
    log_bytes: u64,
}

impl Ledger {
    pub fn new(identity: Identity) -> Self {
        Self { identity, ..Self::default() }
    }

    /// The end of each segment, oldest first.
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = Position> {
        self.lengths.iter().map(|(&segment, &offset)| Position { segment, offset })
    }

    /// Zero for a segment that is not kept.
    pub fn length(&self, segment: u32) -> u32 {
        self.lengths.get(&segment).copied().unwrap_or(0)
    }

    /// The end of the log.
    pub fn end(&self) -> Position {
        self.segments().next_back().unwrap_or_default()
    }

    /// The length of all the segments together.
    pub fn log_bytes(&self) -> u64 {
        self.log_bytes
    }

    /// Notes where a segment, new or not, ends.
    pub fn extend_to(&mut self, end: Position) {
        let before = self.lengths.insert(end.segment, end.offset).unwrap_or(0);
        self.log_bytes = self.log_bytes + u64::from(end.offset) - u64::from(before);
    }

    pub fn forget(&mut self, segment: u32) {
        self.log_bytes -= u64::from(self.lengths.remove(&segment).unwrap_or(0));
    }

    pub fn watermark(&self) -> Watermark {
        Watermark {
            identity: self.identity,
            synced: self.end(),
            incarnation: self.incarnation,
            next_sequence: self.index.next_sequence,
            next_backlog: self.index.next_backlog,
        }
    }

    pub fn recovered(&self) -> Recovered {
        Recovered {
            store: StoreId(self.identity.store),
            incarnation: self.incarnation,
            next_sequence: self.index.next_sequence,
            next_backlog: self.index.next_backlog,
            backlogs: self.index.backlogs(),
        }
    }
}
