//! Where messages can be lost, why the disk fills, and whether a standby is one.

use refmq_terms::DestinationKind;
use refmq_terms::config::{DeadLetterTarget, PendingLimit, StoreChoice};
use refmq_terms::wildcard::Pattern;

use crate::element::Element;
use crate::finding::Draft;
use crate::read::{Reading, policy::Entry};
use crate::{Rule, values};

/// Attributes that put messages at risk when they have this value: the rule, the element (or any),
/// the attribute, the value, and the value that is safe.
const RISKS: [(Rule, &str, &str, &str, &str); 15] = [
    (Rule::NotPersistent, "broker", "persistent", "false", "true"),
    (Rule::NotPersistent, "forcePersistencyModeBrokerPlugin", "persistenceFlag", "false", "true"),
    (Rule::DeletedOnStart, "broker", "deleteAllMessagesOnStartup", "true", "false"),
    (Rule::Unsynced, "kahaDB", "enableJournalDiskSyncs", "false", "true"),
    (Rule::Unsynced, "kahaDB", "journalDiskSyncStrategy", "periodic", "always"),
    (Rule::Unsynced, "kahaDB", "journalDiskSyncStrategy", "never", "always"),
    (Rule::Unsynced, "amqPersistenceAdapter", "syncOnWrite", "false", "true"),
    (Rule::Unsynced, "levelDB", "sync", "false", "true"),
    (Rule::Unsynced, "replicatedLevelDB", "sync", "local_mem", "quorum_disk"),
    (Rule::Discarded, "redeliveryPlugin", "sendToDlqIfMaxRetriesExceeded", "false", "true"),
    (Rule::Discarded, "redeliveryPlugin", "fallbackToDeadLetter", "false", "true"),
    (Rule::NoLock, "", "useDatabaseLock", "false", "true"),
    (Rule::NoLock, "", "useLock", "false", "true"),
    (Rule::NoLock, "amqPersistenceAdapter", "disableLocking", "true", "false"),
    (Rule::NoReplica, "replicatedLevelDB", "replicas", "1", "3"),
];

pub(super) fn check(reading: &Reading<'_>, drafts: &mut Vec<Draft>) {
    for element in reading.element.descendants() {
        risks(element, drafts);
    }
    drafts.extend(reading.entries.iter().filter_map(slow_subscriber));
    if reading.config.store != StoreChoice::None {
        drafts.extend(dead_letters_stay(reading));
        drafts.extend(offline_subscribers(reading));
    }
}

fn risks(element: &Element, drafts: &mut Vec<Draft>) {
    for (rule, owner, name, risky, safe) in RISKS {
        let value = element.written(name).trim();
        let is_risky = value.eq_ignore_ascii_case(risky)
            || values::flag(value).is_some_and(|flag| flag.to_string() == risky);
        if is_risky && (owner.is_empty() || element.is(owner)) {
            let risk = rule.at(element.span_of(name), format!("`{name}` is {risky}"));
            let risk = risk.fix(format!(r#"set {name}="{safe}""#));
            drafts.push(match element.beans("persistenceAdapter").next() {
                Some(store) if name == "persistent" => {
                    risk.see(&store.span, "this store is not used")
                }
                _ => risk,
            });
        }
    }
    let (rule, message, fix) = match element.name.as_str() {
        "memoryPersistenceAdapter" => {
            (Rule::NotPersistent, "the store is in memory", "use `<kahaDB>`")
        }
        "discarding" | "discardingDLQBrokerPlugin" => (
            Rule::Discarded,
            "dead letters are discarded",
            r#"to drop only expired messages, use a strategy with processExpired="false""#,
        ),
        _ => return,
    };
    drafts.push(rule.at(&element.span, message).fix(fix));
}

fn slow_subscriber(entry: &Entry<'_>) -> Option<Draft> {
    let limit = match entry.policy.pending_limit? {
        PendingLimit::Constant(limit) => format!("{limit} messages"),
        PendingLimit::PrefetchRate(multiplier) => format!("{multiplier} times its prefetch"),
    };
    let topics =
        entry.is_default || entry.patterns.iter().any(|it| it.kind == DestinationKind::Topic);
    let strategy = entry.element.beans("pendingMessageLimitStrategy").next()?;
    topics.then(|| {
        Rule::SlowSubscriber
            .at(&strategy.span, format!("at most {limit} may wait for a topic subscriber"))
            .fix("use a durable subscription or a virtual topic where every message matters")
    })
}

fn dead_letters_stay(reading: &Reading<'_>) -> Option<Draft> {
    let Reading { element: broker, entries, .. } = reading;
    let stays = |entry: &&Entry<'_>| {
        let strategy = &entry.policy.dead_letters;
        strategy.target != DeadLetterTarget::Discard
            && strategy.process_expired
            && strategy.expiration.is_none()
    };
    let all_queues = |it: &&Entry<'_>| it.patterns.contains(&Pattern::queue(">"));
    let general = entries.iter().find(all_queues).or(entries.iter().find(|it| it.is_default));
    let dropped = broker.beans("plugins").any(|plugin| plugin.is("discardingDLQBrokerPlugin"));
    if dropped || broker.hides("destinationPolicy") || general.is_some_and(|entry| !stays(&entry)) {
        return None;
    }
    let span = general
        .map_or(broker.span_of("destinationPolicy"), |it| it.element.span_of("deadLetterStrategy"));
    Some(
        Rule::DeadLettersStay
            .at(span, "dead letters are kept for ever, except non-persistent ones, which by default are dropped")
            .fix(r#"consume the dead-letter queue, or give queue=">" a strategy with processExpired="false""#),
    )
}

fn offline_subscribers(reading: &Reading<'_>) -> Option<Draft> {
    let broker = reading.element;
    let bounded = reading.config.offline_durable_timeout.is_some()
        || broker.hides("offlineDurableSubscriberTimeout")
        || broker.flag("rejectDurableConsumers") == Some(true);
    (!bounded).then(|| {
        Rule::OfflineSubscribers
            .at(&broker.span, "offline durable subscribers never time out")
            .fix("set `offlineDurableSubscriberTimeout` on `<broker>`, in milliseconds")
    })
}
