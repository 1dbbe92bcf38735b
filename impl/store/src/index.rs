//! What is stored and where: the effect of each change, the same when writing and when replaying.

mod table;

use std::collections::BTreeMap;

use bytes::Bytes;
use refmq_terms::stored::{BacklogId, Entry, RecoveredBacklog, Sequence};
use smallvec::SmallVec;

use crate::format::frame::{self, Change};
use crate::format::{Place, Position};
use table::Table;

/// About what an entry, or a backlog without its definition, takes in a checkpoint.
const CHECKPOINT_ITEM_BYTES: u64 = 12;

/// A backlog that has an entry for a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Holder {
    pub backlog: BacklogId,
    pub marked: bool,
}

pub(crate) type Holders = SmallVec<[Holder; 1]>;

/// A change that does not fit what is stored.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Misfit {
    #[error("backlog {0} is declared out of order")]
    BacklogOrder(BacklogId),
    #[error("message {0} is added out of order")]
    MessageOrder(Sequence),
    #[error("message {0} is added to no backlog, or to one that is not declared")]
    Homeless(Sequence),
}

#[derive(Debug)]
struct Backlog {
    definition: Bytes,
    entries: usize,
    /// No entry is older. It spares a drop from searching the messages of earlier times.
    since: Sequence,
}

#[derive(Debug, Default)]
pub(crate) struct Index {
    pub next_sequence: Sequence,
    pub next_backlog: BacklogId,
    backlogs: BTreeMap<BacklogId, Backlog>,
    table: Table,
    /// For each segment with live payloads, the space that moving them would take.
    live: BTreeMap<u32, u64>,
    live_bytes: u64,
    checkpoint_bytes: u64,
}

impl Index {
    /// Applies a change whose payload, if it has one, is at `at`.
    /// A change to something that is already gone has no effect.
    pub fn apply(&mut self, change: &Change, at: Position) -> Result<(), Misfit> {
        match *change {
            Change::Declare { backlog, definition } => self.declare(backlog, definition)?,
            Change::Drop { backlog } => self.drop_backlog(backlog),
            Change::Add { message, payload_bytes, ref backlogs } => {
                let holders = backlogs.iter().map(|&backlog| Holder { backlog, marked: false });
                self.add(message, Place { at, payload_bytes }, holders.collect())?;
            }
            Change::Mark { backlog, message } => self.table.mark(message, backlog),
            Change::Remove { backlog, message } => self.remove(backlog, message),
            Change::Move { message, payload_bytes } => {
                let place = Place { at, payload_bytes };
                if let Some(old) = self.table.relocate(message, place) {
                    self.vacate(old);
                    self.occupy(place);
                }
            }
        }
        Ok(())
    }

    fn declare(&mut self, id: BacklogId, definition: &[u8]) -> Result<(), Misfit> {
        let next = id.0.checked_add(1).filter(|_| id >= self.next_backlog);
        self.next_backlog = BacklogId(next.ok_or(Misfit::BacklogOrder(id))?);
        self.checkpoint_bytes += CHECKPOINT_ITEM_BYTES + definition.len() as u64;
        let definition = Bytes::copy_from_slice(definition);
        self.backlogs.insert(id, Backlog { definition, entries: 0, since: Sequence(0) });
        Ok(())
    }

    fn drop_backlog(&mut self, id: BacklogId) {
        let Some(backlog) = self.backlogs.get(&id) else { return };
        let held: Vec<Sequence> = (self.table.since(backlog.since))
            .filter(|(_, _, holders)| holders.iter().any(|holder| holder.backlog == id))
            .map(|(message, ..)| message)
            .take(backlog.entries)
            .collect();
        self.checkpoint_bytes -= CHECKPOINT_ITEM_BYTES + backlog.definition.len() as u64;
        held.into_iter().for_each(|message| self.remove(id, message));
        self.backlogs.remove(&id);
    }

