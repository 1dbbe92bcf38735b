//! Expiry, and the way of expired and rejected messages to a dead-letter queue.
//!
//! A message that may be dead stays owed by its own queue. The debt passes to the dead-letter queue
//! once the death is certain, so that the message must be on one of the two.

use refmq_terms::{Destination, options::Policy};

use super::{
    Ledger,
    backlog::{Backlog, BacklogId},
    delivery::Delivery,
    message::{Copy, CopyRef, Message, State},
    suspicion::Excuse,
};
use crate::{Judgement, Line, Rule, judgement::Case};

/// How far a broker's idea of when a message expires may be from the history's.
const EXPIRY_SLACK_MS: u64 = 1_000;

impl Message {
    fn ttl_ms(&self) -> Option<u64> {
        self.headers.as_ref()?.ttl_ms.filter(|&ttl_ms| ttl_ms > 0)
    }

    pub fn expires(&self) -> bool {
        self.ttl_ms().is_some()
    }

    /// A history with no clock cannot tell, so there a message with a time to live always may have.
    pub fn may_have_expired(&self, now_ms: Option<u64>) -> bool {
        let earliest =
            |ttl_ms: u64| self.sent_ms.saturating_add(ttl_ms).saturating_sub(EXPIRY_SLACK_MS);
        self.ttl_ms().is_some_and(|ttl_ms| now_ms.is_none_or(|now_ms| now_ms >= earliest(ttl_ms)))
    }

    pub fn has_expired(&self, now_ms: Option<u64>) -> bool {
        let latest =
            |ttl_ms: u64| self.confirmed_ms.saturating_add(ttl_ms).saturating_add(EXPIRY_SLACK_MS);
        self.confirmed.is_some()
            && self.ttl_ms().is_some_and(|ttl_ms| now_ms >= Some(latest(ttl_ms)))
    }
}

impl Ledger {
    fn dead_letter_policy(&self, message: &Message) -> Option<(&Policy, &Destination)> {
        let policy = self.backlogs.policy(&message.to)?;
        Some((policy, policy.dead_letters.as_ref()?))
    }

    pub(super) fn is_dead_letter(&self, message: &Message, on: &Destination) -> bool {
        self.dead_letter_policy(message).is_some_and(|(_, queue)| queue == on)
    }

    /// The message's dead-letter queue, if that has been used.
    pub(super) fn dead_letter_queue(&self, message: &Message) -> Option<BacklogId> {
        self.backlogs.find_queue(self.dead_letter_policy(message)?.1)
    }

