//! `systemUsage`: the space that all destinations share.

use std::time::Duration;

/// The limits of a broker. `None` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SystemUsage {
    /// `memoryUsage`: messages in memory.
    pub memory_bytes: Option<u64>,
    /// `storeUsage`: persistent messages on disk.
    pub store_bytes: Option<u64>,
    /// `tempUsage`: other messages paged to disk.
    pub temp_bytes: Option<u64>,
    /// What happens to a send that finds no space.
    pub when_full: WhenFull,
}

impl Default for SystemUsage {
    fn default() -> Self {
        Self {
            memory_bytes: Some(1 << 30),
            store_bytes: Some(100 << 30),
            temp_bytes: Some(50 << 30),
            when_full: WhenFull::Wait,
        }
    }
}

/// What happens to a send that finds no space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    /// It waits for as long as it takes.
    Wait,
    /// `sendFailIfNoSpace`: it is refused.
    Fail,
    /// `sendFailIfNoSpaceAfterTimeout`: it waits this long, and is then refused.
    FailAfter(Duration),
}
