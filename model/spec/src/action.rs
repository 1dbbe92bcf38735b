//! What can happen. Numbers are places in the [`Scope`].

use refmq_terms::{AckMode, TxId};

use crate::Scope;

/// Something that a client asks of the broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// Opens this consumer.
    Subscribe(usize),
    /// Sends this message.
    Send(usize),
    /// Acknowledges or rejects.
    Settle(Settle),
    /// Commits this session's transaction.
    Commit(usize, TxId),
    /// Rolls this session's transaction back.
    Rollback(usize, TxId),
    /// Asks for this session's unacknowledged messages again.
    Recover(usize),
    /// Closes this consumer.
    CloseConsumer(usize),
    /// Deletes the durable subscription, from this session.
    Unsubscribe(usize),
    /// Closes this session.
    Close(usize),
}

/// An ack or a nack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Settle {
    /// The consumer that has seen the message.
    pub consumer: usize,
    /// The message.
    pub message: usize,
    /// The transaction that it waits for.
    pub tx: Option<TxId>,
    /// Whether it is a nack.
    pub reject: bool,
}

/// A failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This session's connection breaks.
    Lose(usize),
    /// The broker is killed, and starts again.
    Crash,
}

/// One input of [`step`](crate::step).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// This session opens. Its first request also opens it.
    Open(usize),
    /// A request takes effect.
    Ask(Request),
    /// The broker puts a message in a consumer's prefetch buffer.
    Dispatch {
        /// The consumer.
        consumer: usize,
        /// The message.
        message: usize,
    },
    /// The application sees the first message of the buffer.
    Receive {
        /// The consumer.
        consumer: usize,
        /// The message.
        message: usize,
        /// The `JMSRedelivered` flag.
        redelivered: bool,
    },
    /// The broker takes back what this closed consumer has seen and not settled.
    Reclaim(usize),
    /// Something fails.
    Fail(Fault),
}

/// One transition of a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// An action. A request is answered.
    Do(Action),
    /// A fault leaves a request unanswered.
    InDoubt {
        /// The request.
        request: Request,
        /// Whether it took effect, which its client cannot tell.
        applied: bool,
        /// The fault.
        fault: Fault,
    },
}

impl Request {
    /// The session that asks.
    pub fn session(self, scope: &Scope) -> usize {
        match self {
            Self::Subscribe(consumer)
            | Self::CloseConsumer(consumer)
            | Self::Settle(Settle { consumer, .. }) => scope.consumers[consumer].session,
            Self::Send(message) => scope.messages[message].session,
            Self::Commit(session, _)
            | Self::Rollback(session, _)
            | Self::Recover(session)
            | Self::Unsubscribe(session)
            | Self::Close(session) => session,
        }
    }

    /// Whether it makes this consumer start again from its first unacknowledged message.
    pub(crate) fn restarts(self, scope: &Scope, consumer: usize) -> bool {
        let spec = &scope.consumers[consumer];
        match self {
            Self::Rollback(session, _) => {
                spec.session == session && spec.mode == AckMode::Transacted
            }
            Self::Recover(session) => spec.session == session && spec.acks_by_hand(),
            _ => false,
        }
    }
}

impl Move {
    /// The actions that it consists of.
    pub(crate) fn actions(self, scope: &Scope) -> impl Iterator<Item = Action> {
        let (first, fault) = match self {
            Self::Do(action) => (action, None),
            Self::InDoubt { request, applied: true, fault } => (Action::Ask(request), Some(fault)),
            Self::InDoubt { request, applied: false, fault } => {
                (Action::Open(request.session(scope)), Some(fault))
            }
        };
        std::iter::once(first).chain(fault.map(Action::Fail))
    }
}
