//! Transactions: sends and acks that take effect together, in one batch, or not at all.
//!
//! An acknowledged message stays with its consumer until the commit, and only carries a claim. So
//! a rollback has nothing to put back, and overlapping acks need no care: the first to take effect
//! settles the message.

use std::collections::{BTreeMap, BTreeSet};

use refmq_terms::{AckMode, TxId};

use crate::{
    Core, Message, Refusal, Verdict, acknowledgement::Place, backlog::MESSAGE_OVERHEAD_BYTES,
    connection::SessionKey, limits::within,
};

/// What an ack counts for towards the size of its transaction.
const CLAIM_BYTES: usize = 32;

#[derive(Default)]
pub(crate) struct Transaction {
    pub(crate) sends: Vec<Message>,
    claims: BTreeMap<Place, Verdict>,
    size_bytes: usize,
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
        within!(self.limits, transactions_max, open.len() + 1)?;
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
        within!(self.limits, transaction_size_max_bytes, size_bytes)?;
        within!(self.limits, uncommitted_max_bytes, self.uncommitted_bytes + bytes)?;
        self.uncommitted_bytes += bytes;
        let transaction = self.transaction_mut(session, id)?;
        transaction.size_bytes = size_bytes;
        Ok(transaction)
    }

    pub(crate) fn stage(
        &mut self,
        session: SessionKey,
        id: TxId,
        message: Message,
    ) -> Result<(), Refusal> {
        let bytes = message.payload().len() + MESSAGE_OVERHEAD_BYTES;
        self.grow(session, id, bytes)?.sends.push(message);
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
            Verdict::Reject => self.footprint_of(places),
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
        self.uncommitted_bytes -= transaction.size_bytes;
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
            self.publish(&message);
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
