//! Work that takes effect as a whole: a transaction, or an ack outside one.

use std::collections::BTreeMap;

use refmq_terms::{
    AckMode, ConsumerId, MessageId, SessionId, TxId,
    history::{EndTransaction, Feature},
};

use super::{
    Ledger, Outcome, Subject,
    backlog::Kind,
    message::{Commit, CopyRef, Sighting, Stage, State},
};
use crate::{Judgement, Line, Malformed, Proof, Rule, judgement::Case};

/// A piece of work, by the line that began it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkId(Line);

pub struct Work {
    pub session: SessionId,
    /// The rule of its ack mode, if it is an ack outside a transaction.
    pub plain_ack: Option<Rule>,
    /// Where it was asked to take effect.
    pub asked: Option<Line>,
    /// Where it was first seen to have taken effect.
    shown: Option<Line>,
    /// Whether its request has had an outcome, be it unknown.
    answered: bool,
    pub sends: Vec<MessageId>,
    claims: Vec<Claim>,
    /// Its claims that a cumulative ack outside it could still cover, by consumer and delivery.
    pub exposed: BTreeMap<(ConsumerId, Line), CopyRef>,
    /// Whether a consumer was there to see a send leak out early.
    pub watched: bool,
    /// Proof that one of its acks took no effect.
    pub undone: Option<Undone>,
}

/// A delivery that an ack covers.
#[derive(Clone, Copy)]
pub struct Claim {
    pub copy: CopyRef,
    pub consumer: ConsumerId,
    pub delivered: Line,
}

/// A message that came again while its ack had no outcome.
#[derive(Clone, Copy)]
pub struct Undone {
    pub message: MessageId,
    pub first: Sighting,
    pub again: Sighting,
}

impl Undone {
    pub fn proof(&self) -> [Proof; 2] {
        [self.first.proof(self.message), self.again.proof(self.message)]
    }
}

impl Work {
    fn transaction(session: SessionId) -> Self {
        Self {
            session,
            plain_ack: None,
            asked: None,
            shown: None,
            answered: false,
            sends: Vec::new(),
            claims: Vec::new(),
            exposed: BTreeMap::new(),
            watched: false,
            undone: None,
        }
    }

    pub fn ack(session: SessionId, rule: Rule, line: Line) -> Self {
        Self { plain_ack: Some(rule), asked: Some(line), ..Self::transaction(session) }
    }

    pub fn request_proof(&self) -> Option<Proof> {
        let verb = if self.plain_ack.is_some() { "acknowledges" } else { "commits" };
        Some(Proof { line: self.asked?, text: format!("session {} {verb}", self.session) })
    }
}

impl Ledger {
    pub(super) fn begin(&mut self, work: Work) -> WorkId {
        self.works.insert(WorkId(self.now), work);
        WorkId(self.now)
    }

    /// The session's open transaction of this id, or that of its transacted consumers.
    pub(super) fn transaction(
        &mut self,
        id: SessionId,
        tx: Option<TxId>,
    ) -> Result<(WorkId, &mut Work), Malformed> {
        let session = self.sessions.find(id)?;
        let work = *match tx {
            Some(tx) => session.transactions.entry(tx).or_insert(WorkId(self.now)),
            None => session.received.get_or_insert(WorkId(self.now)),
        };
        Ok((work, self.works.entry(work).or_insert_with(|| Work::transaction(id))))
    }

    /// Makes the copy's fate hang on that of the work.
    pub(super) fn claim(&mut self, id: WorkId, claim: Claim) {
        let Some(work) = self.works.get_mut(&id) else { return };
        work.claims.push(claim);
        let Some(copy) = self.messages.copy_mut(claim.copy) else { return };
        let current = copy.last.is_some_and(|last| last.line == claim.delivered);
        match copy.state {
            State::Held if current => copy.state = State::Claimed { work: id, firm: true },
            State::Loose(_) if current => {
                self.excuse(claim.copy, Some(State::Claimed { work: id, firm: false }));
            }
            // The message has moved on since, and a late ack may or may not find it.
            _ => self.excuse(claim.copy, None),
        }
    }

