//! Who gets a queue's message, and how its life ends: selectors, exclusive consumers, groups,
//! priority, expiry, rejection and dead letters.
//!
//! A consumer sees a message when it is dispatched, and its prefetch bounds what it has not settled.

mod history;
mod ledger;
mod properties;
pub mod scopes;
mod step;

use std::fmt;

pub use ledger::Ledger;

use crate::{Invariant, Point, Set, Subject};

/// The place of the queue in a state's arrays.
pub const MAIN: usize = 0;
/// The place of the dead-letter queue.
pub const DEAD: usize = 1;

const MESSAGES_MAX: usize = 4;
const GROUPS_MAX: usize = 2;
/// Two of these are for the drain that ends a history.
const CONSUMERS_MAX: usize = 5;

/// A queue's settings, and a cast of clients.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Its name.
    pub name: &'static str,
    /// The messages, which one producer sends in this order.
    pub messages: Vec<Message>,
    /// The consumers, each on a connection of its own.
    pub consumers: Vec<Consumer>,
    /// `prioritizedMessages`.
    pub prioritized: bool,
    /// The `maximumRedeliveries` of a `redeliveryPlugin`. Without one, a rejection is final.
    pub redeliveries: Option<u8>,
    /// Whether consumers reject messages.
    pub rejects: bool,
    /// Whether the broker may crash, once. If not, acks need no sync.
    pub crashes: bool,
}

/// A message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// The property that selectors look at.
    pub colour: u8,
    /// `JMSPriority`.
    pub priority: u8,
    /// `JMSXGroupID`.
    pub group: Option<usize>,
    /// Whether it has a time to live.
    pub expires: bool,
    /// The JMS delivery mode.
    pub persistent: bool,
}

/// A consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Consumer {
    /// [`MAIN`] or [`DEAD`].
    pub queue: usize,
    /// The only colour that it wants.
    pub selector: Option<u8>,
    /// Whether it is exclusive.
    pub exclusive: bool,
    /// How many unsettled messages it may hold.
    pub prefetch: usize,
}

/// One step. Where it has two numbers, they are a consumer and a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The producer sends this message, and the broker confirms it.
    Send(usize),
    /// This consumer opens.
    Subscribe(usize),
    /// The broker delivers.
    Dispatch(usize, usize),
    /// The consumer acknowledges.
    Ack(usize, usize),
    /// The consumer rejects.
    Reject(usize, usize),
    /// This consumer's connection breaks.
    Lose(usize),
    /// The time to live of all that has been sent runs out.
    Tick,
    /// The broker removes this expired message.
    Expire(usize),
    /// This rejected message's delay ends.
    Wake(usize),
    /// The oldest write reaches the disk.
    Sync,
    /// The broker is killed, and starts again from its disk.
    Crash,
}

/// An atomic write that takes a message from a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Removal {
    /// The queue.
    pub queue: usize,
    /// The message.
    pub message: usize,
    /// Whether it also adds the message to the dead-letter queue.
    pub buries: bool,
    /// The consumer that waits for the answer.
    pub asker: Option<usize>,
}

/// The broker and its clients.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    /// The messages that were sent.
    pub sent: Set,
    /// Those whose time to live has run out.
    pub expired: Set,
    /// For each queue, what waits for a consumer.
    pub ready: [Set; 2],
    /// Rejected messages that wait for their delay to end.
    pub delayed: Set,
    /// For each consumer, what it has not settled.
    pub held: [Set; CONSUMERS_MAX],
    /// For each consumer, whether it has subscribed.
    pub used: [bool; CONSUMERS_MAX],
    /// The open consumers, oldest first.
    pub open: Vec<usize>,
    /// For each group, its consumer.
    pub owners: [Option<usize>; GROUPS_MAX],
    /// For each message, how often it was delivered, where there is a limit to that.
    pub deliveries: [u8; MESSAGES_MAX],
    /// For each queue, what the disk has.
    pub stored: [Set; 2],
    /// The writes that a crash would undo, oldest first.
    pub unsynced: Vec<Removal>,
    /// Whether the broker has crashed.
    pub crashed: bool,
}

impl Scope {
    fn messages_where(&self, test: impl Fn(&Message) -> bool) -> Set {
        (0..self.messages.len()).filter(|&it| test(&self.messages[it])).collect()
    }

    fn selected_by(&self, consumer: usize) -> Set {
        let selector = self.consumers[consumer].selector;
        self.messages_where(|it| selector.is_none_or(|colour| colour == it.colour))
    }
}

impl State {
    fn has_room(&self, scope: &Scope, consumer: usize) -> bool {
        self.held[consumer].len() < scope.consumers[consumer].prefetch
    }

    fn is_asking(&self, consumer: usize) -> bool {
        self.unsynced.iter().any(|it| it.asker == Some(consumer))
    }
}

impl Action {
    /// Whether the broker takes it of its own accord.
    fn is_brokers(self) -> bool {
        matches!(self, Self::Dispatch(..) | Self::Expire(_) | Self::Wake(_) | Self::Sync)
    }
}

impl Subject for Scope {
    type State = State;
    type Ledger = Ledger;
    type Action = Action;

    const INVARIANTS: &'static [Invariant<Self>] = properties::INVARIANTS;

    fn name(&self) -> &'static str {
        self.name
    }

    fn actions(&self) -> Vec<Action> {
        use Action::*;
        let (messages, mut actions) = (0..self.messages.len(), vec![Sync, Tick]);
        actions.extend(self.crashes.then_some(Crash));
        actions.extend(messages.clone().flat_map(|it| [Send(it), Expire(it), Wake(it)]));
        for consumer in 0..self.consumers.len() {
            actions.extend([Subscribe(consumer), Lose(consumer)]);
            for message in messages.clone() {
                actions.extend([Dispatch(consumer, message), Ack(consumer, message)]);
                actions.extend(self.rejects.then_some(Reject(consumer, message)));
            }
        }
        actions
    }

    fn step(&self, state: &State, action: Action) -> Option<State> {
        step::step(self, state, action)
    }

    fn audit(&self, (before, ledger): &Point<Self>, action: Action, after: &State) -> Ledger {
        ledger.after(self, before, action, after)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Send(message) => write!(f, "m{message} is sent"),
            Self::Subscribe(consumer) => write!(f, "c{consumer} opens"),
            Self::Dispatch(consumer, message) => write!(f, "c{consumer} receives m{message}"),
            Self::Ack(consumer, message) => write!(f, "c{consumer} acknowledges m{message}"),
            Self::Reject(consumer, message) => write!(f, "c{consumer} rejects m{message}"),
            Self::Lose(consumer) => write!(f, "c{consumer} loses its connection"),
            Self::Tick => write!(f, "every time to live runs out"),
            Self::Expire(message) => write!(f, "the broker expires m{message}"),
            Self::Wake(message) => write!(f, "the delay of m{message} ends"),
            Self::Sync => write!(f, "a write reaches the disk"),
            Self::Crash => write!(f, "the broker crashes"),
        }
    }
}
