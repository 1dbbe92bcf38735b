//! Creating consumers, and creating and deleting subscriptions.

use refmq_terms::{
    ConsumerId, Destination,
    history::{Feature, Subscribe, Unsubscribe},
    wildcard,
};
use rustc_hash::FxHashMap;

use super::{
    Ledger, Outcome, Subject,
    backlog::{Backlog, BacklogId, Kind},
    message::CopyRef,
    selection::Filter,
    session::{Consumer, Hand},
};
use crate::{Judgement, Malformed, Rule, judgement::Case};

impl Ledger {
    pub(super) fn subscribe(&mut self, subscribe: &Subscribe) -> Result<(), Malformed> {
        let &Subscribe { op, session, consumer: id, ref from, ack: mode, .. } = subscribe;
        let options = subscribe.options.as_deref().cloned().unwrap_or_default();
        let filter =
            Filter::new(&options, from.is_topic(), self.sessions.find(session)?.connection);
        let malformed = |problem| Err(Malformed(format!("{from} {problem}")));
        let (feature, backlog) = match (&subscribe.durable, from.is_topic()) {
            (_, true) if options.browser || options.temporary => {
                return malformed("must be a queue, to be browsed or temporary");
            }
            (None, false) if wildcard::is_wildcard(&from.name) => {
                return malformed("has a wildcard: write one consumer for each queue that matches");
            }
            (None, false) => (Feature::Queue, self.backlogs.queue(from, self.now)),
            (None, true) => {
                (Feature::Topic, self.backlogs.create(Kind::Subscription, from, self.now))
            }
            (Some(name), true) => (Feature::Durable, self.durable_for(name, from, &filter)),
            (Some(_), false) => return malformed("can have no durable subscription"),
        };
        let feature = if subscribe.options.is_some() { Feature::Option } else { feature };
        let mut contends_with = None;
        if let Some(backlog) = self.backlogs.get_mut(backlog).filter(|_| !options.browser) {
            contends_with =
                backlog.consumers.keys().copied().min().filter(|_| backlog.is_durable());
            backlog.consumers.insert(id, session);
            backlog.contested = true;
            backlog.temporary |= options.temporary;
            backlog.ranked |= !from.is_topic() && (options.exclusive || options.priority > 0);
            if from.is_topic() {
                backlog.filter = filter.clone();
            }
        }
        let consumer = Consumer {
            session,
            from: from.clone(),
            backlog,
            mode,
            prefetch: subscribe.prefetch,
            options,
            filter,
            subscribed: self.now,
            subscribed_ms: self.now_ms,
            confirmed: None,
            contends_with,
            ending: false,
            closed: None,
            hand: Hand::default(),
            newest_ack: None,
            newest: FxHashMap::default(),
            last_priority: None,
        };
        self.consumers.introduce(id, consumer)?;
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

    /// The durable subscription to resume. One with another topic or filter is replaced (JMS 8.3.3).
    fn durable_for(&mut self, name: &str, from: &Destination, filter: &Filter) -> BacklogId {
        if let Some(id) = self.backlogs.durable(name) {
            let fits = |id: &BacklogId| {
                let backlog = self.backlogs.get(*id);
                backlog.is_some_and(|it| it.destination == *from && it.filter.resumes(filter))
            };
            if fits(&id) {
                return id;
            }
            // A replaced subscription is kept until its replacement is confirmed.
            let former = self.backlogs.get(id).and_then(|it| it.predecessor).filter(fits);
            self.doubt_durable(name);
            if let Some(former) = former {
                self.backlogs.reinstate(name, former);
                return former;
            }
        }
        self.backlogs.create(Kind::Durable(name.to_owned()), from, self.now)
    }

    pub(super) fn subscribed(&mut self, id: ConsumerId, outcome: Outcome, found: &mut Judgement) {
        self.check_contender(id, outcome == Outcome::Ok, found);
        let Some(consumer) = self.consumers.get_mut(id) else { return };
        consumer.confirmed = (outcome == Outcome::Ok).then_some(self.now);
        if let Some(selector) = consumer.filter.invalid_selector() {
            found.check(Rule::SelectorRejectsInvalid, outcome != Outcome::Ok, || {
                Case::new(format!("The selector {selector:?} is not valid, and was accepted."))
                    .at(consumer.subscribed, format!("consumer {id} subscribes with it"))
                    .at(self.now, "it is confirmed")
            });
        }
        let Some(backlog) = self.backlogs.get_mut(consumer.backlog) else { return };
        match outcome {
            Outcome::Ok => {
                backlog.certain = true;
                backlog.has_had_consumer = true;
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
