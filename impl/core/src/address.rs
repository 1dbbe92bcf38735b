//! Destinations as clients name them: temporary or not, one or a list.

use std::{fmt, iter, sync::Arc};

use refmq_terms::{Destination, DestinationKind, wildcard};
use serde::{Deserialize, Serialize};

/// A destination, as a message names it.
///
/// As on ActiveMQ, the name may be a list such as `a,b,topic://c`. A member with no scheme is of
/// the list's own kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Address<'a> {
    /// The queue of this name.
    Queue(&'a str),
    /// The topic of this name.
    Topic(&'a str),
    /// The temporary queue of this name.
    TemporaryQueue(&'a str),
    /// The temporary topic of this name.
    TemporaryTopic(&'a str),
}

impl<'a> Address<'a> {
    /// Reads a name that starts with `queue://`, `topic://`, `temp-queue://` or `temp-topic://`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let all = [Self::Queue, Self::Topic, Self::TemporaryQueue, Self::TemporaryTopic];
        all.into_iter().find_map(|make| text.strip_prefix(make("").scheme()).map(make))
    }

    fn of(kind: DestinationKind, is_temporary: bool, name: &'a str) -> Self {
        match (kind, is_temporary) {
            (DestinationKind::Queue, false) => Self::Queue(name),
            (DestinationKind::Topic, false) => Self::Topic(name),
            (DestinationKind::Queue, true) => Self::TemporaryQueue(name),
            (DestinationKind::Topic, true) => Self::TemporaryTopic(name),
        }
    }

    fn scheme(self) -> &'static str {
        match self {
            Self::Queue(_) => "queue://",
            Self::Topic(_) => "topic://",
            Self::TemporaryQueue(_) => "temp-queue://",
            Self::TemporaryTopic(_) => "temp-topic://",
        }
    }

    /// The name.
    pub fn name(self) -> &'a str {
        let (Self::Queue(name)
        | Self::Topic(name)
        | Self::TemporaryQueue(name)
        | Self::TemporaryTopic(name)) = self;
        name
    }

    /// Queue or topic.
    pub fn kind(self) -> DestinationKind {
        match self {
            Self::Queue(_) | Self::TemporaryQueue(_) => DestinationKind::Queue,
            Self::Topic(_) | Self::TemporaryTopic(_) => DestinationKind::Topic,
        }
    }

    /// Whether it ends with the connection that created it.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::TemporaryQueue(_) | Self::TemporaryTopic(_))
    }

    /// Whether it is a list.
    pub fn is_list(self) -> bool {
        self.name().bytes().any(|byte| byte == b',')
    }

    /// The members of a list, or else the address itself.
    pub fn members(self) -> impl Iterator<Item = Self> {
        let (is_list, mut rest) = (self.is_list(), Some(self.name()));
        iter::from_fn(move || {
            let text = rest.take()?;
            if !is_list {
                return Some(self);
            }
            let (first, others) = text.split_once(',').unzip();
            rest = others;
            let first = first.unwrap_or(text).trim();
            Some(Self::parse(first).unwrap_or(Self::of(self.kind(), self.is_temporary(), first)))
        })
    }

    pub(crate) fn is_queue(self) -> bool {
        self.kind() == DestinationKind::Queue
    }

    pub(crate) fn is_wildcard(self) -> bool {
        !self.is_temporary()
            && self.name().bytes().any(|byte| matches!(byte, b'*' | b'>'))
            && wildcard::is_wildcard(self.name())
    }
}

impl fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.scheme(), self.name())
    }
}

impl<'a> From<&'a Destination> for Address<'a> {
    fn from(destination: &'a Destination) -> Self {
        Self::of(destination.kind, false, &destination.name)
    }
}

/// Keeps the kind and the name, and forgets whether it is temporary.
impl From<Address<'_>> for Destination {
    fn from(address: Address<'_>) -> Self {
        Self { kind: address.kind(), name: address.name().into() }
    }
}

/// An [`Address`] that owns its name. Cloning is cheap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AddressBuf {
    pub(crate) destination: Destination,
    is_temporary: bool,
}

impl AddressBuf {
    /// The address.
    pub fn get(&self) -> Address<'_> {
        Address::of(self.destination.kind, self.is_temporary, &self.destination.name)
    }
}

impl From<Address<'_>> for AddressBuf {
    fn from(address: Address<'_>) -> Self {
        Self { destination: address.into(), is_temporary: address.is_temporary() }
    }
}

impl From<Destination> for AddressBuf {
    fn from(destination: Destination) -> Self {
        Self { destination, is_temporary: false }
    }
}

/// Quoted and escaped, since the name is a client's own text.
impl fmt::Display for AddressBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.get().to_string())
    }
}

/// What names a durable subscription.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DurableName {
    pub(crate) client_id: Arc<str>,
    pub(crate) name: Arc<str>,
}
