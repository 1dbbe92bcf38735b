//! Why a send hangs, and whether the limits fit together.

use std::collections::BTreeMap;

use refmq_terms::DestinationKind;
use refmq_terms::config::{Cursor, StoreChoice, WhenFull};
use refmq_terms::wildcard::Pattern;

use crate::Rule;
use crate::element::Element;
use crate::finding::Draft;
use crate::read::{Reading, policy::Entry};
use crate::values::show_size;

/// A wildcard's limit is worth a warning if no more than this many destinations fill memory.
const FEW: u64 = 32;
/// The length of a file of ActiveMQ's temporary store.
const TEMP_FILE_BYTES: u64 = 32 << 20;

pub(super) fn check(reading: &Reading<'_>, drafts: &mut Vec<Draft>) {
    let usage = reading.element.one("systemUsage", "systemUsage");
    drafts.extend(send_hangs(reading, usage));
    drafts.extend(reading.entries.iter().filter_map(unbounded));
    if reading.element.flag("adjustUsageLimits") == Some(false) {
        let span = reading.element.span_of("adjustUsageLimits");
        let fixed = Rule::DiskLimitFixed.at(span, "disk limits are not lowered to fit the disk");
        drafts.push(fixed.fix("keep `storeUsage` and `tempUsage` below the free space"));
    }
    if let Some(usage) = usage {
        disk_limits(reading, usage, drafts);
    }
    // A share of the heap is not known from the file.
    let memory = usage.and_then(|usage| usage.one("memoryUsage", "memoryUsage"));
    let known =
        memory.map_or(!reading.element.sets("systemUsage"), |it| !it.sets("percentOfJvmHeap"));
    if let Some(total) = reading.config.usage.memory_bytes.filter(|_| known) {
        let see = |draft: Draft| match memory {
            Some(memory) => draft.see(memory.span_of("limit"), "what all destinations share"),
            None => draft,
        };
        match exceeds(reading, total) {
            Some(draft) => drafts.push(see(draft)),
            None => {
                drafts.extend(reading.entries.iter().filter_map(|it| shared(it, total)).map(see))
            }
        }
    }
}

fn send_hangs(reading: &Reading<'_>, usage: Option<&Element>) -> Option<Draft> {
    let Reading { element: broker, config, entries, .. } = reading;
    let waits = |entry: &Entry<'_>| entry.policy.when_full(&config.usage) == WhenFull::Wait;
    let covered =
        |all: Pattern| entries.iter().any(|it| it.is_default || it.patterns.contains(&all));
    let unlisted_wait = config.usage.when_full == WhenFull::Wait
        && !(covered(Pattern::queue(">")) && covered(Pattern::topic(">")));
    let limits = [config.usage.memory_bytes, config.usage.store_bytes, config.usage.temp_bytes];
    let limited = limits.iter().any(Option::is_some)
        || entries.iter().any(|entry| entry.policy.memory_limit_bytes.is_some());
    let hidden = broker.hides("systemUsage")
        || usage.is_some_and(|it| {
            it.hides("sendFailIfNoSpace") || it.hides("sendFailIfNoSpaceAfterTimeout")
        });
    (limited && !hidden && (unlisted_wait || entries.iter().any(waits))).then(|| {
        Rule::SendHangs
            .at(
                &usage.unwrap_or(broker).span,
                "a send that finds memory or disk full waits without end",
            )
            .fix(r#"set sendFailIfNoSpaceAfterTimeout="30000" on the inner `<systemUsage>`"#)
    })
}

/// Whether the entry keeps the backlog of one of its destinations in memory.
fn stays_in_memory(Entry { policy, patterns, .. }: &Entry<'_>) -> bool {
    let has = |kind| patterns.is_empty() || patterns.iter().any(|pattern| pattern.kind == kind);
    let subscriber =
        policy.subscriber_cursor == Some(Cursor::Memory) && policy.pending_limit.is_none();
    (has(DestinationKind::Queue) && policy.queue_cursor == Cursor::Memory)
        || (has(DestinationKind::Topic) && (subscriber || policy.durable_cursor == Cursor::Memory))
}

fn unbounded(entry: &Entry<'_>) -> Option<Draft> {
    (!entry.policy.producer_flow_control && stays_in_memory(entry)).then(|| {
        Rule::UnboundedMemory
            .at(
                entry.element.span_of("producerFlowControl"),
                "flow control is off, and the cursor keeps messages in memory",
            )
            .fix("turn flow control on, or use a file or store cursor")
    })
}

/// Counts one destination for each pattern, which is the least that the entries are there for.
fn exceeds(reading: &Reading<'_>, total: u64) -> Option<Draft> {
    let map = &reading.config.policies.entries;
    let mut limits = BTreeMap::new();
    for (pattern, policy) in &map.entries {
        let limit = limits.entry(pattern.clone()).or_insert(0);
        *limit = policy.memory_limit_bytes.unwrap_or(0).max(*limit);
    }
    let default = reading.config.policies.default.memory_limit_bytes;
    let sum = limits.values().fold(default.unwrap_or(0), |sum, &limit| sum.saturating_add(limit));
    let largest =
        reading.entries.iter().rev().max_by_key(|entry| entry.policy.memory_limit_bytes)?;
    (sum > total).then(|| {
        let (sum, total) = (show_size(sum), show_size(total));
        let message = format!(
            "one destination for each entry may take {sum} in all, but `memoryUsage` is {total}"
        );
        Rule::LimitsExceedMemory
            .at(largest.element.span_of("memoryLimit"), message)
            .fix("lower `memoryLimit`, or raise `memoryUsage`")
    })
}

fn shared(entry: &Entry<'_>, total: u64) -> Option<Draft> {
    let limit = entry.policy.memory_limit_bytes?;
    let count = total.div_ceil(limit);
    let many = entry.is_default || entry.patterns.iter().any(Pattern::is_wildcard);
    (many && (count <= FEW || stays_in_memory(entry))).then(|| {
        let (limit, total) = (show_size(limit), show_size(total));
        let message =
            format!("{count} destinations at {limit} each fill the {total} of `memoryUsage`");
        Rule::SharedMemory
            .at(entry.element.span_of("memoryLimit"), message)
            .fix("keep `memoryLimit` times the number of destinations below `memoryUsage`")
    })
}

fn disk_limits(reading: &Reading<'_>, usage: &Element, drafts: &mut Vec<Draft>) {
    let StoreChoice::Journal(journal) = &reading.config.store else { return };
    let broker = reading.element;
    let kahadb = match broker.beans("persistenceAdapter").next() {
        Some(adapter) => adapter.is("kahaDB") && !adapter.hides("journalMaxFileLength"),
        None => !broker.sets("persistenceAdapter") && !broker.sets("persistenceFactory"),
    };
    let limits = &reading.config.usage;
    for (name, limit, file_bytes) in [
        ("storeUsage", limits.store_bytes.filter(|_| kahadb), u64::from(journal.segment_bytes)),
        ("tempUsage", limits.temp_bytes.filter(|_| !broker.sets("tempDataStore")), TEMP_FILE_BYTES),
    ] {
        if let Some(element) = usage.one(name, name)
            && limit.is_some_and(|limit| limit < file_bytes)
        {
            let message = format!("`{name}` is less than one file of {}", show_size(file_bytes));
            let small = Rule::DiskLimitTooSmall.at(element.span_of("limit"), message);
            drafts.push(small.fix("raise it to several times the length of a file"));
        }
    }
}
