//! Publishing: a message joins every backlog that its destination feeds, in one record.

use refmq_terms::stored::Record;
use smallvec::SmallVec;

use crate::{
    Address, Core, Field, Head, Message, MessageBuilder, Value,
    backlog::{BacklogKey, Entry, Kind, Residence},
};

/// The queue that rejected persistent messages move to.
pub const DEAD_LETTER_QUEUE: &str = "ActiveMQ.DLQ";

impl Core {
    /// Publishes a message that has been admitted. This cannot fail.
    pub(crate) fn publish(&mut self, message: &Message) {
        let Head { destination, persistent, .. } = message.head();
        let mut targets = SmallVec::<[BacklogKey; 16]>::from(self.backlogs.fed_by(destination));
        if let (Address::Queue(name), []) = (destination, &targets[..]) {
            targets.push(self.backlogs.insert(Kind::Queue, name.into()));
        }
        if persistent {
            // Even with no backlog to store it in: the removal of the last one may not be durable.
            self.ledger.rely();
        }
        let sequence = self.ledger.next_sequence();
        let payload = message.payload();
        let payload_bytes = payload.len().try_into().expect("a message's size is limited");
        let mut backlogs = SmallVec::new();
        for key in targets {
            let residence = if self.backlogs[key].pins(persistent) {
                Residence::Pinned
            } else {
                self.declare(key);
                backlogs.extend(self.backlogs[key].stored_as);
                Residence::Cached
            };
            let entry = Entry {
                message: sequence,
                payload_bytes,
                redeliveries: 0,
                residence,
                marked: false,
            };
            self.bodies.insert(&entry, message);
            self.backlogs[key].push(entry, self.now);
            self.entry_count += 1;
            self.touch(key);
        }
        if !backlogs.is_empty() {
            self.ledger.write(Record::Add {
                message: sequence,
                backlogs,
                payload: payload.clone(),
            });
        }
    }

    /// Publishes a copy of a rejected message as a dead letter, if it is persistent.
    /// A rejected dead letter keeps its first destination, and goes to the back of the queue.
    pub(crate) fn dead_letter(&mut self, message: &Message) {
        let (head, fields, body) = message.parts();
        if !head.persistent {
            return;
        }
        let destination = Address::Queue(DEAD_LETTER_QUEUE);
        let mut builder = MessageBuilder::default();
        for field in fields {
            builder.field(field);
        }
        if head.destination != destination {
            builder.field(Field::OriginalDestination(head.destination));
        }
        if head.expires_ms != 0 {
            let expires_ms = head.expires_ms.try_into().unwrap_or(i64::MAX);
            builder.field(Field::Property("originalExpiration", Value::Long(expires_ms)));
        }
        self.publish(&builder.build(&Head { destination, expires_ms: 0, ..head }, body));
    }
}
