//! Which backlogs exist, and which of them a destination feeds.
//!
//! A queue exists while it has a message or a consumer, and a topic while it has a subscription.

use std::{
    collections::BTreeMap,
    ops::{Index, IndexMut},
    sync::Arc,
};

use refmq_terms::{
    ConnectionId,
    stored::{Record, RecoveredBacklog},
};
use slab::Slab;

use crate::{
    Address, Core, FormatError, Refusal, Subscribe,
    backlog::{Backlog, BacklogKey, DurableName, Entry, Kind, Residence},
    format::{self, Definition},
    limits::within,
};

#[derive(Default)]
pub(crate) struct Backlogs {
    all: Slab<Backlog>,
    queues: BTreeMap<Arc<str>, BacklogKey>,
    topics: BTreeMap<Arc<str>, Vec<BacklogKey>>,
    durables: BTreeMap<DurableName, BacklogKey>,
}

impl Backlogs {
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Backlog> {
        self.all.iter().map(|(_, backlog)| backlog)
    }

    pub(crate) fn contains(&self, key: BacklogKey) -> bool {
        self.all.contains(key)
    }

    /// The backlogs that get a message sent here.
    pub(crate) fn fed_by(&self, address: Address<'_>) -> &[BacklogKey] {
        match address {
            Address::Queue(name) => self.queues.get(name).map_or(&[], std::slice::from_ref),
            Address::Topic(name) => self.topics.get(name).map_or(&[], Vec::as_slice),
        }
    }

    pub(crate) fn insert(&mut self, kind: Kind, source: Arc<str>) -> BacklogKey {
        let key = self.all.vacant_key();
        if let Kind::Durable(name) = &kind {
            self.durables.insert(name.clone(), key);
        }
        if let Kind::Queue = kind {
            self.queues.insert(source.clone(), key);
        } else {
            self.topics.entry(source.clone()).or_default().push(key);
        }
        self.all.insert(Backlog::new(kind, source))
    }

    /// Stops feeding a subscription.
    fn detach(&mut self, key: BacklogKey) {
        let topic = &self.all[key].source;
        if let Some(subscriptions) = self.topics.get_mut(topic) {
            subscriptions.retain(|&other| other != key);
            if subscriptions.is_empty() {
                self.topics.remove(topic);
            }
        }
    }

