//! Flow control: limits, the producers that wait at them, and the connections that they share.
//!
//! Every message has size 1. Frames travel to the broker in order, and answers arrive at once.

mod properties;
pub mod scopes;
mod step;

use std::fmt;

use crate::{Invariant, Set, Subject};

/// How many queues, producers and connections a scope can have, of each.
const CAST_MAX: usize = 2;

/// The broker's settings, and a cast of clients.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    /// Its name.
    pub name: &'static str,
    /// The queues.
    pub queues: Vec<Queue>,
    /// `producerFlowControl`.
    pub flow_control: bool,
    /// `memoryLimit`, of each queue.
    pub queue_limit: usize,
    /// `memoryUsage`.
    pub memory_limit: usize,
    /// `tempUsage` or `storeUsage`: room for what is paged out.
    pub disk_limit: usize,
    /// How many parked frames stop a connection's reader.
    pub parked_max: usize,
    /// What becomes of a frame that finds no room.
    pub when_full: WhenFull,
    /// The producers.
    pub producers: Vec<Producer>,
    /// The messages. A producer sends its own in this order.
    pub messages: Vec<Message>,
}

/// A queue, which has one consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue {
    /// Whether its cursor pages, or keeps everything in memory.
    pub pages: bool,
    /// The consumer's connection.
    pub connection: usize,
    /// The producer whose transaction the consumer's acks join, until that asks for its end.
    pub acks_with: Option<usize>,
}

/// What becomes of a frame that finds no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    /// It is parked.
    Wait,
    /// `sendFailIfNoSpace`.
    Fail,
    /// `sendFailIfNoSpaceAfterTimeout`.
    FailLater,
}

/// A producer, with a session of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    /// Its connection.
    pub connection: usize,
    /// How many unanswered frames it allows itself: 1 if synchronous, and `None` if one-way.
    pub window: Option<usize>,
    /// Whether it sends all its messages in one transaction.
    pub transacted: bool,
}

/// A message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    /// Who sends it.
    pub producer: usize,
    /// Where it goes.
    pub queue: usize,
}

/// What a client writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Frame {
    /// Sends this message.
    Send(usize),
    /// Acknowledges this message.
    Ack(usize),
    /// Acknowledges this message in a transaction.
    TransactedAck(usize),
    /// Commits this producer's transaction.
    Commit(usize),
    /// Rolls back this producer's transaction.
    Rollback(usize),
}

/// One step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// This producer writes its next send, or its commit after the last.
    Produce(usize),
    /// This producer writes a rollback.
    GiveUp(usize),
    /// This queue's consumer receives its oldest free message, and writes the ack.
    Consume(usize),
    /// The broker reads a frame from this connection.
    Read(usize),
    /// The broker admits this producer's first parked frame.
    Resume(usize),
    /// The broker refuses this producer's first parked frame, which has waited too long.
    TimeOut(usize),
    /// This connection breaks. At most one does.
    Lose(usize),
}

/// The broker's running totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Usage {
    /// Each queue's messages in memory.
    pub queues: [usize; CAST_MAX],
    /// All messages in memory, with those of open transactions.
    pub memory: usize,
    /// Messages that are paged out.
    pub disk: usize,
}

/// The broker and its clients.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    /// For each connection, the frames that are written and not yet read.
    pub wires: [Vec<Frame>; CAST_MAX],
    /// For each producer, the frames that wait for room.
    pub parked: [Vec<Frame>; CAST_MAX],
    /// For each producer, whether it has written its commit or rollback.
    pub ending: [bool; CAST_MAX],
    /// For each producer, whether its transaction is over.
    pub ended: [bool; CAST_MAX],
    /// The connection that broke.
    pub lost: Option<usize>,
    /// What producers have written.
    pub sent: Set,
    /// What the broker has confirmed, by itself or with its commit.
    pub accepted: Set,
    /// What the broker has refused or undone, with word to a producer that is still there.
    pub refused: Set,
    /// What consumers have acknowledged, with effect.
    pub consumed: Set,
    /// The sends of open transactions.
    pub staged: Set,
    /// The acks of open transactions.
    pub staged_acks: Set,
    /// Queued messages in memory.
    pub in_memory: Set,
    /// Queued messages that are paged out.
    pub on_disk: Set,
    /// The totals that admission goes by.
    pub usage: Usage,
}

impl Scope {
    fn messages_where(&self, test: impl Fn(&Message) -> bool) -> Set {
        (0..self.messages.len()).filter(|&it| test(&self.messages[it])).collect()
    }

    fn sent_by(&self, producer: usize) -> Set {
        self.messages_where(|it| it.producer == producer)
    }

    fn sent_to(&self, queue: usize) -> Set {
        self.messages_where(|it| it.queue == queue)
    }

    fn producers_on(&self, connection: usize) -> impl Iterator<Item = usize> {
        (0..self.producers.len()).filter(move |&it| self.producers[it].connection == connection)
    }
}

impl State {
    fn queued(&self) -> Set {
        self.in_memory | self.on_disk
    }

    fn frames(&self) -> impl Iterator<Item = Frame> {
        self.wires.iter().chain(&self.parked).flatten().copied()
    }

    fn parked_on(&self, scope: &Scope, connection: usize) -> usize {
        scope.producers_on(connection).map(|it| self.parked[it].len()).sum()
    }
}

impl Subject for Scope {
    type State = State;
    type Ledger = ();
    type Action = Action;

    const INVARIANTS: &'static [Invariant<Self>] = properties::INVARIANTS;

    fn name(&self) -> &'static str {
        self.name
    }

    fn actions(&self) -> Vec<Action> {
        use Action::*;
        let producers = (0..self.producers.len())
            .flat_map(|it| [Produce(it), GiveUp(it), Resume(it), TimeOut(it)]);
        let connections = (0..CAST_MAX).flat_map(|it| [Read(it), Lose(it)]);
        producers.chain((0..self.queues.len()).map(Consume)).chain(connections).collect()
    }

    fn step(&self, state: &State, action: Action) -> Option<State> {
        step::step(self, state, action)
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Produce(it) => write!(f, "p{it} writes its next send, or else its commit"),
            Self::GiveUp(it) => write!(f, "p{it} writes a rollback"),
            Self::Consume(it) => write!(f, "the consumer of q{it} writes an ack"),
            Self::Read(it) => write!(f, "the broker reads a frame from connection {it}"),
            Self::Resume(it) => write!(f, "the broker admits the parked frame of p{it}"),
            Self::TimeOut(it) => write!(f, "the parked frame of p{it} times out"),
            Self::Lose(it) => write!(f, "connection {it} breaks"),
        }
    }
}
