//! An entry: one message's place in one backlog, in 16 bytes.
//!
//! The low bits of a sequence hold its message's priority, and whether it expires. So a backlog is
//! put in order after a restart with no body loaded, and the store need know nothing of either.

use refmq_terms::stored::Sequence;

use crate::Head;

/// What a message costs beside its payload.
pub(crate) const MESSAGE_OVERHEAD_BYTES: u64 = 128;

/// The distance between the sequences of two plain messages.
pub(crate) const SEQUENCE_STEP: u64 = 32;
const EXPIRES: u64 = 16;
const PRIORITY_NORMAL: u8 = 4;
const PRIORITY_MAX: u8 = 9;

/// The low bits of a message's sequence, which are 0 for a plain message.
pub(crate) fn sequence_bits(head: &Head<'_>) -> u64 {
    u64::from(head.priority.min(PRIORITY_MAX) ^ PRIORITY_NORMAL)
        | if head.expires_ms > 0 { EXPIRES } else { 0 }
}

/// A place in a backlog's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    /// 0 for the highest priority, and for all where priority does not count.
    level: u8,
    pub(crate) message: Sequence,
}

impl Rank {
    pub(crate) fn of(message: Sequence, is_prioritized: bool) -> Self {
        let priority = (message.0 % EXPIRES) as u8 ^ PRIORITY_NORMAL;
        let level = if is_prioritized { PRIORITY_MAX.saturating_sub(priority) } else { 0 };
        Self { level, message }
    }

    /// The lowest rank above this one.
    pub(crate) fn next(self) -> Self {
        Self { message: Sequence(self.message.0 + 1), ..self }
    }
}

/// Where an entry's message is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Residence {
    /// Only in memory.
    Volatile,
    /// In the store, and in memory to stay.
    Pinned,
    /// In the store, and in memory or on its way there.
    Cached,
    /// Only in the store.
    Paged,
    /// In temporary space, and in memory or on its way there.
    Reloaded,
    /// Only in temporary space.
    Spilled,
    /// None of this entry's business: it stands for what a browser was shown.
    Browsed,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) message: Sequence,
    pub(crate) payload_bytes: u32,
    pub(crate) redeliveries: u16,
    pub(crate) residence: Residence,
    /// Whether a delivery mark has been written.
    pub(crate) marked: bool,
}

const _: () = assert!(size_of::<Entry>() == 16, "a backlog may hold millions of entries");

impl Entry {
    pub(crate) fn footprint(&self) -> u64 {
        u64::from(self.payload_bytes) + MESSAGE_OVERHEAD_BYTES
    }

    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.residence, Residence::Pinned | Residence::Cached | Residence::Paged)
    }

    pub(crate) fn is_out(&self) -> bool {
        matches!(self.residence, Residence::Paged | Residence::Spilled)
    }

    pub(crate) fn is_browsed(&self) -> bool {
        self.residence == Residence::Browsed
    }

    pub(crate) fn expires(&self) -> bool {
        self.message.0 & EXPIRES != 0
    }
}