    fn remove(&mut self, key: BacklogKey) -> Backlog {
        self.detach(key);
        let backlog = self.all.remove(key);
        match &backlog.kind {
            Kind::Queue => self.queues.remove(&backlog.source),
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

impl Core {
    pub(crate) fn recover_backlog(&mut self, stored: RecoveredBacklog) -> Result<(), FormatError> {
        let key = match format::take_versioned(&stored.definition)?.0 {
            Definition::Queue { name } => self.backlogs.insert(Kind::Queue, name.into()),
            Definition::Durable { topic, client_id, name } => {
                let name = DurableName { client_id: client_id.into(), name: name.into() };
                self.backlogs.insert(Kind::Durable(name), topic.into())
            }
        };
        // Both kinds of entry have one size, so this reuses the store's allocation.
        let entries: Vec<_> = (stored.entries.into_iter())
            .map(|entry| Entry {
                message: entry.message,
                payload_bytes: entry.payload_bytes,
                redeliveries: entry.marked.into(),
                residence: Residence::Paged,
                marked: entry.marked,
            })
            .collect();
        self.entry_count += entries.len();
        let backlog = &mut self.backlogs[key];
        backlog.stored_as = Some(stored.id);
        backlog.waiting_bytes = entries.iter().map(Entry::footprint).sum();
        backlog.entries = entries.into();
        self.touch(key);
        Ok(())
    }

    /// Finds or makes the backlog that a new consumer takes from.
    pub(crate) fn backlog_for(
        &mut self,
        connection: ConnectionId,
        request: &Subscribe,
    ) -> Result<BacklogKey, Refusal> {
        let source = &request.from.name;
        within!(self.limits, name_size_max_bytes, source.len())?;
        match (Address::from(&request.from), &request.durable) {
            (Address::Queue(_), Some(_)) => Err(Refusal::DurableQueue),
            (queue @ Address::Queue(_), None) => match self.backlogs.fed_by(queue) {
                [key] => Ok(*key),
                _ => self.create_backlog(Kind::Queue, source),
            },
            (Address::Topic(_), Some(name)) => self.durable_backlog(connection, name, source),
            (Address::Topic(_), None) => {
                self.create_backlog(Kind::Subscriber(connection, request.consumer), source)
            }
        }
    }

    fn create_backlog(&mut self, kind: Kind, source: &Arc<str>) -> Result<BacklogKey, Refusal> {
        within!(self.limits, backlogs_max, self.backlogs.len() + 1)?;
        Ok(self.backlogs.insert(kind, source.clone()))
    }

    fn durable_backlog(
        &mut self,
        connection: ConnectionId,
        name: &Arc<str>,
        topic: &Arc<str>,
    ) -> Result<BacklogKey, Refusal> {
        within!(self.limits, name_size_max_bytes, name.len())?;
        let durable = self.durable_name(connection, name)?;
        if let Some(&key) = self.backlogs.durables.get(&durable) {
            let backlog = &self.backlogs[key];
            if backlog.source == *topic && backlog.open_consumers == 0 {
                // An earlier connection may have created it in a batch that is not yet durable.
                self.ledger.rely();
                return Ok(key);
            }
            self.unsubscribe(connection, name)?;
        }
        let key = self.create_backlog(Kind::Durable(durable), topic)?;
        self.declare(key);
        Ok(key)
    }

    fn durable_name(&self, id: ConnectionId, name: &Arc<str>) -> Result<DurableName, Refusal> {
        let client_id = self.connections[&id].client_id.clone().ok_or(Refusal::NoClientId)?;
        Ok(DurableName { client_id, name: name.clone() })
    }

    pub(crate) fn unsubscribe(&mut self, id: ConnectionId, name: &Arc<str>) -> Result<(), Refusal> {
        let found = self.backlogs.durables.get(&self.durable_name(id, name)?);
        let &key = found.ok_or_else(|| Refusal::UnknownSubscription(name.clone()))?;
        if self.backlogs[key].consumers > 0 {
            return Err(Refusal::SubscriptionInUse(name.clone()));
        }
        self.delete_backlog(key);
        Ok(())
    }

    /// Makes sure that the store knows a queue or a durable subscription.
    pub(crate) fn declare(&mut self, key: BacklogKey) {
        let backlog = &mut self.backlogs[key];
        if backlog.stored_as.is_none() {
            backlog.stored_as = backlog.definition().map(|what| self.ledger.declare(&what));
        }
    }

    /// Clears away a backlog that nobody can want any more.
    pub(crate) fn retire_if_unused(&mut self, key: BacklogKey) {
        let backlog = &self.backlogs[key];
        match backlog.kind {
            Kind::Queue if backlog.consumers == 0 && backlog.entries.is_empty() => {
                self.delete_backlog(key);
            }
            Kind::Subscriber(..) if backlog.consumers == 0 => self.delete_backlog(key),
            Kind::Subscriber(..) if backlog.open_consumers == 0 => {
                self.backlogs.detach(key);
                self.discard_entries(key);
            }
            _ => {}
        }
    }

    fn delete_backlog(&mut self, key: BacklogKey) {
        self.discard_entries(key);
        if let Some(backlog) = self.backlogs.remove(key).stored_as {
            self.ledger.write(Record::Drop { backlog });
        }
    }

    fn discard_entries(&mut self, key: BacklogKey) {
        while let Some(entry) = self.backlogs[key].pop() {
            self.forget(key, &entry);
        }
        self.note_progress(key);
    }

    /// Ends an entry that is in no backlog's or consumer's list, in memory and in the store.
    pub(crate) fn consume(&mut self, key: BacklogKey, entry: &Entry) {
        if entry.is_stored() {
            let backlog = self.backlogs[key].stored_as.expect("stored entries are declared");
            self.ledger.write(Record::Remove { backlog, message: entry.message });
        }
        self.forget(key, entry);
    }

    fn forget(&mut self, key: BacklogKey, entry: &Entry) {
        if !entry.is_stored() {
            self.backlogs[key].pinned_bytes -= entry.footprint();
        }
        self.bodies.release(entry);
        self.entry_count -= 1;
    }
}
