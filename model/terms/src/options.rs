//! The optional parts of a message, a consumer and a destination, in histories and scenarios alike.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Destination, history::is_default};

/// The priority of a message that is given none.
pub const DEFAULT_PRIORITY: u8 = 4;

/// What a message carries beside its body.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Headers {
    /// `JMSPriority`, from 0 to 9.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: Option<u8>,
    /// Its time to live.
    #[serde(skip_serializing_if = "is_default")]
    pub ttl_ms: Option<u64>,
    /// `JMSXGroupID`.
    #[serde(skip_serializing_if = "is_default")]
    pub group: Option<String>,
    /// `JMSReplyTo`: a temporary queue of the sender's.
    #[serde(skip_serializing_if = "is_default")]
    pub reply_to: Option<Destination>,
    /// The application's properties.
    #[serde(skip_serializing_if = "is_default")]
    pub properties: BTreeMap<String, Property>,
}

/// The value of a message's property.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a boolean, a whole number or text")]
pub enum Property {
    /// A boolean.
    Boolean(bool),
    /// A whole number.
    Number(i64),
    /// Text.
    Text(String),
}

/// What sets a consumer apart from a plain one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConsumerOptions {
    /// Its message selector.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: Option<String>,
    /// Whether it skips what its own connection publishes to its topic.
    #[serde(skip_serializing_if = "is_default")]
    pub no_local: bool,
    /// Whether it wants all of its queue's messages.
    #[serde(skip_serializing_if = "is_default")]
    pub exclusive: bool,
    /// Its rank among its queue's consumers. The highest is served first.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: u8,
    /// Whether it only looks at its queue's messages.
    #[serde(skip_serializing_if = "is_default")]
    pub browser: bool,
    /// Whether its queue is a temporary one, which its connection owns.
    #[serde(skip_serializing_if = "is_default")]
    pub temporary: bool,
    /// Whether its prefetch bounds the messages that it has not acknowledged, as over STOMP, and
    /// not those that it has not seen, as under JMS.
    #[serde(skip_serializing_if = "is_default")]
    pub bounded: bool,
}

/// How the broker is set up for one destination. It comes before the destination's first use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The destination.
    pub destination: Destination,
    /// Whether this queue dispatches by priority.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prioritized: bool,
    /// The queues that get what is sent here. A queue with such a list is a composite destination,
    /// and keeps nothing itself. A topic with one is a virtual topic.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forward_to: Vec<Destination>,
    /// The queue that gets this queue's persistent messages once they are rejected or expire.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dead_letters: Option<Destination>,
    /// How often a rejected message is delivered again before it is a dead letter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redeliveries: u32,
}
