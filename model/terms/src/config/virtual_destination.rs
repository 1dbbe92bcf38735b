//! `virtualDestinations`: sends that the broker copies to other destinations.

use crate::{Destination, wildcard::Pattern};

/// One entry of `virtualDestinations`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VirtualDestination {
    /// `virtualTopic`.
    Topic(VirtualTopic),
    /// `compositeQueue` or `compositeTopic`.
    Composite(Composite),
}

/// Topics whose messages also go to each existing consumer queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VirtualTopic {
    /// `name`: a wildcard for the topics.
    pub name: String,
    /// `prefix`: what comes before the topic's name in the name of a consumer queue.
    pub prefix: String,
    /// `postfix`: what comes after it.
    pub postfix: String,
    /// `selectorAware`: a queue gets only what one of its present consumers selects.
    pub selector_aware: bool,
}

impl VirtualTopic {
    /// The consumer queues of `destination`, if it is one of these topics.
    pub fn queues(&self, destination: &Destination) -> Option<Pattern> {
        let Self { name, prefix, postfix, .. } = self;
        (destination.is_topic() && crate::wildcard::matches(name, &destination.name))
            .then(|| Pattern::queue(&format!("{prefix}{}{postfix}", destination.name)))
    }
}

impl Default for VirtualTopic {
    fn default() -> Self {
        Self {
            name: ">".into(),
            prefix: "Consumer.*.".into(),
            postfix: String::new(),
            selector_aware: false,
        }
    }
}

/// Destinations whose messages are forwarded to a fixed list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Composite {
    /// `name`.
    pub from: Pattern,
    /// `forwardTo`.
    pub forward_to: Vec<Forward>,
    /// `forwardOnly` (by default true): the destination that was sent to gets no copy.
    pub forward_only: bool,
    /// `sendWhenNotMatched` (by default false): it does get what no forward selected.
    pub send_when_not_matched: bool,
}

/// One entry of `forwardTo`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forward {
    /// Where copies go.
    pub destination: Destination,
    /// The selector of a `filteredDestination`.
    pub selector: Option<String>,
}
