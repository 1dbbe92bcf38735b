//! Transactions: sends and acks that take effect together, in one batch, or not at all.
//!
//! An acknowledged message stays with its consumer until the commit, and only carries a claim. So
//! a rollback has nothing to put back, and overlapping acks need no care: the first to take effect
//! settles the message.

use std::collections::{BTreeMap, BTreeSet};

use refmq_terms::{AckMode, ConnectionId, TxId, config::WhenFull};

use crate::{
    AddressBuf, Core, Message, Refusal, Request, Verdict,
    acknowledgement::Place,
    admission::{Space, Wait},
    connection::SessionKey,
    limits::within,
};

/// What an ack counts for towards the size of its transaction.
const CLAIM_BYTES: usize = 32;

#[derive(Default)]
pub(crate) struct Transaction {
    pub(crate) sends: Vec<Message>,
    claims: BTreeMap<Place, Verdict>,
    size_bytes: usize,
    /// What it sends to each destination whose `memoryLimit` refuses producers.
    refusable_bytes: BTreeMap<AddressBuf, u64>,
    /// Whether a part of it was refused, so that it cannot commit.
    pub(crate) doomed: bool,
}

impl Transaction {
    pub(crate) fn has_claimed(&self, place: &Place) -> bool {
        self.claims.contains_key(place)
    }
}

impl Core {
    pub(crate) fn transaction(&self, key: SessionKey, id: TxId) -> Result<&Transaction, Refusal> {
        self.session(key)?.transactions.get(&id).ok_or(Refusal::UnknownTransaction)
    }

    fn transaction_mut(
        &mut self,
        session: SessionKey,
        id: TxId,
    ) -> Result<&mut Transaction, Refusal> {
        self.session_mut(session)?.transactions.get_mut(&id).ok_or(Refusal::UnknownTransaction)
    }

    pub(crate) fn begin(&mut self, session: SessionKey, id: TxId) -> Result<(), Refusal> {
        let open = &self.session(session)?.transactions;
        if open.contains_key(&id) {
            return Err(Refusal::IdInUse);
        }
        within!(self.settings.limits, transactions_max, open.len() + 1)?;
        self.session_mut(session)?.transactions.insert(id, Transaction::default());
        Ok(())
    }

    /// Makes a transaction larger, within the limits.
    fn grow(
        &mut self,
        session: SessionKey,
        id: TxId,
        bytes: usize,
    ) -> Result<&mut Transaction, Refusal> {
        let size_bytes = self.transaction(session, id)?.size_bytes + bytes;
        within!(self.settings.limits, transaction_size_max_bytes, size_bytes)?;
        self.bodies.uncommitted_bytes += bytes as u64;
        let transaction = self.transaction_mut(session, id)?;
        transaction.size_bytes = size_bytes;
        Ok(transaction)
    }

    /// What a send in a transaction must wait for. It is refused if only commits could make room.
    pub(crate) fn room_to_stage(
        &self,
        session: SessionKey,
        id: TxId,
        message: &Message,
    ) -> Result<Option<Wait>, Refusal> {
        self.transaction(session, id)?;
        if self.bodies.uncommitted_bytes + message.footprint() > self.settings.memory_bytes() {
            return Err(Refusal::NoRoom("memoryUsage"));
        }
        Ok(self.is_full(Space::Memory).then(|| {
            let policy = self.settings.policy(message.head().destination);
            Wait::Room(Space::Memory, policy.when_full(&self.settings.config.usage))
        }))
    }

    /// Whether a request is part of a transaction that keeps memory or messages from being freed.
    pub(crate) fn holds_room(&self, id: ConnectionId, request: &Request) -> bool {
        let Some((session, transaction)) = request.transaction() else { return false };
        let session = SessionKey(id, session);
        matches!(request, Request::Send { .. })
            || self.transaction(session, transaction).is_ok_and(|open| !open.claims.is_empty())
            || self.seen_in(session, AckMode::Transacted).is_ok_and(|seen| !seen.is_empty())
    }

    pub(crate) fn stage(
        &mut self,
        session: SessionKey,
        id: TxId,
        message: Message,
    ) -> Result<(), Refusal> {
        if self.settings.ever_fails_at_once() {
            let to = message.head().destination;
            let policy = self.settings.policy(to);
            let fails = policy.producer_flow_control
                && policy.when_full(&self.settings.config.usage) == WhenFull::Fail;
            if let Some(limit_bytes) = policy.memory_limit_bytes.filter(|_| fails) {
                let sent = &mut self.transaction_mut(session, id)?.refusable_bytes;
                let sent_bytes = sent.entry(to.into()).or_default();
                if *sent_bytes >= limit_bytes {
                    return Err(Refusal::NoRoom("memoryLimit"));
                }
                *sent_bytes += message.footprint();
            }
        }
        self.grow(session, id, message.footprint() as usize)?.sends.push(message);
        Ok(())
    }

    /// Acknowledges deliveries in a transaction. That frees their places in the prefetch at once.
    pub(crate) fn claim(
        &mut self,
        session: SessionKey,
        id: TxId,
        places: &[Place],
        verdict: Verdict,
    ) -> Result<(), Refusal> {
        let bytes = match verdict {
            Verdict::Consume => places.len() * CLAIM_BYTES,
            Verdict::Reject | Verdict::Expire => self.footprint_of(places),
        };
        self.grow(session, id, bytes)?.claims.extend(places.iter().map(|&place| (place, verdict)));
        for &(id, turn) in places {
            let consumer = self.consumer_mut(id);
            let index = consumer.index_of_turn(turn).expect("a covered message is held");
            consumer.see(index);
            consumer.held[index].claims += 1;
            self.wake(id);
        }
        Ok(())
    }

    /// Dooms a transaction of which a part was refused, and rolls it back if that was its commit.
    pub(crate) fn spoil(&mut self, session: SessionKey, id: TxId, is_commit: bool) {
        if let Ok(transaction) = self.transaction_mut(session, id) {
            transaction.doomed = true;
            if is_commit {
                self.rollback(session, id).expect("the transaction is open");
            }
        }
    }

    fn end_transaction(&mut self, session: SessionKey, id: TxId) -> Result<Transaction, Refusal> {
        let open = &mut self.session_mut(session)?.transactions;
        let transaction = open.remove(&id).ok_or(Refusal::UnknownTransaction)?;
        self.bodies.uncommitted_bytes -= transaction.size_bytes as u64;
        Ok(transaction)
    }

    /// Commits a transaction that has been admitted.
    pub(crate) fn commit(&mut self, session: SessionKey, id: TxId) -> Result<(), Refusal> {
        let transaction = self.end_transaction(session, id)?;
        for (place, verdict) in transaction.claims {
            self.settle(place, verdict);
        }
        for place in self.seen_in(session, AckMode::Transacted)? {
            self.settle(place, Verdict::Consume);
        }
        for message in transaction.sends {
            self.publish(&message, Some(session.0));
        }
        Ok(())
    }

    pub(crate) fn rollback(&mut self, session: SessionKey, id: TxId) -> Result<(), Refusal> {
        let mut closed = BTreeSet::new();
        for (id, turn) in self.end_transaction(session, id)?.claims.into_keys() {
            if let Some(consumer) = self.consumers.get_mut(&id)
                && let Some(index) = consumer.index_of_turn(turn)
            {
                consumer.held[index].claims -= 1;
                closed.extend(consumer.closed.then_some(id));
            }
        }
        for id in closed {
            self.give_back_unwanted(id);
        }
        self.recall(session, &[AckMode::Transacted])
    }
}
