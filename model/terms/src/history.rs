//! A history: what clients asked of a broker and what they saw, in the order that it happened.
//!
//! These types are the JSON Lines format itself, so a change to their serialised form needs a new
//! [`VERSION`]. A request is written before it is made, and an observation after it was seen.

use serde::{Deserialize, Serialize};

use crate::{
    AckMode, BrokerId, ConnectionId, ConsumerId, Destination, MessageId, OpId, SessionId, TxId,
    options::{ConsumerOptions, Headers, Policy},
    wire::Wire,
};

/// The version of the history format.
pub const VERSION: u32 = 1;

/// The first line of a history file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The version of the format.
    pub refmq_history: u32,
}

/// One line of a history.
///
/// A request with an `op` is answered by one `Ok`, `Failed` or `Unknown`. One that is never
/// answered counts as unknown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Event {
    /// Starts an independent part of the history, with this name. All ids are free again.
    Scenario(String),
    /// The time, in milliseconds since the scenario began.
    Clock(u64),
    /// The broker is set up so for a destination.
    Policy(Box<Policy>),
    /// A session was opened.
    Open(Open),
    /// A request for a consumer.
    Subscribe(Subscribe),
    /// A request to send a message.
    Send(Send),
    /// The application received a message.
    Deliver(Deliver),
    /// A request to acknowledge. The consumer's mode says which messages it covers.
    Ack(Ack),
    /// A request to reject the messages that an ack would cover. They may return, or be discarded.
    Nack(Ack),
    /// A request to commit.
    Commit(EndTransaction),
    /// A request to roll back.
    Rollback(EndTransaction),
    /// A request to deliver the session's unacknowledged messages again.
    Recover(SessionRequest),
    /// A request to close a consumer. A durable subscription stays.
    CloseConsumer(CloseConsumer),
    /// A request to delete a durable subscription.
    Unsubscribe(Unsubscribe),
    /// A request to close a session in good order.
    Close(SessionRequest),
    /// The session's connection broke, or is about to be cut.
    Lost(SessionId),
    /// The broker is about to be killed. Sessions that open later reach its next incarnation.
    Crash(BrokerId),
    /// The request took effect.
    Ok(OpId),
    /// The request took no effect, and never will.
    Failed(OpId),
    /// The request may or may not take effect.
    Unknown(OpId),
    /// The broker turned down a valid request, repeatably.
    Refused(Refused),
    /// These consumers have received all that the broker has for them. For a browser, it ended.
    Drained(Vec<ConsumerId>),
    /// The scenario could not be finished, for this reason, so the history cannot pass.
    GaveUp(String),
    /// One step of a STOMP conversation, frame by frame.
    Wire(Box<Wire>),
}

/// See [`Event::Open`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Open {
    /// A new id.
    pub session: SessionId,
    /// The connection that carries it.
    #[serde(default)]
    pub connection: ConnectionId,
    /// The broker at the other end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub broker: BrokerId,
    /// How often that broker has been restarted in this scenario.
    #[serde(default, skip_serializing_if = "is_default")]
    pub incarnation: u64,
}

/// See [`Event::Subscribe`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subscribe {
    /// The request.
    pub op: OpId,
    /// The consumer's session.
    pub session: SessionId,
    /// A new id.
    pub consumer: ConsumerId,
    /// What it consumes.
    pub from: Destination,
    /// How it acknowledges.
    pub ack: AckMode,
    /// The durable subscription to create or resume: a name that stands for the client id too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub durable: Option<String>,
    /// How many messages the broker may send ahead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefetch: Option<u32>,
    /// What sets it apart from a plain consumer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Option<Box<ConsumerOptions>>,
}

/// See [`Event::Send`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Send {
    /// The request. Without one, the outcome is that of the transaction, or else unknown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub op: Option<OpId>,
    /// The producer's session.
    pub session: SessionId,
    /// A new id.
    pub message: MessageId,
    /// Where it goes.
    pub to: Destination,
    /// Any checksum of the body.
    pub checksum: u64,
    /// The JMS delivery mode.
    pub persistent: bool,
    /// The transaction that it belongs to, which begins with its first use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tx: Option<TxId>,
    /// Whether it is sent only to see that the way is clear, so that its loss is not judged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub marker: bool,
    /// What it carries beside its body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Option<Box<Headers>>,
}

/// See [`Event::Deliver`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deliver {
    /// Who received it.
    pub consumer: ConsumerId,
    /// The id that it carried. One that carried none is written with an id that was never sent.
    pub message: MessageId,
    /// The checksum of the body that arrived.
    pub checksum: u64,
    /// The `JMSRedelivered` flag.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redelivered: bool,
    /// Its `JMSPriority`, if the harness reports that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: Option<u8>,
}

/// See [`Event::Ack`] and [`Event::Nack`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ack {
    /// The request. Without one, the outcome is that of the transaction, or else unknown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub op: Option<OpId>,
    /// The consumer that received the message.
    pub consumer: ConsumerId,
    /// The message.
    pub message: MessageId,
    /// The transaction that it belongs to. A transacted consumer writes no acks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tx: Option<TxId>,
}

/// See [`Event::Commit`] and [`Event::Rollback`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndTransaction {
    /// The request.
    pub op: OpId,
    /// The session.
    pub session: SessionId,
    /// The transaction. It also holds all that the session's transacted consumers have received.
    pub tx: TxId,
}

/// See [`Event::Recover`] and [`Event::Close`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SessionRequest {
    /// The request.
    pub op: OpId,
    /// The session.
    pub session: SessionId,
}

/// See [`Event::CloseConsumer`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CloseConsumer {
    /// The request.
    pub op: OpId,
    /// The consumer.
    pub consumer: ConsumerId,
}

/// See [`Event::Unsubscribe`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unsubscribe {
    /// The request.
    pub op: OpId,
    /// The session that asks.
    pub session: SessionId,
    /// The subscription's name.
    pub durable: String,
}

/// See [`Event::Refused`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Refused {
    /// What the request needed.
    pub feature: Feature,
    /// The broker's own words.
    pub reason: String,
}

/// Something that a broker can refuse to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    /// Sending to a queue, or consuming from one.
    Queue,
    /// Sending to a topic, or subscribing to one.
    Topic,
    /// Creating, resuming or deleting a durable subscription.
    Durable,
    /// Acknowledging, or recovering a session.
    Ack,
    /// Rejecting a message outside a transaction.
    Nack,
    /// Rejecting a message in a transaction.
    NackInTransaction,
    /// Beginning or ending a transaction, or sending or acknowledging in one.
    Transaction,
    /// An option of a message, a consumer or a destination that the broker is known to have.
    Option,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
