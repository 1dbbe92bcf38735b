//! What a target can be asked to do, and what a scenario needs.

use refmq_terms::{
    AckMode,
    options::{ConsumerOptions, Headers, Policy},
    scenario::{Scenario, Step},
    wildcard,
};
use serde::Deserialize;

/// What a target can be asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// JMS sessions: the AUTO, `DUPS_OK`, CLIENT and transacted modes, and recovery.
    pub jms_sessions: bool,
    /// Durable subscriptions.
    pub durable: bool,
    /// Being killed and restarted.
    pub crash: bool,
    /// The options that it has.
    pub extras: Extras,
}

/// An option of a message, a consumer or a destination that not every broker has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extra {
    /// Message selectors.
    Selector,
    /// Subscribers that skip their own connection's messages.
    NoLocal,
    /// Exclusive consumers.
    Exclusive,
    /// Consumers with a priority.
    ConsumerPriority,
    /// Queue browsers.
    Browser,
    /// Temporary queues for replies.
    Temporary,
    /// A prefetch that bounds unacknowledged messages.
    Bounded,
    /// Wildcards in a subscription to topics.
    Wildcard,
    /// A priority on a message.
    Priority,
    /// A time to live.
    Expiry,
    /// Message groups.
    Groups,
    /// Queues that dispatch by priority.
    Prioritized,
    /// A send to several queues.
    Composite,
    /// Virtual topics.
    VirtualTopic,
    /// A dead-letter queue of the run's own, and a limit on redeliveries.
    DeadLetters,
}

/// A set of [`Extra`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras(u32);

impl Extras {
    /// Every one.
    pub const ALL: Self = Self(u32::MAX);

    /// Whether the set holds this one.
    pub fn has(self, extra: Extra) -> bool {
        self.0 >> extra as u32 & 1 == 1
    }

    /// The set without this one.
    #[must_use]
    pub fn without(self, extra: Extra) -> Self {
        Self(self.0 & !(1 << extra as u32))
    }
}

impl FromIterator<Extra> for Extras {
    fn from_iter<I: IntoIterator<Item = Extra>>(extras: I) -> Self {
        Self(extras.into_iter().fold(0, |set, extra| set | 1 << extra as u32))
    }
}

/// The options in use, each with its value as text.
pub(crate) type Used = Vec<(Extra, String)>;

fn used<const N: usize>(options: [(Extra, Option<String>); N]) -> Used {
    options.into_iter().filter_map(|(extra, value)| Some((extra, value?))).collect()
}

fn flag(set: bool) -> Option<String> {
    set.then(|| "true".to_owned())
}

pub(crate) fn of_consumer(options: &ConsumerOptions) -> Used {
    used([
        (Extra::Selector, options.selector.clone()),
        (Extra::NoLocal, flag(options.no_local)),
        (Extra::Exclusive, flag(options.exclusive)),
        (Extra::ConsumerPriority, (options.priority > 0).then(|| options.priority.to_string())),
        (Extra::Browser, flag(options.browser)),
        (Extra::Temporary, flag(options.temporary)),
        (Extra::Bounded, flag(options.bounded)),
    ])
}

pub(crate) fn of_message(headers: &Headers) -> Used {
    used([
        (Extra::Priority, headers.priority.map(|priority| priority.to_string())),
        (
            Extra::Expiry,
            headers.ttl_ms.filter(|&ttl_ms| ttl_ms > 0).map(|ttl_ms| ttl_ms.to_string()),
        ),
        (Extra::Groups, headers.group.clone()),
        (Extra::Temporary, flag(headers.reply_to.is_some())),
    ])
}

fn of_destination(policy: &Policy) -> Used {
    let (forwards, topic) = (!policy.forward_to.is_empty(), policy.destination.is_topic());
    used([
        (Extra::Prioritized, flag(policy.prioritized)),
        (Extra::Composite, flag(forwards && !topic)),
        (Extra::VirtualTopic, flag(forwards && topic)),
        (Extra::DeadLetters, flag(policy.dead_letters.is_some())),
    ])
}

impl Capabilities {
    /// Whether the target can take every step of the scenario.
    pub fn allow(self, scenario: &Scenario) -> bool {
        let has = |used: Used| used.into_iter().all(|(extra, _)| self.extras.has(extra));
        scenario.steps.iter().all(|step| match step {
            Step::Configure(policy) => has(of_destination(policy)),
            Step::Subscribe(subscribe) => {
                self.modes().contains(&subscribe.ack)
                    && (self.durable || subscribe.durable.is_none())
                    && (self.extras.has(Extra::Wildcard)
                        || !wildcard::is_wildcard(&subscribe.from.name))
                    && subscribe.options.as_deref().map(of_consumer).is_none_or(has)
            }
            Step::Send(send) => send.headers.as_deref().map(of_message).is_none_or(has),
            Step::Recover { .. } => self.jms_sessions,
            Step::Unsubscribe { .. } | Step::Contend { .. } => self.durable,
            Step::Crash => self.crash,
            _ => true,
        })
    }

    /// The ack modes that it has.
    pub fn modes(self) -> &'static [AckMode] {
        use AckMode::{Auto, Client, Cumulative, DupsOk, Individual, Presettled, Transacted};
        match self.jms_sessions {
            true => &[Individual, Cumulative, Presettled, Auto, DupsOk, Client, Transacted],
            false => &[Individual, Cumulative, Presettled],
        }
    }
}
