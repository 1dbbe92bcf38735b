//! The backlogs that exist, and which of them a name leads to.

use std::{
    collections::BTreeMap,
    ops::{Bound, Index, IndexMut},
    sync::Arc,
};

use refmq_terms::{ConsumerId, wildcard::Pattern};
use slab::Slab;
use smallvec::SmallVec;

use crate::{
    Address,
    address::DurableName,
    backlog::{Backlog, BacklogKey, Kind},
    name_index::{NameIndex, stem},
};

pub(crate) type Keys = SmallVec<[BacklogKey; 4]>;

#[derive(Default)]
pub(crate) struct Backlogs {
    all: Slab<Backlog>,
    /// The lasting ones, and the temporary ones.
    queues: [BTreeMap<Arc<str>, BacklogKey>; 2],
    /// The subscriptions, likewise.
    topics: [NameIndex<BacklogKey>; 2],
    pub(crate) durables: BTreeMap<DurableName, BacklogKey>,
    /// The queues of virtual topics, by topic, and whether each is selector-aware.
    pub(crate) virtual_queues: NameIndex<(BacklogKey, bool)>,
    /// The consumers that take from every queue that a wildcard matches.
    pub(crate) wildcard_consumers: NameIndex<ConsumerId>,
}

fn realm(address: Address<'_>) -> usize {
    address.is_temporary().into()
}

impl Backlogs {
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (BacklogKey, &Backlog)> {
        self.all.iter()
    }

    pub(crate) fn contains(&self, key: BacklogKey) -> bool {
        self.all.contains(key)
    }

    pub(crate) fn queue(&self, address: Address<'_>) -> Option<BacklogKey> {
        self.queues[realm(address)].get(address.name()).copied()
    }

    /// The queues that a wildcard covers.
    pub(crate) fn queues_under(&self, pattern: &str) -> impl Iterator<Item = BacklogKey> {
        let (stem, pattern) = (stem(pattern), Pattern::queue(pattern));
        (self.queues[0].range::<str, _>((Bound::Included(stem), Bound::Unbounded)))
            .take_while(move |(name, _)| name.starts_with(stem))
            .map(|(_, &key)| key)
            .filter(move |&key| pattern.covers(&(&self.all[key].source.destination).into()))
    }

    /// Whether a subscription names just this topic.
    pub(crate) fn has_subscription(&self, topic: &str) -> bool {
        self.topics[0].has_plain(topic)
    }

    /// The backlogs that are offered a message sent here, each once.
    pub(crate) fn fed_by(&self, address: Address<'_>) -> Keys {
        let mut keys = Keys::new();
        if address.is_queue() {
            keys.extend(self.queue(address));
        } else {
            self.topics[realm(address)].find(address.name(), |_, key| keys.push(key));
            keys.sort_unstable();
            keys.dedup();
        }
        keys
    }

    pub(crate) fn insert(&mut self, backlog: Backlog) -> BacklogKey {
        let (key, source) = (self.all.vacant_key(), backlog.source.get());
        if let Kind::Durable(name) = &backlog.kind {
            self.durables.insert(name.clone(), key);
        }
        if let Kind::Queue = backlog.kind {
            self.queues[realm(source)].insert(backlog.source.destination.name.clone(), key);
        } else {
            source.members().for_each(|topic| self.topics[realm(topic)].insert(topic.name(), key));
        }
        self.all.insert(backlog)
    }

    /// Stops feeding a subscription.
    pub(crate) fn unplug(&mut self, key: BacklogKey) {
        for topic in self.all[key].source.get().members().filter(|member| !member.is_queue()) {
            self.topics[realm(topic)].remove(topic.name(), key);
        }
    }

    pub(crate) fn remove(&mut self, key: BacklogKey) -> Backlog {
        self.unplug(key);
        let backlog = self.all.remove(key);
        let source = backlog.source.get();
        match &backlog.kind {
            Kind::Queue => self.queues[realm(source)].remove(source.name()),
            Kind::Durable(name) => self.durables.remove(name),
            Kind::Subscriber(..) => None,
        };
        backlog
    }
}

impl Index<BacklogKey> for Backlogs {
    type Output = Backlog;

    fn index(&self, key: BacklogKey) -> &Backlog {
        &self.all[key]
    }
}

impl IndexMut<BacklogKey> for Backlogs {
    fn index_mut(&mut self, key: BacklogKey) -> &mut Backlog {
        &mut self.all[key]
    }
}
