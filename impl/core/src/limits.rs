//! The bound on everything that a peer can grow.

use std::time::Duration;

/// The bounds that a configuration file has no words for. The space that messages take is bounded
/// by the usage and the policies in [`Settings`](crate::Settings).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The longest destination name or list, client id, subscription name or group id.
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
    /// The most pairs of a consumer and a queue or subscription that it takes from.
    pub attachments_max: usize,
    /// The most temporary destinations of one connection.
    pub temporaries_max: usize,
    /// The most message groups that a queue remembers. Beyond it, the older half is forgotten.
    pub groups_max: usize,
    /// The most that the further copies of one send to several destinations may take.
    pub copies_max_bytes: usize,
    /// Requests that write wait while this much, or a quarter of `memoryUsage`, is not yet durable.
    pub unsynced_max_bytes: usize,
    /// The most memory for bodies that are also on disk, within a quarter of `memoryUsage`. Beyond
    /// it, each backlog loads one at a time.
    pub cache_max_bytes: usize,
    /// A connection is not read while more than this waits behind a blocked send.
    pub parked_max_bytes: usize,
    /// Where producers wait for ever, one that may itself hold the room is refused after this long:
    /// a transaction that fills memory or has acks, or a client that is closing.
    pub deadlock_wait_max: Duration,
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
            attachments_max: 1_000_000,
            temporaries_max: 4096,
            groups_max: 16_384,
            copies_max_bytes: 256 << 20,
            unsynced_max_bytes: 16 << 20,
            cache_max_bytes: 64 << 20,
            parked_max_bytes: 1 << 20,
            deadlock_wait_max: Duration::from_secs(30),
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
