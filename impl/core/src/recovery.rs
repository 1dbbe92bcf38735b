//! Rebuilding queues and durable subscriptions from what a store holds.

use std::collections::BTreeMap;

use refmq_terms::stored::RecoveredBacklog;

use crate::{
    Address, Core, FormatError,
    address::DurableName,
    backlog::{Backlog, BacklogKey, Kind},
    entry::{Entry, Rank, Residence},
    format::{self, Definition},
    selection::Filter,
};

/// The store's list of entries is given back in steps of this many, as the backlog grows.
const STEP_ENTRIES: usize = 1 << 16;

impl Core {
    pub(crate) fn recover(&mut self, stored: Vec<RecoveredBacklog>) -> Result<(), FormatError> {
        let mut durables = Vec::new();
        for backlog in stored {
            let key = self.recover_definition(&backlog.definition)?;
            self.backlogs[key].stored_as = Some(backlog.id);
            self.recover_entries(key, backlog.entries);
            match self.backlogs[key].kind {
                Kind::Queue => self.bodies.stored_bytes += self.backlogs[key].total_bytes,
                _ => durables.push(key),
            }
            self.touch(key);
        }
        self.count_shared(&durables);
        for destination in self.settings.config.destinations.clone() {
            for member in Address::from(&destination).members() {
                if member.is_queue() {
                    self.queue(member);
                } else {
                    self.use_topic(member);
                }
            }
        }
        Ok(())
    }

    fn recover_definition(&mut self, definition: &[u8]) -> Result<BacklogKey, FormatError> {
        Ok(match format::take_versioned(definition)?.0 {
            Definition::Queue { name } => self.insert_queue(Address::Queue(name).into()),
            Definition::Durable { topic, client_id, name, selector, no_local } => {
                let kind =
                    Kind::Durable(DurableName { client_id: client_id.into(), name: name.into() });
                let filter =
                    Filter::parse(selector, no_local).map_err(|_| FormatError::Malformed)?;
                let backlog =
                    Backlog::new(kind, Address::Topic(topic).into(), &self.settings, self.now);
                self.backlogs.insert(Backlog { filter, ..backlog })
            }
        })
    }

    fn recover_entries(&mut self, key: BacklogKey, mut stored: Vec<refmq_terms::stored::Entry>) {
        self.entry_count += stored.len();
        let backlog = &mut self.backlogs[key];
        backlog.may_have_groups = !stored.is_empty();
        stored.reverse();
        while let Some(next) = stored.pop() {
            let entry = Entry {
                message: next.message,
                payload_bytes: next.payload_bytes,
                redeliveries: next.marked.into(),
                residence: Residence::Paged,
                marked: next.marked,
            };
            if entry.expires() && backlog.policy.expiry_period.is_some() {
                backlog.unsurveyed = Some(Rank::default());
            }
            backlog.total_bytes += entry.footprint();
            backlog.insert(entry, 0);
            if stored.len().is_multiple_of(STEP_ENTRIES) {
                stored.shrink_to_fit();
            }
        }
    }

    /// Counts each message of the durable subscriptions once, however many of them have it.
    fn count_shared(&mut self, durables: &[BacklogKey]) {
        let largest = durables.iter().copied().max_by_key(|&key| self.backlogs[key].entries.len());
        let Some(largest) = largest else { return };
        let mut counts = BTreeMap::new();
        for &key in durables.iter().filter(|&&key| key != largest) {
            for entry in self.backlogs[key].entries.from(Rank::default()) {
                counts.entry(entry.message).or_insert((entry.footprint(), 0)).1 += 1;
            }
        }
        for entry in self.backlogs[largest].entries.from(Rank::default()) {
            let others = counts.remove(&entry.message).map_or(0, |(_, count)| count);
            self.bodies.count_stored(entry.message, entry.footprint(), others + 1);
        }
        for (message, (footprint, count)) in counts {
            self.bodies.count_stored(message, footprint, count);
        }
    }
}
