//! Why a policy is ignored.

use std::collections::BTreeSet;

use refmq_terms::wildcard::Pattern;
use refmq_terms::{Destination, DestinationKind};

use crate::Rule;
use crate::element::Element;
use crate::finding::Draft;
use crate::read::{Reading, policy::Entry};
use crate::validate::DESTINATION;

/// The most comparisons of one pattern with another, for one broker.
const COMPARISONS_MAX: usize = 20_000_000;

/// Settings that only one kind of destination reads.
const ONLY_FOR: [(DestinationKind, &[&str]); 2] = [
    (
        DestinationKind::Queue,
        &["pendingQueuePolicy", "queuePrefetch", "allConsumersExclusiveByDefault"],
    ),
    (
        DestinationKind::Topic,
        &[
            "pendingMessageLimitStrategy",
            "pendingSubscriberPolicy",
            "pendingDurableSubscriberPolicy",
            "topicPrefetch",
            "durableTopicPrefetch",
        ],
    ),
];

pub(super) fn check(reading: &Reading<'_>, drafts: &mut Vec<Draft>) {
    let broker = reading.element;
    rivals(reading, drafts);
    for entry in &reading.entries {
        wrong_kind(entry, drafts);
    }
    for element in broker.descendants() {
        if ["policyEntry", "authorizationEntry", "redeliveryPolicy"].iter().any(|it| element.is(it))
        {
            drafts.extend(two_destinations(element));
            drafts.extend(["queue", "topic"].iter().filter_map(|it| literal_wildcard(element, it)));
        }
    }
    let collects = reading.entries.iter().find(|entry| entry.policy.inactive_timeout.is_some());
    if let Some(entry) = collects
        && reading.config.destination_purge_period.is_none()
        && !broker.hides("schedulePeriodForDestinationPurge")
    {
        let message = "`gcInactiveDestinations` is on, but the broker never looks for them";
        drafts.push(
            Rule::NeverPurged
                .at(entry.element.span_of("gcInactiveDestinations"), message)
                .fix(r#"add schedulePeriodForDestinationPurge="10000" to `<broker>`"#),
        );
    }
}

/// Asks, for each two patterns that overlap, which of them wins a destination that both match.
fn rivals(reading: &Reading<'_>, drafts: &mut Vec<Draft>) {
    let map = &reading.config.policies.entries;
    let patterns: Vec<(&Pattern, &Entry<'_>)> = (reading.entries.iter())
        .flat_map(|entry| entry.patterns.iter().map(move |pattern| (pattern, entry)))
        .collect();
    let default = reading.entries.iter().find(|entry| entry.is_default);
    let mut reported = BTreeSet::new();
    let mut report = |draft: Option<Draft>| {
        drafts.extend(draft.filter(|draft| reported.insert((draft.rule, draft.span.start))));
    };
    let mut comparisons = 0;
    for (later, &(pattern, entry)) in patterns.iter().enumerate() {
        for (earlier, &(other_pattern, other)) in patterns[..later].iter().enumerate() {
            comparisons += 1;
            if comparisons > COMPARISONS_MAX {
                let message = "there are too many entries to compare from here on";
                let cut = Rule::NotCompared.at(&entry.element.span, message);
                return report(Some(cut.fix("replace entries that are alike with a wildcard")));
            }
            let Some(both) = pattern.intersection(other_pattern) else { continue };
            let example = example(&both);
            let matching = patterns.iter().filter(|(pattern, _)| pattern.matches(&example)).count();
            comparisons += 2 * patterns.len() + matching * matching;
            let contenders = map.contenders(&example);
            report(match (contenders.contains(&later), contenders.contains(&earlier)) {
                (true, true) => tie(entry, other, &example),
                (true, false) => shadow(entry, other, &example, other_pattern.covers(pattern)),
                (false, true) => shadow(other, entry, &example, pattern.covers(other_pattern)),
                (false, false) => None,
            });
        }
        report(default.and_then(|default| shadow(entry, default, &example(pattern), true)));
    }
}

/// A destination that matches.
fn example(pattern: &Pattern) -> Destination {
    let segments = pattern.name.split('.').map(|it| if matches!(it, "*" | ">") { "x" } else { it });
    Destination { kind: pattern.kind, name: segments.collect::<Vec<_>>().join(".").into() }
}

/// The names of what an entry sets for this kind of destination.
fn settings(entry: &Element, kind: DestinationKind) -> BTreeSet<&str> {
    let attributes = entry.attributes.iter().map(|attribute| attribute.name.as_str());
    let names = attributes.chain(entry.children.iter().map(|child| child.name.as_str()));
    let is_for_other =
        |name| ONLY_FOR.iter().any(|(only, all)| *only != kind && all.contains(&name));
    names
        .filter(|&name| name != "id" && !DESTINATION.contains(&name) && !is_for_other(name))
        .collect()
}

fn differ(a: &Entry<'_>, b: &Entry<'_>, kind: DestinationKind) -> bool {
    let names = settings(a.element, kind);
    a.policy != b.policy
        || names != settings(b.element, kind)
        || names.iter().any(|name| a.element.written(name) != b.element.written(name))
}

fn tie(entry: &Entry<'_>, other: &Entry<'_>, example: &Destination) -> Option<Draft> {
    differ(entry, other, example.kind).then(|| {
        Rule::Tie
            .at(&entry.element.span, format!("two entries tie for {example}"))
            .fix("merge them into one entry")
            .see(&other.element.span, "the other")
    })
}

/// An entry that `narrows` another is meant to win, and surprises only by what it leaves out.
fn shadow(
    winner: &Entry<'_>,
    loser: &Entry<'_>,
    example: &Destination,
    narrows: bool,
) -> Option<Draft> {
    let kept = settings(winner.element, example.kind);
    let lost: Vec<_> = settings(loser.element, example.kind).difference(&kept).copied().collect();
    let (message, fix) = if !lost.is_empty() {
        let lost = lost.join("`, `");
        (
            format!("this entry wins for {example}, which then goes without `{lost}`"),
            "repeat here what should still apply",
        )
    } else if !narrows && differ(winner, loser, example.kind) {
        (
            format!("this entry wins for {example}, though it is no narrower than another"),
            "add an entry for the destinations that both match",
        )
    } else {
        return None;
    };
    let shadowed = Rule::Shadowed.at(&winner.element.span, message).fix(fix);
    Some(shadowed.see(&loser.element.span, "this entry loses"))
}

fn wrong_kind(entry: &Entry<'_>, drafts: &mut Vec<Draft>) {
    for (kind, names) in ONLY_FOR {
        if entry.patterns.is_empty() || entry.patterns.iter().any(|it| it.kind == kind) {
            continue;
        }
        let word = if kind == DestinationKind::Queue { "queue" } else { "topic" };
        for name in names.iter().filter(|name| entry.element.sets(name)) {
            let message = format!("`{name}` applies only to {word}s, and this entry matches none");
            let fix = format!("remove it, or move it to an entry with `{word}=`");
            drafts.push(Rule::NoEffect.at(entry.element.span_of(name), message).fix(fix));
        }
    }
}

fn two_destinations(entry: &Element) -> Option<Draft> {
    let named: Vec<_> = DESTINATION.into_iter().filter(|name| entry.sets(name)).collect();
    let [dropped, .., kept] = named[..] else { return None };
    let message = format!("an entry has one destination, so `{kept}` replaces `{dropped}`");
    Some(Rule::NoEffect.at(entry.span_of(dropped), message).fix("write an entry for each"))
}

fn literal_wildcard(entry: &Element, attribute: &str) -> Option<Draft> {
    let list = entry.attribute(attribute)?.value()?;
    let name = refmq_terms::wildcard::alternatives(list).find(|name| {
        let fixed = name.trim_end_matches(".>");
        fixed != ">" && fixed.split('.').any(|it| it != "*" && it.contains(['*', '>']))
    })?;
    Some(
        Rule::LiteralWildcard
            .at(
                entry.span_of(attribute),
                format!("`{name}` holds a `*` or `>` that is no wildcard"),
            )
            .fix("make `*` a whole segment, as in `A.*`, and `>` the last one, as in `A.>`"),
    )
}