    /// The deliveries that an open transaction other than `own` has acknowledged: one consumer's
    /// before a line, or else all. An ack of that reach may cover them too, or skip them.
    pub(super) fn take_claimed_elsewhere(
        &mut self,
        id: SessionId,
        own: Option<TxId>,
        reach: Option<(ConsumerId, Line)>,
    ) -> Vec<CopyRef> {
        let open = self.sessions.get(id).into_iter().flat_map(|session| &session.transactions);
        let mut taken = Vec::new();
        for (_, work) in open.filter(|&(&tx, _)| Some(tx) != own) {
            let Some(Work { exposed, .. }) = self.works.get_mut(work) else { continue };
            match reach {
                Some(end) => taken.extend(exposed.extract_if((end.0, 0)..end, |_, _| true)),
                None => taken.extend(std::mem::take(exposed)),
            }
        }
        let is_within = |&((consumer, _), at): &((ConsumerId, Line), CopyRef)| {
            let last = self.messages.get(at.message).and_then(|it| it.copy(at.backlog)?.last);
            last.is_some_and(|last| {
                last.consumer == consumer && reach.is_none_or(|(_, before)| last.line < before)
            })
        };
        taken.into_iter().filter(is_within).map(|(_, copy)| copy).collect()
    }

    /// Takes a transaction out of its session, with all that its transacted consumers received.
    fn take_transaction(&mut self, end: &EndTransaction) -> Result<WorkId, Malformed> {
        let (id, _) = self.transaction(end.session, Some(end.tx))?;
        let session = self.sessions.find(end.session)?;
        session.transactions.remove(&end.tx);
        let Some(received) = session.received.take() else { return Ok(id) };
        let Some(mut merged) = self.works.remove(&received) else { return Ok(id) };
        for claim in &merged.claims {
            if let Some(copy) = self.messages.copy_mut(claim.copy)
                && let State::Claimed { work, .. } = &mut copy.state
                && *work == received
            {
                *work = id;
            }
        }
        if let Some(work) = self.works.get_mut(&id) {
            work.claims.append(&mut merged.claims);
            work.undone = work.undone.or(merged.undone);
        }
        Ok(id)
    }

    pub(super) fn ask_commit(
        &mut self,
        commit: &EndTransaction,
        found: &mut Judgement,
    ) -> Result<(), Malformed> {
        let id = self.take_transaction(commit)?;
        if let Some(work) = self.works.get_mut(&id) {
            work.asked = Some(self.now);
            found.exercise_times(Rule::TxIsolation, work.watched.into());
        }
        let feature = Some(Feature::Transaction);
        self.expect_outcome(commit.op, commit.session, feature, Subject::Work(id))
    }

    pub(super) fn rollback(&mut self, rollback: &EndTransaction) -> Result<(), Malformed> {
        let id = self.take_transaction(rollback)?;
        self.abort(id, Rule::TxRollbackDiscards, Rule::TxRollbackReturns);
        let feature = Some(Feature::Transaction);
        self.expect_outcome(rollback.op, rollback.session, feature, Subject::Nothing)
    }

    pub(super) fn abandon_transactions(&mut self, session: SessionId, sends: Rule) {
        let Some(session) = self.sessions.get_mut(session) else { return };
        let open = std::mem::take(&mut session.transactions).into_values();
        for id in open.chain(session.received.take()) {
            self.abort(id, sends, Rule::TxAbandonReturns);
        }
    }

    pub(super) fn conclude_work(&mut self, id: WorkId, outcome: Outcome, found: &mut Judgement) {
        let Some(work) = self.works.get_mut(&id) else { return };
        work.answered = true;
        for &message in work.sends.iter().filter(|_| outcome == Outcome::Unknown) {
            if let Some(message) = self.messages.get_mut(message) {
                message.abandoned = true;
            }
        }
        match (outcome, work.shown) {
            (Outcome::Ok, _) => {
                self.take_effect(id, "it is confirmed", found);
                let sends = self.works.remove(&id).map(|work| work.sends).unwrap_or_default();
                sends.into_iter().for_each(|message| self.confirm(message));
            }
            (Outcome::Failed, Some(shown)) => {
                found.violate(Rule::TxRollbackDiscards, || {
                    Case::new("A transaction's message was delivered, but its commit failed.")
                        .citing(work.request_proof())
                        .at(shown, "a message of the transaction arrives")
                        .at(self.now, "the commit fails")
                });
                self.works.remove(&id);
            }
            (Outcome::Unknown, Some(_)) => drop(self.works.remove(&id)),
            (Outcome::Failed, None) if work.plain_ack.is_none() => {
                self.abort(id, Rule::TxRollbackDiscards, Rule::TxRollbackReturns);
            }
            // A cumulative ack that fails may have done part of its job.
            (Outcome::Failed | Outcome::Unknown, None) if work.plain_ack.is_some() => {
                let copies: Vec<_> =
                    (self.take_claimed(id).iter()).map(|(claim, _)| claim.copy).collect();
                self.let_go(&copies);
                self.works.remove(&id);
            }
            (Outcome::Failed | Outcome::Unknown, None) => {
                if let [first, _, ..] = work.claims[..] {
                    self.backlogs.await_drain(first.copy.backlog, Rule::TxAtomicAck);
                }
            }
        }
    }

