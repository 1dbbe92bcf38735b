//! Sends, and what their outcomes promise.

use refmq_terms::{
    MessageId,
    history::{Feature, Send},
};
use smallvec::SmallVec;

use super::{
    Ledger, Outcome, Subject,
    message::{CopyRef, Message, Stage},
    selection::Selection,
    session::Session,
};
use crate::{Judgement, Malformed, Rule, judgement::Case};

impl Ledger {
    pub(super) fn send(&mut self, send: &Send) -> Result<(), Malformed> {
        let id = send.message;
        if self.messages.was_sent(id) {
            return Err(Malformed(format!("message {id} was sent before: use a new id")));
        }
        let &mut Session { epoch, connection, .. } = self.sessions.find(send.session)?;
        let backlogs = self.backlogs.of(&send.to, self.now);
        let stage = match send.tx {
            None => Stage::Plain,
            Some(tx) => {
                let watched = (backlogs.iter().filter_map(|&id| self.backlogs.get(id)))
                    .any(|backlog| !backlog.consumers.is_empty());
                let (work_id, work) = self.transaction(send.session, Some(tx))?;
                work.sends.push(id);
                work.watched |= watched;
                Stage::Staged(work_id)
            }
        };
        self.messages.insert(Message {
            id,
            session: send.session,
            connection,
            to: send.to.clone(),
            headers: send.headers.clone(),
            checksum: send.checksum,
            persistent: send.persistent,
            sent: self.now,
            sent_ms: self.now_ms.unwrap_or_default(),
            epoch,
            accepted: send.op.is_none() && send.tx.is_some(),
            abandoned: false,
            stage,
            confirmed: None,
            confirmed_ms: 0,
            copies: SmallVec::new(),
            unsettled_copies: 0,
            retired: false,
        });
        for backlog in backlogs {
            self.offer(CopyRef { message: id, backlog }, !send.marker);
        }
        let feature = match (&send.headers, send.to.is_topic()) {
            (Some(_), _) => Feature::Option,
            (None, true) => Feature::Topic,
            (None, false) => Feature::Queue,
        };
        match send.op {
            Some(op) => self.expect_outcome(op, send.session, Some(feature), Subject::Send(id)),
            None => Ok(()),
        }
    }

    /// Gives the backlog a copy of the message, unless its filter keeps the message out.
    fn offer(&mut self, at: CopyRef, due: bool) {
        let (Some(message), Some(backlog)) =
            (self.messages.get(at.message), self.backlogs.get_mut(at.backlog))
        else {
            return;
        };
        match backlog.filter.select(message, backlog.is_durable()) {
            Selection::Unwanted(rule) => backlog.await_drain(rule),
            selection => {
                let fed = backlog.has_had_consumer || !message.to.is_topic();
                let promised = due && fed && backlog.certain && selection == Selection::Wanted;
                self.add_copy(at, promised);
            }
        }
    }

    pub(super) fn sent(&mut self, id: MessageId, outcome: Outcome, found: &mut Judgement) {
        let Some(message) = self.messages.get_mut(id) else { return };
        match outcome {
            Outcome::Ok => {
                message.accepted = true;
                if matches!(message.stage, Stage::Plain) {
                    self.confirm(id);
                }
            }
            Outcome::Failed => {
                let delivery = message.copies.iter().find_map(|copy| copy.last);
                self.void(id, Rule::MessageFailedSend);
                if let (Some(delivery), Some(message)) = (delivery, self.messages.get(id)) {
                    found.violate(Rule::MessageFailedSend, || {
                        Case::new(format!("Message {id} was delivered, but its send failed."))
                            .citing(message.story())
                            .citing([delivery.proof(id)])
                    });
                }
            }
            Outcome::Unknown => message.abandoned = true,
        }
    }

    /// Notes that the message is in its backlogs, and that no later subscription may get it.
    pub(super) fn confirm(&mut self, id: MessageId) {
        let Some(message) = self.messages.get_mut(id) else { return };
        message.confirmed = Some(self.now);
        message.confirmed_ms = self.now_ms.unwrap_or_default();
        if message.to.is_topic() {
            let (to, sent) = (message.to.clone(), message.sent);
            for backlog in self.backlogs.of(&to, self.now) {
                if backlog.0 > sent {
                    self.offer(CopyRef { message: id, backlog }, false);
                }
            }
            self.backlogs.published.insert(to);
            self.messages.retire_if_settled(id);
        }
    }

    /// Notes that delivering the message would break this rule.
    pub(super) fn void(&mut self, id: MessageId, rule: Rule) {
        let Some(message) = self.messages.get_mut(id) else { return };
        if matches!(message.stage, Stage::Void(..)) {
            return;
        }
        message.stage = Stage::Void(rule, self.now);
        let backlogs: SmallVec<[_; 8]> = message.copies.iter().map(|copy| copy.backlog).collect();
        for backlog in backlogs {
            self.backlogs.await_drain(backlog, rule);
            self.settle(CopyRef { message: id, backlog }, None);
        }
        self.messages.retire_if_settled(id);
    }
}
