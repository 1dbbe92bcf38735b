//! Which of a queue's consumers gets a message, and which message goes first.

use refmq_terms::{ConsumerId, MessageId};

use super::{
    Ledger,
    message::{CopyRef, Sighting},
    session::Consumer,
    suspicion::Excuse,
};
use crate::{Judgement, Line, Rule, judgement::Case};

/// How many groups of one queue are followed. ActiveMQ itself remembers 1024.
const GROUPS_MAX: usize = 1_000;

impl Ledger {
    /// Judges a delivery of a message that no application has seen, to a consumer that is open.
    pub(super) fn check_dispatch(&mut self, at: CopyRef, seen: Sighting, found: &mut Judgement) {
        // The history does not tell when a dead letter joined its queue.
        let message = self.messages.get(at.message);
        if message.and_then(|it| self.dead_letter_queue(it)) == Some(at.backlog) {
            return;
        }
        self.check_precedence(at, seen, found);
        self.check_group(at, seen, found);
        self.check_priority_order(at, seen, found);
    }

    /// Exclusive consumers, and consumer priority.
    fn check_precedence(&mut self, at: CopyRef, seen: Sighting, found: &mut Judgement) {
        let Some(backlog) = self.backlogs.get(at.backlog).filter(|it| it.ranked) else { return };
        let (Some(message), Some(receiver)) =
            (self.messages.get(at.message), self.consumers.get(seen.consumer))
        else {
            return;
        };
        // Only a consumer that was there before the send, and wants everything, has a claim.
        let mut rivals: Vec<_> = (backlog.consumers.keys().filter(|&&id| id != seen.consumer))
            .filter_map(|&id| Some((id, self.consumers.get(id)?)))
            .filter(|(_, rival)| rival.confirmed.is_some_and(|line| line < message.sent))
            .filter(|(_, rival)| !rival.filter.has_selector())
            .collect();
        rivals.sort_by_key(|(id, _)| *id);
        let (own, mut claims) = (&receiver.options, Vec::new());
        for (id, rival) in rivals {
            let earlier = rival.confirmed < Some(receiver.subscribed);
            let (rule, outranked) = if own.exclusive || rival.options.exclusive {
                let first = earlier && rival.options.priority >= own.priority;
                (Rule::DispatchExclusive, rival.options.exclusive && (!own.exclusive || first))
            } else if own.priority != rival.options.priority && message.group().is_none() {
                let room = has_room(rival, backlog.copies_added);
                (Rule::DispatchConsumerPriority, rival.options.priority > own.priority && room)
            } else {
                continue;
            };
            found.exercise(rule);
            claims.extend(outranked.then_some((rule, id, rival.session, rival.subscribed)));
        }
        if let Some(&(rule, rival, session, subscribed)) = claims.first() {
            self.suspect(rule, [Excuse { session, before: self.now }], found, |ledger| {
                let summary = format!("Message {} was due to consumer {rival}.", at.message);
                ledger
                    .dispatch_case(summary, at.message, seen)
                    .at(subscribed, format!("consumer {rival} subscribes"))
            });
        }
    }

    fn check_group(&mut self, at: CopyRef, seen: Sighting, found: &mut Judgement) {
        let Some(group) = self.messages.get(at.message).and_then(|it| it.group()) else { return };
        let Some(backlog) =
            self.backlogs.get_mut(at.backlog).filter(|it| !it.destination.is_topic())
        else {
            return;
        };
        if backlog.groups.len() > GROUPS_MAX || backlog.ranked {
            return;
        }
        let Some((message, owner)) = backlog.groups.insert(group.to_owned(), (at.message, seen))
        else {
            return;
        };
        let group = group.to_owned();
        if backlog.consumers.len() > 1 {
            found.exercise(Rule::DispatchMessageGroups);
        }
        if owner.consumer != seen.consumer && backlog.consumers.contains_key(&owner.consumer) {
            let excuses = [
                Excuse { session: owner.session, before: self.now },
                Excuse { session: seen.session, before: owner.line },
            ];
            self.suspect(Rule::DispatchMessageGroups, excuses, found, |ledger| {
                let summary = format!("The group {group} went to two consumers at once.");
                ledger.dispatch_case(summary, at.message, seen).citing([owner.proof(message)])
            });
        }
    }

