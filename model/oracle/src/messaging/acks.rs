//! Acks, rejections and recovery: which deliveries each one covers.

use refmq_terms::{
    AckMode, ConsumerId, SessionId,
    history::{Ack, Feature, SessionRequest},
};

use super::{
    Ledger, Subject,
    message::{CopyRef, State},
    session::AckMade,
    transaction::{Claim, Work},
};
use crate::{Line, Malformed, Rule};

/// How many cumulative rejections one backlog remembers until its next drain.
const NACKS_MAX: usize = 1_000;

/// A confirmed rejection of several first deliveries.
pub struct Nack {
    pub line: Line,
    /// The one that it named comes last.
    pub copies: Vec<CopyRef>,
}

impl Ledger {
    pub(super) fn ack(&mut self, ack: &Ack) -> Result<(), Malformed> {
        let claims = self.covered_by(ack)?;
        let consumer = self.consumers.find(ack.consumer)?;
        let (session, mode) = (consumer.session, consumer.mode);
        let copies = |claims: &[Claim]| claims.iter().map(|claim| claim.copy).collect::<Vec<_>>();
        // JMS lets a session acknowledge for a closed consumer. STOMP promises nothing of it.
        let unreliable = consumer.ending && mode != AckMode::Client;
        let subject = if unreliable || (ack.op, ack.tx) == (None, None) {
            self.let_go(&copies(&claims));
            Subject::Nothing
        } else if ack.tx.is_some() {
            let subject = Subject::AckInTransaction(copies(&claims));
            let (work, open) = self.transaction(session, ack.tx)?;
            let cumulative = claims.iter().filter(|_| mode != AckMode::Individual);
            open.exposed.extend(cumulative.map(|it| ((it.consumer, it.delivered), it.copy)));
            claims.into_iter().for_each(|claim| self.claim(work, claim));
            subject
        } else {
            let rule = match mode {
                AckMode::Client => Rule::AckClient,
                AckMode::Cumulative => Rule::AckCumulative,
                _ => Rule::AckIndividual,
            };
            let work = self.begin(Work::ack(session, rule, self.now));
            claims.into_iter().for_each(|claim| self.claim(work, claim));
            Subject::Work(work)
        };
        ack.op.map_or(Ok(()), |op| self.expect_outcome(op, session, Some(Feature::Ack), subject))
    }

    pub(super) fn nack(&mut self, nack: &Ack) -> Result<(), Malformed> {
        let claims = self.covered_by(nack)?;
        let copies: Vec<_> = claims.iter().map(|claim| claim.copy).collect();
        let answerable = nack.op.is_some() && nack.tx.is_none();
        for &copy in &copies {
            if !self.reject(copy, answerable) {
                self.let_go(&[copy]);
            }
        }
        let consumer = self.consumers.find(nack.consumer)?;
        // Its transaction may be rolled back, and then a later ack can name these deliveries.
        for claim in claims.iter().filter(|_| nack.tx.is_some()) {
            consumer.hand.insert(claim.delivered, claim.copy.message);
        }
        let session = consumer.session;
        let (feature, subject) = match nack.tx {
            Some(_) => (Feature::NackInTransaction, Subject::Nothing),
            None => (Feature::Nack, Subject::Nack(copies)),
        };
        nack.op.map_or(Ok(()), |op| self.expect_outcome(op, session, Some(feature), subject))
    }

    /// Keeps a rejection for the next drain to judge, if its messages were all alike to the broker.
    pub(super) fn watch_nack(&mut self, line: Line, copies: Vec<CopyRef>) {
        let likeness = |at: &CopyRef| {
            let message = self.messages.get(at.message)?;
            let last = message.copy(at.backlog)?.last?;
            (last.first || last.line > line).then_some((at.backlog, message.persistent))
        };
        if let [earlier @ .., named] = &copies[..]
            && !earlier.is_empty()
            && likeness(named).is_some()
            && earlier.iter().all(|copy| likeness(copy) == likeness(named))
            && let Some(backlog) = self.backlogs.get_mut(named.backlog)
            && backlog.nacks.len() < NACKS_MAX
        {
            backlog.nacks.push(Nack { line, copies });
        }
    }

