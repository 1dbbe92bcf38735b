//! A scenario's policies as the broker's settings.

use std::time::Duration;

use refmq_core::Settings;
use refmq_terms::{
    config::{
        Composite, DeadLetterTarget, Forward, Redelivery, RedeliveryPolicy, VirtualDestination,
    },
    options::Policy,
    wildcard::Pattern,
};

pub fn configure(settings: &mut Settings, policy: &Policy) {
    let config = &mut settings.config;
    let pattern = match policy.destination.is_topic() {
        true => Pattern::topic(&policy.destination.name),
        false => Pattern::queue(&policy.destination.name),
    };
    let mut entry = config.policies.get(&policy.destination).clone();
    entry.prioritized_messages = policy.prioritized;
    if let Some(queue) = &policy.dead_letters {
        entry.dead_letters.target = DeadLetterTarget::Shared(queue.clone());
        let delay = Duration::from_millis(10);
        let redeliveries_max = Some(policy.redeliveries);
        let retries = RedeliveryPolicy {
            redeliveries_max,
            initial_delay: delay,
            delay,
            ..Default::default()
        };
        let plugin = config.redelivery.get_or_insert_with(Redelivery::default);
        plugin.entries.entries.push((pattern.clone(), retries));
    }
    config.policies.entries.entries.push((pattern.clone(), entry));
    if !policy.forward_to.is_empty() {
        let forward = |queue: &_| Forward { destination: Clone::clone(queue), selector: None };
        config.virtual_destinations.push(VirtualDestination::Composite(Composite {
            from: pattern,
            forward_to: policy.forward_to.iter().map(forward).collect(),
            forward_only: true,
            send_when_not_matched: false,
        }));
    }
}
