//! Durable storage for the refmq broker.
//!
//! | Store | Keeps batches | Its work runs |
//! |---|---|---|
//! | [`Journal`] | in a directory | on a sync thread |
//! | [`SteppedJournal`] | on any [`Disk`], such as a [`SimDisk`] | when the caller says |
//! | [`MemoryStore`] | until it is dropped | at once |

mod directory;
mod disk;
mod engine;
mod error;
mod format;
mod handoff;
mod index;
mod journal;
mod ledger;
mod memory;
mod options;
mod recovery;
mod stepped;
mod tools;

use refmq_terms::stored::{Batch, Recovered, Sequence, StoreEvent};

pub use disk::{Disk, FileDisk, SimDisk};
pub use error::Error;
pub use journal::Journal;
pub use memory::MemoryStore;
pub use options::Options;
pub use recovery::{Finding, Gap, Report, Row};
pub use stepped::SteppedJournal;
pub use tools::{
    BacklogSummary, Inspection, LostEntry, Repair, SegmentSummary, Verification, inspect, repair,
    verify,
};

/// A store that has just been opened.
#[derive(Debug)]
pub struct Opened<S> {
    /// The store, ready for batch 1.
    pub store: S,
    /// What it holds.
    pub recovered: Recovered,
    /// What recovery found and did.
    pub report: Report,
}

/// A store, as the event loop sees it. No call waits for a disk to sync or a network to answer.
///
/// A store is opened with a callback that it calls, from any thread, when [`poll`](Self::poll)
/// has something new.
pub trait Store: Send {
    /// Queues a batch behind the earlier ones.
    fn append(&mut self, batch: Batch);

    /// Asks for the payload of a message whose batch is durable.
    fn load(&mut self, message: Sequence);

    /// Starts on all that was queued. The loop calls this once a turn, so that batches share a sync.
    fn flush(&mut self);

    /// The next thing that the core must hear.
    fn poll(&mut self) -> Option<StoreEvent>;

    /// The space that the store takes, as of its last finished work, if it can tell.
    fn usage_bytes(&self) -> Option<u64> {
        None
    }

    /// Makes all that was queued durable, and releases the store.
    ///
    /// # Errors
    /// If that cannot be done. What was reported durable still is.
    fn close(self: Box<Self>) -> std::io::Result<()>;
}