    /// The work's claims that still stand, each with whether it is firm.
    fn take_claimed(&mut self, id: WorkId) -> Vec<(Claim, bool)> {
        let claims = self.works.get_mut(&id).map(|work| std::mem::take(&mut work.claims));
        let standing = |claim: Claim| match self.messages.copy_mut(claim.copy)?.state {
            State::Claimed { work, firm } if work == id => Some((claim, firm)),
            _ => None,
        };
        claims.unwrap_or_default().into_iter().filter_map(standing).collect()
    }

    /// Holds the broker to the whole work, now that the event in hand, as `told`, shows it done.
    pub(super) fn take_effect(&mut self, id: WorkId, told: &str, found: &mut Judgement) {
        let Some(work) = self.works.get_mut(&id).filter(|work| work.shown.is_none()) else {
            return;
        };
        work.shown = Some(self.now);
        let commit = Commit {
            work: id,
            asked: work.asked.unwrap_or(self.now),
            shown: self.now,
            sends: work.sends.len(),
            has_acks: !work.claims.is_empty(),
        };
        for &message in &work.sends {
            if let Some(message) = self.messages.get_mut(message)
                && matches!(message.stage, Stage::Staged(_))
            {
                message.stage = Stage::Committed(commit);
            }
        }
        let claims = self.take_claimed(id);
        let Some(work) = self.works.get(&id) else { return };
        if let Some(undone) = work.undone {
            let rule = match (undone.again.epoch > undone.first.epoch, work.plain_ack) {
                (true, Some(_)) => Rule::CrashAckKept,
                (true, None) => Rule::CrashTxAtomic,
                (false, _) => self.consumption_rule(work, undone.first),
            };
            found.violate(rule, || {
                Case::new(format!("Message {} came again, though it was consumed.", undone.message))
                    .citing(undone.proof())
                    .citing(work.request_proof())
                    .at(self.now, told)
            });
        }
        for (Claim { copy: at, .. }, firm) in claims {
            let Some(last) = self.messages.copy_mut(at).and_then(|copy| copy.last) else {
                continue;
            };
            let rule = match self.works.get(&id) {
                Some(work) if firm => self.consumption_rule(work, last),
                _ => Rule::TxAckAfterRollback,
            };
            if let Some(backlog) = self.backlogs.get_mut(at.backlog)
                && backlog.kind != Kind::Subscription
            {
                backlog.await_drain(rule);
                backlog.first_ack_epoch.get_or_insert(last.epoch);
            }
            self.settle(at, Some(State::Consumed(rule, self.now)));
        }
    }

    /// Drops a transaction that has taken effect, if no outcome is still to come for it.
    pub(super) fn forget_if_answered(&mut self, id: WorkId) {
        if self.works.get(&id).is_some_and(|work| work.answered) {
            self.works.remove(&id);
        }
    }

    /// The rule that the return of a message would break, once this work has consumed it.
    fn consumption_rule(&self, work: &Work, delivery: Sighting) -> Rule {
        let closed = self.consumers.get(delivery.consumer).and_then(|consumer| consumer.closed);
        match work.plain_ack {
            Some(rule) => rule,
            None if closed.is_some() && closed < work.asked => Rule::TxAtomicAfterClose,
            None if work.sends.is_empty() => Rule::TxCommitConsumes,
            None => Rule::TxAtomicReceiveSend,
        }
    }

    /// Undoes a transaction: delivering its sends, or losing what it received, breaks these rules.
    fn abort(&mut self, id: WorkId, sends: Rule, receives: Rule) {
        let claims = self.works.get_mut(&id).map(|work| std::mem::take(&mut work.claims));
        for Claim { copy: at, consumer, delivered } in claims.unwrap_or_default() {
            let holder = (self.consumers.get_mut(consumer))
                .filter(|it| it.mode != AckMode::Transacted && receives == Rule::TxRollbackReturns);
            // A later ack can name any of these deliveries, whatever has become of its copy.
            let state = holder.map_or(State::Returned(receives, self.now), |holder| {
                holder.hand.insert(delivered, at.message);
                State::Loose(self.now)
            });
            if let Some(copy) = self.messages.copy_mut(at)
                && matches!(copy.state, State::Claimed { work, .. } if work == id)
            {
                copy.state = state;
            }
        }
        let Some(work) = self.works.remove(&id) else { return };
        self.note_return(work.session, |mode| mode == AckMode::Transacted);
        work.sends.into_iter().for_each(|message| self.void(message, sends));
    }
}
