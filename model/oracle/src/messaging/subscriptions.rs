//! Creating consumers, and creating and deleting subscriptions.

use refmq_terms::{
    ConsumerId,
    history::{Feature, Subscribe, Unsubscribe},
};
use rustc_hash::FxHashMap;

use super::{
    Ledger, Outcome, Subject,
    backlog::{Backlog, BacklogId, Kind},
    message::CopyRef,
    session::{Consumer, Hand},
};
use crate::Malformed;

impl Ledger {
    pub(super) fn subscribe(&mut self, subscribe: &Subscribe) -> Result<(), Malformed> {
        let &Subscribe { op, session, consumer: id, ref from, ack: mode, .. } = subscribe;
        let (feature, backlog) = match (&subscribe.durable, from.is_topic()) {
            (None, false) => (Feature::Queue, self.backlogs.of(from, self.now)[0]),
            (None, true) => {
                (Feature::Topic, self.backlogs.create(Kind::Subscription, from, self.now))
            }
            (Some(name), true) => (Feature::Durable, self.durable_for(name, subscribe)),
            (Some(_), false) => {
                return Err(Malformed(format!("{from} can have no durable subscription")));
            }
        };
        let consumer = Consumer {
            session,
            from: from.clone(),
            backlog,
            mode,
            subscribed: self.now,
            ending: false,
            closed: None,
            hand: Hand::default(),
            newest_ack: None,
            newest: FxHashMap::default(),
        };
        self.consumers.introduce(id, consumer)?;
        if let Some(backlog) = self.backlogs.get_mut(backlog) {
            backlog.consumers.insert(id, session);
            backlog.contested = true;
        }
        let owner = self.sessions.find(session)?;
        owner.consumers.insert(id);
        if owner.ending.is_some() {
            self.end_consumer(id);
            if let Some(backlog) = self.backlogs.get_mut(backlog) {
                backlog.departures.lingering.remove(&session);
                backlog.departures.unbounded = true;
            }
        }
        self.expect_outcome(op, session, Some(feature), Subject::Subscribe(id))
    }

    /// The durable subscription to resume. One on another topic is replaced (JMS 8.3.3).
    fn durable_for(&mut self, name: &str, subscribe: &Subscribe) -> BacklogId {
        if let Some(id) = self.backlogs.durable(name) {
            if self.backlogs.get(id).is_some_and(|backlog| backlog.destination == subscribe.from) {
                return id;
            }
            self.doubt_durable(name);
        }
        self.backlogs.create(Kind::Durable(name.to_owned()), &subscribe.from, self.now)
    }

    pub(super) fn subscribed(&mut self, id: ConsumerId, outcome: Outcome) {
        let Some(consumer) = self.consumers.get(id) else { return };
        let Some(backlog) = self.backlogs.get_mut(consumer.backlog) else { return };
        match outcome {
            Outcome::Ok => {
                backlog.certain = true;
                backlog.attached = (!consumer.ending).then_some(self.now);
                if let Some(replaced) = backlog.predecessor {
                    self.delete_backlog(replaced);
                }
            }
            Outcome::Failed => self.end_consumer(id),
            Outcome::Unknown => {}
        }
    }

    pub(super) fn unsubscribe(&mut self, unsubscribe: &Unsubscribe) -> Result<(), Malformed> {
        let Unsubscribe { op, session, durable } = unsubscribe;
        let id = self.doubt_durable(durable);
        if let Some(backlog) = id.and_then(|id| self.backlogs.get_mut(id)) {
            backlog.contested = !backlog.consumers.is_empty();
        }
        self.expect_outcome(*op, *session, Some(Feature::Durable), Subject::Unsubscribe(id))
    }

    /// Deletes the subscription. If it may have been made anew since, it is only owed nothing.
    pub(super) fn unsubscribed(&mut self, id: BacklogId) {
        match self.backlogs.get(id) {
            Some(Backlog { contested: true, kind: Kind::Durable(name), .. }) => {
                self.doubt_durable(&name.clone());
            }
            _ => self.delete_backlog(id),
        }
    }

    /// Notes that the durable subscription may be deleted from now on, so that it is owed nothing.
    fn doubt_durable(&mut self, name: &str) -> Option<BacklogId> {
        let id = self.backlogs.durable(name)?;
        let backlog = self.backlogs.get_mut(id)?;
        backlog.certain = false;
        let mut messages: Vec<_> = backlog.unsettled.iter().copied().collect();
        messages.sort_unstable();
        for message in messages {
            self.excuse(CopyRef { message, backlog: id }, None);
        }
        Some(id)
    }

    pub(super) fn delete_backlog(&mut self, id: BacklogId) {
        let Some(backlog) = self.backlogs.remove(id) else { return };
        let mut messages: Vec<_> = backlog.unsettled.into_iter().collect();
        messages.sort_unstable();
        for message in messages {
            self.settle(CopyRef { message, backlog: id }, None);
        }
    }
}
