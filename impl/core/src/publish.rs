//! Publishing: a message joins every backlog that its destination feeds, in one record.
//!
//! A send that reaches several destinations becomes a message for each, all in one batch.

use refmq_terms::{ConnectionId, stored::Record};
use smallvec::SmallVec;

use crate::{
    Address, Core, Field, Head, Message, MessageBuilder,
    backlog::{Backlog, Kind},
    entry::{Entry, MESSAGE_OVERHEAD_BYTES, Residence, sequence_bits},
};

impl Message {
    pub(crate) fn footprint(&self) -> u64 {
        self.payload().len() as u64 + MESSAGE_OVERHEAD_BYTES
    }

    /// A copy for another destination. A dead letter keeps the one where it failed.
    fn forwarded_to(&self, destination: Address<'_>) -> Self {
        let (head, fields, body) = self.parts();
        let (mut builder, mut has_origin) = (MessageBuilder::default(), false);
        for field in fields {
            has_origin |= matches!(field, Field::OriginalDestination(_));
            builder.field(field);
        }
        if !has_origin {
            builder.field(Field::OriginalDestination(head.destination));
        }
        builder.build(&Head { destination, ..head }, body)
    }
}

impl Core {
    /// Publishes a message that has been admitted, or that the broker has made. This cannot fail.
    pub(crate) fn publish(&mut self, message: &Message, producer: Option<ConnectionId>) {
        let (head, mut fields, _) = message.parts();
        let has_group = fields.any(|field| matches!(field, Field::Group(..)));
        if head.persistent {
            // Even with no backlog to store it in: the removal of the last one may not be durable.
            self.ledger.rely();
        }
        let Some(route) = self.route(message, head.destination) else {
            return self.enqueue(message, &head, has_group, producer);
        };
        if self.settings.config.authorization.is_some() {
            for passed in route.visited.iter().map(|address| address.get()) {
                match passed {
                    Address::Queue(_) => _ = self.queue(passed),
                    Address::Topic(_) => self.use_topic(passed),
                    _ => {}
                }
            }
        }
        for leg in route.legs {
            if leg.get() == head.destination {
                self.enqueue(message, &head, has_group, producer);
            } else {
                let copy = message.forwarded_to(leg.get());
                self.enqueue(&copy, &copy.head(), has_group, producer);
            }
        }
    }

    /// Whether a backlog takes a message that is sent to its destination.
    pub(crate) fn takes(
        &self,
        backlog: &Backlog,
        message: &Message,
        producer: Option<ConnectionId>,
    ) -> bool {
        let is_local = |producer| match &backlog.kind {
            Kind::Queue => false,
            Kind::Subscriber(owner, _) => *owner == producer,
            Kind::Durable(name) => {
                self.connections[&producer].client_id.as_ref() == Some(&name.client_id)
            }
        };
        !(backlog.filter.no_local && producer.is_some_and(is_local))
            && backlog.filter.selects(message)
    }

    fn enqueue(
        &mut self,
        message: &Message,
        head: &Head<'_>,
        has_group: bool,
        producer: Option<ConnectionId>,
    ) {
        let to = head.destination;
        if to.is_temporary() && self.owner(to).is_err() {
            // It was sent in a transaction, and goes the way of its deleted destination.
            return;
        }
        let mut targets = self.backlogs.fed_by(to);
        if !to.is_queue() {
            self.use_topic(to);
            targets.retain(|key| self.takes(&self.backlogs[*key], message, producer));
        } else if targets.is_empty() {
            targets.push(self.queue(to));
        }
        let sequence = self.ledger.next_sequence(sequence_bits(head));
        let payload = message.payload();
        let payload_bytes = payload.len().try_into().expect("a message's size is limited");
        let mut backlogs = SmallVec::new();
        for key in targets {
            let Backlog { allowance, total_bytes, .. } = self.backlogs[key];
            let mut residence = Residence::Volatile;
            if head.persistent && allowance.stores {
                self.declare(key);
                backlogs.extend(self.backlogs[key].stored_as);
                // A dead letter or a large commit may find no room, and then waits in the store.
                let has_room = total_bytes < allowance.limit_bytes && !self.bodies.is_memory_full();
                residence = if has_room && !allowance.pages {
                    Residence::Pinned
                } else {
                    Residence::Cached
                };
            }
            let entry = Entry {
                message: sequence,
                payload_bytes,
                redeliveries: 0,
                residence,
                marked: false,
            };
            self.bodies.insert(&entry, message);
            let backlog = &mut self.backlogs[key];
            if backlog.entries.is_empty() {
                backlog.progress_at = self.now;
            }
            backlog.total_bytes += entry.footprint();
            if residence == Residence::Volatile {
                backlog.volatile_bytes += entry.footprint();
            }
            backlog.appended = true;
            backlog.may_have_groups |= has_group;
            let rank = backlog.insert(entry, head.expires_ms);
            backlog.fresh.push(rank);
            self.entry_count += 1;
            self.touch(key);
        }
        if !backlogs.is_empty() {
            self.bodies.count_stored(sequence, message.footprint(), backlogs.len() as u32);
            self.ledger.write(Record::Add {
                message: sequence,
                backlogs,
                payload: payload.clone(),
            });
        }
    }
}
