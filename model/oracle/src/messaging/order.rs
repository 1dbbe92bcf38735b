//! The order of one sender's messages, and the loss that a gap in it shows with no drain.

use refmq_terms::{Destination, MessageId, SessionId};
use rustc_hash::FxHashMap;

use super::{
    Ledger,
    backlog::{Backlog, BacklogId},
    delivery::Delivery,
    message::{CopyRef, Message, Sighting, Stage},
    transaction::WorkId,
};
use crate::{Judgement, Line, Rule, judgement::Case};

/// For each stream, the newest message that a consumer was the first to see.
pub type Newest = FxHashMap<Stream, Arrival>;

/// Messages that must keep their order among themselves (JMS 6.2.9).
#[derive(PartialEq, Eq, Hash)]
pub struct Stream {
    session: SessionId,
    persistent: bool,
    priority: u8,
    /// Where they were sent, if that is not what the consumer named.
    to: Option<Destination>,
}

/// A message's place among those of its producer, and its arrival.
#[derive(Clone, Copy)]
pub struct Arrival {
    message: MessageId,
    sent: Line,
    work: Option<WorkId>,
    line: Line,
}

impl Stream {
    fn of(message: &Message, backlog: &Backlog) -> Self {
        let to = (message.to != backlog.destination).then(|| message.to.clone());
        Self {
            session: message.session,
            persistent: message.persistent,
            priority: message.priority(),
            to,
        }
    }
}

impl Ledger {
    /// Judges the order of a message that no application has seen.
    pub(super) fn check_order(&mut self, delivery: &Delivery, found: &mut Judgement) {
        let CopyRef { message: id, backlog } = delivery.copy;
        let Some(message) = self.messages.get(id) else { return };
        let place =
            self.backlogs.get(backlog).filter(|it| !self.is_dead_letter(message, &it.destination));
        let Some(stream) = place.map(|place| Stream::of(message, place)) else { return };
        let Some(consumer) = self.consumers.get_mut(delivery.seen.consumer) else { return };
        let (work, released) = match message.stage {
            Stage::Committed(commit) => (Some(commit.work), commit.asked),
            _ => (None, message.sent),
        };
        let arrival = Arrival { message: id, sent: message.sent, work, line: self.now };
        let newest = consumer.newest.entry(stream).or_insert(arrival);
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
    pub(super) fn gaps(&self, id: BacklogId, newest: &Newest) -> Vec<Case> {
        // Messages that went back to the broker may return behind later ones.
        let backlog = self.backlogs.get(id).filter(|backlog| !backlog.departures.unbounded);
        let unsettled = backlog.into_iter().flat_map(|backlog| &backlog.unsettled);
        let mut skipped: Vec<_> = (unsettled.filter_map(|&message| self.messages.get(message)))
            .filter(|message| message.accepted && matches!(message.stage, Stage::Plain))
            .filter(|message| message.copy(id).is_some_and(|it| it.promised && it.last.is_none()))
            .filter(|message| !message.expires())
            .filter_map(|message| {
                let later = newest.get(&Stream::of(message, backlog?))?;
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
