//! What must hold in every state, each with a witness: a state in which it could have failed.

use crate::{
    Action, Broker, Life, Node, Request, Set,
    ledger::Account,
    scope::{QUEUE, TX},
};

/// An invariant of the model.
#[derive(Debug)]
pub struct Property {
    /// Its name.
    pub name: &'static str,
    /// What it says.
    pub statement: &'static str,
    /// The situation that puts it to the test, which is the name of its `sometimes` property.
    pub witness: &'static str,
    pub(crate) always: fn(&Broker, &Node) -> bool,
    pub(crate) sometimes: fn(&Broker, &Node) -> bool,
}

/// Every property. Each is checked in every scope.
pub const PROPERTIES: &[Property] = &[
    Property {
        name: "no-loss",
        statement: "A subscription keeps each message that it is owed until that is settled.",
        witness: "a message is owed after its consumer has failed",
        always: |broker, node| {
            accounts(node).all(|(i, account)| {
                account.owed.within(copies(broker, node, i) - node.state.subscriptions[i].optional)
            })
        },
        sometimes: |broker, node| {
            node.faults_left < broker.scope().faults && !came_back(node, |it| it.owed).is_empty()
        },
    },
    Property {
        name: "no-duplicate",
        statement: "A settled message is gone for good.",
        witness: "a message is settled, and a fault has struck",
        always: |broker, node| {
            accounts(node).all(|(i, it)| (it.settled & copies(broker, node, i)).is_empty())
        },
        sometimes: |broker, node| {
            node.faults_left < broker.scope().faults
                && accounts(node).any(|(_, account)| !account.settled.is_empty())
        },
    },
    Property {
        name: "one-holder",
        statement: "A subscription's copy of a message is in one place at a time.",
        witness: "two consumers of the queue hold messages",
        always: |broker, node| {
            accounts(node).all(|(i, _)| {
                let consumers = broker.scope().consumers_of(i).map(|c| &node.state.consumers[c]);
                let held: usize = consumers.map(|it| it.buffer.len() + it.hand.len()).sum();
                let ready = node.state.subscriptions[i].ready.iter().count();
                held + ready == copies(broker, node, i).iter().count()
            })
        },
        sometimes: |broker, node| {
            let consumers = broker.scope().consumers_of(QUEUE);
            consumers.filter(|&c| !node.state.consumers[c].held().is_empty()).count() > 1
        },
    },
    Property {
        name: "order",
        statement: "A consumer sees a stream in order, but for messages that were rejected or \
                    that another consumer returned.",
        witness: "a returned message is about to be seen after a later one",
        always: |_, node| !node.ledger.disordered,
        sometimes: |_, node| {
            let mut consumers = node.state.consumers.iter().zip(&node.ledger.sequences);
            consumers.any(|(it, sequence)| !(it.in_buffer() & sequence.passed).is_empty())
        },
    },
    Property {
        name: "isolation",
        statement: "No subscription has a message whose transaction has not committed.",
        witness: "a message was sent and rolled back",
        always: |broker, node| {
            accounts(node).all(|(i, _)| copies(broker, node, i).within(node.ledger.published))
        },
        sometimes: |_, node| !node.state.sent.within(node.state.staged | node.ledger.published),
    },
    Property {
        name: "atomicity",
        statement: "A commit's sends and acks all take effect, or none does.",
        witness: "a transaction holds both a send and an ack",
        always: |_, node| !node.ledger.torn,
        sometimes: |broker, node| {
            let (scope, state) = (broker.scope(), &node.state);
            scope.consumers.iter().enumerate().any(|(c, spec)| {
                let commit = Request::Commit(spec.session, TX);
                !state.publishes(scope, commit).is_empty()
                    && !state.settles(scope, commit, c).0.is_empty()
            })
        },
    },
    Property {
        name: "redelivered-flag",
        statement: "A message that an application has seen is flagged when it comes again.",
        witness: "a message that was seen is ready again",
        always: |_, node| !node.ledger.unflagged,
        sometimes: |_, node| !came_back(node, |it| it.seen).is_empty(),
    },
    Property {
        name: "prefetch-bound",
        statement: "A consumer has no more unseen messages than its prefetch.",
        witness: "a message waits behind a full buffer",
        always: |broker, node| {
            let mut consumers = node.state.consumers.iter().zip(&broker.scope().consumers);
            consumers.all(|(it, spec)| it.buffer.len() <= spec.prefetch as usize)
        },
        sometimes: |broker, node| {
            let (scope, state) = (broker.scope(), &node.state);
            scope.consumers.iter().enumerate().any(|(c, spec)| {
                state.consumers[c].buffer.len() == spec.prefetch as usize
                    && !state.subscriptions[scope.subscription(c)].ready.is_empty()
            })
        },
    },
    Property {
        name: "no-late-subscriber",
        statement: "A subscription has only messages that were published while it existed.",
        witness: "a subscription began after a message was published",
        always: |broker, node| {
            accounts(node).all(|(i, account)| {
                (copies(broker, node, i) & node.ledger.published).within(account.offered)
            })
        },
        sometimes: |broker, node| {
            accounts(node).any(|(i, account)| {
                let published = node.ledger.published & broker.scope().addressed_to(i);
                account.exists && !published.within(account.offered)
            })
        },
    },
    Property {
        name: "nothing-stuck",
        statement: "When the broker can do no more for an open consumer, all that its \
                    subscription is owed has been seen by a session that is still open.",
        witness: "a consumer is at rest after another has ended",
        always: |broker, node| {
            let (scope, state) = (broker.scope(), &node.state);
            accounts(node).all(|(i, account)| {
                let is_alive =
                    |c: &usize| state.sessions[scope.consumers[*c].session] == Life::Open;
                let alive = scope.consumers_of(i).filter(is_alive);
                let seen: Set = alive.map(|c| state.consumers[c].in_hand()).sum();
                account.owed.within(seen) || !is_at_rest(broker, node, i)
            })
        },
        sometimes: |broker, node| {
            let has_ended = |c: usize| node.state.consumers[c].life == Life::Ended;
            accounts(node).any(|(i, account)| {
                !account.owed.is_empty()
                    && broker.scope().consumers_of(i).any(has_ended)
                    && is_at_rest(broker, node, i)
            })
        },
    },
];

fn accounts(node: &Node) -> impl Iterator<Item = (usize, &Account)> {
    node.ledger.accounts.iter().enumerate()
}

fn copies(broker: &Broker, node: &Node, subscription: usize) -> Set {
    node.state.copies(broker.scope(), subscription)
}

/// The messages in this part of an account that were seen and are ready again.
fn came_back(node: &Node, part: fn(&Account) -> Set) -> Set {
    accounts(node).map(|(i, it)| part(it) & it.seen & node.state.subscriptions[i].ready).sum()
}

/// Whether the subscription has open consumers, and none has or can get a message to see.
fn is_at_rest(broker: &Broker, node: &Node, subscription: usize) -> bool {
    let state = &node.state;
    let open = || broker.scope().consumers_of(subscription).filter(|&c| state.is_open(c));
    let can_get = |consumer| {
        let mut ready = state.subscriptions[subscription].ready.iter();
        ready.any(|message| broker.step(state, Action::Dispatch { consumer, message }).is_some())
    };
    open().next().is_some()
        && open().all(|c| state.consumers[c].buffer.is_empty())
        && !open().any(can_get)
}
