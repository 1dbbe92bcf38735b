//! The lives of queues and topics, and the ends of backlogs and entries.
//!
//! A queue exists while it has a message or a consumer, and a topic while it has a subscription.
//! Where existence itself matters, they stay until they are purged: the queues of a virtual topic,
//! which collect messages, and everything under authorization, where creating takes a right.

use std::time::Duration;

use refmq_terms::{stored::Record, wildcard::Pattern};

use crate::{
    Address, AddressBuf, Core,
    backlog::{Backlog, BacklogKey, Kind},
    entry::{Entry, Rank, Residence},
    routing::virtual_topics_of,
};

/// When the two periodic reviews are next due.
#[derive(Default)]
pub(crate) struct Purges {
    /// The time of the first input, from which recovered backlogs count as unused.
    started_at: Option<Duration>,
    destinations_at: Duration,
    durables_at: Duration,
}

impl Core {
    /// Whether a destination that is not temporary exists.
    pub(crate) fn exists(&self, address: Address<'_>) -> bool {
        if address.is_queue() {
            return self.backlogs.queue(address).is_some();
        }
        self.known_topics.contains_key(address.name())
            || self.backlogs.has_subscription(address.name())
    }

    /// Notes that a topic is used, if its existence matters.
    pub(crate) fn use_topic(&mut self, topic: Address<'_>) {
        if self.settings.config.authorization.is_some() && !topic.is_temporary() {
            match self.known_topics.get_mut(topic.name()) {
                Some(used_at) => *used_at = self.now,
                None => _ = self.known_topics.insert(topic.name().into(), self.now),
            }
        }
    }

    /// Finds or makes a queue.
    pub(crate) fn queue(&mut self, address: Address<'_>) -> BacklogKey {
        self.backlogs.queue(address).unwrap_or_else(|| {
            let key = self.insert_queue(address.into());
            if self.backlogs[key].is_kept {
                self.declare(key);
            }
            key
        })
    }

    /// Makes a queue, and gives it to the wildcard consumers and virtual topics that it concerns.
    pub(crate) fn insert_queue(&mut self, address: AddressBuf) -> BacklogKey {
        let key = self.backlogs.insert(Backlog::new(
            Kind::Queue,
            address.clone(),
            &self.settings,
            self.now,
        ));
        self.touch(key);
        let Address::Queue(name) = address.get() else { return key };
        self.backlogs[key].is_kept = self.settings.config.authorization.is_some();
        for (topics, is_aware) in virtual_topics_of(&self.settings, name) {
            self.backlogs.virtual_queues.insert(&topics, (key, is_aware));
            self.backlogs[key].is_kept = true;
        }
        let mut consumers = Vec::new();
        self.backlogs.wildcard_consumers.find(name, |pattern, id| {
            // The queue of a wildcard over virtual topics has that wildcard for its name.
            if Pattern::queue(pattern).covers(&Pattern::queue(name)) {
                consumers.push(id);
            }
        });
        consumers.sort_unstable();
        consumers.into_iter().for_each(|id| self.attach(id, key));
        key
    }

    /// Makes sure that the store knows a backlog, if it is one to be stored.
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
            _ if !backlog.line.is_empty() => {}
            Kind::Queue if backlog.total_bytes == 0 && !backlog.is_kept => self.delete_backlog(key),
            Kind::Subscriber(..) if backlog.held_count == 0 => self.delete_backlog(key),
            Kind::Subscriber(..) => {
                self.backlogs.unplug(key);
                self.discard_entries(key);
            }
            _ => {}
        }
    }

    /// Deletes a backlog that is not in use, with its messages.
    pub(crate) fn delete_backlog(&mut self, key: BacklogKey) {
        self.discard_entries(key);
        let backlog = self.backlogs.remove(key);
        if let (Kind::Queue, Address::Queue(name)) = (&backlog.kind, backlog.source.get()) {
            for (topics, is_aware) in virtual_topics_of(&self.settings, name) {
                self.backlogs.virtual_queues.remove(&topics, (key, is_aware));
            }
        }
        if let Some(backlog) = backlog.stored_as {
            self.ledger.write(Record::Drop { backlog });
        }
    }

    fn discard_entries(&mut self, key: BacklogKey) {
        while let Some(rank) = self.backlogs[key].entries.first_from(Rank::default()) {
            let entry = self.backlogs[key].take(rank, 0);
            self.forget(key, &entry);
        }
        while let Some((_, (entry, _))) = self.backlogs[key].delayed.pop_first() {
            self.forget(key, &entry);
        }
        self.backlogs[key].expiries.clear();
        self.set_alarm(key);
        self.note_progress(key);
    }

    /// Ends an entry that is in no backlog's or consumer's list, in memory and on disk.
    pub(crate) fn consume(&mut self, key: BacklogKey, entry: &Entry) {
        if entry.is_stored() {
            let backlog = self.backlogs[key].stored_as.expect("stored entries are declared");
            self.ledger.write(Record::Remove { backlog, message: entry.message });
        }
        self.forget(key, entry);
    }

    fn forget(&mut self, key: BacklogKey, entry: &Entry) {
        let backlog = &mut self.backlogs[key];
        backlog.total_bytes -= entry.footprint();
        if entry.residence == Residence::Volatile {
            backlog.volatile_bytes -= entry.footprint();
        }
        self.flow.changed |= std::mem::take(&mut backlog.awaited);
        self.bodies.forget(entry);
        self.entry_count -= 1;
    }

    pub(crate) fn purge_deadline(&self) -> Option<Duration> {
        let config = &self.settings.config;
        let destinations = config.destination_purge_period.map(|_| self.purges.destinations_at);
        let durables = config.offline_durable_timeout.map(|_| self.purges.durables_at);
        destinations.into_iter().chain(durables).min()
    }

    /// Deletes the empty destinations and the durable subscriptions that have gone unused for as
    /// long as the settings say, if it is time to look.
    pub(crate) fn purge(&mut self) {
        let (now, config, purges) = (self.now, &self.settings.config, &mut self.purges);
        let started_at = *purges.started_at.get_or_insert(now);
        let is_due = |at: &mut Duration, period: Option<Duration>| {
            let period = period.filter(|_| *at <= now);
            period
                .map(|period| *at = now.saturating_add(period.max(Duration::from_millis(1))))
                .is_some()
        };
        let destinations = is_due(&mut purges.destinations_at, config.destination_purge_period);
        let durable_period = config.offline_durable_timeout.map(|_| config.offline_durable_period);
        let durables = is_due(&mut purges.durables_at, durable_period);
        if !destinations && !durables {
            return;
        }
        let is_over = |since: Duration, timeout: Option<Duration>| {
            timeout.is_some_and(|timeout| now - since.max(started_at) >= timeout)
        };
        if destinations {
            let policy = |name: &str| self.settings.policy(Address::Topic(name));
            self.known_topics.retain(|name, at| !is_over(*at, policy(name).inactive_timeout));
        }
        let is_stale = |backlog: &Backlog| match backlog.kind {
            _ if backlog.is_in_use() => false,
            Kind::Queue if destinations && backlog.total_bytes == 0 => {
                is_over(backlog.progress_at, backlog.policy.inactive_timeout)
            }
            Kind::Durable(_) if durables => {
                is_over(backlog.used_at, config.offline_durable_timeout)
            }
            _ => false,
        };
        let stale = self.backlogs.iter().filter(|(_, backlog)| is_stale(backlog));
        for key in stale.map(|(key, _)| key).collect::<Vec<_>>() {
            self.delete_backlog(key);
        }
    }
}
