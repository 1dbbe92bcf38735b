//! `destinationPolicy` and `redeliveryPlugin`.

use std::time::Duration;

use refmq_terms::config::{
    Cursor, DeadLetterStrategy, DeadLetterTarget, IndividualDeadLetters, PendingLimit, Policy,
    PolicyMap, Prefetch, Redelivery, RedeliveryPolicy,
};
use refmq_terms::wildcard::Pattern;
use refmq_terms::{Destination, DestinationKind};

use super::destinations::{self, Target};
use crate::element::{Element, Mark};
use crate::values;

/// A `policyEntry`, and what was made of it.
pub(crate) struct Entry<'a> {
    pub element: &'a Element,
    /// Empty for the default entry, for temporary destinations, and where the name is unknown.
    pub patterns: Vec<Pattern>,
    pub is_default: bool,
    pub policy: Policy,
}

pub(super) fn map<'a>(broker: &'a Element, usage: Option<&Element>) -> (PolicyMap, Vec<Entry<'a>>) {
    let (mut map, mut entries) = (PolicyMap::default(), Vec::new());
    let Some(element) = broker.one("destinationPolicy", "policyMap") else { return (map, entries) };
    for element in element.all("policyEntries", "policyEntry") {
        let policy = policy(element, usage);
        let mut patterns = Vec::new();
        match destinations::target(element) {
            Target::Patterns(named) => patterns = named,
            Target::Temporary(DestinationKind::Queue) => map.temporary_queue = Some(policy.clone()),
            Target::Temporary(DestinationKind::Topic) => map.temporary_topic = Some(policy.clone()),
        }
        map.entries.entries.extend(patterns.iter().map(|it| (it.clone(), policy.clone())));
        entries.push(Entry { element, patterns, is_default: false, policy });
    }
    if let Some(element) = element.one("defaultEntry", "policyEntry") {
        // The default entry is for every destination, whichever it names.
        destinations::target(element);
        map.default = policy(element, usage);
        let policy = map.default.clone();
        entries.push(Entry { element, patterns: Vec::new(), is_default: true, policy });
    }
    (map, entries)
}

fn policy(entry: &Element, usage: Option<&Element>) -> Policy {
    let default = Policy::default();
    let flag = |name, default| entry.flag(name).unwrap_or(default);
    let count = |name, default| entry.count(name).unwrap_or(default);
    let cursor = |property| entry.choice(property, cursor);
    let misspelt_timeout = entry.millis("inactiveTimoutBeforeGC");
    let timeout = misspelt_timeout.or(entry.millis("inactiveTimeoutBeforeGC"));
    let fails = entry.sets("sendFailIfNoSpace") || entry.sets("sendFailIfNoSpaceAfterTimeout");
    Policy {
        producer_flow_control: flag("producerFlowControl", default.producer_flow_control),
        memory_limit_bytes: entry.limit("memoryLimit"),
        cursor_high_water_percent: count(
            "cursorMemoryHighWaterMark",
            default.cursor_high_water_percent,
        ),
        when_full: fails.then(|| super::when_full(&[entry, usage.unwrap_or(entry)])),
        queue_cursor: cursor("pendingQueuePolicy").unwrap_or(default.queue_cursor),
        subscriber_cursor: cursor("pendingSubscriberPolicy"),
        durable_cursor: cursor("pendingDurableSubscriberPolicy").unwrap_or(default.durable_cursor),
        pending_limit: entry.choice("pendingMessageLimitStrategy", pending_limit).flatten(),
        prioritized_messages: flag("prioritizedMessages", default.prioritized_messages),
        prefetch: Prefetch {
            queue: count("queuePrefetch", default.prefetch.queue),
            browser: count("queueBrowserPrefetch", default.prefetch.browser),
            topic: count("topicPrefetch", default.prefetch.topic),
            durable: count("durableTopicPrefetch", default.prefetch.durable),
        },
        dead_letters: entry.choice("deadLetterStrategy", dead_letters).unwrap_or_default(),
        expiry_period: entry
            .millis("expireMessagesPeriod")
            .or(default.expiry_period)
            .filter(|period| !period.is_zero()),
        all_consumers_exclusive: flag(
            "allConsumersExclusiveByDefault",
            default.all_consumers_exclusive,
        ),
        strict_order_dispatch: flag("strictOrderDispatch", default.strict_order_dispatch),
        use_consumer_priority: flag("useConsumerPriority", default.use_consumer_priority),
        inactive_timeout: flag("gcInactiveDestinations", false)
            .then_some(timeout.unwrap_or(Duration::from_secs(60))),
    }
}

