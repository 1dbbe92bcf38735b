//! The messages that are in memory, each once however many entries hold it.

use std::collections::BTreeSet;

use refmq_terms::stored::Sequence;
use rustc_hash::FxHashMap;

use crate::{
    Message,
    backlog::{BacklogKey, Entry, Residence},
};

/// Who to wake when a body has been loaded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Waiter {
    Backlog(BacklogKey),
    Request,
}

enum Content {
    Loading(BTreeSet<Waiter>),
    Present(Message),
}

struct Body {
    content: Content,
    /// How many pinned entries hold it.
    pins: u32,
    /// How many cached entries hold it.
    caches: u32,
}

#[derive(Default)]
pub(crate) struct Bodies {
    /// Never iterated.
    table: FxHashMap<Sequence, Body>,
    /// Loading, and not yet asked of the store.
    wanted: BTreeSet<Sequence>,
    pub(crate) pinned_bytes: usize,
    pub(crate) cached_bytes: usize,
    pub(crate) cache_max_bytes: usize,
}

impl Bodies {
    pub(crate) fn new(cache_max_bytes: usize) -> Self {
        Self { cache_max_bytes, ..Self::default() }
    }

    /// Takes in the message of a new entry, which is pinned or cached.
    pub(crate) fn insert(&mut self, entry: &Entry, message: &Message) {
        self.hold(entry, || Content::Present(message.clone()));
    }

    /// Makes sure that the entry's message is in memory or on its way.
    pub(crate) fn page_in(&mut self, entry: &mut Entry) {
        if entry.residence == Residence::Paged {
            entry.residence = Residence::Cached;
            if !self.table.contains_key(&entry.message) {
                self.wanted.insert(entry.message);
            }
            self.hold(entry, || Content::Loading(BTreeSet::new()));
        }
    }

    /// Leaves the entry's message to the store, if the store has it.
    pub(crate) fn page_out(&mut self, entry: &mut Entry) {
        if entry.residence == Residence::Cached {
            self.release(entry);
            entry.residence = Residence::Paged;
        }
    }

    /// Pages the entry out if the cache is over half full. The other half is kept for read-ahead,
    /// so that idle backlogs cannot slow a busy one.
    pub(crate) fn page_out_if_crowded(&mut self, entry: &mut Entry) {
        if self.cached_bytes > self.cache_max_bytes / 2 {
            self.page_out(entry);
        }
    }

    fn hold(&mut self, entry: &Entry, content: impl FnOnce() -> Content) {
        let new = || Body { content: content(), pins: 0, caches: 0 };
        let body = self.table.entry(entry.message).or_insert_with(new);
        let (holders, total_bytes) = match entry.residence {
            Residence::Pinned => (&mut body.pins, &mut self.pinned_bytes),
            _ => (&mut body.caches, &mut self.cached_bytes),
        };
        if *holders == 0 {
            *total_bytes += entry.footprint();
        }
        *holders += 1;
    }

    /// Ends the entry's hold on its message.
    pub(crate) fn release(&mut self, entry: &Entry) {
        if entry.residence == Residence::Paged {
            return;
        }
        let body = self.table.get_mut(&entry.message).expect("a held body is in the table");
        let (holders, total_bytes) = match entry.residence {
            Residence::Pinned => (&mut body.pins, &mut self.pinned_bytes),
            _ => (&mut body.caches, &mut self.cached_bytes),
        };
        *holders -= 1;
        if *holders == 0 {
            *total_bytes -= entry.footprint();
        }
        if (body.pins, body.caches) == (0, 0) {
            self.table.remove(&entry.message);
            self.wanted.remove(&entry.message);
        }
    }

    /// A held entry's message, unless it is still loading.
    pub(crate) fn get(&self, message: Sequence) -> Option<&Message> {
        match &self.table[&message].content {
            Content::Present(message) => Some(message),
            Content::Loading(_) => None,
        }
    }

    pub(crate) fn wake_when_loaded(&mut self, message: Sequence, waiter: Waiter) {
        if let Some(Body { content: Content::Loading(waiters), .. }) = self.table.get_mut(&message)
        {
            waiters.insert(waiter);
        }
    }

    /// The next message to ask the store for, among those below this sequence.
    pub(crate) fn next_wanted(&mut self, below: Sequence) -> Option<Sequence> {
        self.wanted.first().filter(|&&first| first < below)?;
        self.wanted.pop_first()
    }

    /// Takes the store's answer, and returns who waited for it.
    pub(crate) fn loaded(&mut self, sequence: Sequence, message: Message) -> BTreeSet<Waiter> {
        let Some(body) = self.table.get_mut(&sequence) else { return BTreeSet::new() };
        match std::mem::replace(&mut body.content, Content::Present(message)) {
            Content::Loading(waiters) => waiters,
            Content::Present(_) => BTreeSet::new(),
        }
    }
}
