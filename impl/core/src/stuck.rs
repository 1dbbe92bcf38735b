//! Subscribers that hold up their publishers and have stopped consuming, where the settings say
//! to disconnect them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use refmq_terms::ConnectionId;

use crate::{
    Core, Event, Refusal, Seen,
    admission::Space,
    backlog::{Backlog, Kind},
};

impl Core {
    pub(crate) fn disconnect_stuck(&mut self) {
        let Some(stall_max) = self.settings.subscriber_stall_max else { return };
        let awaited = self.backlogs.iter().filter(|(_, backlog)| backlog.awaited);
        let awaited: BTreeSet<_> = awaited.map(|(_, backlog)| &backlog.source).collect();
        let is_memory_awaited = self.flow.awaited.contains(&Space::Memory);
        let is_in_the_way = |&(key, backlog): &(_, &Backlog)| {
            (awaited.contains(&backlog.source) && self.is_full(Space::Backlog(key)))
                || (is_memory_awaited && backlog.volatile_bytes > 0)
        };
        let stuck: BTreeMap<_, _> = (self.backlogs.iter().filter(is_in_the_way))
            .filter_map(|(_, backlog)| {
                Some((
                    self.stuck_owner(backlog, stall_max)?,
                    backlog.source.destination.name.clone(),
                ))
            })
            .collect();
        for (id, topic) in stuck {
            self.end_connection(id, Seen::Unknown);
            let reason = Some(Refusal::StuckSubscriber(topic));
            self.post(id, self.connections[&id].gate, Event::Closed(reason));
        }
    }

    /// The connection of a non-durable subscriber that has stopped consuming.
    fn stuck_owner(&self, backlog: &Backlog, stall_max: Duration) -> Option<ConnectionId> {
        let Kind::Subscriber(owner, consumer) = backlog.kind else { return None };
        let outbox = &self.connections[&owner].outbox;
        let mut progress_at = backlog.progress_at.max(outbox.held_up_at(self.now));
        if self.consumers[&consumer].has_room() && !backlog.entries.is_empty() {
            // Only its output holds it back, so reading any of that is progress.
            progress_at = progress_at.max(outbox.written_at);
        }
        (self.now - progress_at >= stall_max).then_some(owner)
    }
}