fn cursor(element: &Element) -> Option<Cursor> {
    match element.name.as_str() {
        "vmCursor" | "vmQueueCursor" | "vmDurableCursor" => Some(Cursor::Memory),
        "fileCursor" | "fileQueueCursor" | "fileDurableSubscriberCursor" => Some(Cursor::File),
        "storeCursor" | "storeDurableSubscriberCursor" => Some(Cursor::Store),
        _ => None,
    }
}

/// A strategy that refmq knows, and its limit unless that is negative.
fn pending_limit(element: &Element) -> Option<Option<PendingLimit>> {
    match element.name.as_str() {
        "constantPendingMessageLimitStrategy" => {
            let limit = element.get("limit", values::integer);
            Some(limit.and_then(|limit| limit.try_into().ok()).map(PendingLimit::Constant))
        }
        "prefetchRatePendingMessageLimitStrategy" => {
            let multiplier = element.factor("multiplier").unwrap_or(0.5);
            Some((multiplier >= 0.0).then_some(PendingLimit::PrefetchRate(multiplier)))
        }
        _ => None,
    }
}

fn dead_letters(element: &Element) -> Option<DeadLetterStrategy> {
    let default = DeadLetterStrategy::default();
    let target = match element.name.as_str() {
        "sharedDeadLetterStrategy" => {
            shared(element).map_or(default.target, DeadLetterTarget::Shared)
        }
        "individualDeadLetterStrategy" => DeadLetterTarget::Individual(individual(element)),
        "discarding" => DeadLetterTarget::Discard,
        _ => return None,
    };
    Some(DeadLetterStrategy {
        target,
        process_expired: element.flag("processExpired").unwrap_or(default.process_expired),
        process_non_persistent: element
            .flag("processNonPersistent")
            .unwrap_or(default.process_non_persistent),
        expiration: element.period("expiration"),
    })
}

fn shared(strategy: &Element) -> Option<Destination> {
    let Some(element) = strategy.beans("deadLetterQueue").next() else {
        let named = |name: &str| name.parse().unwrap_or_else(|_| Destination::queue(name));
        return strategy.get("deadLetterQueue", |name| (!name.is_empty()).then(|| named(name)));
    };
    let mut named = destinations::named(element);
    if named.len() > 1 {
        element.mark.set(Mark::Refused("names more than one dead-letter queue"));
    }
    named.pop()
}

fn individual(element: &Element) -> IndividualDeadLetters {
    let default = IndividualDeadLetters::default();
    let text = |name, default| element.string(name).unwrap_or(default);
    let kind = |name| match element.flag(name) {
        Some(false) => DestinationKind::Topic,
        _ => DestinationKind::Queue,
    };
    IndividualDeadLetters {
        queue_prefix: text("queuePrefix", default.queue_prefix),
        queue_suffix: text("queueSuffix", default.queue_suffix),
        queue_kind: kind("useQueueForQueueMessages"),
        topic_prefix: text("topicPrefix", default.topic_prefix),
        topic_suffix: text("topicSuffix", default.topic_suffix),
        topic_kind: kind("useQueueForTopicMessages"),
        per_durable_subscriber: element.flag("destinationPerDurableSubscriber") == Some(true),
    }
}

pub(super) fn redelivery(broker: &Element) -> Option<Redelivery> {
    let plugin = broker.one("plugins", "redeliveryPlugin")?;
    let mut redelivery = Redelivery {
        fallback_to_dead_letter: plugin.flag("fallbackToDeadLetter") != Some(false),
        dead_letter_when_exhausted: plugin.flag("sendToDlqIfMaxRetriesExceeded") != Some(false),
        ..Redelivery::default()
    };
    if let Some(map) = plugin.one("redeliveryPolicyMap", "redeliveryPolicyMap") {
        for element in map.all("redeliveryPolicyEntries", "redeliveryPolicy") {
            let policy = redelivery_policy(element);
            let patterns = destinations::patterns(element).into_iter();
            redelivery.entries.entries.extend(patterns.map(|pattern| (pattern, policy)));
        }
        redelivery.default = map.one("defaultEntry", "redeliveryPolicy").map(|element| {
            destinations::target(element);
            redelivery_policy(element)
        });
    }
    Some(redelivery)
}

fn redelivery_policy(element: &Element) -> RedeliveryPolicy {
    let default = RedeliveryPolicy::default();
    let multiplier = element.factor("backOffMultiplier").unwrap_or(5.0);
    let redeliveries = element.get("maximumRedeliveries", values::integer);
    RedeliveryPolicy {
        redeliveries_max: redeliveries.map_or(default.redeliveries_max, |it| it.try_into().ok()),
        initial_delay: element.millis("initialRedeliveryDelay").unwrap_or(default.initial_delay),
        delay: element.millis("redeliveryDelay").unwrap_or(default.delay),
        back_off: (element.flag("useExponentialBackOff") == Some(true)).then_some(multiplier),
        delay_max: element.period("maximumRedeliveryDelay"),
    }
}
