//! The commands of the script language that change the settings. Each restarts the broker.
//!
//! | Command | Meaning |
//! |---|---|
//! | `limit NAME VALUE` | One of the [`Limits`](refmq_core::Limits), or `memory`, `store`, `temp` |
//! | `set configured`, `set no-store` | As a file with no settings, or `persistent="false"` |
//! | `set fail MS` | `sendFailIfNoSpace`, after this long |
//! | `set policy PATTERN WORD...` | A `policyEntry`. See [`policy`] |
//! | `set redelivery [max=N] [discard]` | `redeliveryPlugin`, from 1 s and doubling |
//! | `set composite FROM [copy] [fallback] TO[?SELECTOR]...` | A composite destination |
//! | `set virtual NAME PREFIX [postfix=P] [aware]` | A virtual topic, in place of the default |
//! | `set user NAME`, `set anonymous` | A user whose password and group are its name |
//! | `set grant PATTERN\|temporary GROUP RIGHT...` | An authorization entry |
//! | `set exists DESTINATION`, `set purge MS`, `set offline MS` | |

use std::time::Duration;

use refmq_core::Settings;
use refmq_terms::{Destination, config::*, wildcard::Pattern};

use crate::bench::Words;

pub fn limit(settings: &mut Settings, name: &str, value: usize) {
    let (limits, usage) = (&mut settings.limits, &mut settings.config.usage);
    match name {
        "name" => limits.name_size_max_bytes = value,
        "message" => limits.message_size_max_bytes = value as u32,
        "sessions" => limits.sessions_max = value,
        "consumers" => limits.consumers_max = value,
        "transactions" => limits.transactions_max = value,
        "backlogs" => limits.backlogs_max = value,
        "entries" => limits.entries_max = value,
        "attachments" => limits.attachments_max = value,
        "temporaries" => limits.temporaries_max = value,
        "groups" => limits.groups_max = value,
        "copies" => limits.copies_max_bytes = value,
        "transaction" => limits.transaction_size_max_bytes = value,
        "unsynced" => limits.unsynced_max_bytes = value,
        "cache" => limits.cache_max_bytes = value,
        "parked" => limits.parked_max_bytes = value,
        "memory" => usage.memory_bytes = Some(value as u64),
        "store" => usage.store_bytes = Some(value as u64),
        "temp" => usage.temp_bytes = Some(value as u64),
        _ => panic!("{name} is no limit"),
    }
}

fn milliseconds(text: &str) -> Duration {
    Duration::from_millis(text.parse().unwrap())
}

fn pattern(text: &str) -> Pattern {
    Pattern::from(&text.parse::<Destination>().unwrap())
}

pub fn set(settings: &mut Settings, words: &Words<'_>) {
    let config = &mut settings.config;
    match words.0[1..] {
        ["configured"] => *settings = BrokerConfig::default().into(),
        ["no-store"] => config.store = StoreChoice::None,
        ["fail", "0"] => config.usage.when_full = WhenFull::Fail,
        ["fail", ms] => config.usage.when_full = WhenFull::FailAfter(milliseconds(ms)),
        ["policy", name, ..] => {
            config.policies.entries.entries.insert(0, (pattern(name), policy(words)));
        }
        ["redelivery", ..] => {
            let redeliveries_max = words.number("max").map(|count| count as u32);
            let policy =
                RedeliveryPolicy { redeliveries_max, back_off: Some(2.0), ..Default::default() };
            let (default, dead_letter_when_exhausted) = (Some(policy), !words.has("discard"));
            config.redelivery =
                Some(Redelivery { default, dead_letter_when_exhausted, ..Default::default() });
        }
        ["composite", from, ref rest @ ..] => {
            let forward = |word: &&str| {
                let (to, selector) =
                    word.split_once('?').map_or((*word, None), |(a, b)| (a, Some(b.into())));
                Some(Forward { destination: to.parse().ok()?, selector })
            };
            config.virtual_destinations.push(VirtualDestination::Composite(Composite {
                from: pattern(from),
                forward_to: rest.iter().filter_map(forward).collect(),
                forward_only: !words.has("copy"),
                send_when_not_matched: words.has("fallback"),
            }));
        }
        ["virtual", name, prefix, ..] => {
            let (name, prefix, selector_aware) = (name.into(), prefix.into(), words.has("aware"));
            let postfix = words.text("postfix").unwrap_or_default().into();
            config.virtual_destinations = vec![VirtualDestination::Topic(VirtualTopic {
                name,
                prefix,
                postfix,
                selector_aware,
            })];
        }
        ["user", name] => {
            let user = User {
                name: name.into(),
                password: Password::new(name),
                groups: vec![name.into()],
            };
            config.authentication.get_or_insert_default().users.push(user);
        }
        ["anonymous"] => {
            config.authentication.get_or_insert_default().anonymous_group = Some("guest".into())
        }
        ["grant", on, group, ..] => {
            let holders =
                |right| Vec::from_iter(words.0[4..].contains(&right).then(|| group.into()));
            let access =
                Access { read: holders("read"), write: holders("write"), admin: holders("admin") };
            let plugin = config.authorization.get_or_insert_default();
            match on {
                "temporary" => plugin.temporary = Some(access),
                _ => plugin.entries.push((pattern(on), access)),
            }
        }
        ["exists", name] => config.destinations.push(name.parse().unwrap()),
        ["purge", ms] => config.destination_purge_period = Some(milliseconds(ms)),
        ["offline", ms] => {
            config.offline_durable_timeout = Some(milliseconds(ms));
            config.offline_durable_period = Duration::from_secs(1);
        }
        _ => panic!("{:?} is no setting", words.0),
    }
}

fn policy(words: &Words<'_>) -> Policy {
    let cursor = if words.has("vm") { Cursor::Memory } else { Cursor::File };
    let target = match words.text("dead") {
        None => DeadLetterStrategy::default().target,
        Some("discard") => DeadLetterTarget::Discard,
        Some("individual") => DeadLetterTarget::Individual(IndividualDeadLetters {
            per_durable_subscriber: true,
            ..Default::default()
        }),
        Some(shared) => DeadLetterTarget::Shared(shared.parse().unwrap()),
    };
    Policy {
        producer_flow_control: !words.has("no-flow-control"),
        memory_limit_bytes: words.number("memory"),
        queue_cursor: cursor,
        subscriber_cursor: (words.has("vm") || words.has("file")).then_some(cursor),
        durable_cursor: cursor,
        pending_limit: words.number("pending").map(|count| PendingLimit::Constant(count as u32)),
        prioritized_messages: words.has("prioritized"),
        prefetch: Prefetch {
            queue: words.number("prefetch").unwrap_or(1000) as u32,
            ..Default::default()
        },
        dead_letters: DeadLetterStrategy {
            target,
            process_expired: !words.has("no-expired"),
            process_non_persistent: words.has("non-persistent"),
            expiration: words.text("dead-ttl").map(milliseconds),
        },
        expiry_period: Policy::default().expiry_period.filter(|_| !words.has("no-sweep")),
        all_consumers_exclusive: words.has("exclusive"),
        strict_order_dispatch: words.has("strict"),
        use_consumer_priority: !words.has("no-consumer-priority"),
        inactive_timeout: words.text("inactive").map(milliseconds),
        ..Policy::default()
    }
}
