//! All that the core can be told.

use std::{fmt, sync::Arc, time::Duration};

use refmq_selector::Selector;
use refmq_terms::{
    AckMode, ConnectionId, ConsumerId, OpId, SessionId, TxId,
    stored::{Sequence, StoreEvent},
};

use crate::{AddressBuf, Message};

/// One thing that happened. An input about a connection that has ended is ignored.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// A client connects. If that is refused, the connection closes.
    Connect {
        /// An id that no present connection has.
        connection: ConnectionId,
        /// Asks for [`Event::Done`](crate::Event::Done).
        op: Option<OpId>,
        /// Who it is, and how its protocol behaves.
        options: ConnectOptions,
    },
    /// A client asks for something.
    Request {
        /// The client.
        connection: ConnectionId,
        /// Asks for [`Event::Done`](crate::Event::Done). A refusal is reported in any case.
        op: Option<OpId>,
        /// What it asks.
        request: Request,
    },
    /// A connection with an output window has taken some of its output.
    Written {
        /// The connection.
        connection: ConnectionId,
        /// What is left of all the events that it was given.
        unwritten_bytes: usize,
    },
    /// A connection broke. It hears nothing more, and all that it was dispatched counts as seen.
    Lost(ConnectionId),
    /// A client has closed its end, though requests that it made before may still come.
    HungUp(ConnectionId),
    /// The store has something to say, or temporary space has loaded a payload or failed.
    Store(StoreEvent),
    /// Time has passed.
    Tick,
}

/// See [`Input::Connect`]. The default suits an anonymous JMS client in the same process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectOptions {
    /// The JMS client id, which one connection can hold at a time.
    pub client_id: Option<Arc<str>>,
    /// Who it says that it is.
    pub credentials: Credentials,
    /// What follows a refused request.
    pub on_refusal: OnRefusal,
    /// Dispatch stops while this much is on its way out, until [`Input::Written`].
    pub output_window_bytes: Option<usize>,
}

/// A login. One with neither part is anonymous.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    /// The user's name.
    pub user: Option<Box<str>>,
    /// The password, which `Debug` leaves out.
    pub password: Option<Box<str>>,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("user", &self.user).finish_non_exhaustive()
    }
}

/// What follows a refused request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnRefusal {
    /// The connection goes on, as in JMS.
    #[default]
    Continue,
    /// The connection closes, and no later request takes effect, as in STOMP.
    Close,
}

/// What a client can ask.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// Opens a session, with an id that is free on this connection.
    OpenSession(SessionId),
    /// Rolls back a session's transactions, and returns all that it has not acknowledged.
    CloseSession(SessionId),
    /// Closes every session, and then the connection.
    Disconnect(Seen),
    /// Creates a consumer.
    Subscribe(Subscribe),
    /// Closes a consumer, and returns its messages. Those that a transaction has acknowledged,
    /// and those seen in client or transacted mode, stay until the session settles them.
    CloseConsumer {
        /// The consumer.
        consumer: ConsumerId,
        /// Which of its messages return flagged.
        seen: Seen,
    },
    /// Deletes this client's durable subscription of this name, with its messages.
    Unsubscribe(Arc<str>),
    /// Creates a temporary destination, unless this connection already has it.
    CreateTemporary(AddressBuf),
    /// Deletes a temporary destination of this connection, with its messages.
    DeleteTemporary(AddressBuf),
    /// Sends a message to the destination in its head.
    Send {
        /// The producer's session.
        session: SessionId,
        /// An open transaction. If the send is refused, that can no longer commit.
        transaction: Option<TxId>,
        /// The message.
        message: Message,
    },
    /// Asks for one message beyond the prefetch. A new pull replaces an unanswered one.
    Pull {
        /// The consumer.
        consumer: ConsumerId,
        /// How long to wait before [`Event::NoMessage`](crate::Event::NoMessage); none is for ever.
        timeout: Option<Duration>,
    },
    /// Reports that the application has seen a message, which frees its place in the prefetch.
    /// In AUTO and DUPS_OK mode this consumes it.
    Receive {
        /// The consumer.
        consumer: ConsumerId,
        /// The sequence of its delivery.
        message: Sequence,
    },
    /// Acknowledges or rejects messages.
    Ack(Ack),
    /// Returns all that a session's client, individual and cumulative consumers have not
    /// acknowledged.
    Recover(SessionId),
    /// Opens a transaction. A session may have several.
    Begin {
        /// The session.
        session: SessionId,
        /// An id that is free in this session.
        transaction: TxId,
    },
    /// Makes a transaction's sends and acks take effect together, and consumes all that the
    /// session's transacted consumers have seen. A refused commit is a rollback.
    Commit {
        /// The session.
        session: SessionId,
        /// The transaction.
        transaction: TxId,
    },
    /// Discards a transaction's sends and acks. What it acknowledged stays with its consumer, to be
    /// acknowledged again; what the session's transacted consumers hold is returned.
    Rollback {
        /// The session.
        session: SessionId,
        /// The transaction.
        transaction: TxId,
    },
}

