//! What the broker's core and its store say to each other.
//!
//! The core writes atomic batches of logical records. A store keeps them in order, and reads
//! neither payloads nor definitions. Files, offsets and tables are the store's own business.

use bytes::Bytes;
use smallvec::SmallVec;

use crate::ids::id;

id! {
    /// A queue or a durable subscription, in one store. A dropped backlog's id is not used again.
    BacklogId;
    /// A message's place in one broker's order of arrival. Added in rising order, with gaps:
    /// the core keeps a message's priority, and whether it expires, in the low bits.
    Sequence;
    /// A batch, counted from 1 each time that the store is opened.
    BatchId;
}

/// The identity of a store, chosen at random when it is created and kept for its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StoreId(pub u128);

/// One change to what is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// Creates an empty backlog.
    Declare {
        /// An id above every one declared before.
        backlog: BacklogId,
        /// What the core needs to rebuild the queue or subscription.
        definition: Bytes,
    },
    /// Deletes a backlog with all its entries.
    Drop {
        /// The backlog.
        backlog: BacklogId,
    },
    /// Stores a message once, and appends an entry for it to each of the backlogs.
    Add {
        /// A sequence above every one added before.
        message: Sequence,
        /// At least one declared backlog.
        backlogs: SmallVec<[BacklogId; 2]>,
        /// The encoded message.
        payload: Bytes,
    },
    /// Notes that an entry may have reached a consumer, so that it returns flagged after a crash.
    Mark {
        /// The entry's backlog.
        backlog: BacklogId,
        /// The entry's message.
        message: Sequence,
    },
    /// Removes an entry. A message goes with its last entry.
    Remove {
        /// The entry's backlog.
        backlog: BacklogId,
        /// The entry's message.
        message: Sequence,
    },
}

/// Records that survive a crash all together or not at all, and only with every earlier batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    /// One more than the batch before.
    pub id: BatchId,
    /// The changes, in order.
    pub records: Vec<Record>,
}

/// What a store tells the core.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreEvent {
    /// This batch and all before it will survive a crash.
    Durable(BatchId),
    /// The payload that the core asked for. A message removed meanwhile may get no answer.
    Loaded {
        /// The message.
        message: Sequence,
        /// Its payload, as it was added.
        payload: Bytes,
    },
    /// The store takes nothing more, for this reason. The core must be discarded.
    Failed(String),
    /// Another broker owns the store now. The core must be discarded.
    Deposed,
}

/// All that a store holds but the payloads: what a core is built from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recovered {
    /// The store's identity.
    pub store: StoreId,
    /// Higher at each opening, and durable before the opening returns.
    pub incarnation: u64,
    /// Above every sequence that was ever added.
    pub next_sequence: Sequence,
    /// Above every backlog that was ever declared.
    pub next_backlog: BacklogId,
    /// The backlogs, in the order of their ids.
    pub backlogs: Vec<RecoveredBacklog>,
}

/// A queue or a durable subscription, as it was stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecoveredBacklog {
    /// Its id.
    pub id: BacklogId,
    /// Its definition, as it was declared.
    pub definition: Bytes,
    /// Its entries, in the order of their sequences.
    pub entries: Vec<Entry>,
}

/// A message's place in one backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The message.
    pub message: Sequence,
    /// The length of its payload.
    pub payload_bytes: u32,
    /// Whether it has a delivery mark.
    pub marked: bool,
}
