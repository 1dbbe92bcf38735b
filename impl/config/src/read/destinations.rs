//! Destinations by name, and virtual destinations.

use refmq_selector::Selector;
use refmq_terms::config::{Composite, Forward, VirtualDestination, VirtualTopic};
use refmq_terms::wildcard::{self, Pattern};
use refmq_terms::{Destination, DestinationKind};

use crate::element::{Element, Mark};
use crate::validate::DESTINATION;

/// What an entry of a map applies to.
pub(crate) enum Target {
    Patterns(Vec<Pattern>),
    Temporary(DestinationKind),
}

/// The target of an entry. If it names several, only the one that ActiveMQ keeps is marked.
pub(super) fn target(entry: &Element) -> Target {
    let destinations = match DESTINATION.into_iter().rfind(|name| entry.sets(name)) {
        Some("queue") => list(entry, "queue", DestinationKind::Queue),
        Some("topic") => list(entry, "topic", DestinationKind::Topic),
        Some(name @ ("tempQueue" | "tempTopic")) => {
            entry.flag(name);
            let queue = name == "tempQueue";
            return Target::Temporary(if queue {
                DestinationKind::Queue
            } else {
                DestinationKind::Topic
            });
        }
        _ => entry.beans("destination").take(1).flat_map(named).collect(),
    };
    Target::Patterns(destinations.iter().map(Pattern::from).collect())
}

/// The patterns of an entry that cannot be for temporary destinations.
pub(super) fn patterns(entry: &Element) -> Vec<Pattern> {
    match target(entry) {
        Target::Patterns(patterns) => patterns,
        Target::Temporary(_) => {
            entry.mark.set(Mark::Refused("is for temporary destinations, which refmq lacks here"));
            Vec::new()
        }
    }
}

/// What a `<queue>` or a `<topic>` names.
pub(super) fn named(element: &Element) -> Vec<Destination> {
    let kind = match element.name.as_str() {
        "queue" => DestinationKind::Queue,
        "topic" => DestinationKind::Topic,
        _ => return Vec::new(),
    };
    // Beside `physicalName`, `name` is the name of the bean.
    element.obeyed().mark("name", Mark::Skipped);
    let attribute = if element.sets("physicalName") { "physicalName" } else { "name" };
    if !element.sets(attribute) {
        element.mark.set(Mark::Refused("has no `physicalName`"));
    }
    list(element, attribute, kind)
}

/// The destinations in an attribute such as `A, topic://B`.
fn list(element: &Element, attribute: &str, kind: DestinationKind) -> Vec<Destination> {
    let one = |name: &str| name.parse().unwrap_or_else(|_| Destination { kind, name: name.into() });
    let all = |text| Some(wildcard::alternatives(text).map(one).collect::<Vec<_>>());
    element.get(attribute, |text| all(text).filter(|all| !all.is_empty())).unwrap_or_default()
}

/// Giving any interceptor replaces the `default` ones.
pub(super) fn virtual_ones(
    broker: &Element,
    default: Vec<VirtualDestination>,
) -> Vec<VirtualDestination> {
    let use_default = broker.flag("useVirtualTopics").unwrap_or(true);
    if broker.property("destinationInterceptors").is_none() {
        return if use_default { default } else { Vec::new() };
    }
    let interceptors = broker.all("destinationInterceptors", "virtualDestinationInterceptor");
    let mut all = Vec::new();
    for element in interceptors.flat_map(|interceptor| interceptor.beans("virtualDestinations")) {
        match element.name.as_str() {
            "virtualTopic" => all.extend(virtual_topics(element.obeyed())),
            "compositeQueue" => all.extend(composites(element.obeyed(), DestinationKind::Queue)),
            "compositeTopic" => all.extend(composites(element.obeyed(), DestinationKind::Topic)),
            _ => {}
        }
    }
    all
}

fn virtual_topics(element: &Element) -> Vec<VirtualDestination> {
    let default = VirtualTopic::default();
    let names = element.string("name").unwrap_or(default.name);
    let prefix = element.string("prefix").unwrap_or(default.prefix);
    let postfix = element.string("postfix").unwrap_or(default.postfix);
    let selector_aware = element.flag("selectorAware").unwrap_or(default.selector_aware);
    let topic = |name: &str| {
        let (name, prefix, postfix) = (name.to_owned(), prefix.clone(), postfix.clone());
        VirtualDestination::Topic(VirtualTopic { name, prefix, postfix, selector_aware })
    };
    wildcard::alternatives(&names).map(topic).collect()
}

fn composites(element: &Element, kind: DestinationKind) -> Vec<VirtualDestination> {
    if !element.sets("name") {
        element.mark.set(Mark::Refused("has no `name`"));
    }
    let forward_to: Vec<_> = element.beans("forwardTo").flat_map(forwards).collect();
    let forward_only = element.flag("forwardOnly").unwrap_or(true);
    let send_when_not_matched = element.flag("sendWhenNotMatched").unwrap_or(false);
    let composite = |from: &Destination| {
        let (from, forward_to) = (from.into(), forward_to.clone());
        VirtualDestination::Composite(Composite {
            from,
            forward_to,
            forward_only,
            send_when_not_matched,
        })
    };
    list(element, "name", kind).iter().map(composite).collect()
}

fn forwards(element: &Element) -> Vec<Forward> {
    let (destinations, selector) = if element.name == "filteredDestination" {
        let patterns = patterns(element.obeyed()).into_iter();
        let destinations: Vec<_> =
            patterns.map(|Pattern { kind, name }| Destination { kind, name }).collect();
        if destinations.is_empty() {
            element.mark.set(Mark::Refused("has no known destination"));
        }
        (destinations, element.get("selector", |text| Selector::parse(text).ok().map(|_| text)))
    } else {
        (named(element), None)
    };
    if destinations.iter().any(|destination| wildcard::is_wildcard(&destination.name)) {
        element.mark.set(Mark::Refused("is a wildcard, and refmq forwards only to plain names"));
    }
    let forward = |destination| Forward { destination, selector: selector.map(str::to_owned) };
    destinations.into_iter().map(forward).collect()
}
