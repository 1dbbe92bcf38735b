//! A scenario: actions to take on a broker, with no expected values. The rules give the verdict.
//!
//! These types are the TOML format of a scenario file. Sessions and consumers have names; a
//! session opens when its name is first used, and again when the name is used after its end.

use serde::{Deserialize, Serialize};

use crate::{
    AckMode, Destination, TxId,
    history::is_default,
    options::{ConsumerOptions, Headers, Policy},
};

/// The version of the scenario format.
pub const VERSION: u32 = 1;

/// A list of steps. Every destination that they use is drained after the last one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// A name, unique in its file.
    pub name: String,
    /// The rules that it is written to exercise. All rules judge it; these only serve selection.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rules: Vec<String>,
    /// How many times to run it, for a race that one run may miss.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub repeat: u32,
    /// The actions, in order.
    pub steps: Vec<Step>,
}

/// One action. A step waits for the broker's answer unless it says `wait = false`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    /// Sets the broker up for a destination. Such steps come before all others.
    Configure(Policy),
    /// Creates a consumer. A browser is read to its end at once.
    Subscribe(Subscribe),
    /// Sends messages.
    Send(Send),
    /// Takes the consumer's next messages into its hand, where acks can name them.
    Receive(Receive),
    /// Acknowledges messages in the consumer's hand.
    Ack(Ack),
    /// Rejects messages in the consumer's hand.
    Nack(Ack),
    /// Commits a transaction.
    Commit(EndTransaction),
    /// Rolls a transaction back.
    Rollback(EndTransaction),
    /// Asks for the session's unacknowledged messages again.
    Recover {
        /// The session.
        session: String,
    },
    /// Closes a consumer.
    CloseConsumer {
        /// The consumer.
        consumer: String,
    },
    /// Deletes a durable subscription that has no consumer.
    Unsubscribe {
        /// The subscription's name.
        durable: String,
    },
    /// Closes a session in good order, once its requests are answered.
    Close {
        /// The session.
        session: String,
    },
    /// Cuts a session's connection.
    Cut {
        /// The session.
        session: String,
    },
    /// Waits until the session's requests are answered.
    Await {
        /// The session.
        session: String,
    },
    /// Sends a marker outside any transaction, and waits until the consumer has it.
    Flush {
        /// The session that sends.
        session: String,
        /// The consumer.
        consumer: String,
    },
    /// Opens a second connection, and asks for a durable subscription that has a consumer.
    Contend {
        /// The subscription's name.
        durable: String,
    },
    /// Lets time pass, so that messages expire.
    Sleep {
        /// How long.
        ms: u32,
    },
    /// Kills the broker and starts it again. All sessions end.
    Crash,
}

/// See [`Step::Subscribe`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subscribe {
    /// The consumer's name.
    pub consumer: String,
    /// Its session, by default one of the same name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// What it consumes.
    pub from: Destination,
    /// How it acknowledges.
    pub ack: AckMode,
    /// The durable subscription to create or resume. It must be the first step of its session.
    #[serde(default, skip_serializing_if = "is_default")]
    pub durable: Option<String>,
    /// How many messages the broker may send ahead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefetch: Option<u32>,
    /// What sets it apart from a plain consumer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Option<Box<ConsumerOptions>>,
}

/// See [`Step::Send`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Send {
    /// The producer's session.
    pub session: String,
    /// Where the messages go.
    pub to: Destination,
    /// How many.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub count: u32,
    /// The transaction that they belong to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tx: Option<TxId>,
    /// The JMS delivery mode.
    #[serde(default = "yes", skip_serializing_if = "is_yes")]
    pub persistent: bool,
    /// How many arbitrary bytes follow the line of text that begins each body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub binary_bytes: u32,
    /// Whether to name a transaction that was never begun, so that the broker refuses the send.
    #[serde(default, skip_serializing_if = "is_default")]
    pub invalid: bool,
    /// What they carry beside their bodies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Option<Box<Headers>>,
    /// Whether to wait for the answers.
    #[serde(default = "yes", skip_serializing_if = "is_yes")]
    pub wait: bool,
}

impl Send {
    /// One persistent text message outside a transaction, with its answer awaited.
    pub fn new(session: &str, to: Destination) -> Self {
        Self {
            session: session.to_owned(),
            to,
            count: 1,
            tx: None,
            persistent: true,
            binary_bytes: 0,
            invalid: false,
            headers: None,
            wait: true,
        }
    }
}

/// See [`Step::Receive`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receive {
    /// The consumer.
    pub consumer: String,
    /// How many, at most.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub count: u32,
    /// Whether to wait for them all, or to take what is there.
    #[serde(default = "yes", skip_serializing_if = "is_yes")]
    pub wait: bool,
}

/// See [`Step::Ack`] and [`Step::Nack`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ack {
    /// The consumer.
    pub consumer: String,
    /// Which unacknowledged message of its hand to name, from 0. By default all are covered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub index: Option<u32>,
    /// The transaction that it belongs to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tx: Option<TxId>,
    /// Whether to wait for the answers.
    #[serde(default = "yes", skip_serializing_if = "is_yes")]
    pub wait: bool,
}

/// See [`Step::Commit`] and [`Step::Rollback`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EndTransaction {
    /// The session.
    pub session: String,
    /// The transaction.
    pub tx: TxId,
    /// Whether to wait for the answer.
    #[serde(default = "yes", skip_serializing_if = "is_yes")]
    pub wait: bool,
}

fn one() -> u32 {
    1
}

fn is_one(count: &u32) -> bool {
    *count == 1
}

fn yes() -> bool {
    true
}

fn is_yes(flag: &bool) -> bool {
    *flag
}
