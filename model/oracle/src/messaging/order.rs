//! One sender's messages at one consumer: those that overtake, and those that are passed over.
//!
//! A gap shows loss with no drain, which a subscriber that leaves can never have.

use refmq_terms::{MessageId, SessionId};
use rustc_hash::FxHashMap;

use super::{
    Ledger,
    backlog::BacklogId,
    delivery::Delivery,
    message::{CopyRef, Message, Sighting, Stage},
    session::Arrival,
};
use crate::{Judgement, Line, Rule, judgement::Case};

impl Ledger {
    /// Judges the order of a message that no application has seen.
    pub(super) fn check_order(&mut self, delivery: &Delivery, found: &mut Judgement) {
        let CopyRef { message: id, backlog } = delivery.copy;
        let Some(message) = self.messages.get(id).filter(|_| !delivery.late) else { return };
        let Some(consumer) = self.consumers.get_mut(delivery.seen.consumer) else { return };
        let (work, released) = match message.stage {
            Stage::Committed(commit) => (Some(commit.work), commit.asked),
            _ => (None, message.sent),
        };
        let arrival = Arrival { message: id, sent: message.sent, work, line: self.now };
        let entry = consumer.newest.entry((message.session, message.persistent));
        let newest = entry.or_insert(arrival);
        let overtaker = *newest;
        if overtaker.sent < arrival.sent {
            *newest = arrival;
        }
        let rule = if delivery.topic { Rule::TopicOrder } else { Rule::QueueOrder };
        if overtaker.message == id || self.may_have_detoured(backlog, message.sent, delivery) {
            return;
        }
        found.exercise(rule);
        let same_transaction = work.is_some() && work == overtaker.work;
        // A send whose outcome its session never learnt may take effect after those that follow.
        let since = if same_transaction { arrival.sent } else { released };
        if overtaker.sent > since && (same_transaction || !message.abandoned) {
            self.suspect(rule, self.rivals(delivery), found, |ledger| {
                let later = overtaker.message;
                let story = |id: MessageId| ledger.messages.get(id).map(Message::story);
                let sends = [id, later].into_iter().filter_map(|id| story(id)?.into_iter().next());
                let first = Sighting { line: overtaker.line, ..delivery.seen };
                Case::new(format!("Message {later} overtook message {id} of the same session."))
                    .citing(sends)
                    .citing([first.proof(later), delivery.proof()])
            });
        }
    }

    /// Whether the message may have waited unseen with another consumer, while later ones went by.
    fn may_have_detoured(&self, backlog: BacklogId, sent: Line, delivery: &Delivery) -> bool {
        self.backlogs.get(backlog).is_none_or(|backlog| {
            let departures = &backlog.departures;
            departures.may_have_taken(sent) || (delivery.flagged && departures.last_close.is_some())
        })
    }

    /// The messages that a subscription passed over, given the `newest` that its consumer saw.
    pub(super) fn gaps(
        &self,
        id: BacklogId,
        newest: &FxHashMap<(SessionId, bool), Arrival>,
    ) -> Vec<Case> {
        // Messages that went back to the broker may return behind later ones.
        let backlog = self.backlogs.get(id).filter(|backlog| !backlog.departures.unbounded);
        let unsettled = backlog.into_iter().flat_map(|backlog| &backlog.unsettled);
        let mut skipped: Vec<_> = (unsettled.filter_map(|&message| self.messages.get(message)))
            .filter(|message| message.accepted && matches!(message.stage, Stage::Plain))
            .filter(|message| message.copy(id).is_some_and(|it| it.promised && it.last.is_none()))
            .filter_map(|message| {
                let later = newest.get(&(message.session, message.persistent))?;
                (later.sent > message.sent).then_some((message, later))
            })
            .collect();
        skipped.sort_by_key(|(message, _)| message.sent);
        (skipped.into_iter())
            .map(|(message, later)| {
                Case::new(format!("Message {} never arrived, though a later one did.", message.id))
                    .citing(message.story())
                    .at(later.line, format!("the same sender's message {} arrives", later.message))
                    .at(self.now, format!("the subscription made on line {} ends", id.0))
            })
            .collect()
    }
}
