//! The bound on everything that a peer can grow.

use std::time::Duration;

/// What the core allows. Sizes of messages in memory include a fixed overhead for each.
///
/// A limit on memory stops the next message, so the last one admitted may overshoot it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The longest destination name, client id or subscription name.
    pub name_size_max_bytes: usize,
    /// The largest encoded message.
    pub message_size_max_bytes: u32,
    /// The most sessions on one connection.
    pub sessions_max: usize,
    /// The most consumers in one session.
    pub consumers_max: usize,
    /// The most open transactions in one session.
    pub transactions_max: usize,
    /// The most queues and topic subscriptions together.
    pub backlogs_max: usize,
    /// The most unconsumed messages, counted once for each queue or subscription that has them.
    pub entries_max: usize,
    /// The most that one transaction, or one rejection, may keep in memory.
    pub transaction_size_max_bytes: usize,
    /// The most that all open transactions together may keep in memory.
    pub uncommitted_max_bytes: usize,
    /// Requests that write wait while this much is not yet durable.
    pub unsynced_max_bytes: usize,
    /// Bodies of stored messages kept in memory. Beyond it, each backlog loads one at a time.
    pub cache_max_bytes: usize,
    /// Producers wait while this much is held only in memory, by all backlogs together.
    pub memory_max_bytes: usize,
    /// Producers wait while one queue or subscription holds this much only in memory.
    pub backlog_memory_max_bytes: usize,
    /// Publishers wait while this much awaits dispatch to a non-durable topic subscriber.
    pub subscriber_lag_max_bytes: usize,
    /// A non-durable subscriber that publishers wait for is disconnected once it has made no
    /// progress for this long.
    pub subscriber_stall_max: Duration,
    /// A producer that waits for memory is refused once no consumer has helped for this long.
    pub producer_wait_max: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            name_size_max_bytes: 1024,
            message_size_max_bytes: 64 << 20,
            sessions_max: 1024,
            consumers_max: 65_536,
            transactions_max: 1024,
            backlogs_max: 100_000,
            entries_max: 50_000_000,
            transaction_size_max_bytes: 128 << 20,
            uncommitted_max_bytes: 512 << 20,
            unsynced_max_bytes: 16 << 20,
            cache_max_bytes: 64 << 20,
            memory_max_bytes: 512 << 20,
            backlog_memory_max_bytes: 128 << 20,
            subscriber_lag_max_bytes: 16 << 20,
            subscriber_stall_max: Duration::from_secs(5),
            producer_wait_max: Duration::from_secs(30),
        }
    }
}

/// Checks an amount against a field of [`Limits`], and names that field in the refusal.
macro_rules! within {
    ($limits:expr, $name:ident, $amount:expr) => {{
        let value = $limits.$name as usize;
        if $amount > value {
            Err($crate::Refusal::Limit { name: stringify!($name), value })
        } else {
            Ok(())
        }
    }};
}
pub(crate) use within;
