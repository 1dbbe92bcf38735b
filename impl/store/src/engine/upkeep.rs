//! Checkpoints, compaction and the retirement of segments.
//!
//! A segment goes only after a durable checkpoint that does without it, so the acknowledgements
//! in it are never needed again. A round of upkeep takes time in step with the index, and runs
//! only when it is paid for by a multiple of that in bytes written or freed.

use std::collections::BTreeSet;

use super::Engine;
use crate::format::frame::{self, Change};
use crate::format::{checkpoint, names};
use crate::{Disk, Error};

/// A checkpoint is due when the log after the last one is this many times as long as it.
const REPLAY_RATIO: u64 = 32;

/// A checkpoint is worth writing when it frees this many times its length.
const RECLAIM_RATIO: u64 = 16;

#[derive(Debug, Default)]
pub(super) struct Upkeep {
    /// The length of the log after the checkpoint.
    pub replay_bytes: u64,
    /// A rough picture of the log at the last review. There is no new review until it changes.
    reviewed: Option<(u32, usize, u64)>,
}

impl<D: Disk> Engine<D> {
    pub(super) fn keep_up(&mut self) -> Result<(), Error> {
        let (index, segment_bytes) = (&self.ledger.index, self.segment_bytes() as u64);
        let eighths_live = index.live_bytes() / (segment_bytes / 8).max(1);
        let picture = Some((self.ledger.end().segment, index.live_segments(), eighths_live));
        if std::mem::replace(&mut self.upkeep.reviewed, picture) == picture {
            return Ok(());
        }
        let cost = index.checkpoint_bytes().max(1);
        let (victims, freed) = self.choose_victims(RECLAIM_RATIO * cost);
        if freed >= RECLAIM_RATIO * cost {
            self.evacuate(&victims)?;
            self.upkeep.reviewed = None;
            self.checkpoint()
        } else if self.upkeep.replay_bytes >= segment_bytes.max(REPLAY_RATIO * cost) {
            self.checkpoint()
        } else {
            Ok(())
        }
    }

    /// The segments to compact, and the space freed by that and by retiring those with nothing live.
    fn choose_victims(&self, wanted: u64) -> (BTreeSet<u32>, u64) {
        let (index, segment_bytes) = (&self.ledger.index, self.segment_bytes() as u64);
        // At most half live, so that compaction never writes more than it frees.
        let mut sparse: Vec<_> = (self.ledger.segments().rev().skip(1))
            .map(|end| (index.live_bytes_in(end.segment), end.segment, u64::from(end.offset)))
            .filter(|&(live, _, length)| 2 * live <= length)
            .collect();
        sparse.sort_unstable();
        let allowed = 2 * (index.live_bytes() + segment_bytes);
        let (mut victims, mut freed, mut moved) = (BTreeSet::new(), 0, 0);
        for (live, segment, length) in sparse {
            if live > 0 {
                let small_enough = self.ledger.log_bytes() - freed <= allowed;
                if small_enough
                    || self.claimed_spare_bytes.is_none()
                    || moved >= wanted.max(segment_bytes)
                {
                    break;
                }
                victims.insert(segment);
            }
            freed += length - live;
            moved += live;
        }
        (victims, freed)
    }

    /// Moves the live payloads of these segments to the end of the log, as far as there is space.
    /// Returns whether all were moved.
    pub(super) fn evacuate(&mut self, segments: &BTreeSet<u32>) -> Result<bool, Error> {
        if segments.is_empty() {
            return Ok(true);
        }
        let stragglers: Vec<_> = (self.ledger.index.messages())
            .filter(|(_, place, _)| segments.contains(&place.at.segment))
            .map(|(message, place, _)| (message, place))
            .collect();
        for (message, place) in stragglers {
            let payload = self.load(message, place)?;
            let bytes = frame::moved_bytes_max(payload.len());
            if self.is_full_for(bytes) {
                self.commit()?;
            }
            self.make_room(bytes)?;
            if self.claimed_spare_bytes.is_none() {
                return self.commit().map(|()| false);
            }
            self.push(&Change::Move { message, payload_bytes: place.payload_bytes }, &payload)?;
        }
        self.commit().map(|()| true)
    }

    /// Writes a checkpoint, then retires the segments that it does without.
    pub(super) fn checkpoint(&mut self) -> Result<(), Error> {
        let consumed: Vec<u32> = (self.ledger.segments().rev().skip(1))
            .map(|end| end.segment)
            .filter(|&segment| self.ledger.index.live_bytes_in(segment) == 0)
            .collect();
        consumed.iter().for_each(|&segment| self.ledger.forget(segment));
        self.save_ledger()?;
        consumed.iter().try_for_each(|&segment| self.retire(segment))?;
        self.seek_space()
    }

    pub(super) fn save_ledger(&mut self) -> Result<(), Error> {
        assert!(self.frame.is_empty(), "a checkpoint holds only what is synced");
        self.ledger.generation = self.ledger.generation.saturating_add(1);
        self.upkeep.replay_bytes = 0;
        self.release_space()?;
        checkpoint::write(&mut self.directory, &self.ledger)
    }

    pub(super) fn retire(&mut self, segment: u32) -> Result<(), Error> {
        let name = names::segment(segment);
        if let Some(archive) = &self.options.archive {
            // The store's id keeps apart the segments of stores that share an archive.
            let to = archive.join(format!("{:032x}-{name}", self.ledger.identity.store));
            self.directory.attempt("archive", &name, |disk| disk.archive(&name, &to))?;
        }
        self.directory.remove(&name)
    }
}
