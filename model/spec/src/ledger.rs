//! What clients have been promised along a path. The properties hold the state against it.
//!
//! [`step`](crate::step) neither reads nor writes the ledger, so a wrong step cannot hide itself.

use refmq_terms::AckMode;

use crate::{
    Action, Fault, Request, Scope, Set, Source, State,
    scope::{DURABLE, QUEUE},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ledger {
    /// Sent outside a transaction, or committed.
    pub published: Set,
    /// One for each subscription.
    pub accounts: Vec<Account>,
    /// One for each consumer.
    pub sequences: Vec<Sequence>,
    /// Whether a message was seen again without its flag.
    pub unflagged: bool,
    /// Whether a message was seen after a later one of its stream, with no excuse.
    pub disordered: bool,
    /// Whether a commit took effect in part.
    pub torn: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Account {
    pub exists: bool,
    /// Published while the subscription existed.
    pub offered: Set,
    /// What must still be delivered or settled.
    pub owed: Set,
    /// What must never come again.
    pub settled: Set,
    /// Seen, and not settled.
    pub seen: Set,
    /// Staged before the subscription began.
    straddling: Set,
}

/// The order in which an open consumer has seen messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sequence {
    /// Sent before something that it has seen since it last started again.
    pub passed: Set,
    /// Rejected, or returned by another consumer, while it was open. These may come late.
    pub excused: Set,
}

impl Ledger {
    pub fn new(scope: &Scope) -> Self {
        let mut accounts = vec![Account::default(); scope.subscriptions()];
        accounts[QUEUE].exists = true;
        Self {
            published: Set::EMPTY,
            accounts,
            sequences: vec![Sequence::default(); scope.consumers.len()],
            unflagged: false,
            disordered: false,
            torn: false,
        }
    }

    pub fn record(&mut self, scope: &Scope, before: &State, action: Action, after: &State) {
        match action {
            Action::Ask(request) => self.request(scope, before, request, after),
            Action::Dispatch { consumer, message } => {
                if scope.consumers[consumer].mode == AckMode::Presettled {
                    self.accounts[scope.subscription(consumer)].owed -= Set::of(message);
                }
                return;
            }
            Action::Receive { consumer, message, redelivered } => {
                return self.receive(scope, before, consumer, message, redelivered);
            }
            Action::Fail(Fault::Crash) => {
                let volatile = scope.messages_where(|spec| !spec.persistent);
                self.accounts.iter_mut().for_each(|account| account.owed -= volatile);
            }
            Action::Open(_) | Action::Reclaim(_) | Action::Fail(Fault::Lose(_)) => {}
        }
        for (consumer, spec) in scope.consumers.iter().enumerate() {
            let released = before.consumers[consumer].held() - after.consumers[consumer].held();
            let returned = released & after.subscriptions[scope.subscription(consumer)].ready;
            after.rivals(scope, consumer).for_each(|c| self.sequences[c].excused |= returned);
            if !after.is_open(consumer) {
                self.sequences[consumer] = Sequence::default();
                if spec.source == Source::Topic && after.consumers[consumer].hand.is_empty() {
                    self.accounts[scope.subscription(consumer)] = Account::default();
                } else if spec.source == Source::Topic {
                    let account = &mut self.accounts[scope.subscription(consumer)];
                    (account.exists, account.owed) = (false, Set::EMPTY);
                }
            }
        }
        for account in &mut self.accounts {
            account.straddling = account.straddling & after.staged;
        }
    }

    fn request(&mut self, scope: &Scope, before: &State, request: Request, after: &State) {
        let published = before.publishes(scope, request);
        self.published |= published;
        // The parts of the request that took effect, and those that did not.
        let (mut done, mut undone) = (Set::EMPTY, Set::EMPTY);
        for (index, account) in self.accounts.iter_mut().enumerate().filter(|(_, it)| it.exists) {
            let offered = published & scope.addressed_to(index);
            account.offered |= offered;
            account.owed |= offered - account.straddling - scope.messages_where(|spec| spec.marker);
            done |= offered & after.copies(scope, index);
            undone |= offered - after.copies(scope, index);
        }
        for consumer in scope.consumers_in(request.session(scope)) {
            let index = scope.subscription(consumer);
            let (acked, rejected) = before.settles(scope, request, consumer);
            self.accounts[index].settle(acked);
            self.accounts[index].owed -= rejected;
            self.sequences[consumer].excused |= rejected;
            if request.restarts(scope, consumer) {
                self.sequences[consumer].passed = Set::EMPTY;
            }
            done |= acked - after.copies(scope, index);
            undone |= acked & after.copies(scope, index);
        }
        match request {
            Request::Commit(..) => self.torn |= !done.is_empty() && !undone.is_empty(),
            Request::Unsubscribe(_) => self.accounts[DURABLE] = Account::default(),
            Request::Subscribe(consumer) => {
                let index = scope.subscription(consumer);
                let account = &mut self.accounts[index];
                if !account.exists {
                    account.exists = true;
                    account.straddling = before.staged & scope.addressed_to(index);
                }
            }
            _ => {}
        }
    }

    fn receive(&mut self, scope: &Scope, before: &State, consumer: usize, m: usize, flag: bool) {
        let spec = &scope.consumers[consumer];
        let account = &mut self.accounts[scope.subscription(consumer)];
        self.unflagged |= account.seen.contains(m) && !flag;
        account.seen |= Set::of(m);

        let sequence = &mut self.sequences[consumer];
        self.disordered |= (sequence.passed - sequence.excused).contains(m);
        let same_tx = |other: usize| scope.messages[other].tx == scope.messages[m].tx;
        sequence.passed |= scope.stream(m).filter(|other| other < m && same_tx(other));

        if spec.mode.is_automatic() {
            account.owed -= Set::of(m);
        }
        if spec.mode == AckMode::Presettled {
            account.settle(Set::of(m));
        }
        for sibling in scope.consumers_in(spec.session) {
            if spec.mode == AckMode::Auto && scope.consumers[sibling].mode == AckMode::Auto {
                let earlier = before.consumers[sibling].in_hand();
                self.accounts[scope.subscription(sibling)].settle(earlier);
            }
        }
    }
}

impl Account {
    fn settle(&mut self, messages: Set) {
        self.owed -= messages;
        self.seen -= messages;
        self.settled |= messages;
    }
}
