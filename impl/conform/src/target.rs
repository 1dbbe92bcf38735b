//! What a broker must offer to be judged: requests in, observations out.

use std::time::Duration;

use refmq_terms::{
    BrokerId, ConsumerId, Destination, OpId, SessionId,
    history::{self, Event, Feature},
    options::Policy,
};

pub use crate::capabilities::{Capabilities, Extra, Extras};
use crate::stomp::StompTarget;

/// A broker under test.
pub trait Target: Sync {
    /// A word for the interface through which it is driven, such as `stomp`.
    fn interface(&self) -> &str;

    /// What it can be asked to do.
    fn capabilities(&self) -> Capabilities;

    /// A link for one scenario. Its destinations and durable subscriptions must be those of no
    /// other link; `space` is a name that is unique to it.
    fn link(&self, space: &str, seed: u64) -> Box<dyn Link + '_>;

    /// The same broker frame by frame, if it speaks STOMP 1.2.
    fn frames(&self) -> Option<&StompTarget> {
        None
    }
}

/// One scenario's connections to a broker, and its clock.
pub trait Link {
    /// Starts a request. A session's requests reach the broker in order.
    fn perform(&mut self, request: Request);

    /// Appends what has happened, after waiting up to `wait` if nothing has.
    ///
    /// A link whose consumers must ask for messages receives only for the `wanted` ones.
    fn poll(&mut self, wait: Duration, wanted: &[ConsumerId], out: &mut Vec<Observation>);

    /// The time since the link was made. A simulated link moves it on instead of waiting.
    fn now(&self) -> Duration;

    /// Whether the broker is known to have noticed every connection that was cut.
    fn cuts_noticed(&self) -> bool {
        true
    }

    /// Whether the link injects faults of its own accord, so that a lost connection may be its doing.
    fn injects_faults(&self) -> bool {
        false
    }

    /// Ends those faults, so that the drain can finish.
    fn end_faults(&mut self) {}
}

/// Something for a link to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Sets the broker up for a destination, before any session opens.
    Configure(Policy),
    /// Opens a session on a connection of its own, as the owner of this durable subscription.
    Open(history::Open, Option<String>),
    /// Creates a consumer.
    Subscribe(history::Subscribe),
    /// Sends a message.
    Send(history::Send, Content),
    /// Acknowledges the delivery with this tag.
    Ack(history::Ack, Tag),
    /// Rejects the delivery with this tag.
    Nack(history::Ack, Tag),
    /// Commits.
    Commit(history::EndTransaction),
    /// Rolls back.
    Rollback(history::EndTransaction),
    /// Recovers a session.
    Recover(history::SessionRequest),
    /// Closes a consumer.
    CloseConsumer(history::CloseConsumer),
    /// Deletes a durable subscription to this topic.
    Unsubscribe(history::Unsubscribe, Destination),
    /// Closes a session and its connection in good order.
    Close(history::SessionRequest),
    /// Cuts a session's connection. Nothing more is reported of it.
    Cut(SessionId),
    /// Kills the broker and starts it again. Nothing more is reported of any session.
    Crash,
}

/// What a message carries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Content {
    /// A property that identifies it.
    pub label: String,
    /// The body.
    pub body: Vec<u8>,
    /// Whether to name a transaction that was never begun, so that the broker refuses it.
    pub invalid: bool,
}

/// A link's own name for one delivery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag(pub String);

/// Something that a link saw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    /// The request took effect.
    Ok(OpId),
    /// The request took no effect, and never will.
    Failed(OpId),
    /// A consumer received a message.
    Message(Received),
    /// A browser has shown all that it will.
    BrowseEnded(ConsumerId),
    /// The session cannot go on, and nothing more is reported of it.
    Broken(SessionId, Breakage),
    /// The broker has died by itself, and stays down until [`Request::Crash`]. Nothing follows this.
    Died,
}

/// See [`Observation::Message`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received {
    /// Who received it.
    pub consumer: ConsumerId,
    /// What an ack must name.
    pub tag: Tag,
    /// Its label, if it still has one.
    pub label: Option<String>,
    /// Its body.
    pub body: Vec<u8>,
    /// Its redelivered flag.
    pub redelivered: bool,
    /// Its priority.
    pub priority: u8,
}

/// Why a session cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Breakage {
    /// The broker answered a request with an error, or by closing the connection.
    Refused(history::Refused),
    /// The broker sent bytes that make no sense, for this reason.
    Garbled(String),
    /// The connection ended for this reason, with no request to blame.
    Lost(String),
}

impl Request {
    /// The request as a history tells it.
    pub fn event(&self) -> Event {
        match self {
            Self::Configure(policy) => Event::Policy(Box::new(policy.clone())),
            Self::Open(open, _) => Event::Open(open.clone()),
            Self::Subscribe(subscribe) => Event::Subscribe(subscribe.clone()),
            Self::Send(send, _) => Event::Send(send.clone()),
            Self::Ack(ack, _) => Event::Ack(ack.clone()),
            Self::Nack(nack, _) => Event::Nack(nack.clone()),
            Self::Commit(commit) => Event::Commit(commit.clone()),
            Self::Rollback(rollback) => Event::Rollback(rollback.clone()),
            Self::Recover(recover) => Event::Recover(recover.clone()),
            Self::CloseConsumer(close) => Event::CloseConsumer(close.clone()),
            Self::Unsubscribe(unsubscribe, _) => Event::Unsubscribe(unsubscribe.clone()),
            Self::Close(close) => Event::Close(close.clone()),
            Self::Cut(session) => Event::Lost(*session),
            Self::Crash => Event::Crash(BrokerId::default()),
        }
    }

    /// What a broker lacks if it refuses this request.
    pub fn feature(&self) -> Option<Feature> {
        let style = |to: &Destination| if to.is_topic() { Feature::Topic } else { Feature::Queue };
        match self {
            Self::Subscribe(history::Subscribe { options: Some(_), .. })
            | Self::Send(history::Send { headers: Some(_), marker: false, .. }, _) => {
                Some(Feature::Option)
            }
            Self::Subscribe(history::Subscribe { durable: Some(_), .. })
            | Self::Unsubscribe(..) => Some(Feature::Durable),
            Self::Send(history::Send { tx: Some(_), .. }, _)
            | Self::Ack(history::Ack { tx: Some(_), .. }, _)
            | Self::Commit(_)
            | Self::Rollback(_) => Some(Feature::Transaction),
            Self::Nack(history::Ack { tx: Some(_), .. }, _) => Some(Feature::NackInTransaction),
            Self::Subscribe(subscribe) => Some(style(&subscribe.from)),
            Self::Send(send, _) => Some(style(&send.to)),
            Self::Ack(..) | Self::Recover(_) => Some(Feature::Ack),
            Self::Nack(..) => Some(Feature::Nack),
            Self::Configure(_)
            | Self::Open(..)
            | Self::CloseConsumer(_)
            | Self::Close(_)
            | Self::Cut(_)
            | Self::Crash => None,
        }
    }
}
