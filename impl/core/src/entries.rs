//! Entries in the order of their ranks, kept in chunks so that any of them is cheap to take out.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound,
};

use refmq_terms::stored::Sequence;

use crate::entry::{Entry, Rank};

const CHUNK_ENTRIES: usize = 256;

type Chunk = VecDeque<Entry>;

pub(crate) struct Entries {
    is_prioritized: bool,
    /// Empty only if all is.
    head: Chunk,
    /// By a rank at or below a chunk's own, and above those of the chunk before. None is empty.
    rest: BTreeMap<Rank, Chunk>,
    len: usize,
}

/// How many of a chunk's entries come before this rank.
fn position(chunk: &Chunk, rank: Rank, is_prioritized: bool) -> usize {
    let is_before = |entry: &Entry| Rank::of(entry.message, is_prioritized) < rank;
    match (chunk.front(), chunk.back()) {
        (Some(first), _) if !is_before(first) => 0,
        (_, Some(last)) if is_before(last) => chunk.len(),
        _ => chunk.partition_point(is_before),
    }
}

impl Entries {
    pub(crate) fn new(is_prioritized: bool) -> Self {
        Self { is_prioritized, head: Chunk::new(), rest: BTreeMap::new(), len: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn rank(&self, message: Sequence) -> Rank {
        Rank::of(message, self.is_prioritized)
    }

    /// The chunk where this rank belongs, with its key unless it is the head.
    fn chunk(&mut self, rank: Rank) -> (Option<Rank>, &mut Chunk) {
        match self.rest.range_mut(..=rank).next_back() {
            Some((&key, chunk)) => (Some(key), chunk),
            None => (None, &mut self.head),
        }
    }

    pub(crate) fn insert(&mut self, entry: Entry) {
        let (rank, is_prioritized) = (self.rank(entry.message), self.is_prioritized);
        self.len += 1;
        let (_, chunk) = self.chunk(rank);
        let at = position(chunk, rank, is_prioritized);
        if chunk.len() < CHUNK_ENTRIES {
            return chunk.insert(at, entry);
        }
        // Splitting just here lets a run of entries fill its chunk.
        let mut later = chunk.split_off(at);
        if later.is_empty() {
            later.push_back(entry)
        } else {
            chunk.push_back(entry)
        }
        self.rest.insert(Rank::of(later[0].message, is_prioritized), later);
    }

    pub(crate) fn get_mut(&mut self, rank: Rank) -> Option<&mut Entry> {
        let is_prioritized = self.is_prioritized;
        let (_, chunk) = self.chunk(rank);
        let at = position(chunk, rank, is_prioritized);
        chunk.get_mut(at).filter(|entry| entry.message == rank.message)
    }

    pub(crate) fn remove(&mut self, rank: Rank) -> Option<Entry> {
        let is_prioritized = self.is_prioritized;
        let (key, chunk) = self.chunk(rank);
        let at = position(chunk, rank, is_prioritized);
        chunk.get(at).filter(|entry| entry.message == rank.message)?;
        let entry = chunk.remove(at);
        match key {
            Some(key) if chunk.is_empty() => drop(self.rest.remove(&key)),
            Some(_) if chunk.len() * 4 < chunk.capacity() => chunk.shrink_to_fit(),
            None if chunk.is_empty() => {
                if let Some((_, next)) = self.rest.pop_first() {
                    self.head = next;
                }
            }
            _ => {}
        }
        self.len -= 1;
        entry
    }

    /// The first rank that is this one or above it.
    pub(crate) fn first_from(&mut self, rank: Rank) -> Option<Rank> {
        let first = self.rank(self.head.front()?.message);
        if first >= rank {
            return Some(first);
        }
        let message = self.from(rank).next()?.message;
        Some(self.rank(message))
    }

    /// The entries of this rank and above.
    pub(crate) fn from(&mut self, rank: Rank) -> impl Iterator<Item = &mut Entry> {
        let (key, is_prioritized) = (self.chunk(rank).0, self.is_prioritized);
        let rest =
            self.rest.range_mut((key.map_or(Bound::Unbounded, Bound::Included), Bound::Unbounded));
        let chunks = key.is_none().then_some(&mut self.head).into_iter();
        chunks.chain(rest.map(|(_, chunk)| chunk)).flat_map(move |chunk| {
            let at = position(chunk, rank, is_prioritized);
            chunk.range_mut(at..)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::entry::Residence;

    #[test]
    fn chunks_behave_as_one_ordered_set() {
        let mut rng = rand_pcg::Pcg32::seed_from_u64(1);
        let (mut entries, mut expected) = (Entries::new(true), BTreeSet::new());
        for step in 0..60_000 {
            let message = Sequence(rng.random_range(0..1500) * 32 + rng.random_range(0..3));
            let rank = entries.rank(message);
            assert_eq!(entries.first_from(rank), expected.range(rank..).next().copied());
            if step / 10_000 % 2 == 1 {
                let rank = entries.first_from(rank).unwrap_or(rank);
                assert_eq!(entries.remove(rank).is_some(), expected.remove(&rank));
            } else if expected.insert(rank) {
                let (residence, marked) = (Residence::Paged, false);
                entries.insert(Entry {
                    message,
                    payload_bytes: 0,
                    redeliveries: 0,
                    residence,
                    marked,
                });
            }
            assert_eq!(entries.len(), expected.len());
        }
    }
}
