//! Message groups: a queue's messages of one `JMSXGroupID` go to one consumer, while it lasts.

use std::collections::BTreeMap;

use refmq_terms::ConsumerId;

use crate::{
    Core, Field, Message,
    backlog::BacklogKey,
    entry::{Entry, Rank},
};

struct Group {
    owner: ConsumerId,
    /// The turn of its last delivery, unless its owner has had none.
    delivered_at: Option<u64>,
    /// The first and the last of its entries that others have passed over for the owner's sake.
    passed: Option<(Rank, Rank)>,
}

impl Group {
    /// Whether a consumer may have the entry of this rank. If not, it will pass over that.
    fn allows(&mut self, id: ConsumerId, rank: Rank) -> bool {
        if self.owner != id {
            let (first, last) = self.passed.unwrap_or((rank, rank));
            self.passed = Some((first.min(rank), last.max(rank)));
        }
        self.owner == id
    }
}

#[derive(Default)]
pub(crate) struct Groups {
    all: BTreeMap<Box<str>, Group>,
    /// How many each consumer owns.
    counts: BTreeMap<ConsumerId, usize>,
}

impl Groups {
    fn count(&self, id: ConsumerId) -> usize {
        self.counts.get(&id).copied().unwrap_or(0)
    }

    fn retain(&mut self, keep: impl Fn(&Group) -> bool) {
        self.all.retain(|_, group| {
            let is_kept = keep(group);
            self.counts.entry(group.owner).and_modify(|count| *count -= usize::from(!is_kept));
            is_kept
        });
    }

    /// Frees a consumer's groups, and says whether it had any.
    pub(crate) fn release(&mut self, id: ConsumerId) -> bool {
        let had_any = self.counts.remove(&id).is_some_and(|count| count > 0);
        if had_any {
            self.retain(|group| group.owner != id);
        }
        had_any
    }

    /// Forgets the half that has gone longest without a delivery.
    fn forget_oldest(&mut self) {
        let mut turns: Vec<_> = self.all.values().map(|group| group.delivered_at).collect();
        let middle = turns.len() / 2;
        let median = *turns.select_nth_unstable(middle).1;
        self.retain(|group| group.delivered_at > median);
    }
}

impl Message {
    /// Its group, and whether it closes that with a negative `JMSXGroupSeq`.
    pub(crate) fn group(&self) -> Option<(&str, bool)> {
        self.fields().find_map(|field| match field {
            Field::Group(name, sequence) => Some((name, sequence < 0)),
            _ => None,
        })
    }
}

impl Core {
    /// Whether the group of a message that the first consumer in line selects lets it have it.
    /// A new group goes to the consumer with the fewest, among those that could take it now.
    pub(crate) fn group_allows(
        &mut self,
        key: BacklogKey,
        id: ConsumerId,
        entry: &Entry,
        message: &Message,
    ) -> bool {
        let Some((name, _)) = message.group() else { return true };
        let backlog = &mut self.backlogs[key];
        let rank = backlog.entries.rank(entry.message);
        if let Some(owner) = backlog.line.exclusive_owner() {
            return owner == id;
        } else if let Some(group) = backlog.groups.all.get_mut(name) {
            return group.allows(id, rank);
        } else if backlog.groups.all.len() >= self.settings.limits.groups_max.max(1) {
            backlog.groups.forget_oldest();
            backlog.line.rewind();
        }
        let can_take = |other: &ConsumerId| {
            let consumer = &self.consumers[other];
            *other == id
                || (consumer.has_room()
                    && consumer.filter.selects_entry(message, entry, &self.id_prefix))
        };
        let peers = [id].into_iter().chain(backlog.line.peers().filter(can_take));
        let owner = peers.min_by_key(|&other| backlog.groups.count(other)).unwrap_or(id);
        let mut group = Group { owner, delivered_at: None, passed: None };
        let is_allowed = group.allows(id, rank);
        backlog.groups.all.insert(name.into(), group);
        *backlog.groups.counts.entry(owner).or_default() += 1;
        backlog.line.rouse();
        is_allowed
    }

    /// Notes a delivery, and says whether it is its group's first to this owner.
    pub(crate) fn note_group(&mut self, key: BacklogKey, rank: Rank, message: &Message) -> bool {
        let backlog = &mut self.backlogs[key];
        if backlog.groups.all.is_empty() {
            return false;
        }
        let Some((name, is_last)) = message.group() else { return false };
        let Some(group) = backlog.groups.all.get_mut(name) else { return false };
        let is_first = group.delivered_at.replace(self.turns).is_none();
        if is_last {
            backlog.groups.counts.entry(group.owner).and_modify(|count| *count -= 1);
            // What is left of the group follows this entry, or the owner did not select it.
            if let Some((first, last)) = group.passed
                && (last > rank || self.consumers[&group.owner].filter.selector.is_some())
            {
                backlog.line.rewind_to(first);
            }
            backlog.groups.all.remove(name);
        }
        is_first
    }
}
