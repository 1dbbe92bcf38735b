//! Expiry, and the way of expired and rejected messages to a dead-letter queue.

use refmq_terms::{Destination, MessageId, options::Policy};

use super::{
    Ledger,
    backlog::Backlog,
    message::{Copy, CopyRef, Message, State},
};
use crate::{Line, Rule};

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

/// Whether a message belongs on its dead-letter queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Death {
    Alive,
    Possible,
    Certain,
}

impl Ledger {
    fn dead_letter_policy(&self, message: &Message) -> Option<(&Policy, &Destination)> {
        let policy = self.backlogs.policy(&message.to)?;
        Some((policy, policy.dead_letters.as_ref()?))
    }

    pub(super) fn is_dead_letter(&self, message: &Message, on: &Destination) -> bool {
        self.dead_letter_policy(message).is_some_and(|(_, queue)| queue == on)
    }

    /// Gives the message's dead-letter queue a copy, which is owed once its death is certain.
    pub(super) fn expect_dead_letter(&mut self, id: MessageId) {
        let Some(message) = self.messages.get(id) else { return };
        let Some((_, queue)) = self.dead_letter_policy(message) else { return };
        let (queue, promised) = (queue.clone(), message.persistent);
        let backlog = self.backlogs.queue(&queue, self.now);
        self.add_copy(CopyRef { message: id, backlog }, promised);
    }

    fn original<'a>(&'a self, message: &'a Message) -> Option<(&'a Copy, &'a Backlog)> {
        let copies = message.copies.iter();
        let mut places = copies.filter_map(|copy| Some((copy, self.backlogs.get(copy.backlog)?)));
        places.find(|(_, backlog)| backlog.destination == message.to)
    }

    pub(super) fn death(&self, message: &Message) -> Death {
        let Some((copy, backlog)) = self.original(message) else { return Death::Possible };
        // A broker need not notice that a message has expired until a consumer asks for one.
        let expired = message.has_expired(self.now_ms) && !backlog.consumers.is_empty();
        match copy.state {
            State::Consumed(Rule::DeadLetterRedeliveryLimit, _) => Death::Certain,
            State::Waiting if expired && !backlog.departures.presettled => Death::Certain,
            _ if copy.condemned || message.may_have_expired(self.now_ms) => Death::Possible,
            _ => Death::Alive,
        }
    }

    /// Counts a rejection. Returns whether the copy must come again, for being within its limit.
    pub(super) fn reject(&mut self, at: CopyRef, answerable: bool) -> bool {
        let Some(message) = self.messages.get(at.message) else { return false };
        let Some((policy, _)) = self.dead_letter_policy(message) else { return false };
        let Some((_, backlog)) = self.original(message) else { return false };
        // A broker may count deliveries that no application saw, and lose its count in a crash.
        let exact = !backlog.departures.may_have_taken(message.sent) && message.epoch == self.epoch;
        let (limit, now) = (policy.redeliveries, self.now);
        let Some(copy) = self.messages.copy_mut(at) else { return false };
        copy.rejections = copy.rejections.saturating_add(1);
        if exact && answerable && copy.rejections <= limit && matches!(copy.state, State::Held) {
            copy.state = State::Returned(Rule::DeadLetterRedeliveryLimit, now);
            return true;
        }
        copy.condemned = true;
        self.expect_dead_letter(at.message);
        false
    }

    /// Holds the broker to a rejection, asked on this line, that it has confirmed.
    pub(super) fn rejected(&mut self, at: CopyRef, asked: Line) {
        let Some(message) = self.messages.get(at.message) else { return };
        let Some((policy, _)) = self.dead_letter_policy(message) else { return };
        let last = |copy: &Copy| {
            copy.rejections > policy.redeliveries && copy.last.is_some_and(|it| it.line < asked)
        };
        if message.epoch == self.epoch && message.copy(at.backlog).is_some_and(last) {
            self.backlogs.await_drain(at.backlog, Rule::DeadLetterRedeliveryLimit);
            self.settle(at, Some(State::Consumed(Rule::DeadLetterRedeliveryLimit, self.now)));
        }
    }
}
