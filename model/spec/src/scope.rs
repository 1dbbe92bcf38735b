//! The cast of one search: its sessions, consumers and messages, and what they may try.
//!
//! Each is named by its place in the scope, and has one life. A client that comes back after a
//! failure is another session.

use refmq_terms::{AckMode, Destination, DestinationKind, TxId};

use crate::Set;

/// The transaction that a scope's clients use. A history may use any number of them.
pub(crate) const TX: TxId = TxId(1);

/// The durable subscription's name in histories and scenarios.
pub(crate) const DURABLE_NAME: &str = "d";

/// The queue's place in [`State::subscriptions`](crate::State::subscriptions).
pub(crate) const QUEUE: usize = 0;

/// The durable subscription's place. Those of the plain topic consumers follow.
pub(crate) const DURABLE: usize = 1;

/// The sizes and bounds of a model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// A name for reports.
    pub name: &'static str,
    /// How many sessions there are.
    pub sessions: usize,
    /// The consumers.
    pub consumers: Vec<ConsumerSpec>,
    /// The messages, at most [`Set::CAPACITY`]. A session sends its own in this order.
    pub messages: Vec<MessageSpec>,
    /// What a search tries besides subscribing, sending, receiving, acks, commits and rollbacks.
    pub verbs: Vec<Verb>,
    /// How many lost connections and crashes one path may have.
    pub faults: u8,
}

/// One consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsumerSpec {
    /// Its session.
    pub session: usize,
    /// What it consumes.
    pub source: Source,
    /// How it acknowledges.
    pub mode: AckMode,
    /// How many messages may be dispatched to it and not yet seen.
    pub prefetch: u32,
}

/// One message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageSpec {
    /// The session that sends it.
    pub session: usize,
    /// The queue or the topic.
    pub to: DestinationKind,
    /// The JMS delivery mode.
    pub persistent: bool,
    /// The transaction that it is sent in.
    pub tx: Option<TxId>,
    /// Whether it only shows that the way is clear, so that nobody is owed it.
    pub marker: bool,
}

/// Where a consumer's messages come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The queue.
    Queue,
    /// The topic, for as long as the consumer is open.
    Topic,
    /// The durable subscription to the topic.
    Durable,
}

/// Something that only some scopes try.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Rejecting a message, in STOMP's modes.
    Nack,
    /// Acknowledging, or rejecting, in a STOMP transaction.
    AckInTransaction,
    /// Recovering a session.
    Recover,
    /// Closing a consumer.
    CloseConsumer,
    /// Closing a session.
    Close,
    /// Deleting the durable subscription, from session 0.
    Unsubscribe,
    /// Losing a connection.
    Lose,
    /// Crashing the broker.
    Crash,
    /// Letting either fault strike while a request is unanswered.
    Doubt,
}

impl Scope {
    /// The place of this consumer's subscription. The queue counts as one that consumers share.
    pub fn subscription(&self, consumer: usize) -> usize {
        match self.consumers[consumer].source {
            Source::Queue => QUEUE,
            Source::Durable => DURABLE,
            Source::Topic => self.subscriptions_before(consumer),
        }
    }

    /// How many subscriptions there can be.
    pub(crate) fn subscriptions(&self) -> usize {
        self.subscriptions_before(self.consumers.len())
    }

    fn subscriptions_before(&self, consumer: usize) -> usize {
        let earlier = self.consumers[..consumer].iter();
        DURABLE + 1 + earlier.filter(|spec| spec.source == Source::Topic).count()
    }

    /// The consumers of a session.
    pub fn consumers_in(&self, session: usize) -> impl Iterator<Item = usize> {
        (0..self.consumers.len()).filter(move |&c| self.consumers[c].session == session)
    }

    /// The consumers of a subscription.
    pub fn consumers_of(&self, subscription: usize) -> impl Iterator<Item = usize> {
        (0..self.consumers.len()).filter(move |&c| self.subscription(c) == subscription)
    }

    /// The messages that pass the test.
    pub fn messages_where(&self, test: impl Fn(&MessageSpec) -> bool) -> Set {
        (0..self.messages.len()).filter(|&m| test(&self.messages[m])).collect()
    }

    /// The messages that go where this subscription listens.
    pub(crate) fn addressed_to(&self, subscription: usize) -> Set {
        self.messages_where(|spec| (spec.to == DestinationKind::Queue) == (subscription == QUEUE))
    }

    /// The messages that JMS 6.2.9 keeps in order with this one: those of the same session,
    /// destination and delivery mode.
    pub(crate) fn stream(&self, message: usize) -> Set {
        let key = |spec: &MessageSpec| (spec.session, spec.to, spec.persistent);
        self.messages_where(|spec| key(spec) == key(&self.messages[message]))
    }
}

impl ConsumerSpec {
    pub(crate) fn destination(&self) -> Destination {
        let is_queue = self.source == Source::Queue;
        destination(if is_queue { DestinationKind::Queue } else { DestinationKind::Topic })
    }

    pub(crate) fn durable_name(&self) -> Option<String> {
        (self.source == Source::Durable).then(|| DURABLE_NAME.to_owned())
    }

    /// Whether the application names the messages that it acknowledges.
    pub(crate) fn acks_by_hand(&self) -> bool {
        !self.mode.is_automatic() && self.mode != AckMode::Transacted
    }
}

/// The queue or the topic, as histories and scenarios name it.
pub(crate) fn destination(kind: DestinationKind) -> Destination {
    match kind {
        DestinationKind::Queue => Destination::queue("q"),
        DestinationKind::Topic => Destination::topic("t"),
    }
}
