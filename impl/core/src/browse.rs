//! Browsing: a consumer is shown what a queue had when it began, and takes nothing.
//!
//! That includes what other consumers hold unacknowledged. A message that is dispatched or
//! returned while the browse is under way may be left out, as JMS allows (4.1.6).

use std::{collections::BTreeMap, time::Duration};

use refmq_terms::{ConsumerId, stored::Sequence};

use crate::{
    Core, Delivery, Event,
    acknowledgement::Place,
    backlog::BacklogKey,
    bodies::{Bodies, Waiter},
    entry::{Entry, Rank, Residence},
    line::Standing,
};

/// Where an entry is that has left its backlog's order, and may come back.
#[derive(Clone, Copy)]
enum Elsewhere {
    Held(Place),
    Delayed(Duration),
}

pub(crate) struct Browse {
    /// Messages from here on came too late.
    end: Sequence,
    elsewhere: BTreeMap<Rank, Elsewhere>,
}

impl Core {
    pub(crate) fn begin_browse(&self, key: BacklogKey) -> Box<Browse> {
        let backlog = &self.backlogs[key];
        let rank = |message| backlog.entries.rank(message);
        let mut elsewhere: BTreeMap<_, _> = (backlog.delayed.keys())
            .map(|&(until, message)| (rank(message), Elsewhere::Delayed(until)))
            .collect();
        for id in backlog.line.consumers() {
            for held in self.consumers[&id].held.iter().filter(|held| held.backlog == key) {
                elsewhere.insert(rank(held.entry.message), Elsewhere::Held((id, held.turn)));
            }
        }
        Box::new(Browse { end: self.ledger.upcoming_sequence(), elsewhere })
    }

    /// Takes the turn of a browser that is first in line.
    pub(crate) fn browse(&mut self, key: BacklogKey, id: ConsumerId) {
        let Some((rank, entry)) = self.next_browsed(key, id) else {
            self.detach(id, key);
            if self.consumers[&id].taps.is_empty() {
                self.end_browse(id);
            }
            return;
        };
        if !self.can_take(key, id) {
            return;
        }
        self.page_in_browsed(key, id, rank);
        let Some(message) = self.bodies.get(rank.message).cloned() else {
            self.bodies.wake_when_loaded(rank.message, Waiter::Backlog(key));
            return self.backlogs[key].line.set_aside(Standing::Loading);
        };
        self.page_out_browsed(key, id, rank);
        let backlog = &mut self.backlogs[key];
        backlog.line.tap(id).cursor = rank.next();
        let is_selected =
            self.consumers[&id].filter.selects_entry(&message, &entry, &self.id_prefix);
        if is_selected && !self.has_expired(message.head().expires_ms) {
            let gate =
                if entry.is_stored() { self.ledger.latest() } else { self.backlogs[key].gate };
            let (sequence, redeliveries) = (entry.message, entry.redeliveries);
            self.hand_over(key, id, Entry { residence: Residence::Browsed, ..entry }, 0);
            let delivery =
                Delivery { consumer: id, sequence, redeliveries, first_of_group: false, message };
            self.post(self.consumers[&id].session.0, gate, Event::Deliver(delivery));
        }
    }

    pub(crate) fn end_browse(&mut self, id: ConsumerId) {
        self.end_pull(id);
        self.post(self.consumers[&id].session.0, Default::default(), Event::Browsed(id));
    }

    fn next_browsed(&mut self, key: BacklogKey, id: ConsumerId) -> Option<(Rank, Entry)> {
        loop {
            let backlog = &mut self.backlogs[key];
            let tap = backlog.line.tap(id);
            let browse = tap.browse.as_ref().expect("it is a browser");
            let elsewhere = browse.elsewhere.range(tap.cursor..).next().map(|(&rank, _)| rank);
            let rank = backlog.entries.first_from(tap.cursor).into_iter().chain(elsewhere).min()?;
            if rank.message < browse.end
                && let Some(entry) = self.with_browsed(key, id, rank, |_, entry| *entry)
            {
                return Some((rank, entry));
            }
            self.backlogs[key].line.tap(id).cursor = rank.next();
        }
    }

    fn page_in_browsed(&mut self, key: BacklogKey, id: ConsumerId, rank: Rank) {
        self.read_ahead(key, rank);
        self.with_browsed(key, id, rank, |bodies, entry| bodies.page_in(entry));
    }

    fn page_out_browsed(&mut self, key: BacklogKey, id: ConsumerId, rank: Rank) {
        if self.backlogs[key].entries.get_mut(rank).is_some() {
            self.backlogs[key].fresh.push(rank);
        } else if self.bodies.is_cache_crowded() {
            self.with_browsed(key, id, rank, |bodies, entry| bodies.page_out(entry));
        }
    }

    /// Runs `action` on an entry, wherever it is now. One that a transaction has claimed is as
    /// good as gone, and its body may have to stay in memory.
    fn with_browsed<T>(
        &mut self,
        key: BacklogKey,
        id: ConsumerId,
        rank: Rank,
        action: impl FnOnce(&mut Bodies, &mut Entry) -> T,
    ) -> Option<T> {
        let backlog = &mut self.backlogs[key];
        let entry = match backlog.entries.get_mut(rank) {
            Some(entry) => entry,
            None => match *backlog.line.tap(id).browse.as_ref()?.elsewhere.get(&rank)? {
                Elsewhere::Delayed(until) => {
                    &mut backlog.delayed.get_mut(&(until, rank.message))?.0
                }
                Elsewhere::Held((holder, turn)) => {
                    let holder = self.consumers.get_mut(&holder)?;
                    let index = holder.index_of_turn(turn)?;
                    &mut holder.held.get_mut(index).filter(|held| held.claims == 0)?.entry
                }
            },
        };
        Some(action(&mut self.bodies, entry))
    }
}
