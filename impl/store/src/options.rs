//! The settings of a journal. None of them weakens what it promises.

use std::path::PathBuf;
use std::time::Duration;

/// The settings of a journal. They may change from one opening to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The length at which a segment is full. A longer batch gets a segment of its own.
    pub segment_bytes: u32,
    /// Where consumed segments go. With `None` they are deleted.
    pub archive: Option<PathBuf>,
    /// How much of the log behind the checkpoint is checked on opening, oldest first.
    /// A payload beyond that is checked when it is loaded.
    pub audit_bytes: u64,
    /// How long the sync thread looks for more work before it sleeps. Waking it takes a good
    /// part of the time of a sync.
    pub spin: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            segment_bytes: 32 << 20,
            archive: None,
            audit_bytes: 2 << 30,
            spin: Duration::from_micros(100),
        }
    }
}