    /// Among the messages that waited when the consumer came, none may outrank an earlier one.
    fn check_priority_order(&mut self, at: CopyRef, seen: Sighting, found: &mut Judgement) {
        let (Some(message), Some(backlog), Some(consumer)) = (
            self.messages.get(at.message),
            self.backlogs.get(at.backlog),
            self.consumers.get_mut(seen.consumer),
        ) else {
            return;
        };
        if !backlog.prioritized
            || backlog.consumers.len() > 1
            || backlog.departures.may_have_taken(message.sent)
            || message.confirmed.is_none_or(|line| line > consumer.subscribed)
        {
            return;
        }
        let priority = message.priority();
        let Some((lower, id, before)) =
            consumer.last_priority.replace((priority, at.message, seen))
        else {
            return;
        };
        found.check(Rule::PriorityOrder, priority <= lower, || {
            let summary = format!("A message of priority {lower} went before one of {priority}.");
            self.dispatch_case(summary, at.message, seen).citing([before.proof(id)])
        });
    }

    /// Judges how much a consumer holds that has acknowledged nothing yet.
    pub(super) fn check_prefetch(&self, id: ConsumerId, found: &mut Judgement) {
        let untouched =
            |it: &&Consumer| it.options.bounded && !it.options.browser && it.newest_ack.is_none();
        let Some(consumer) = self.consumers.get(id).filter(untouched) else { return };
        // With a prefetch of 0 a consumer pulls, as often as it likes.
        let Some(prefetch) = consumer.prefetch.filter(|&prefetch| prefetch > 0) else { return };
        let held = consumer.hand.len();
        found.check(Rule::DispatchPrefetch, held <= prefetch as usize, || {
            Case::new(format!("Consumer {id} got {held} messages, with a prefetch of {prefetch}."))
                .at(consumer.subscribed, format!("consumer {id} subscribes"))
                .at(self.now, "it receives one too many, and has acknowledged none")
        });
    }

    /// Judges the answer to a durable subscriber that came while another was attached.
    pub(super) fn check_contender(
        &mut self,
        id: ConsumerId,
        accepted: bool,
        found: &mut Judgement,
    ) {
        let Some(contender) = self.consumers.get(id) else { return };
        let Some(first) = contender.contends_with else { return };
        let asked: Line = contender.subscribed;
        let attached = |holder: &&Consumer| holder.confirmed.is_some() && !holder.ending;
        let Some(holder) = self.consumers.get(first).filter(attached) else { return };
        found.exercise(Rule::DurableOneConsumer);
        if accepted {
            let (excuse, subscribed) =
                (Excuse { session: holder.session, before: self.now }, holder.subscribed);
            self.suspect(Rule::DurableOneConsumer, [excuse], found, |ledger| {
                Case::new("A durable subscription was given two consumers at once.")
                    .at(subscribed, format!("consumer {first} subscribes, and stays"))
                    .at(asked, format!("consumer {id} asks for the same subscription"))
                    .at(ledger.now, "it is accepted")
            });
        }
    }

    fn dispatch_case(&self, summary: String, id: MessageId, seen: Sighting) -> Case {
        let story = self.messages.get(id).map(|message| message.story());
        Case::new(summary).citing(story.unwrap_or_default()).citing([seen.proof(id)])
    }
}

/// Whether its prefetch could hold all that the queue has ever had.
fn has_room(consumer: &Consumer, messages: u64) -> bool {
    consumer.prefetch.is_some_and(|prefetch| u64::from(prefetch) >= messages)
}