    pub fn add(
        &mut self,
        message: Sequence,
        place: Place,
        mut holders: Holders,
    ) -> Result<(), Misfit> {
        let next = message.0.checked_add(1).filter(|_| message >= self.next_sequence);
        let next = next.ok_or(Misfit::MessageOrder(message))?;
        if holders.is_empty() || !holders.iter().all(|holder| self.has_backlog(holder.backlog)) {
            return Err(Misfit::Homeless(message));
        }
        holders.sort_unstable_by_key(|holder| holder.backlog);
        holders.dedup();
        for holder in &holders {
            self.backlogs.entry(holder.backlog).and_modify(|backlog| {
                if backlog.entries == 0 {
                    backlog.since = message;
                }
                backlog.entries += 1;
            });
            self.checkpoint_bytes += CHECKPOINT_ITEM_BYTES;
        }
        self.next_sequence = Sequence(next);
        self.table.push(message, place, holders);
        self.occupy(place);
        Ok(())
    }

    pub fn remove(&mut self, backlog: BacklogId, message: Sequence) {
        let Some(freed) = self.table.release(message, backlog) else { return };
        self.backlogs.entry(backlog).and_modify(|backlog| backlog.entries -= 1);
        self.checkpoint_bytes -= CHECKPOINT_ITEM_BYTES;
        if let Some(place) = freed {
            self.vacate(place);
        }
    }

    fn occupy(&mut self, place: Place) {
        *self.live.entry(place.at.segment).or_default() += weight(place);
        self.live_bytes += weight(place);
    }

    fn vacate(&mut self, place: Place) {
        let live = self.live.entry(place.at.segment).or_default();
        *live -= weight(place);
        if *live == 0 {
            self.live.remove(&place.at.segment);
        }
        self.live_bytes -= weight(place);
    }

    /// Makes sure that no lower sequence or backlog id is used again.
    pub fn count_from(&mut self, sequence: Sequence, backlog: BacklogId) {
        self.next_sequence = self.next_sequence.max(sequence);
        self.next_backlog = self.next_backlog.max(backlog);
    }

    pub fn has_backlog(&self, backlog: BacklogId) -> bool {
        self.backlogs.contains_key(&backlog)
    }

    pub fn place(&self, message: Sequence) -> Option<Place> {
        self.table.place(message)
    }

    /// Every live message, oldest first.
    pub fn messages(&self) -> impl Iterator<Item = (Sequence, Place, Holders)> {
        self.table.since(Sequence(0))
    }

    pub fn definitions(&self) -> impl Iterator<Item = (BacklogId, &[u8])> {
        self.backlogs.iter().map(|(&id, backlog)| (id, &backlog.definition[..]))
    }

    pub fn backlogs(&self) -> Vec<RecoveredBacklog> {
        let mut backlogs: Vec<_> = (self.backlogs.iter())
            .map(|(&id, backlog)| RecoveredBacklog {
                id,
                definition: backlog.definition.clone(),
                entries: Vec::with_capacity(backlog.entries),
            })
            .collect();
        for (message, Place { payload_bytes, .. }, holders) in self.messages() {
            for Holder { backlog, marked } in holders {
                let at = backlogs.partition_point(|other| other.id < backlog);
                backlogs[at].entries.push(Entry { message, payload_bytes, marked });
            }
        }
        backlogs
    }

    /// The space that a segment's live payloads would take elsewhere.
    pub fn live_bytes_in(&self, segment: u32) -> u64 {
        self.live.get(&segment).copied().unwrap_or(0)
    }

    pub fn live_bytes(&self) -> u64 {
        self.live_bytes
    }

    /// How many segments hold a live payload.
    pub fn live_segments(&self) -> usize {
        self.live.len()
    }

    /// About how long a checkpoint would be.
    pub fn checkpoint_bytes(&self) -> u64 {
        self.checkpoint_bytes
    }
}

fn weight(place: Place) -> u64 {
    frame::moved_bytes_max(place.payload_bytes as usize) as u64
}