/// Which of a closing consumer's messages the application may have seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seen {
    /// Only those reported with [`Request::Receive`].
    AsReported,
    /// All that were dispatched.
    Unknown,
}

/// See [`Request::Subscribe`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscribe {
    /// The consumer's session.
    pub session: SessionId,
    /// An id that no consumer of any connection has.
    pub consumer: ConsumerId,
    /// What it consumes: a name, a wildcard or a list.
    pub from: AddressBuf,
    /// How it acknowledges.
    pub mode: AckMode,
    /// The durable subscription to create or resume. One with another topic, selector or
    /// `no_local` is replaced.
    pub durable: Option<Arc<str>>,
    /// How many unseen messages it may hold. With 0 it gets messages only by pulling. With
    /// none, the policy says.
    pub prefetch: Option<u32>,
    /// Which messages it wants.
    pub selector: Option<Selector>,
    /// Whether to leave out what its connection publishes to its topics, or for a durable
    /// subscription, what its client id does.
    pub no_local: bool,
    /// Whether it wants all of a queue's messages or none.
    pub exclusive: bool,
    /// A queue's messages go to those of the highest priority that have room.
    pub priority: u8,
    /// Whether it is only shown a queue's messages, and then gets
    /// [`Event::Browsed`](crate::Event::Browsed). Its acks only free places in its prefetch.
    pub browser: bool,
}

impl Subscribe {
    /// A consumer with no options.
    pub fn new(
        session: SessionId,
        consumer: ConsumerId,
        from: impl Into<AddressBuf>,
        mode: AckMode,
    ) -> Self {
        let (durable, prefetch, selector, no_local, exclusive, priority, browser) =
            Default::default();
        Self {
            session,
            consumer,
            from: from.into(),
            mode,
            durable,
            prefetch,
            selector,
            no_local,
            exclusive,
            priority,
            browser,
        }
    }
}

/// See [`Request::Ack`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ack {
    /// The session that received the messages.
    pub session: SessionId,
    /// Which messages.
    pub cover: Cover,
    /// What becomes of them.
    pub verdict: Verdict,
    /// An open transaction. If the ack is refused, that can no longer commit.
    pub transaction: Option<TxId>,
}

/// The messages that an ack covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    /// This message, and whatever else the consumer's [`AckMode`] says.
    Message {
        /// The consumer.
        consumer: ConsumerId,
        /// The message.
        message: Sequence,
    },
    /// A run of one consumer's messages, in the order of their dispatch.
    Range {
        /// The consumer.
        consumer: ConsumerId,
        /// The first of the run.
        first: Sequence,
        /// The last of the run.
        last: Sequence,
    },
    /// All that the session's consumers in client mode have seen, closed consumers too.
    Session,
}

/// What an ack does with its messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// They are consumed.
    Consume,
    /// They come again after the delay of `redeliveryPlugin`, or else become dead letters.
    Reject,
    /// They expired in the client's buffer. With [`Cover::Range`], this works in every mode.
    Expire,
}
