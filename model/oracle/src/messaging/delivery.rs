//! Deliveries: whether this message may reach this consumer now.

use refmq_terms::{AckMode, history::Deliver, wildcard};

use super::{
    Ledger,
    backlog::Kind,
    message::{CopyRef, Sighting, Stage, State},
    selection::Selection,
    suspicion::Excuse,
    transaction::Claim,
};
use crate::{Judgement, Line, Malformed, Proof, Rule, judgement::Case};

/// The delivery in hand.
#[derive(Clone, Copy)]
pub struct Delivery {
    pub copy: CopyRef,
    pub seen: Sighting,
    pub flagged: bool,
    mode: AckMode,
    pub subscribed: Line,
    /// Whether its consumer is ending, so that it may have been on the wire for any length of time.
    pub late: bool,
    pub topic: bool,
}

impl Delivery {
    pub fn proof(&self) -> Proof {
        let mut proof = self.seen.proof(self.copy.message);
        proof.text += if self.flagged { ", flagged as redelivered" } else { ", with no flag" };
        proof
    }
}

impl Ledger {
    pub(super) fn deliver(
        &mut self,
        deliver: &Deliver,
        found: &mut Judgement,
    ) -> Result<(), Malformed> {
        let consumer = self.consumers.find(deliver.consumer)?;
        let (session, line) = (consumer.session, self.now);
        let epoch = self.sessions.find(session)?.epoch;
        let delivery = Delivery {
            copy: CopyRef { message: deliver.message, backlog: consumer.backlog },
            seen: Sighting { consumer: deliver.consumer, session, line, epoch, first: false },
            flagged: deliver.redelivered,
            mode: consumer.mode,
            subscribed: consumer.subscribed,
            late: consumer.ending,
            topic: consumer.from.is_topic(),
        };
        let browser = consumer.options.browser;
        if !browser && !consumer.mode.is_automatic() && consumer.mode != AckMode::Transacted {
            consumer.hand.insert(line, deliver.message);
        }
        if let Some(closed) = consumer.closed {
            found.violate(Rule::ConsumerCloseStops, || {
                Case::new(format!("Consumer {} got a message after it closed.", deliver.consumer))
                    .at(closed, "the close of the consumer is confirmed")
                    .citing([delivery.proof()])
            });
        }
        self.check_prefetch(deliver.consumer, found);
        if self.is_genuine(&delivery, deliver, found) && self.is_visible(&delivery, found) {
            let wanted = self.is_wanted(&delivery, found);
            self.check_dead_letter(&delivery, found);
            if browser {
                self.browsed(deliver.consumer, delivery.copy);
            } else if !wanted {
                self.excuse(delivery.copy, Some(State::Untracked));
            } else if self.is_due(&delivery, found) {
                self.hand_over(&delivery, found)?;
            }
        }
        self.sessions.find(session)?.last_delivery = line;
        Ok(())
    }

    /// Whether this is a message that was sent here, and is still known in full.
    fn is_genuine(
        &mut self,
        delivery: &Delivery,
        deliver: &Deliver,
        found: &mut Judgement,
    ) -> bool {
        let id = delivery.copy.message;
        let Some(message) = self.messages.get(id) else {
            let sent = self.messages.was_sent(id);
            found.check(Rule::MessageNotInvented, sent, || {
                Case::new("A consumer got a message that nobody sent.").citing([delivery.proof()])
            });
            if sent {
                self.judge_forgotten(delivery, found);
            }
            return false;
        };
        let case = |summary| Case::new(summary).citing(message.story()).citing([delivery.proof()]);
        found.exercise(Rule::MessageNotInvented);
        found.check(Rule::MessageIntact, deliver.checksum == message.checksum, || {
            case(format!("Message {id} arrived with another body than it was sent with."))
        });
        let Some(consumer) = self.consumers.get(delivery.seen.consumer) else { return false };
        let sent_priority = message.headers.as_ref().and_then(|headers| headers.priority);
        if let Some((sent, arrived)) = sent_priority.zip(deliver.priority) {
            found.check(Rule::PriorityKept, sent == arrived, || {
                case(format!("Message {id} of priority {sent} arrived with priority {arrived}."))
            });
        }
        let (from, to) = (&consumer.from, &message.to);
        let (rule, right_place) = if from == to {
            (Rule::MessageDestination, true)
        } else if from.is_topic() && to.is_topic() && wildcard::is_wildcard(&from.name) {
            (Rule::WildcardOnlyMatching, wildcard::matches(&from.name, &to.name))
        } else {
            let forwarded = self.backlogs.policy(to).is_some_and(|it| it.forward_to.contains(from));
            (Rule::MessageDestination, forwarded || self.is_dead_letter(message, from))
        };
        found.check(rule, right_place, || case(format!("Message {id} to {to} arrived on {from}.")));
        right_place
    }

    /// Whether the consumer asked for such a message, and the message was still to be had.
    fn is_wanted(&self, delivery: &Delivery, found: &mut Judgement) -> bool {
        let id = delivery.copy.message;
        let (Some(message), Some(consumer)) =
            (self.messages.get(id), self.consumers.get(delivery.seen.consumer))
        else {
            return false;
        };
        if consumer.filter.has_selector() {
            found.exercise(Rule::SelectorOnlyMatching);
        }
        let dead_letter = self.is_dead_letter(message, &consumer.from);
        let (rule, what) = match consumer.filter.select(message, false) {
            Selection::Unwanted(rule @ Rule::TopicNoLocal) => {
                (rule, "went back to its own connection")
            }
            Selection::Unwanted(rule) => {
                (rule, "reached a consumer whose selector is not true of it")
            }
            _ if !dead_letter && message.has_expired(consumer.subscribed_ms) => {
                (Rule::ExpiryEnforced, "had long expired when its consumer came")
            }
            _ => return true,
        };
        found.violate(rule, || {
            Case::new(format!("Message {id} {what}."))
                .citing(message.story())
                .at(consumer.subscribed, format!("consumer {} subscribes", delivery.seen.consumer))
                .citing([delivery.proof()])
        });
        false
    }

