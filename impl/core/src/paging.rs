//! Paging: which bodies leave memory, and which are read ahead.
//!
//! Every cursor is this one mechanism. A stored body is dropped and loaded again. Any other spills
//! to temporary space first. Under a `vm` cursor with flow control, neither happens.

use refmq_terms::stored::Sequence;

use crate::{
    Core, Message,
    backlog::BacklogKey,
    bodies::{Bodies, Waiter},
    entry::{Entry, Rank, Residence},
};

/// The most entries that one backlog reads ahead.
pub(crate) const READ_AHEAD_COUNT: usize = 1024;
/// One backlog reads ahead by at most this fraction of the cache.
const READ_AHEAD_SHARE: u64 = 16;
/// New messages stay cached in a backlog that is within this fraction of the cache.
const BACKLOG_SHARE: u64 = 8;

/// The paging in of one run of entries: the first, and as many more as the cache allows.
pub(crate) struct Run {
    left_bytes: u64,
}

impl Run {
    pub(crate) fn new(bodies: &Bodies) -> Self {
        Self { left_bytes: bodies.cache_max_bytes / READ_AHEAD_SHARE }
    }

    /// Pages in an entry, and says whether there is room for another.
    pub(crate) fn add(&mut self, bodies: &mut Bodies, entry: &mut Entry) -> bool {
        bodies.page_in(entry);
        self.left_bytes = self.left_bytes.saturating_sub(entry.footprint());
        self.left_bytes > 0 && !bodies.is_cache_full()
    }
}

impl Core {
    /// Pages in a backlog's entries from this rank on. Reading goes on once three quarters of the
    /// last run are used, so that the store gets runs and not single loads.
    pub(crate) fn read_ahead(&mut self, key: BacklogKey, from: Rank) {
        let backlog = &mut self.backlogs[key];
        if !backlog.has_paged {
            return;
        }
        let mut run = Run::new(&self.bodies);
        let is_due = {
            let mut entries = backlog.entries.from(from);
            let Some(first) = entries.next() else { return };
            let run_count = (run.left_bytes / first.footprint()).min(READ_AHEAD_COUNT as u64);
            first.is_out()
                || (run_count >= 4
                    && entries.nth(run_count as usize / 4 - 1).is_some_and(|e| e.is_out()))
        };
        if is_due {
            let mut entries = backlog.entries.from(from).take(READ_AHEAD_COUNT);
            entries.all(|entry| run.add(&mut self.bodies, entry));
        }
    }

    /// A message that has been paged in. If it is still loading, the backlog is woken when it comes.
    pub(crate) fn body_for(&mut self, key: BacklogKey, message: Sequence) -> Option<Message> {
        let body = self.bodies.get(message).cloned();
        if body.is_none() {
            self.bodies.wake_when_loaded(message, Waiter::Backlog(key));
        }
        body
    }

    /// Lets the body of an entry that a consumer holds, or has returned, go if memory is short.
    pub(crate) fn page_out_if_crowded(&mut self, key: BacklogKey, entry: &mut Entry) {
        if entry.residence != Residence::Volatile {
            if self.bodies.is_cache_crowded() {
                self.bodies.page_out(entry);
            }
            return;
        }
        let backlog = &mut self.backlogs[key];
        let is_crowded = backlog.volatile_bytes > backlog.allowance.high_water_bytes
            || self.bodies.is_memory_crowded();
        if is_crowded
            && backlog.allowance.pages
            && self.bodies.spilled_bytes < self.settings.temp_bytes()
        {
            backlog.volatile_bytes -= entry.footprint();
            self.bodies.spill(entry);
        }
    }

    /// Lets go of the bodies of fresh entries that will not be dispatched soon, the last first.
    pub(crate) fn page_out_fresh(&mut self, key: BacklogKey) {
        let backlog = &mut self.backlogs[key];
        if backlog.entries.is_empty() {
            return backlog.fresh.clear();
        }
        let share_bytes = self.bodies.cache_max_bytes / BACKLOG_SHARE;
        let is_long = backlog.total_bytes > share_bytes.min(backlog.allowance.high_water_bytes);
        while let Some(rank) = self.backlogs[key].fresh.pop() {
            let Some(&mut mut entry) = self.backlogs[key].entries.get_mut(rank) else { continue };
            if is_long {
                self.bodies.page_out(&mut entry);
            }
            self.page_out_if_crowded(key, &mut entry);
            let backlog = &mut self.backlogs[key];
            backlog.has_paged |= entry.is_out();
            *backlog.entries.get_mut(rank).expect("it was just found") = entry;
        }
        self.backlogs[key].fresh.shrink_to(16);
    }

    /// Gives up what was read ahead for a consumer that has left, if memory is short.
    pub(crate) fn drop_read_ahead(&mut self, key: BacklogKey, from: Rank) {
        let backlog = &mut self.backlogs[key];
        for entry in backlog.entries.from(from).take(READ_AHEAD_COUNT) {
            if !self.bodies.is_cache_crowded() {
                break;
            }
            self.bodies.page_out(entry);
            backlog.has_paged = true;
        }
    }
}
