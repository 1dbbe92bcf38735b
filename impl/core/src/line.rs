//! The consumers of one backlog: whose turn it is, and how far each has looked.
//!
//! A consumer that passes over an entry never looks at it again. So one with a selector reads a
//! long backlog once, however many messages come after.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use refmq_terms::{ConsumerId, config::Policy};

use crate::{browse::Browse, entries::Entries, entry::Rank};

/// With more entries than this behind its cursor, a consumer goes back to the first of them.
const REVISITS_MAX: usize = 4096;

/// A consumer's place in line: by priority, and then by turn.
type Place = (Reverse<u8>, u64, ConsumerId);

/// What a consumer waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Its turn.
    Ready,
    /// Room in its prefetch or its outbox.
    Away,
    /// A message that it has not passed over.
    CaughtUp,
    /// A body.
    Loading,
    /// The end of an exclusive consumer.
    Standby,
}

/// One consumer's tie to one backlog.
pub(crate) struct Tap {
    place: Place,
    pub(crate) standing: Standing,
    /// It has passed over every entry below this, but for those in `revisits`.
    pub(crate) cursor: Rank,
    revisits: BTreeSet<Rank>,
    exclusive: Option<Place>,
    pub(crate) browse: Option<Box<Browse>>,
}

pub(crate) struct Line {
    taps: BTreeMap<ConsumerId, Tap>,
    ready: BTreeSet<Place>,
    /// Those that are caught up or loading.
    resting: Vec<ConsumerId>,
    /// Those that have passed over an entry.
    scanners: BTreeSet<ConsumerId>,
    /// The first of these gets every message.
    exclusive: BTreeSet<Place>,
    browsers: usize,
    turns: u64,
    takes_turns: bool,
    uses_priority: bool,
    all_exclusive: bool,
}

