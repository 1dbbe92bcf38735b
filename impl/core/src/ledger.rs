//! The core's side of the store: the batch being filled, and how far the store has synced.

use std::{collections::VecDeque, mem};

use refmq_terms::stored::{BacklogId, Batch, BatchId, Record, Recovered, Sequence};

use crate::{
    entry::SEQUENCE_STEP,
    format::{self, Definition},
};

/// What a record counts for towards the unsynced limit, beside its payload.
const RECORD_OVERHEAD_BYTES: usize = 64;

/// Each incarnation numbers its messages from its own multiple of this, so that even a message
/// that was never stored does not share its sequence with a later one.
const SEQUENCES_PER_INCARNATION: u64 = 1 << 45;

/// Where the ledger stood when a batch was sealed.
#[derive(Clone, Copy, Default)]
struct Position {
    batch: BatchId,
    written_bytes: usize,
    next_sequence: Sequence,
}

pub(crate) struct Ledger {
    records: Vec<Record>,
    /// The last sealed batch, with the totals up to now.
    current: Position,
    unsynced: VecDeque<Position>,
    durable: Position,
    next_backlog: BacklogId,
    relied_on: bool,
}

impl Ledger {
    pub(crate) fn new(recovered: &Recovered) -> Self {
        let earlier_incarnations = recovered.incarnation.saturating_sub(1) % (1 << 18);
        let first =
            (earlier_incarnations * SEQUENCES_PER_INCARNATION + 1).max(recovered.next_sequence.0);
        let start = Position {
            next_sequence: Sequence(first.next_multiple_of(SEQUENCE_STEP)),
            ..Position::default()
        };
        Self {
            records: Vec::new(),
            current: start,
            unsynced: VecDeque::new(),
            durable: start,
            next_backlog: recovered.next_backlog,
            relied_on: false,
        }
    }

    /// The sequence of a new message, with these low bits.
    pub(crate) fn next_sequence(&mut self, bits: u64) -> Sequence {
        let next = Sequence(self.current.next_sequence.0 + SEQUENCE_STEP);
        Sequence(mem::replace(&mut self.current.next_sequence, next).0 | bits)
    }

    /// Above every message so far, and at or below every later one.
    pub(crate) fn upcoming_sequence(&self) -> Sequence {
        self.current.next_sequence
    }

    pub(crate) fn declare(&mut self, definition: &Definition<'_>) -> BacklogId {
        let backlog = self.next_backlog;
        self.next_backlog.0 += 1;
        let mut bytes = Vec::new();
        format::append_versioned(definition, &mut bytes);
        self.write(Record::Declare { backlog, definition: bytes.into() });
        backlog
    }

    pub(crate) fn write(&mut self, record: Record) {
        let size_bytes = match &record {
            Record::Add { payload, .. } => RECORD_OVERHEAD_BYTES + payload.len(),
            _ => RECORD_OVERHEAD_BYTES,
        };
        self.current.written_bytes = self.current.written_bytes.wrapping_add(size_bytes);
        self.records.push(record);
        self.rely();
    }

    /// Notes that the present request holds only if all that was written so far survives.
    pub(crate) fn rely(&mut self) {
        self.relied_on = true;
    }

    /// The batch that the work since the last call relies on, or batch 0.
    pub(crate) fn take_reliance(&mut self) -> BatchId {
        if mem::take(&mut self.relied_on) { self.latest() } else { BatchId(0) }
    }

    /// The batch of the last record written.
    pub(crate) fn latest(&self) -> BatchId {
        BatchId(self.current.batch.0 + u64::from(!self.records.is_empty()))
    }

    pub(crate) fn seal(&mut self) -> Option<Batch> {
        if self.records.is_empty() {
            return None;
        }
        self.current.batch = self.latest();
        self.unsynced.push_back(self.current);
        Some(Batch { id: self.current.batch, records: mem::take(&mut self.records) })
    }

    pub(crate) fn synced(&mut self, batch: BatchId) {
        assert!(batch <= self.current.batch, "the store synced batch {batch}, never written");
        while let Some(&position) = self.unsynced.front().filter(|next| next.batch <= batch) {
            self.durable = position;
            self.unsynced.pop_front();
        }
    }

    pub(crate) fn durable(&self) -> BatchId {
        self.durable.batch
    }

    /// Stored messages below this can be loaded.
    pub(crate) fn loadable_below(&self) -> Sequence {
        self.durable.next_sequence
    }

    pub(crate) fn unsynced_bytes(&self) -> usize {
        self.current.written_bytes.wrapping_sub(self.durable.written_bytes)
    }
}
