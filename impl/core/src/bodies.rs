//! Where bodies are, and the space that they take: each once, however many entries hold it.

use std::collections::{BTreeSet, VecDeque, hash_map};

use refmq_terms::stored::Sequence;
use rustc_hash::FxHashMap;

use crate::{
    Message, Settings, Spill,
    backlog::BacklogKey,
    entry::{Entry, Residence},
};

/// Who to wake when a body has been loaded, or will not be.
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
    /// How many entries hold it: for good, as a copy from the store, and from temporary space.
    holders: [u32; 3],
}

const PINS: usize = 0;
const FROM_STORE: usize = 1;
const FROM_TEMP: usize = 2;

/// How an entry holds its body in memory, if it does.
fn grip(entry: &Entry) -> Option<usize> {
    match entry.residence {
        Residence::Volatile | Residence::Pinned => Some(PINS),
        Residence::Cached => Some(FROM_STORE),
        Residence::Reloaded => Some(FROM_TEMP),
        Residence::Paged | Residence::Spilled | Residence::Browsed => None,
    }
}

#[derive(Default)]
pub(crate) struct Bodies {
    /// Never iterated.
    table: FxHashMap<Sequence, Body>,
    /// Loading, and not yet asked of the store.
    wanted: BTreeSet<Sequence>,
    /// How many entries hold each spilled message. Never iterated.
    spilled: FxHashMap<Sequence, u32>,
    /// How many entries hold each stored message that has several. Never iterated.
    shared: FxHashMap<Sequence, u32>,
    /// What temporary space has yet to be told.
    pub(crate) spills: VecDeque<Spill>,
    /// Those whose wait for a body is over.
    pub(crate) woken: Vec<Waiter>,
    /// In memory, and not to be dropped from it.
    pub(crate) pinned_bytes: u64,
    /// In memory, and on disk too.
    pub(crate) cached_bytes: u64,
    pub(crate) uncommitted_bytes: u64,
    pub(crate) stored_bytes: u64,
    pub(crate) spilled_bytes: u64,
    pub(crate) cache_max_bytes: u64,
    memory_max_bytes: u64,
}

impl Bodies {
    pub(crate) fn new(settings: &Settings) -> Self {
        let (cache_max_bytes, memory_max_bytes) = (settings.cache_bytes(), settings.memory_bytes());
        Self { cache_max_bytes, memory_max_bytes, ..Self::default() }
    }

    /// The memory that counts towards `memoryUsage`. A backlog may always load one message, so the
    /// cache can pass its share for a moment, and that holds up no producer.
    pub(crate) fn memory_bytes(&self) -> u64 {
        self.pinned_bytes + self.uncommitted_bytes + self.cached_bytes.min(self.cache_max_bytes)
    }

    pub(crate) fn is_memory_full(&self) -> bool {
        self.memory_bytes() >= self.memory_max_bytes
    }

    /// Whether to spill. The other half of memory is for the cache and for what cannot leave.
    pub(crate) fn is_memory_crowded(&self) -> bool {
        self.memory_bytes() > self.memory_max_bytes / 2
    }

    /// Whether to drop bodies that are not about to be used. The other half of the cache is kept
    /// for read-ahead, so that idle backlogs cannot slow a busy one.
    pub(crate) fn is_cache_crowded(&self) -> bool {
        self.cached_bytes > self.cache_max_bytes / 2 || self.is_memory_full()
    }

    pub(crate) fn is_cache_full(&self) -> bool {
        self.cached_bytes >= self.cache_max_bytes || self.is_memory_full()
    }

    /// Takes in the message of a new entry.
    pub(crate) fn insert(&mut self, entry: &Entry, message: &Message) {
        self.hold(entry, || Content::Present(message.clone()));
    }

    /// Counts a message that the store has for this many entries.
    pub(crate) fn count_stored(&mut self, message: Sequence, footprint: u64, entries: u32) {
        self.stored_bytes += footprint;
        if entries > 1 {
            self.shared.insert(message, entries);
        }
    }

