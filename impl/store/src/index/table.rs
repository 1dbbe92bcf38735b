//! The live messages in the order of their sequences, at 16 bytes for a message in one backlog.

use std::collections::{BTreeMap, VecDeque};

use refmq_terms::stored::{BacklogId, Sequence};
use smallvec::{SmallVec, smallvec};

use super::{Holder, Holders};
use crate::format::Place;

/// Few enough that a removal from the middle is cheap, and that a `u8` can name a chunk's backlog.
const CHUNK_SLOTS: usize = 256;

#[derive(Clone, Copy, Debug)]
struct Slot {
    place: Place,
    /// The sequence, less the chunk's base.
    step: u16,
    held: Held,
}

const _: () = assert!(size_of::<Slot>() == 16);

/// Who holds a message: one of the chunk's backlogs, or those listed in [`Table::shared`].
#[derive(Clone, Copy, Debug)]
enum Held {
    Unmarked(u8),
    Marked(u8),
    Shared,
}

#[derive(Debug, Default)]
struct Chunk {
    slots: VecDeque<Slot>,
    backlogs: SmallVec<[BacklogId; 2]>,
}

impl Chunk {
    fn sole_holder(&self, slot: &Slot) -> Option<Holder> {
        let (which, marked) = match slot.held {
            Held::Unmarked(which) => (which, false),
            Held::Marked(which) => (which, true),
            Held::Shared => return None,
        };
        Some(Holder { backlog: self.backlogs[usize::from(which)], marked })
    }

    fn hold(&mut self, holder: Holder) -> Held {
        let known = self.backlogs.iter().position(|&backlog| backlog == holder.backlog);
        let which = known.unwrap_or_else(|| {
            self.backlogs.push(holder.backlog);
            self.backlogs.len() - 1
        });
        if holder.marked { Held::Marked(which as u8) } else { Held::Unmarked(which as u8) }
    }

    fn find(&self, base: u64, message: Sequence) -> Option<usize> {
        let step = u16::try_from(message.0 - base).ok()?;
        self.slots.binary_search_by_key(&step, |slot| slot.step).ok()
    }
}

#[derive(Debug, Default)]
pub(super) struct Table {
    /// By base: a sequence at or below a chunk's own, and above those of the chunk before.
    chunks: BTreeMap<u64, Chunk>,
    /// The holders of messages that were added to several backlogs, in the order of their ids.
    shared: BTreeMap<Sequence, Vec<Holder>>,
}

/// A message's chunk with its base, and its slot in that chunk.
fn locate(
    chunks: &mut BTreeMap<u64, Chunk>,
    message: Sequence,
) -> Option<(u64, &mut Chunk, usize)> {
    let (&base, chunk) = chunks.range_mut(..=message.0).next_back()?;
    let at = chunk.find(base, message)?;
    Some((base, chunk, at))
}

fn find_holder(holders: &[Holder], backlog: BacklogId) -> Option<usize> {
    holders.binary_search_by_key(&backlog, |holder| holder.backlog).ok()
}

impl Table {
    /// Adds a message above all the others. Its holders are sorted.
    pub fn push(&mut self, message: Sequence, place: Place, holders: Holders) {
        let open = self.chunks.last_key_value().filter(|&(base, chunk)| {
            chunk.slots.len().max(chunk.backlogs.len()) < CHUNK_SLOTS
                && u16::try_from(message.0 - base).is_ok()
        });
        let base = open.map_or(message.0, |(&base, _)| base);
        let chunk = self.chunks.entry(base).or_default();
        let held = if let [holder] = holders[..] {
            chunk.hold(holder)
        } else {
            self.shared.insert(message, holders.into_vec());
            Held::Shared
        };
        chunk.slots.push_back(Slot { place, step: (message.0 - base) as u16, held });
    }

    pub fn place(&self, message: Sequence) -> Option<Place> {
        let (&base, chunk) = self.chunks.range(..=message.0).next_back()?;
        Some(chunk.slots[chunk.find(base, message)?].place)
    }

    /// Returns where the message was.
    pub fn relocate(&mut self, message: Sequence, place: Place) -> Option<Place> {
        let (_, chunk, at) = locate(&mut self.chunks, message)?;
        Some(std::mem::replace(&mut chunk.slots[at].place, place))
    }

    pub fn mark(&mut self, message: Sequence, backlog: BacklogId) {
        if let Some(holders) = self.shared.get_mut(&message) {
            if let Some(at) = find_holder(holders, backlog) {
                holders[at].marked = true;
            }
        } else if let Some((_, chunk, at)) = locate(&mut self.chunks, message)
            && let Held::Unmarked(which) = chunk.slots[at].held
            && chunk.backlogs[usize::from(which)] == backlog
        {
            chunk.slots[at].held = Held::Marked(which);
        }
    }

    /// Removes an entry, if there is one. The inner value is the place that this frees, if any.
    pub fn release(&mut self, message: Sequence, backlog: BacklogId) -> Option<Option<Place>> {
        let (base, chunk, at) = locate(&mut self.chunks, message)?;
        match chunk.sole_holder(&chunk.slots[at]) {
            Some(holder) if holder.backlog == backlog => {}
            Some(_) => return None,
            None => {
                let holders = self.shared.get_mut(&message)?;
                holders.remove(find_holder(holders, backlog)?);
                if !holders.is_empty() {
                    return Some(None);
                }
                self.shared.remove(&message);
            }
        }
        let freed = chunk.slots.remove(at).map(|slot| slot.place);
        if chunk.slots.is_empty() {
            self.chunks.remove(&base);
        } else if chunk.slots.len() * 4 < chunk.slots.capacity() {
            chunk.slots.shrink_to_fit();
        }
        Some(freed)
    }

    /// The messages from `first` on, and perhaps a few before it.
    pub fn since(&self, first: Sequence) -> impl Iterator<Item = (Sequence, Place, Holders)> {
        let from = self.chunks.range(..=first.0).next_back().map_or(0, |(&base, _)| base);
        self.chunks.range(from..).flat_map(move |(base, chunk)| {
            chunk.slots.iter().map(move |slot| {
                let message = Sequence(base + u64::from(slot.step));
                let holders = match chunk.sole_holder(slot) {
                    Some(holder) => smallvec![holder],
                    None => Holders::from_slice(&self.shared[&message]),
                };
                (message, slot.place, holders)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_straggler_does_not_hold_the_memory_of_its_chunk() {
        let mut table = Table::default();
        let (backlog, place) = (BacklogId(0), Place { at: Default::default(), payload_bytes: 0 });
        let messages = || (0..CHUNK_SLOTS as u64).map(Sequence);
        for message in messages() {
            table.push(message, place, smallvec![Holder { backlog, marked: false }]);
        }
        let mut capacities = vec![];
        for message in messages().skip(1) {
            table.release(message, backlog);
            capacities.push(table.chunks[&0].slots.capacity());
        }
        capacities.dedup();
        assert_eq!(capacities, [256, 63, 15, 3]);
    }
}
