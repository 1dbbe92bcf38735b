//! What becomes of a message that is rejected, expires, or has been redelivered too often.
//!
//! Its dead letter is added in the batch that removes it. A dead letter never makes another: one
//! that is rejected or expires is discarded.

use crate::{
    Address, Core, Field, Head, Message, MessageBuilder, Value,
    backlog::{BacklogKey, Kind},
    entry::{Entry, Rank},
};

/// The queue that dead letters go to, unless a policy says otherwise.
pub const DEAD_LETTER_QUEUE: &str = "ActiveMQ.DLQ";

const CAUSE: &str = "dlqDeliveryFailureCause";
const ORIGINAL_EXPIRATION: &str = "originalExpiration";
const ORIGINAL_MODE: &str = "originalDeliveryMode";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Rejected,
    Expired,
    Exhausted,
}

impl Cause {
    fn as_str(self) -> &'static str {
        match self {
            Self::Rejected => "A consumer rejected the message",
            Self::Expired => "Message Expired",
            Self::Exhausted => "The message exceeded the redelivery limit",
        }
    }
}

fn is_dead_letter(message: &Message) -> bool {
    message.fields().any(|field| field == Field::DeadLetter)
}

impl Core {
    /// Whether an entry has come back more often than `redeliveryPlugin` allows.
    pub(crate) fn is_exhausted(&self, key: BacklogKey, entry: &Entry, message: &Message) -> bool {
        let limit = self.backlogs[key].redelivery.and_then(|policy| policy.redeliveries_max);
        limit.is_some_and(|limit| u32::from(entry.redeliveries) > limit) && !is_dead_letter(message)
    }

    /// Delays an entry that its consumer has rejected and let go of, or else buries it.
    pub(crate) fn reject(&mut self, key: BacklogKey, mut entry: Entry, message: &Message) {
        let Some(policy) = self.backlogs[key].redelivery else {
            return self.bury(key, &entry, message, Cause::Rejected);
        };
        let count = u32::from(entry.redeliveries);
        if policy.redeliveries_max.is_some_and(|limit| count >= limit) {
            return self.bury(key, &entry, message, Cause::Exhausted);
        }
        entry.redeliveries = entry.redeliveries.saturating_add(1);
        self.page_out_if_crowded(key, &mut entry);
        let until = self.now.saturating_add(policy.delay_after(count));
        self.backlogs[key]
            .delayed
            .insert((until, entry.message), (entry, message.head().expires_ms));
    }

    pub(crate) fn bury_waiting(
        &mut self,
        key: BacklogKey,
        rank: Rank,
        message: &Message,
        cause: Cause,
    ) {
        let entry = self.backlogs[key].take(rank, message.head().expires_ms);
        self.bury(key, &entry, message, cause);
    }

    /// Ends an entry that is in no list, and publishes its dead letter if it gets one.
    pub(crate) fn bury(&mut self, key: BacklogKey, entry: &Entry, message: &Message, cause: Cause) {
        if let Some(letter) = self.dead_letter(key, message, cause) {
            self.publish(&letter, None);
        }
        self.consume(key, entry);
    }

    fn dead_letter(&self, key: BacklogKey, message: &Message, cause: Cause) -> Option<Message> {
        let (backlog, (head, fields, body)) = (&self.backlogs[key], message.parts());
        let (strategy, plugin) = (&backlog.policy.dead_letters, &self.settings.config.redelivery);
        let is_wanted = match cause {
            // Each of a topic's passing subscribers would add a copy that nobody is owed.
            Cause::Expired => {
                strategy.process_expired && !matches!(backlog.kind, Kind::Subscriber(..))
            }
            Cause::Rejected => plugin.as_ref().is_none_or(|plugin| plugin.fallback_to_dead_letter),
            Cause::Exhausted => plugin.as_ref().is_none_or(|it| it.dead_letter_when_exhausted),
        };
        if !is_wanted
            || !(head.persistent || strategy.process_non_persistent)
            || is_dead_letter(message)
        {
            return None;
        }
        let durable = match &backlog.kind {
            // A client chooses these, and a comma would let it add a destination of its own choice.
            Kind::Durable(name) => {
                Some([&name.client_id, &name.name].map(|it| it.replace(',', "_")))
            }
            _ => None,
        };
        let durable = durable.as_ref().map(|[client_id, name]| (&**client_id, &**name));
        let target = strategy.target.destination(&head.destination.into(), durable)?;
        let destination = Address::from(&target);
        let mut builder = MessageBuilder::default();
        for field in fields {
            match field {
                Field::Property(CAUSE | ORIGINAL_EXPIRATION, _) | Field::OriginalDestination(_) => {
                }
                field => _ = builder.field(field),
            }
        }
        let expired_ms = head.expires_ms.try_into().unwrap_or(i64::MAX);
        builder
            .field(Field::DeadLetter)
            .field(Field::OriginalDestination(head.destination))
            .field(Field::Property(ORIGINAL_EXPIRATION, Value::Long(expired_ms)))
            .field(Field::Property(CAUSE, Value::Text(cause.as_str())));
        if !head.persistent {
            builder.field(Field::Property(ORIGINAL_MODE, Value::Text("NON_PERSISTENT")));
        }
        let expires_ms = strategy.expiration.map_or(0, |time_to_live| {
            self.now.saturating_add(time_to_live).as_millis().try_into().unwrap_or(u64::MAX)
        });
        Some(builder.build(&Head { destination, persistent: true, expires_ms, ..head }, body))
    }
}
