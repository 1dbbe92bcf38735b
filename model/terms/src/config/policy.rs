//! `destinationPolicy`: how each queue and topic behaves.

use std::time::Duration;

use super::{DestinationMap, SystemUsage, WhenFull};
use crate::{Destination, DestinationKind};

/// A `policyMap`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicyMap {
    /// `policyEntries`.
    pub entries: DestinationMap<Policy>,
    /// The entry with `tempQueue="true"`.
    pub temporary_queue: Option<Policy>,
    /// The entry with `tempTopic="true"`.
    pub temporary_topic: Option<Policy>,
    /// `defaultEntry`, for a destination that no entry matches.
    pub default: Policy,
}

impl PolicyMap {
    /// The policy of a destination that is not temporary. This scans the entries: ask once for
    /// each destination.
    pub fn get(&self, destination: &Destination) -> &Policy {
        self.entries.get(destination).unwrap_or(&self.default)
    }

    /// The policy of temporary destinations, which no pattern matches.
    pub fn temporary(&self, kind: DestinationKind) -> &Policy {
        let entry = match kind {
            DestinationKind::Queue => &self.temporary_queue,
            DestinationKind::Topic => &self.temporary_topic,
        };
        entry.as_ref().unwrap_or(&self.default)
    }
}

/// A `policyEntry`.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// `producerFlowControl`: whether a memory limit holds producers back. The limits of the store
    /// and of temporary space always do.
    pub producer_flow_control: bool,
    /// `memoryLimit`, for each destination. With `None`, only `memoryUsage` applies.
    pub memory_limit_bytes: Option<u64>,
    /// `cursorMemoryHighWaterMark`: the share of the memory limit at which a cursor pages.
    pub cursor_high_water_percent: u32,
    /// The entry's own `sendFailIfNoSpace` settings. See [`Policy::when_full`].
    pub when_full: Option<WhenFull>,
    /// `pendingQueuePolicy`.
    pub queue_cursor: Cursor,
    /// `pendingSubscriberPolicy`, for non-durable topic subscribers. With `None`, their messages
    /// go to temporary space when the broker's memory is short, but `memoryLimit` holds publishers back.
    pub subscriber_cursor: Option<Cursor>,
    /// `pendingDurableSubscriberPolicy`.
    pub durable_cursor: Cursor,
    /// `pendingMessageLimitStrategy`, for non-durable topic subscribers.
    pub pending_limit: Option<PendingLimit>,
    /// `prioritizedMessages`: dispatch by `JMSPriority`, and in order within one priority.
    pub prioritized_messages: bool,
    /// The prefetch of a consumer that asks for none in particular.
    pub prefetch: Prefetch,
    /// `deadLetterStrategy`.
    pub dead_letters: DeadLetterStrategy,
    /// `expireMessagesPeriod`. With `None`, a message expires only when its turn comes.
    pub expiry_period: Option<Duration>,
    /// `allConsumersExclusiveByDefault`.
    pub all_consumers_exclusive: bool,
    /// `strictOrderDispatch`: fill one consumer's prefetch before turning to the next.
    pub strict_order_dispatch: bool,
    /// `useConsumerPriority`.
    pub use_consumer_priority: bool,
    /// `inactiveTimeoutBeforeGC`, under `gcInactiveDestinations`: a destination that is empty and
    /// unused for this long is removed by the broker's next purge.
    pub inactive_timeout: Option<Duration>,
}

impl Policy {
    /// What happens to a send that finds no space.
    pub fn when_full(&self, usage: &SystemUsage) -> WhenFull {
        self.when_full.unwrap_or(usage.when_full)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            producer_flow_control: true,
            memory_limit_bytes: None,
            cursor_high_water_percent: 70,
            when_full: None,
            queue_cursor: Cursor::Store,
            subscriber_cursor: None,
            durable_cursor: Cursor::Store,
            pending_limit: None,
            prioritized_messages: false,
            prefetch: Prefetch::default(),
            dead_letters: DeadLetterStrategy::default(),
            expiry_period: Some(Duration::from_secs(30)),
            all_consumers_exclusive: false,
            strict_order_dispatch: false,
            use_consumer_priority: true,
            inactive_timeout: None,
        }
    }
}

/// Where waiting messages go once their share of memory is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cursor {
    /// `vmCursor`, `vmQueueCursor`, `vmDurableCursor`: they stay in memory.
    Memory,
    /// `fileCursor`, `fileQueueCursor`, `fileDurableSubscriberCursor`: to temporary space.
    File,
    /// `storeCursor`, `storeDurableSubscriberCursor`: persistent ones are read back from the
    /// store, and the rest go to temporary space.
    Store,
}