    pub(super) fn recover(&mut self, recover: &SessionRequest) -> Result<(), Malformed> {
        self.sessions.find(recover.session)?.last_recover = self.now;
        self.note_return(recover.session, |_| true);
        for claim in self.take_session(recover.session, |_| true)? {
            if let Some(copy) = self.messages.copy_mut(claim.copy)
                && copy.last.is_some_and(|last| last.line == claim.delivered)
            {
                copy.state = State::Returned(Rule::AckRecover, self.now);
            }
        }
        self.expect_outcome(recover.op, recover.session, Some(Feature::Ack), Subject::Nothing)
    }

    /// Notes that the session's consumers in these modes may hand back what they prefetched.
    pub(super) fn note_return(&mut self, session: SessionId, modes: fn(AckMode) -> bool) {
        let Some(session) = self.sessions.get(session) else { return };
        for consumer in session.consumers.iter().filter_map(|&id| self.consumers.get(id)) {
            if let Some(backlog) = self.backlogs.get_mut(consumer.backlog)
                && modes(consumer.mode)
            {
                backlog.departures.unbounded = true;
                backlog.settled_may_return |= consumer.mode.is_automatic();
            }
        }
    }

    /// Leaves it open whether these copies come again.
    pub(super) fn let_go(&mut self, copies: &[CopyRef]) {
        for &at in copies {
            let tracked = |state| !matches!(state, State::Untracked);
            let state = (self.messages.copy_mut(at).filter(|copy| tracked(copy.state)))
                .map(|_| State::Returned(Rule::AckUnackedReturns, self.now));
            self.excuse(at, state);
        }
    }

    /// Takes the deliveries that an ack covers out of their consumers' hands.
    fn covered_by(&mut self, ack: &Ack) -> Result<Vec<Claim>, Malformed> {
        let (id, message) = (ack.consumer, ack.message);
        let consumer = self.consumers.find(id)?;
        let (session, mode) = (consumer.session, consumer.mode);
        if consumer.options.browser {
            return Ok(Vec::new());
        } else if mode.is_automatic() || mode == AckMode::Transacted {
            return Err(Malformed(format!("consumer {id} is in a mode that takes no acks")));
        }
        let named = consumer.hand.line_of(message);
        if named.is_none() {
            let copy = self.messages.get(message).and_then(|known| known.copy(consumer.backlog));
            if copy.is_some_and(|copy| matches!(copy.state, State::Waiting) && !copy.settled) {
                return Err(Malformed(format!("consumer {id} never received message {message}")));
            }
        }
        if mode == AckMode::Client {
            let overlapped = self.take_claimed_elsewhere(session, ack.tx, None);
            self.let_go(&overlapped);
            return self.take_session(session, |mode| mode == AckMode::Client);
        }
        let Some(delivered) = named else { return Ok(Vec::new()) };
        let made = AckMade { line: self.now, message, delivered };
        if consumer.newest_ack.is_none_or(|newest| newest.delivered <= delivered) {
            consumer.newest_ack = Some(made);
        }
        if mode == AckMode::Individual {
            return Ok(self.take_hand(id, delivered, delivered));
        }
        let newest = &mut self.sessions.find(session)?.cumulative_ack;
        if newest.is_none_or(|(_, newest)| newest.delivered <= delivered) {
            *newest = Some((id, made));
        }
        let overlapped = self.take_claimed_elsewhere(session, ack.tx, Some((id, delivered)));
        self.let_go(&overlapped);
        Ok(self.take_hand(id, 0, delivered))
    }

    fn take_session(
        &mut self,
        session: SessionId,
        modes: fn(AckMode) -> bool,
    ) -> Result<Vec<Claim>, Malformed> {
        let consumers: Vec<_> = self.sessions.find(session)?.consumers.iter().copied().collect();
        let mut claims = Vec::new();
        for id in consumers {
            let Some(consumer) = self.consumers.get(id) else { continue };
            let closed = consumer.closed.is_some();
            if modes(consumer.mode) && !consumer.options.browser {
                claims.append(&mut self.take_hand(id, 0, Line::MAX));
                if closed {
                    self.consumer_closed(id);
                }
            }
        }
        Ok(claims)
    }

    fn take_hand(&mut self, id: ConsumerId, from: Line, to: Line) -> Vec<Claim> {
        let Some(consumer) = self.consumers.get_mut(id) else { return Vec::new() };
        let backlog = consumer.backlog;
        std::iter::from_fn(|| consumer.hand.take(from, to))
            .map(|(delivered, message)| (CopyRef { message, backlog }, delivered))
            .map(|(copy, delivered)| Claim { copy, consumer: id, delivered })
            .collect()
    }
}