impl Line {
    pub(crate) fn new(policy: &Policy) -> Self {
        let (taps, ready, resting, scanners, exclusive) = Default::default();
        Self {
            taps,
            ready,
            resting,
            scanners,
            exclusive,
            browsers: 0,
            turns: 0,
            takes_turns: !policy.strict_order_dispatch,
            uses_priority: policy.use_consumer_priority,
            all_exclusive: policy.all_consumers_exclusive,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.taps.is_empty()
    }

    /// All but the browsers.
    pub(crate) fn consumers(&self) -> impl Iterator<Item = ConsumerId> {
        self.taps.iter().filter(|(_, tap)| tap.browse.is_none()).map(|(&id, _)| id)
    }

    pub(crate) fn has_browsers(&self) -> bool {
        self.browsers > 0
    }

    /// Whether every consumer wants the backlog's first entry next.
    pub(crate) fn is_in_step(&self) -> bool {
        self.scanners.is_empty() && !self.has_browsers()
    }

    pub(crate) fn exclusive_owner(&self) -> Option<ConsumerId> {
        self.exclusive.first().map(|&(_, _, id)| id)
    }

    pub(crate) fn standing(&self, id: ConsumerId) -> Standing {
        self.taps[&id].standing
    }

    pub(crate) fn tap(&mut self, id: ConsumerId) -> &mut Tap {
        self.taps.get_mut(&id).expect("the consumer is attached")
    }

    pub(crate) fn attach(
        &mut self,
        id: ConsumerId,
        priority: u8,
        is_exclusive: bool,
        browse: Option<Box<Browse>>,
    ) {
        self.turns += 1;
        let place = (Reverse(if self.uses_priority { priority } else { 0 }), self.turns, id);
        let exclusive = ((is_exclusive || self.all_exclusive) && browse.is_none()).then_some(place);
        self.browsers += usize::from(browse.is_some());
        let (cursor, revisits) = Default::default();
        let standing = Standing::Ready;
        self.taps.insert(id, Tap { place, standing, cursor, revisits, exclusive, browse });
        self.ready.insert(place);
        self.exclusive.extend(exclusive);
    }

    pub(crate) fn detach(&mut self, id: ConsumerId) {
        let was_owner = self.exclusive_owner() == Some(id);
        let tap = self.taps.remove(&id).expect("the consumer is attached");
        self.ready.remove(&tap.place);
        self.scanners.remove(&id);
        self.browsers -= usize::from(tap.browse.is_some());
        if matches!(tap.standing, Standing::CaughtUp | Standing::Loading) {
            self.resting.retain(|&other| other != id);
        }
        if let Some(place) = tap.exclusive {
            self.exclusive.remove(&place);
        }
        if was_owner {
            for tap in self.taps.values_mut().filter(|tap| tap.standing == Standing::Standby) {
                tap.standing = Standing::Ready;
                self.ready.insert(tap.place);
            }
        }
    }

    pub(crate) fn first_ready(&self) -> Option<ConsumerId> {
        self.ready.first().map(|&(_, _, id)| id)
    }

    /// Those that are ready or caught up, and have the priority of the first, in turn.
    pub(crate) fn peers(&self) -> impl Iterator<Item = ConsumerId> {
        let first = self.ready.first().map(|place| place.0);
        let resting = self.resting.iter().map(|id| &self.taps[id].place);
        (self.ready.iter().chain(resting))
            .filter(move |place| Some(place.0) == first && self.taps[&place.2].browse.is_none())
            .map(|place| place.2)
    }

    /// Takes the first ready consumer out of line.
    pub(crate) fn set_aside(&mut self, standing: Standing) {
        let (_, _, id) = self.ready.pop_first().expect("a consumer is ready");
        self.tap(id).standing = standing;
        if matches!(standing, Standing::CaughtUp | Standing::Loading) {
            self.resting.push(id);
        }
    }

    /// Sends the first ready consumer to the back.
    pub(crate) fn rotate(&mut self) {
        if self.takes_turns && self.taps.len() > 1 {
            let (_, _, id) = self.ready.pop_first().expect("a consumer is ready");
            self.rejoin(id);
        }
    }

    /// Puts a consumer that is out of line at the back.
    pub(crate) fn rejoin(&mut self, id: ConsumerId) {
        let tap = self.taps.get_mut(&id).expect("the consumer is attached");
        if self.takes_turns {
            self.turns += 1;
            tap.place.1 = self.turns;
        }
        tap.standing = Standing::Ready;
        self.ready.insert(tap.place);
    }

    /// Gives the resting consumers their places back.
    pub(crate) fn rouse(&mut self) {
        while let Some(id) = self.resting.pop() {
            let tap = self.taps.get_mut(&id).expect("a resting consumer is attached");
            tap.standing = Standing::Ready;
            self.ready.insert(tap.place);
        }
    }

    /// Makes sure that every consumer will look at an entry that has come.
    pub(crate) fn offer(&mut self, rank: Rank) {
        for id in &self.scanners {
            let tap = self.taps.get_mut(id).expect("a scanner is attached");
            if rank < tap.cursor {
                tap.revisits.insert(rank);
                if tap.revisits.len() > REVISITS_MAX {
                    tap.cursor = tap.revisits.pop_first().expect("there are many");
                    tap.revisits.clear();
                }
            }
        }
        self.rouse();
    }

    /// Makes every consumer look at every entry again.
    pub(crate) fn rewind(&mut self) {
        self.rewind_to(Rank::default());
        self.scanners.clear();
    }

    /// Makes every consumer look again at the entries from this rank on.
    pub(crate) fn rewind_to(&mut self, rank: Rank) {
        for id in &self.scanners {
            let tap = self.taps.get_mut(id).expect("a scanner is attached");
            tap.cursor = tap.cursor.min(rank);
            tap.revisits.split_off(&rank);
        }
        self.rouse();
    }

    /// The first entry that a consumer has not passed over.
    pub(crate) fn next_for(&mut self, id: ConsumerId, entries: &mut Entries) -> Option<Rank> {
        if self.scanners.is_empty() {
            return entries.first_from(Rank::default());
        }
        let tap = self.tap(id);
        while let Some(&rank) = tap.revisits.first() {
            if entries.get_mut(rank).is_some() {
                return Some(rank);
            }
            tap.revisits.pop_first();
        }
        entries.first_from(tap.cursor)
    }

    pub(crate) fn pass_over(&mut self, id: ConsumerId, rank: Rank) {
        self.scanners.insert(id);
        let tap = self.tap(id);
        if !tap.revisits.remove(&rank) {
            tap.cursor = rank.next();
        }
    }
}
