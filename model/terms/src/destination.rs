//! Queues and topics by name.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The two JMS messaging styles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DestinationKind {
    /// Each message goes to one consumer.
    Queue,
    /// Each message goes to every subscription.
    Topic,
}

/// A queue or a topic, written `queue://name` or `topic://name`. Cloning is cheap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Destination {
    /// Queue or topic. The two never share messages, whatever their names.
    pub kind: DestinationKind,
    /// The case-sensitive name.
    pub name: Arc<str>,
}

impl Destination {
    /// The queue of this name.
    pub fn queue(name: &str) -> Self {
        Self { kind: DestinationKind::Queue, name: name.into() }
    }

    /// The topic of this name.
    pub fn topic(name: &str) -> Self {
        Self { kind: DestinationKind::Topic, name: name.into() }
    }

    /// Whether this is a topic.
    pub fn is_topic(&self) -> bool {
        self.kind == DestinationKind::Topic
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_topic() { "topic" } else { "queue" };
        write!(f, "{scheme}://{}", self.name)
    }
}

/// Text that does not spell a [`Destination`].
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a destination: write queue://NAME or topic://NAME")]
pub struct InvalidDestination(String);

impl FromStr for Destination {
    type Err = InvalidDestination;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_at_checked("queue://".len()) {
            Some(("queue://", name)) if !name.is_empty() => Ok(Self::queue(name)),
            Some(("topic://", name)) if !name.is_empty() => Ok(Self::topic(name)),
            _ => Err(InvalidDestination(text.to_owned())),
        }
    }
}

impl Serialize for Destination {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Destination {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