    /// Whether the message's sender has let it go. One that is in doubt is thereby committed.
    fn is_visible(&mut self, delivery: &Delivery, found: &mut Judgement) -> bool {
        let id = delivery.copy.message;
        let Some(message) = self.messages.get(id) else { return false };
        let (rule, summary) = match message.stage {
            Stage::Plain | Stage::Committed(_) => return true,
            Stage::Staged(work) if self.works.get(&work).is_some_and(|w| w.asked.is_some()) => {
                self.take_effect(work, &delivery.proof().text, found);
                self.forget_if_answered(work);
                return true;
            }
            Stage::Staged(_) => (Rule::TxIsolation, "its transaction was still open"),
            Stage::Void(rule @ Rule::MessageFailedSend, _) => (rule, "its send had failed"),
            Stage::Void(rule, _) => (rule, "its transaction never committed"),
        };
        found.violate(rule, || {
            Case::new(format!("Message {id} was delivered, but {summary}."))
                .citing(message.story())
                .citing([delivery.proof()])
        });
        self.excuse(delivery.copy, Some(State::Untracked));
        false
    }

    /// Whether the consumer's backlog has a copy: a subscription may be too young for one.
    fn is_due(&mut self, delivery: &Delivery, found: &mut Judgement) -> bool {
        let CopyRef { message: id, backlog } = delivery.copy;
        let Some(message) = self.messages.get(id) else { return false };
        if message.copy(backlog).is_some() {
            return true;
        }
        if !delivery.topic || message.confirmed.is_none_or(|confirmed| confirmed > backlog.0) {
            self.add_copy(delivery.copy, false);
            return true;
        }
        let deleted = self.backlogs.get(backlog).and_then(|backlog| backlog.predecessor);
        let (rule, summary) = match deleted.and_then(|deleted| message.copy(deleted)) {
            Some(_) => (Rule::DurableUnsubscribe, "outlived the subscription that held it"),
            None => (Rule::TopicNoLate, "reached a subscription that was made after it"),
        };
        found.violate(rule, || {
            Case::new(format!("Message {id} {summary}."))
                .citing(message.story())
                .at(backlog.0, "a new subscription is asked for")
                .citing([delivery.proof()])
        });
        false
    }

    /// Judges the delivery against the copy's past, and gives the copy to the consumer.
    fn hand_over(&mut self, delivery: &Delivery, found: &mut Judgement) -> Result<(), Malformed> {
        let at = delivery.copy;
        let Some(copy) = self.messages.copy_mut(at) else { return Ok(()) };
        let (state, before) = (copy.state, copy.last);
        if matches!(state, State::Untracked) {
            return Ok(());
        }
        self.exercise_arrival(delivery, found);
        match before {
            None if delivery.late => {}
            None => {
                self.check_order(delivery, found);
                self.check_dispatch(at, delivery.seen, found);
            }
            Some(before) if self.may_come_again(delivery, before, state, found) => {
                self.check_flag(delivery, before, found);
            }
            Some(_) => return Ok(()),
        }
        if let Some(copy) = self.messages.copy_mut(at) {
            copy.last = Some(Sighting { first: before.is_none(), ..delivery.seen });
            copy.state = State::Held;
        }
        if delivery.mode == AckMode::Transacted {
            let (work, _) = self.transaction(delivery.seen.session, None)?;
            let consumer = delivery.seen.consumer;
            self.claim(work, Claim { copy: at, consumer, delivered: self.now });
        } else if delivery.mode.is_automatic() {
            let dups_ok = delivery.mode == AckMode::DupsOk;
            let rule = if dups_ok { Rule::AckDupsOk } else { Rule::AckAuto };
            if let Some(backlog) = self.backlogs.get_mut(at.backlog)
                && backlog.kind != Kind::Subscription
            {
                backlog.await_drain(rule);
            }
            // What arrives while a consumer is ending may not be acknowledged any more.
            let only_last_repeats = delivery.mode == AckMode::Auto;
            let consumed = State::AutoConsumed { rule, only_last_repeats };
            self.settle(at, Some(if delivery.late { State::Held } else { consumed }));
        }
        Ok(())
    }

    fn exercise_arrival(&mut self, delivery: &Delivery, found: &mut Judgement) {
        found.exercise(delivery.duplicate_rule(None));
        let Some(backlog) = self.backlogs.get(delivery.copy.backlog) else { return };
        if !delivery.topic && backlog.consumers.len() > 1 {
            found.exercise(Rule::QueueOneConsumer);
        }
        for rule in self.rules_kept_by(delivery.copy, delivery.seen.consumer) {
            self.backlogs.await_drain(delivery.copy.backlog, rule);
        }
    }

    /// The backlog's other sessions, any of which the broker may have dropped by now.
    pub(super) fn rivals(&self, delivery: &Delivery) -> Vec<Excuse> {
        let backlog = self.backlogs.get(delivery.copy.backlog);
        (backlog.into_iter().flat_map(|backlog| backlog.consumers.values()))
            .filter(|&&session| session != delivery.seen.session)
            .map(|&session| Excuse { session, before: self.now })
            .collect()
    }
}