    /// The copy on the message's own queue, if that queue has dead letters.
    fn original<'a>(&'a self, message: &'a Message) -> Option<(&'a Copy, &'a Backlog)> {
        self.dead_letter_policy(message)?;
        let queue = self.backlogs.find_queue(&message.to)?;
        Some((message.copy(queue)?, self.backlogs.get(queue)?))
    }

    /// Whether the broker may have moved this copy to a dead-letter queue.
    pub(super) fn may_have_died(&self, message: &Message, on: BacklogId) -> bool {
        let original = self.original(message).filter(|(copy, _)| copy.backlog == on);
        let Some((copy, backlog)) = original else { return false };
        match copy.state {
            _ if copy.condemned || message.may_have_expired(self.now_ms) => true,
            State::Untracked | State::Loose(_) | State::Consumed(Rule::TxAckAfterRollback, _) => {
                true
            }
            State::Consumed(..) => false,
            // A broker may count each delivery that comes back, even one that no application saw.
            _ => backlog.departures.may_have_taken(message.sent),
        }
    }

    /// Gives the dead-letter queue a copy, in the place of this one.
    pub(super) fn bury(&mut self, at: CopyRef, state: Option<State>) {
        let Some(message) = self.messages.get(at.message) else { return };
        let Some((_, queue)) = self.dead_letter_policy(message) else { return };
        let promised = message.persistent && message.copy(at.backlog).is_some_and(|it| it.promised);
        let backlog = self.backlogs.queue(&queue.clone(), self.now);
        self.add_copy(CopyRef { backlog, ..at }, promised);
        self.excuse(at, state);
    }

    /// Judges a delivery from either queue of a message that can become a dead letter.
    pub(super) fn check_dead_letter(&mut self, delivery: &Delivery, found: &mut Judgement) {
        let CopyRef { message: id, backlog: from } = delivery.copy;
        let Some(message) = self.messages.get(id) else { return };
        let Some((original, queue)) = self.original(message) else { return };
        let case = |summary: String| Case::new(summary).citing(message.story());
        let dead = self.dead_letter_queue(message).and_then(|queue| message.copy(queue)?.last);
        if from == original.backlog {
            // The move need not be atomic across a crash.
            let unconsumed = !matches!(original.state, State::Consumed(..) | State::Untracked);
            let stayed = unconsumed && message.epoch == self.epoch;
            if let Some(dead) = dead.filter(|dead| stayed && dead.line < delivery.subscribed) {
                found.violate(Rule::DeadLetterOnlyDead, || {
                    case(format!("Message {id} became a dead letter, and stayed on its queue."))
                        .citing([dead.proof(id), delivery.proof()])
                });
            } else if let Some(backlog) = self.dead_letter_queue(message)
                && unconsumed
                && dead.is_none()
            {
                // A drain that missed it, as during a redelivery delay, took it for dead.
                self.settle(CopyRef { message: id, backlog }, None);
            }
        } else if dead.is_none() {
            found.exercise(Rule::DeadLetterOnlyDead);
            let at = CopyRef { message: id, backlog: original.backlog };
            if !self.may_have_died(message, at.backlog) {
                let unconsumed = !matches!(original.state, State::Consumed(..));
                let holders = queue.consumers.values().filter(|_| unconsumed);
                let excuses: Vec<_> =
                    holders.map(|&session| Excuse { session, before: self.now }).collect();
                let case = case(format!("Message {id} became a dead letter for no reason."))
                    .citing([delivery.proof()]);
                self.suspect(Rule::DeadLetterOnlyDead, excuses, found, |_| case);
            }
            self.bury(at, None);
        }
    }

    /// Counts a rejection. Returns whether the copy is still owed, on one queue or the other.
    pub(super) fn reject(&mut self, at: CopyRef, answerable: bool) -> bool {
        let Some((limit, message, backlog)) = self.redelivery_limit(at) else { return false };
        // A broker may count deliveries that no application saw, and lose its count in a crash.
        let exact = !backlog.departures.may_have_taken(message.sent) && message.epoch == self.epoch;
        let now = self.now;
        let Some(copy) = self.messages.copy_mut(at) else { return false };
        copy.rejections = copy.rejections.saturating_add(1);
        let owed = answerable && matches!(copy.state, State::Held);
        let spared = owed && exact && copy.rejections <= limit;
        copy.condemned |= !spared;
        if owed {
            let rule =
                if spared { Rule::DeadLetterRedeliveryLimit } else { Rule::DeadLetterArrives };
            copy.state = State::Returned(rule, now);
        }
        owed
    }

    /// Holds the broker to a rejection, asked on this line, that it has confirmed.
    pub(super) fn rejected(&mut self, at: CopyRef, asked: Line) {
        let Some((limit, message, _)) = self.redelivery_limit(at) else { return };
        let counted = message.epoch == self.epoch;
        let Some(copy) = self.messages.copy_mut(at) else { return };
        copy.confirmed_rejections = copy.confirmed_rejections.saturating_add(1);
        let newest = copy.last.is_some_and(|it| it.line < asked);
        if counted && newest && copy.confirmed_rejections > limit {
            self.backlogs.await_drain(at.backlog, Rule::DeadLetterRedeliveryLimit);
            self.bury(at, Some(State::Consumed(Rule::DeadLetterRedeliveryLimit, self.now)));
        }
    }

    /// The limit on this copy's redeliveries. A dead letter has none.
    fn redelivery_limit(&self, at: CopyRef) -> Option<(u32, &Message, &Backlog)> {
        let message = self.messages.get(at.message)?;
        let (_, backlog) = self.original(message).filter(|(copy, _)| copy.backlog == at.backlog)?;
        Some((self.dead_letter_policy(message)?.0.redeliveries, message, backlog))
    }
}
