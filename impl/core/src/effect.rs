//! All that the core can say.

use std::sync::Arc;

use refmq_terms::{
    ConnectionId, ConsumerId, OpId,
    stored::{Batch, Sequence},
};

use crate::{FormatError, Message};

/// One thing for the caller to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Tell this client.
    Client(ConnectionId, Event),
    /// A request of this connection waits. Later ones queue behind it in memory, so stop reading.
    Pause(ConnectionId),
    /// No request of this connection waits any more.
    Resume(ConnectionId),
    /// Append this batch to the store.
    Write(Batch),
    /// Ask the store for this payload.
    Load(Sequence),
    /// The core has stopped for good, and confirms nothing more.
    Halt(Halt),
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
    /// A durable subscription names a queue.
    #[error("a durable subscription needs a topic, not a queue")]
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
    /// A send waited for memory, and no consumer freed any.
    #[error("the memory for non-persistent messages is full, and no consumer is freeing it")]
    NoRoom,
    /// A subscriber held up its topic.
    #[error("the subscriber to the topic {0:?} is too far behind, and has stopped consuming")]
    StuckSubscriber(Arc<str>),
}
