//! Routing: the destinations that one send reaches, through lists, composites and virtual topics.
//!
//! Each gets one copy, however many ways lead to it, so forwarding in a circle ends.

use std::{collections::BTreeSet, sync::Arc};

use refmq_selector::ParseError;
use refmq_terms::{
    config::{Composite, VirtualDestination, VirtualTopic},
    wildcard::{self, Pattern},
};

use crate::{Address, AddressBuf, Core, Message, Settings, selection::Filter};

/// A configured composite, with the selector of each of its forwards.
pub(crate) struct Forwarder {
    composite: Composite,
    filters: Vec<Filter>,
}

pub(crate) fn forwarders(settings: &Settings) -> Result<Vec<Forwarder>, ParseError> {
    let mut forwarders = Vec::new();
    for destination in &settings.config.virtual_destinations {
        let VirtualDestination::Composite(composite) = destination else { continue };
        let filters = (composite.forward_to.iter()).map(|forward| {
            Filter::parse(forward.selector.as_deref().map(|text| (text, false)), false)
        });
        forwarders.push(Forwarder {
            composite: composite.clone(),
            filters: filters.collect::<Result<_, _>>()?,
        });
    }
    Ok(forwarders)
}

fn virtual_topics(settings: &Settings) -> impl Iterator<Item = &VirtualTopic> {
    settings.config.virtual_destinations.iter().filter_map(|destination| match destination {
        VirtualDestination::Topic(topic) => Some(topic),
        VirtualDestination::Composite(_) => None,
    })
}

/// What stands in a queue's name between a virtual topic's prefix and its postfix, and the topics
/// that this names.
fn middle<'a>(topic: &VirtualTopic, queue: &'a str) -> Option<(&'a str, Pattern)> {
    let VirtualTopic { name, prefix, postfix, .. } = topic;
    let rest = queue.splitn(prefix.split('.').count(), '.').last()?;
    let rest = rest.strip_prefix(prefix.rsplit('.').next()?)?;
    let rest = rest.rsplitn(postfix.split('.').count(), '.').last()?;
    let middle = rest.strip_suffix(postfix.split('.').next()?)?;
    let topics = Pattern::topic(name).intersection(&Pattern::topic(middle))?;
    wildcard::matches(&format!("{prefix}{middle}{postfix}"), queue).then_some((middle, topics))
}

/// The topics whose messages a queue collects, and whether it does so only for its selectors.
pub(crate) fn virtual_topics_of(settings: &Settings, queue: &str) -> Vec<(Arc<str>, bool)> {
    let of = |topic: &VirtualTopic| Some((middle(topic, queue)?.1.name, topic.selector_aware));
    virtual_topics(settings).filter_map(of).collect()
}

/// Whether a wildcard names one consumer's queues of several virtual topics. It then gets a queue
/// of its own, or nothing would collect their messages.
pub(crate) fn is_virtual_wildcard(settings: &Settings, pattern: &str) -> bool {
    let count =
        |name: &str| name.split('.').filter(|segment| matches!(*segment, "*" | ">")).count();
    virtual_topics(settings)
        .filter_map(|topic| middle(topic, pattern))
        .any(|(middle, _)| count(middle) == count(pattern))
}

/// Where one send goes.
#[derive(Default)]
pub(crate) struct Route {
    /// The destinations that get a copy, in order.
    pub(crate) legs: Vec<AddressBuf>,
    /// Those and all that it passes through.
    pub(crate) visited: BTreeSet<AddressBuf>,
    reached: BTreeSet<AddressBuf>,
    path: Vec<AddressBuf>,
}

impl Route {
    fn reach(&mut self, address: AddressBuf) {
        if self.reached.insert(address.clone()) {
            self.legs.push(address);
        }
    }
}

impl Core {
    /// The route of a message, unless it goes just where it says.
    pub(crate) fn route(&self, message: &Message, to: Address<'_>) -> Option<Route> {
        let may_be_virtual = !to.is_queue() && !self.backlogs.virtual_queues.is_empty();
        if !may_be_virtual && !to.is_list() && self.forwarders_of(to).next().is_none() {
            return None;
        }
        let mut route = Route::default();
        to.members().for_each(|member| self.visit(member.into(), message, &mut route));
        Some(route)
    }

    fn forwarders_of(&self, to: Address<'_>) -> impl Iterator<Item = &Forwarder> {
        self.forwarders.iter().filter(move |Forwarder { composite, .. }| {
            let Pattern { kind, name } = &composite.from;
            !to.is_temporary() && *kind == to.kind() && wildcard::matches(name, to.name())
        })
    }

    fn visit(&self, to: AddressBuf, message: &Message, route: &mut Route) {
        if route.path.contains(&to) {
            return route.reach(to);
        } else if !route.visited.insert(to.clone()) {
            return;
        }
        let mut gets_copy = true;
        route.path.push(to.clone());
        for Forwarder { composite, filters } in self.forwarders_of(to.get()) {
            let mut is_matched = false;
            for (forward, filter) in composite.forward_to.iter().zip(filters) {
                if filter.selects(message) {
                    is_matched = true;
                    for member in Address::from(&forward.destination).members() {
                        self.visit(member.into(), message, route);
                    }
                }
            }
            gets_copy &=
                if composite.send_when_not_matched { !is_matched } else { !composite.forward_only };
        }
        route.path.pop();
        if let Address::Topic(name) = to.get() {
            self.reach_virtual_queues(name, message, route);
        }
        if gets_copy {
            route.reach(to);
        }
    }

    fn reach_virtual_queues(&self, topic: &str, message: &Message, route: &mut Route) {
        let mut queues = Vec::new();
        self.backlogs.virtual_queues.find(topic, |_, (key, is_aware)| {
            let backlog = &self.backlogs[key];
            let selects = |id| self.consumers[&id].filter.selects(message);
            if !is_aware || backlog.line.consumers().any(selects) {
                queues.push(&backlog.source);
            }
        });
        let pattern = |queue: &AddressBuf| Pattern::from(&queue.destination);
        for &queue in &queues {
            // The consumers of a wildcard's queue also take from the narrower queues within it.
            let is_within = |other: &&AddressBuf| {
                !pattern(other).covers(&pattern(queue)) && pattern(queue).covers(&pattern(other))
            };
            if !(queue.get().is_wildcard() && queues.iter().any(is_within)) {
                route.reach(queue.clone());
            }
        }
    }
}