    /// Makes sure that the entry's message is in memory or on its way.
    pub(crate) fn page_in(&mut self, entry: &mut Entry) {
        entry.residence = match entry.residence {
            Residence::Paged => Residence::Cached,
            Residence::Spilled => Residence::Reloaded,
            _ => return,
        };
        // Each place is asked for its own entries, since the other may lose the message meanwhile.
        let is_first = self.hold(entry, || Content::Loading(BTreeSet::new()));
        if is_first && self.get(entry.message).is_none() {
            if entry.is_stored() {
                self.wanted.insert(entry.message);
            } else {
                self.spills.push_back(Spill::Load(entry.message));
            }
        }
    }

    /// Leaves the entry's message to the disk, if that has it.
    pub(crate) fn page_out(&mut self, entry: &mut Entry) {
        let residence = match entry.residence {
            Residence::Cached => Residence::Paged,
            Residence::Reloaded => Residence::Spilled,
            _ => return,
        };
        self.release(entry);
        entry.residence = residence;
    }

    /// Moves a volatile entry's message to temporary space.
    pub(crate) fn spill(&mut self, entry: &mut Entry) {
        let holders = self.spilled.entry(entry.message).or_default();
        *holders += 1;
        if *holders == 1 {
            let message = self.get(entry.message).expect("a volatile message is in memory");
            self.spills.push_back(Spill::Write(entry.message, message.payload().clone()));
            self.spilled_bytes += entry.footprint();
        }
        self.release(entry);
        entry.residence = Residence::Spilled;
    }

    /// Says whether it is the first entry to hold the body in this way.
    fn hold(&mut self, entry: &Entry, content: impl FnOnce() -> Content) -> bool {
        let new = || Body { content: content(), holders: [0; 3] };
        let holders = &mut self.table.entry(entry.message).or_insert_with(new).holders;
        let (before, grip) = (*holders, grip(entry).expect("the entry is in memory"));
        holders[grip] += 1;
        let after = *holders;
        self.recount(entry, before, after);
        before[grip] == 0
    }

    fn release(&mut self, entry: &Entry) {
        let Some(grip) = grip(entry) else { return };
        let hash_map::Entry::Occupied(mut body) = self.table.entry(entry.message) else {
            unreachable!("a held body is in the table");
        };
        let before = body.get().holders;
        body.get_mut().holders[grip] -= 1;
        let after = body.get().holders;
        if let Content::Loading(waiters) = &mut body.get_mut().content {
            self.woken.extend(std::mem::take(waiters));
            if after[FROM_STORE] == 0 {
                self.wanted.remove(&entry.message);
            }
        }
        if after == [0; 3] {
            body.remove();
        }
        self.recount(entry, before, after);
    }

    fn recount(&mut self, entry: &Entry, before: [u32; 3], after: [u32; 3]) {
        let shares = |holders: [u32; 3]| match holders {
            [0, 0, 0] => (0, 0),
            [0, ..] => (0, entry.footprint()),
            _ => (entry.footprint(), 0),
        };
        let (before, after) = (shares(before), shares(after));
        self.pinned_bytes = self.pinned_bytes + after.0 - before.0;
        self.cached_bytes = self.cached_bytes + after.1 - before.1;
    }

    /// Ends an entry's claim on memory and on both disks.
    pub(crate) fn forget(&mut self, entry: &Entry) {
        self.release(entry);
        if entry.is_stored() {
            if was_last(&mut self.shared, entry.message) {
                self.stored_bytes -= entry.footprint();
            }
        } else if entry.residence != Residence::Volatile
            && was_last(&mut self.spilled, entry.message)
        {
            self.spilled_bytes -= entry.footprint();
            self.spills.push_back(Spill::Free(entry.message));
        }
    }

    /// A message, if it is in memory.
    pub(crate) fn get(&self, message: Sequence) -> Option<&Message> {
        match &self.table.get(&message)?.content {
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

    /// Takes a disk's answer.
    pub(crate) fn loaded(&mut self, sequence: Sequence, message: Message) {
        if let Some(body) = self.table.get_mut(&sequence)
            && let Content::Loading(waiters) =
                std::mem::replace(&mut body.content, Content::Present(message))
        {
            self.woken.extend(waiters);
            self.wanted.remove(&sequence);
        }
    }
}

/// Counts one holder less. A message that is not listed has one.
fn was_last(holders: &mut FxHashMap<Sequence, u32>, message: Sequence) -> bool {
    let Some(count) = holders.get_mut(&message) else { return true };
    *count -= 1;
    *count == 0 && holders.remove(&message).is_some()
}