impl Cursor {
    /// Whether messages may leave memory.
    pub fn pages(self) -> bool {
        self != Self::Memory
    }
}

/// How many messages may wait for a slow subscriber, beyond its prefetch, before the oldest goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PendingLimit {
    /// `constantPendingMessageLimitStrategy`.
    Constant(u32),
    /// `prefetchRatePendingMessageLimitStrategy`: this multiple of the prefetch.
    PrefetchRate(f64),
}

impl PendingLimit {
    /// The limit for a subscriber with this prefetch.
    pub fn messages(self, prefetch: u32) -> u32 {
        match self {
            Self::Constant(limit) => limit,
            Self::PrefetchRate(multiplier) => (f64::from(prefetch) * multiplier) as u32,
        }
    }
}

/// The prefetch of each kind of consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefetch {
    /// `queuePrefetch`.
    pub queue: u32,
    /// `queueBrowserPrefetch`.
    pub browser: u32,
    /// `topicPrefetch`.
    pub topic: u32,
    /// `durableTopicPrefetch`.
    pub durable: u32,
}

impl Default for Prefetch {
    fn default() -> Self {
        Self { queue: 1000, browser: 500, topic: 32_767, durable: 100 }
    }
}

/// What becomes of a message that is rejected or expires.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetterStrategy {
    /// Where it goes.
    pub target: DeadLetterTarget,
    /// `processExpired`. If false, expired messages are discarded.
    pub process_expired: bool,
    /// `processNonPersistent`. If false, non-persistent messages are discarded.
    pub process_non_persistent: bool,
    /// `expiration`: the time to live of a dead letter.
    pub expiration: Option<Duration>,
}

impl Default for DeadLetterStrategy {
    fn default() -> Self {
        Self {
            target: DeadLetterTarget::Shared(Destination::queue("ActiveMQ.DLQ")),
            process_expired: true,
            process_non_persistent: false,
            expiration: None,
        }
    }
}

/// Where dead letters go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeadLetterTarget {
    /// `sharedDeadLetterStrategy`.
    Shared(Destination),
    /// `individualDeadLetterStrategy`.
    Individual(IndividualDeadLetters),
    /// `discarding`.
    Discard,
}

impl DeadLetterTarget {
    /// Where a dead letter from `origin` goes. `durable` is the client id and name of the durable
    /// subscription that gave up on it, if one did.
    pub fn destination(
        &self,
        origin: &Destination,
        durable: Option<(&str, &str)>,
    ) -> Option<Destination> {
        let names = match self {
            Self::Shared(destination) => return Some(destination.clone()),
            Self::Individual(names) => names,
            Self::Discard => return None,
        };
        let (prefix, suffix, kind) = match origin.kind {
            DestinationKind::Queue => (&names.queue_prefix, &names.queue_suffix, names.queue_kind),
            DestinationKind::Topic => (&names.topic_prefix, &names.topic_suffix, names.topic_kind),
        };
        let subscriber = durable
            .filter(|_| names.per_durable_subscriber)
            .map_or_else(String::new, |(client, name)| format!(".{client}:{name}"));
        let name = format!("{prefix}{}{subscriber}{suffix}", origin.name);
        Some(Destination { kind, name: name.into() })
    }
}

/// How a destination's own dead-letter destination is named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndividualDeadLetters {
    /// `queuePrefix`.
    pub queue_prefix: String,
    /// `queueSuffix`.
    pub queue_suffix: String,
    /// `useQueueForQueueMessages`.
    pub queue_kind: DestinationKind,
    /// `topicPrefix`.
    pub topic_prefix: String,
    /// `topicSuffix`.
    pub topic_suffix: String,
    /// `useQueueForTopicMessages`.
    pub topic_kind: DestinationKind,
    /// `destinationPerDurableSubscriber`.
    pub per_durable_subscriber: bool,
}

impl Default for IndividualDeadLetters {
    fn default() -> Self {
        Self {
            queue_prefix: "ActiveMQ.DLQ.Queue.".into(),
            queue_suffix: String::new(),
            queue_kind: DestinationKind::Queue,
            topic_prefix: "ActiveMQ.DLQ.Topic.".into(),
            topic_suffix: String::new(),
            topic_kind: DestinationKind::Queue,
            per_durable_subscriber: false,
        }
    }
}
