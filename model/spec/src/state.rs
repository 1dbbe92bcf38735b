//! The state of the broker and its clients, and the questions that can be asked of it.
//!
//! Each subscription has its own copy of a message. The copy is ready, or dispatched to a
//! consumer, or in that consumer's hand, or gone.

use refmq_terms::{AckMode, TxId};

use crate::{Request, Scope, Set, Settle, scope::QUEUE};

/// Everything that decides what may happen next.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// The sessions.
    pub sessions: Vec<Life>,
    /// The consumers.
    pub consumers: Vec<Consumer>,
    /// The queue, the durable subscription, and one for each plain topic consumer.
    pub subscriptions: Vec<Subscription>,
    /// The messages that have been sent.
    pub sent: Set,
    /// Those that wait for a commit.
    pub staged: Set,
    /// Those that have reached their destination.
    pub published: Set,
    /// For each message, those of its stream that were published before it.
    pub behind: Vec<Set>,
    /// The acks and nacks that wait for a commit, sorted, one for each message covered.
    pub intents: Vec<Settle>,
}

/// The life of a session or a consumer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Life {
    /// It has not begun.
    #[default]
    Unused,
    /// It is in use.
    Open,
    /// It is over.
    Ended,
}

/// A consumer, and the messages that are with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Consumer {
    /// Whether it is open.
    pub life: Life,
    /// Dispatched and not yet seen, oldest first.
    pub buffer: Vec<usize>,
    /// Seen and not yet settled, oldest first. These outlive the consumer, but not its session.
    pub hand: Vec<usize>,
}

/// The queue, or one subscription to the topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Subscription {
    /// Whether it collects messages.
    pub exists: bool,
    /// The messages that wait for a consumer.
    pub ready: Set,
    /// Those of them that the broker may have dropped. It shows its choice by dispatching one, or
    /// by passing it over, so one state stands for every subset.
    pub optional: Set,
    /// The messages that an application has seen, which must be flagged from now on.
    pub seen: Set,
    /// The messages that were staged when it began. JMS does not say whether it gets them.
    pub straddling: Set,
}

impl Consumer {
    /// The messages in its hand.
    pub fn in_hand(&self) -> Set {
        self.hand.iter().copied().collect()
    }

    /// The messages in its buffer.
    pub fn in_buffer(&self) -> Set {
        self.buffer.iter().copied().collect()
    }

    /// The messages in its buffer or its hand.
    pub fn held(&self) -> Set {
        self.in_hand() | self.in_buffer()
    }
}

impl State {
    /// An empty queue, and no clients yet.
    pub fn new(scope: &Scope) -> Self {
        assert!(scope.messages.len() <= Set::CAPACITY, "the scope has too many messages");
        let mut subscriptions = vec![Subscription::default(); scope.subscriptions()];
        subscriptions[QUEUE].exists = true;
        Self {
            sessions: vec![Life::Unused; scope.sessions],
            consumers: vec![Consumer::default(); scope.consumers.len()],
            subscriptions,
            sent: Set::EMPTY,
            staged: Set::EMPTY,
            published: Set::EMPTY,
            behind: vec![Set::EMPTY; scope.messages.len()],
            intents: Vec::new(),
        }
    }

    /// Whether this consumer is open.
    pub fn is_open(&self, consumer: usize) -> bool {
        self.consumers[consumer].life == Life::Open
    }

    /// The other open consumers of this consumer's subscription.
    pub(crate) fn rivals(&self, scope: &Scope, consumer: usize) -> impl Iterator<Item = usize> {
        let all = scope.consumers_of(scope.subscription(consumer));
        all.filter(move |&other| other != consumer && self.is_open(other))
    }

    /// The messages of which this subscription has a copy, wherever it is.
    pub(crate) fn copies(&self, scope: &Scope, subscription: usize) -> Set {
        let held: Set = scope.consumers_of(subscription).map(|c| self.consumers[c].held()).sum();
        self.subscriptions[subscription].ready | held
    }

    /// The sends that wait in this transaction.
    pub(crate) fn staged_in(&self, scope: &Scope, session: usize, tx: TxId) -> Set {
        self.staged & scope.messages_where(|spec| spec.session == session && spec.tx == Some(tx))
    }

    /// The messages that this request publishes.
    pub(crate) fn publishes(&self, scope: &Scope, request: Request) -> Set {
        match request {
            Request::Send(message) if scope.messages[message].tx.is_none() => Set::of(message),
            Request::Commit(session, tx) => self.staged_in(scope, session, tx),
            _ => Set::EMPTY,
        }
    }

    /// The messages in this consumer's hand that an ack or nack covers.
    pub(crate) fn covered(&self, scope: &Scope, settle: Settle, consumer: usize) -> Set {
        let (named, spec) = (&scope.consumers[settle.consumer], &scope.consumers[consumer]);
        let hand = &self.consumers[consumer].hand;
        match (named.mode, spec.mode) {
            (AckMode::Client, AckMode::Client) if named.session == spec.session => {
                self.consumers[consumer].in_hand()
            }
            _ if consumer != settle.consumer => Set::EMPTY,
            (AckMode::Cumulative, _) => {
                let earlier = hand.iter().copied().take_while(|&m| m != settle.message);
                earlier.chain([settle.message]).collect()
            }
            _ => Set::of(settle.message),
        }
    }

    /// The messages in this consumer's hand that a request acknowledges, and those it rejects.
    pub(crate) fn settles(&self, scope: &Scope, request: Request, consumer: usize) -> (Set, Set) {
        let spec = &scope.consumers[consumer];
        let hand = self.consumers[consumer].in_hand();
        match request {
            _ if request.session(scope) != spec.session => (Set::EMPTY, Set::EMPTY),
            Request::Settle(settle @ Settle { tx: None, .. }) => {
                let covered = self.covered(scope, settle, consumer);
                if settle.reject { (Set::EMPTY, covered) } else { (covered, Set::EMPTY) }
            }
            Request::Commit(..) if spec.mode == AckMode::Transacted => (hand, Set::EMPTY),
            Request::Commit(_, tx) => {
                let intended = |reject| {
                    let tx = Some(tx);
                    hand.filter(|message| {
                        self.intents.contains(&Settle { consumer, message, tx, reject })
                    })
                };
                (intended(false), intended(true))
            }
            Request::Close(_) if spec.mode.is_automatic() => (hand, Set::EMPTY),
            _ => (Set::EMPTY, Set::EMPTY),
        }
    }

    /// What the broker may take back from this consumer, or leave with its session. JMS 8.8 speaks
    /// only of its own modes, and STOMP does not say what UNSUBSCRIBE does to unsettled messages.
    pub(crate) fn reclaimable(&self, scope: &Scope, consumer: usize) -> Set {
        match (self.consumers[consumer].life, scope.consumers[consumer].mode) {
            (Life::Ended, AckMode::Individual | AckMode::Cumulative) => {
                self.consumers[consumer].in_hand() - self.intended(consumer)
            }
            _ => Set::EMPTY,
        }
    }

    /// The messages in this consumer's hand that an open transaction has acknowledged or rejected.
    pub(crate) fn intended(&self, consumer: usize) -> Set {
        self.intents.iter().filter(|it| it.consumer == consumer).map(|it| it.message).collect()
    }
}
