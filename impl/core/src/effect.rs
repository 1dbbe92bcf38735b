//! All that the core can say.

use std::sync::Arc;

use bytes::Bytes;
use refmq_terms::{
    ConnectionId, ConsumerId, OpId,
    stored::{Batch, Sequence},
};

use crate::{AddressBuf, FormatError, Message};

/// One thing for the caller to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Tell this client.
    Client(ConnectionId, Event),
    /// Further requests of this connection would queue in memory, so stop reading.
    Pause(ConnectionId),
    /// Read from this connection again.
    Resume(ConnectionId),
    /// Append this batch to the store.
    Write(Batch),
    /// Ask the store for this payload.
    Load(Sequence),
    /// Tell temporary space. There is none of this if `tempUsage` is 0.
    Spill(Spill),
    /// Log this.
    Warn(Warning),
    /// The core has stopped for good, and confirms nothing more.
    Halt(Halt),
}

/// Work for temporary space, to be done in order. Nothing there need survive a crash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spill {
    /// Keep this payload.
    Write(Sequence, Bytes),
    /// Give it back, as the store would.
    Load(Sequence),
    /// Forget it.
    Free(Sequence),
}

/// What an operator should know.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Warning {
    /// A producer waits at this limit.
    #[error("a send of connection {0} waits until consumers make room, because {1} is reached")]
    Blocked(ConnectionId, &'static str),
    /// A subscriber has passed the pending-message limit for the first time.
    #[error("a slow subscriber to {0} is losing its oldest messages to the pending-message limit")]
    Dropping(AddressBuf),
}

/// Why a core cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StartError {
    /// The store holds a definition that cannot be read.
    #[error("a stored queue or subscription cannot be read: {0}")]
    Definition(#[from] FormatError),
    /// The settings hold a selector that cannot be read.
    #[error("the selector of a filtered destination cannot be read: {0}")]
    Selector(#[from] refmq_selector::ParseError),
}

/// What a client hears.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The request took effect, and whatever of it is persistent is on disk.
    Done(OpId),
    /// The request took no effect.
    Refused(Option<OpId>, Refusal),
    /// A message for a consumer.
    Deliver(Delivery),
    /// The consumer's earlier deliveries are taken back. Those in its buffer must be dropped.
    Recall(ConsumerId),
    /// The consumer's pull found nothing.
    NoMessage(ConsumerId),
    /// The browser has been shown all that it will be.
    Browsed(ConsumerId),
    /// The connection has ended: with a reason, if no request of its own ended it.
    Closed(Option<Refusal>),
}

/// See [`Event::Deliver`].
#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    /// Who gets it.
    pub consumer: ConsumerId,
    /// What acks call it. It is the message's own for the life of the store, across restarts.
    pub sequence: Sequence,
    /// How often it may have been seen before. `JMSRedelivered` is set if this is not 0.
    pub redeliveries: u16,
    /// `JMSXGroupFirstForConsumer`.
    pub first_of_group: bool,
    /// The message.
    pub message: Message,
}

/// Why the core stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    /// The store failed.
    #[error("the store failed: {0}")]
    StoreFailed(String),
    /// Another broker owns the store.
    #[error("another broker has taken over the store")]
    Deposed,
    /// The store returned a payload that is no message.
    #[error("stored message {0} cannot be read: {1}")]
    Unreadable(Sequence, FormatError),
}

/// Why a request was turned down.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The login is wrong, or missing where one is needed. It does not say which.
    #[error("the user name or the password is not valid")]
    NotAuthenticated,
    /// The user lacks the right to do this to the destination.
    #[error("the user is not authorized to {0} {1}")]
    NotAuthorized(&'static str, AddressBuf),
    /// The name cannot be used for this, for this reason.
    #[error("{0} {1}")]
    InvalidDestination(AddressBuf, &'static str),
    /// The temporary destination was deleted, or never created.
    #[error("the temporary destination {0} does not exist")]
    UnknownDestination(AddressBuf),
    /// Only its own connection may consume from a temporary destination, or delete it.
    #[error("the temporary destination {0} belongs to another connection")]
    ForeignTemporary(AddressBuf),
    /// The temporary destination has a consumer, or messages that a session has yet to settle.
    #[error("the temporary destination {0} is in use")]
    DestinationInUse(AddressBuf),
    /// A browser names a topic.
    #[error("only a queue can be browsed")]
    BrowsedTopic,
    /// Another connection has the client id.
    #[error("the client id {0:?} is in use by another connection")]
    ClientIdInUse(Arc<str>),
    /// A new session, consumer or transaction has the id of a present one.
    #[error("the id is in use")]
    IdInUse,
    /// The connection has no such session.
    #[error("no such session is open")]
    UnknownSession,
    /// The session has no such consumer.
    #[error("no such consumer is open")]
    UnknownConsumer,
    /// The session has no such transaction.
    #[error("no such transaction is open")]
    UnknownTransaction,
    /// The client has no such durable subscription.
    #[error("there is no durable subscription named {0:?}")]
    UnknownSubscription(Arc<str>),
    /// The durable subscription has a consumer, or messages that a session has yet to settle.
    #[error("the durable subscription {0:?} is in use")]
    SubscriptionInUse(Arc<str>),
    /// The connection has no client id.
    #[error("a durable subscription needs a connection with a client id")]
    NoClientId,
    /// A durable subscription names a queue or a temporary topic.
    #[error("a durable subscription needs a topic, not a queue or a temporary destination")]
    DurableQueue,
    /// The consumer does not hold the message.
    #[error("the message was not delivered to this consumer, or is already acknowledged")]
    NotHeld,
    /// The consumer's mode has no acks.
    #[error("this consumer's messages are not acknowledged one by one")]
    TakesNoAcks,
    /// An earlier part of the transaction was refused.
    #[error("the transaction was rolled back, because a part of it was refused")]
    RolledBack,
    /// The request would pass one of the [`Limits`](crate::Limits).
    #[error("the limit {name} ({value}) is reached")]
    Limit {
        /// The limit's name.
        name: &'static str,
        /// Its value.
        value: usize,
    },
    /// A send found no room under this limit, and may wait no longer.
    #[error("there is no room for the message: {0} is reached")]
    NoRoom(&'static str),
    /// A subscriber held up its topic.
    #[error("the subscriber to the topic {0:?} is too far behind, and has stopped consuming")]
    StuckSubscriber(Arc<str>),
}
