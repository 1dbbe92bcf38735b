//! Second deliveries: whether a message may come again, and whether it must be flagged.

use super::{
    Ledger,
    delivery::Delivery,
    message::{Message, Sighting, State},
    suspicion::Excuse,
    transaction::Undone,
};
use crate::{Judgement, Proof, Rule, judgement::Case};

impl Delivery {
    pub(super) fn duplicate_rule(&self, before: Option<Sighting>) -> Rule {
        match before {
            _ if self.topic => Rule::TopicNoDuplicate,
            Some(before) if before.consumer != self.seen.consumer => Rule::QueueOneConsumer,
            _ => Rule::QueueNoDuplicate,
        }
    }

    /// This delivery may be the older of the two, if its session was dropped before the other.
    fn may_be_older(&self, other: Sighting) -> Option<Excuse> {
        let Sighting { session, .. } = self.seen;
        (session != other.session && self.subscribed < other.line)
            .then_some(Excuse { session, before: other.line })
    }

    /// The other delivery may have been taken back, if its session was dropped before this one.
    fn may_have_lapsed(&self, other: Sighting) -> Option<Excuse> {
        (self.seen.session != other.session)
            .then_some(Excuse { session: other.session, before: self.seen.line })
    }
}

impl Ledger {
    /// Whether a copy that was delivered `before` is free for this delivery.
    pub(super) fn may_come_again(
        &mut self,
        delivery: &Delivery,
        before: Sighting,
        state: State,
        found: &mut Judgement,
    ) -> bool {
        let id = delivery.copy.message;
        let holder_open = self.consumers.get(before.consumer).is_some_and(|holder| !holder.ending);
        let lapsed = delivery.may_have_lapsed(before);
        let duplicate = delivery.duplicate_rule(Some(before));
        let (rule, consumed, lapsed) = match state {
            State::Waiting | State::Untracked | State::Loose(_) | State::Returned(..) => {
                return true;
            }
            State::Held if !holder_open => return true,
            State::Claimed { firm: false, .. } if !delivery.late => return true,
            _ if delivery.late => {
                self.excuse(delivery.copy, None);
                return false;
            }
            State::Held => (duplicate, None, lapsed),
            State::Claimed { work, .. } => {
                let Some(work) = self.works.get_mut(&work) else { return true };
                // A commit that fails gives its messages back before its client hears of it.
                let committing = work.asked.is_some() && work.plain_ack.is_none();
                if holder_open && !(committing && delivery.flagged) {
                    (duplicate, None, lapsed)
                } else {
                    let alive_after =
                        self.sessions.get(delivery.seen.session).map(|s| s.alive_after);
                    if delivery.may_be_older(before).is_some() && alive_after < Some(before.line) {
                        self.excuse(delivery.copy, Some(State::Untracked));
                        return false;
                    }
                    let undone = Undone { message: id, first: before, again: delivery.seen };
                    work.undone.get_or_insert(undone);
                    return true;
                }
            }
            State::Consumed(rule, line) => (rule, Some(line), None),
            State::AutoConsumed { rule, only_last_repeats } => {
                let Some(session) = self.sessions.get(before.session) else { return true };
                let repeatable = !only_last_repeats || session.last_delivery == before.line;
                if (repeatable && session.failed()) || session.last_recover > before.line {
                    self.excuse(delivery.copy, None);
                    return true;
                }
                (rule, None, lapsed.filter(|_| repeatable))
            }
        };
        let rule = match rule {
            Rule::TxAckAfterRollback | Rule::DeadLetterRedeliveryLimit => rule,
            _ if delivery.seen.epoch > before.epoch && rule != duplicate => Rule::CrashAckKept,
            _ if holder_open && !delivery.flagged => duplicate,
            _ => rule,
        };
        let excuses = delivery.may_be_older(before).into_iter().chain(lapsed);
        self.suspect(rule, excuses, found, |ledger| {
            let summary = match rule == duplicate {
                true => format!("Message {id} was sent once, and delivered twice."),
                false => format!("Message {id} came again, though it was consumed."),
            };
            let text = "its ack or commit takes effect".to_owned();
            let case = ledger.second_delivery(summary, delivery, before);
            case.citing(consumed.map(|line| Proof { line, text }))
        });
        self.excuse(delivery.copy, Some(State::Untracked));
        false
    }

    pub(super) fn check_flag(
        &mut self,
        delivery: &Delivery,
        before: Sighting,
        found: &mut Judgement,
    ) {
        if delivery.late {
            return;
        }
        let durable = self.backlogs.get(delivery.copy.backlog).is_some_and(|b| b.is_durable());
        let rule = match (delivery.seen.epoch > before.epoch, durable) {
            (true, _) => Rule::CrashRedeliveredFlag,
            (false, true) => Rule::RedeliveryDurableFlag,
            (false, false) => Rule::RedeliveryFlag,
        };
        found.exercise(rule);
        if !delivery.flagged {
            self.suspect(rule, delivery.may_be_older(before), found, |ledger| {
                let id = delivery.copy.message;
                let summary = format!("Message {id} had been seen, and came again with no flag.");
                ledger.second_delivery(summary, delivery, before)
            });
        }
    }

    fn second_delivery(&self, summary: String, delivery: &Delivery, before: Sighting) -> Case {
        let id = delivery.copy.message;
        let session = self.sessions.get(before.session);
        Case::new(summary)
            .citing(self.messages.get(id).map(Message::story).unwrap_or_default())
            .citing([before.proof(id), delivery.proof()])
            .citing(session.and_then(|session| session.ending_proof(before.session)))
    }

    pub(super) fn judge_forgotten(&mut self, delivery: &Delivery, found: &mut Judgement) {
        let backlog = self.backlogs.get(delivery.copy.backlog);
        if !delivery.late && backlog.is_some_and(|backlog| !backlog.settled_may_return) {
            let own = Excuse { session: delivery.seen.session, before: self.now };
            let excuses = self.rivals(delivery).into_iter().chain([own]);
            self.suspect(delivery.duplicate_rule(None), excuses, found, |_| {
                let id = delivery.copy.message;
                Case::new(format!("Message {id} arrived long after it was consumed or discarded."))
                    .citing([delivery.proof()])
            });
        }
    }
}
