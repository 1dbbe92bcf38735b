//! A backlog: the messages that await dispatch from one queue or one topic subscription.
//!
//! Its entries are always in the order of their sequences, so a returned message goes out again
//! ahead of all that came after it.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use refmq_terms::{
    ConnectionId, ConsumerId,
    stored::{BacklogId, BatchId, Sequence},
};

use crate::format::Definition;

/// What a message in memory costs beside its payload.
pub(crate) const MESSAGE_OVERHEAD_BYTES: usize = 128;

/// A backlog's place in the core. It is used again after the backlog has gone.
pub(crate) type BacklogKey = usize;

/// Where an entry's message is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Residence {
    /// Only in memory: it is not persistent, or the backlog is not.
    Pinned,
    /// In the store, and in memory or on its way there.
    Cached,
    /// Only in the store.
    Paged,
}

/// One message's place in one backlog.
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
    pub(crate) fn footprint(&self) -> usize {
        self.payload_bytes as usize + MESSAGE_OVERHEAD_BYTES
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.residence != Residence::Pinned
    }
}

/// What names a durable subscription.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DurableName {
    pub(crate) client_id: Arc<str>,
    pub(crate) name: Arc<str>,
}

pub(crate) enum Kind {
    Queue,
    Durable(DurableName),
    /// A non-durable topic subscription, which ends with its one consumer.
    Subscriber(ConnectionId, ConsumerId),
}

pub(crate) struct Backlog {
    pub(crate) kind: Kind,
    /// The name of the queue or topic.
    pub(crate) source: Arc<str>,
    /// A queue is declared to the store only with its first persistent message.
    pub(crate) stored_as: Option<BacklogId>,
    pub(crate) entries: VecDeque<Entry>,
    /// The footprint of `entries`.
    pub(crate) waiting_bytes: usize,
    /// The footprint of its pinned entries, dispatched ones too.
    pub(crate) pinned_bytes: usize,
    /// How many entries the present request has appended.
    pub(crate) appended: usize,
    /// Its deliveries wait for this batch, so that no part of a commit is seen before it is safe.
    pub(crate) gate: BatchId,
    /// The consumers that may have room, in the order of their turns.
    pub(crate) ready: VecDeque<ConsumerId>,
    /// The consumers whose pull ends as soon as no entry is left.
    pub(crate) expired_pulls: Vec<ConsumerId>,
    pub(crate) open_consumers: usize,
    /// Its open consumers, and the closed ones that still hold messages.
    pub(crate) consumers: usize,
    /// When a consumer last took or settled a message, or had none to take.
    pub(crate) progress_at: Duration,
    /// Whether a producer waits for room in it.
    pub(crate) awaited: bool,
    /// Whether it is listed for dispatch.
    pub(crate) touched: bool,
}

impl Backlog {
    pub(crate) fn new(kind: Kind, source: Arc<str>) -> Self {
        Self {
            kind,
            source,
            stored_as: None,
            entries: VecDeque::new(),
            waiting_bytes: 0,
            pinned_bytes: 0,
            appended: 0,
            gate: BatchId(0),
            ready: VecDeque::new(),
            expired_pulls: Vec::new(),
            open_consumers: 0,
            consumers: 0,
            progress_at: Duration::ZERO,
            awaited: false,
            touched: false,
        }
    }

    /// What the store must know to rebuild it, unless it is not to be stored.
    pub(crate) fn definition(&self) -> Option<Definition<'_>> {
        match &self.kind {
            Kind::Queue => Some(Definition::Queue { name: &self.source }),
            Kind::Durable(DurableName { client_id, name }) => {
                Some(Definition::Durable { topic: &self.source, client_id, name })
            }
            Kind::Subscriber(..) => None,
        }
    }

    /// Whether such a message would be held only in memory.
    pub(crate) fn pins(&self, persistent: bool) -> bool {
        !persistent || matches!(self.kind, Kind::Subscriber(..))
    }

    pub(crate) fn push(&mut self, entry: Entry, now: Duration) {
        if self.entries.is_empty() {
            self.progress_at = now;
        }
        if !entry.is_stored() {
            self.pinned_bytes += entry.footprint();
        }
        self.waiting_bytes += entry.footprint();
        self.appended += 1;
        self.entries.push_back(entry);
    }

    pub(crate) fn pop(&mut self) -> Option<Entry> {
        let entry = self.entries.pop_front()?;
        self.waiting_bytes -= entry.footprint();
        if self.entries.capacity() > 4 * self.entries.len().max(256) {
            self.entries.shrink_to(2 * self.entries.len());
        }
        Some(entry)
    }

    /// Puts dispatched entries back in their places.
    pub(crate) fn restore(&mut self, mut returned: Vec<Entry>) {
        let Some(last) = returned.iter().map(|entry| entry.message).max() else { return };
        self.waiting_bytes += returned.iter().map(Entry::footprint).sum::<usize>();
        let earlier = self.entries.partition_point(|entry| entry.message < last);
        returned.extend(self.entries.drain(..earlier));
        returned.sort_by_key(|entry| entry.message);
        for entry in returned.into_iter().rev() {
            self.entries.push_front(entry);
        }
    }
}
