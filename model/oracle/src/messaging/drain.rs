//! Drains: which copies are still owed when one ends.

use std::collections::BTreeSet;

use refmq_terms::{AckMode, ConsumerId};

use super::{
    Ledger,
    acks::Nack,
    backlog::{Backlog, BacklogId},
    message::{Copy, CopyRef, Message, Sighting, Stage, State},
    selection::Selection,
    session::AckMade,
    transaction::WorkId,
};
use crate::{Judgement, Line, Malformed, Rule, judgement::Case};

/// A copy, with all that it belongs to.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub message: &'a Message,
    pub copy: &'a Copy,
    pub backlog: &'a Backlog,
}

/// Why a copy must be delivered.
#[derive(Clone, Copy)]
pub enum Debt {
    /// It never has been.
    Unseen,
    /// It came back from a consumer. The rule, and the ack or rollback that explains the loss best.
    Returned(Rule, Option<Cause>),
    /// It was sent in a commit that is in doubt, so it is due if the commit took effect.
    IfCommitted(WorkId),
    /// It was acknowledged in a commit that is in doubt, so it is due unless the commit took effect.
    UnlessCommitted(WorkId),
}

#[derive(Clone, Copy)]
pub enum Cause {
    Ack(AckMade),
    GivenBack(Line),
    Torn(WorkId),
}

pub struct Missing<'a> {
    pub view: View<'a>,
    pub debt: Debt,
}

impl Missing<'_> {
    fn at(&self) -> CopyRef {
        CopyRef { message: self.view.message.id, backlog: self.view.copy.backlog }
    }
}

impl Ledger {
    pub fn is_drained(&self, consumers: &[ConsumerId]) -> bool {
        let backlogs = self.drained_by(consumers);
        let (lost, dead) = self.missing(&backlogs);
        lost.is_empty() && dead.is_empty() && self.uneven_nacks(&backlogs).next().is_none()
    }

    pub(super) fn drained(
        &mut self,
        consumers: &[ConsumerId],
        found: &mut Judgement,
    ) -> Result<(), Malformed> {
        consumers.iter().try_for_each(|&id| self.consumers.find(id).map(drop))?;
        consumers.iter().for_each(|&id| self.end_browse(id, found));
        let backlogs = self.drained_by(consumers);
        let (lost, dead) = self.missing(&backlogs);
        self.blame(&lost, found);
        let [lost, dead] =
            [lost, dead].map(|list| list.iter().map(Missing::at).collect::<Vec<_>>());
        dead.into_iter().for_each(|copy| self.bury(copy, None));
        lost.into_iter().for_each(|copy| self.excuse(copy, Some(State::Untracked)));
        for (nack, returned, gone) in self.uneven_nacks(&backlogs) {
            found.violate(Rule::NackCumulative, || {
                let (returned, again) = (returned.0.message, returned.1);
                let gone = gone.message;
                Case::new(format!("One NACK covered messages {returned} and {gone}, but only {returned} came again."))
                    .at(nack.line, format!("a cumulative NACK covers {} messages", nack.copies.len()))
                    .citing([again.proof(returned)])
                    .at(self.now, format!("the drain ends without message {gone}"))
            });
        }
        for id in backlogs {
            for view in self.views(id).filter(|view| view.copy.last.is_none()) {
                let expired = view.message.has_expired(self.now_ms);
                found.exercise_times(Rule::ExpiryEnforced, expired.into());
                self.passed_over(view).into_iter().for_each(|rule| found.exercise(rule));
            }
            let mut vanished: Vec<_> = (self.views(id))
                .filter(|&view| matches!(view.copy.state, State::Waiting) && self.may_vanish(view))
                .map(|view| view.message.id)
                .collect();
            vanished.sort_unstable();
            for message in vanished {
                self.excuse(CopyRef { message, backlog: id }, None);
            }
            let Some(backlog) = self.backlogs.get_mut(id) else { continue };
            found.exercise_times(Rule::NackCumulative, backlog.nacks.drain(..).count() as u64);
            if backlog.first_ack_epoch.is_some_and(|epoch| epoch < self.epoch) {
                found.exercise(Rule::CrashAckKept);
            }
            for (rule, times) in backlog.awaiting_drain.drain(..) {
                found.exercise_times(rule, times);
            }
        }
        Ok(())
    }

    /// How many copies the broker certainly still has to deliver.
    pub(super) fn owed_count(&self) -> usize {
        let certain = |debt| matches!(debt, Debt::Unseen | Debt::Returned(..));
        let views = self.backlogs.iter().flat_map(|(id, _)| self.views(id));
        views.filter(|&view| self.debt(view).is_some_and(certain)).count()
    }

    /// The backlogs of these consumers on which nobody else can be holding messages unseen.
    fn drained_by(&self, consumers: &[ConsumerId]) -> BTreeSet<BacklogId> {
        let listed: BTreeSet<_> = consumers.iter().collect();
        let open = consumers
            .iter()
            .filter_map(|&id| self.consumers.get(id))
            .filter(|c| !c.ending && !c.options.browser);
        let mut backlogs: BTreeSet<_> = open.map(|consumer| consumer.backlog).collect();
        backlogs.retain(|&id| {
            self.backlogs.get(id).is_some_and(|backlog| {
                backlog.consumers.keys().all(|consumer| listed.contains(consumer))
                    && backlog.departures.lingering.is_empty()
            })
        });
        backlogs
    }

    pub(super) fn view(&self, at: CopyRef) -> Option<View<'_>> {
        let message = self.messages.get(at.message)?;
        let (copy, backlog) = (message.copy(at.backlog)?, self.backlogs.get(at.backlog)?);
        Some(View { message, copy, backlog })
    }

    fn views(&self, backlog: BacklogId) -> impl Iterator<Item = View<'_>> {
        let messages = self.backlogs.get(backlog).into_iter().flat_map(|found| &found.unsettled);
        messages.filter_map(move |&message| self.view(CopyRef { message, backlog }))
    }

    /// Whether the broker was free to drop the copy, whatever it had promised.
    fn may_vanish(&self, View { message, copy, backlog }: View) -> bool {
        // A persistent message that expires is kept, if there is a dead-letter queue for it.
        if message.may_have_expired(self.now_ms)
            && !self.is_dead_letter(message, &backlog.destination)
            && !(message.persistent && self.may_have_died(message, copy.backlog))
        {
            return true;
        }
        let departures = &backlog.departures;
        // JMS 9.1: non-persistent messages need outlast neither a crash nor a durable's consumer.
        let unattended =
            backlog.is_durable() && backlog.attached.is_none_or(|at| at > message.sent);
        (!message.persistent && (message.epoch < self.epoch || unattended))
            || (backlog.temporary && backlog.consumers.is_empty())
            || (departures.presettled && departures.may_have_taken(message.sent))
    }

    pub(super) fn debt(&self, view: View) -> Option<Debt> {
        let View { message, copy, .. } = view;
        if copy.settled || !copy.promised || self.may_vanish(view) {
            return None;
        }
        let Some(last) = copy.last else {
            return match message.stage {
                _ if !message.accepted => None,
                Stage::Plain | Stage::Committed(_) => Some(Debt::Unseen),
                Stage::Staged(work) => Some(Debt::IfCommitted(work)),
                Stage::Void(..) => None,
            };
        };
        let ended = self.sessions.get(last.session).is_none_or(|session| session.ending.is_some());
        let given_back = |rule, line| Some(Debt::Returned(rule, Some(Cause::GivenBack(line))));
        match copy.state {
            State::Returned(rule, line) => given_back(rule, line),
            _ if !ended => None,
            State::Loose(line) => match self.swept_by(last) {
                swept @ Debt::Returned(_, Some(Cause::Ack(ack))) if ack.line > line => Some(swept),
                _ => given_back(Rule::TxRollbackReturns, line),
            },
            State::Held => Some(self.swept_by(last)),
            State::Claimed { work: id, .. } => match self.works.get(&id)? {
                work if work.plain_ack.is_some() => None,
                work if work.asked.is_none() => Some(Debt::Returned(Rule::TxAbandonReturns, None)),
                work if work.undone.is_none() => Some(Debt::UnlessCommitted(id)),
                _ => Some(Debt::Returned(Rule::TxAtomicAck, Some(Cause::Torn(id)))),
            },
            _ => None,
        }
    }

    /// The debt of an unacknowledged delivery, naming a later ack that may have swept it along.
    fn swept_by(&self, last: Sighting) -> Debt {
        let later = |ack: &AckMade| ack.delivered > last.line;
        let foreign = (self.sessions.get(last.session).and_then(|session| session.cumulative_ack))
            .filter(|(consumer, ack)| *consumer != last.consumer && later(ack));
        let own = (self.consumers.get(last.consumer).filter(|c| c.mode == AckMode::Individual))
            .and_then(|consumer| consumer.newest_ack.filter(later));
        match (foreign, own) {
            (Some((_, ack)), _) => Debt::Returned(Rule::AckOwnSubscription, Some(Cause::Ack(ack))),
            (None, Some(ack)) => Debt::Returned(Rule::AckIndividualOnly, Some(Cause::Ack(ack))),
            (None, None) => Debt::Returned(Rule::AckUnackedReturns, None),
        }
    }

    /// Why the backlog's consumers are not to get this copy: none wants it, or one that may have
    /// the sole right to it does not.
    fn passed_over(&self, View { message, backlog, .. }: View) -> Option<Rule> {
        let (mut reason, mut wanted, mut withheld) = (None, false, false);
        for consumer in backlog.consumers.keys().filter_map(|&id| self.consumers.get(id)) {
            let rule = match consumer.filter.select(message, false) {
                Selection::Wanted => None,
                Selection::Unwanted(rule) => Some(rule),
                Selection::Unsure => Some(Rule::SelectorOnlyMatching),
            };
            wanted |= rule.is_none();
            withheld |= rule.is_some() && (consumer.options.exclusive || message.group().is_some());
            reason = reason.max(rule);
        }
        reason.filter(|_| withheld || !wanted)
    }

    /// The copies that these backlogs still owe, in the order sent: those that are lost, and those
    /// that may be dead letters where this drain does not look.
    fn missing(&self, backlogs: &BTreeSet<BacklogId>) -> (Vec<Missing<'_>>, Vec<Missing<'_>>) {
        let views = backlogs.iter().flat_map(|&id| self.views(id));
        let views = views.filter(|&view| self.passed_over(view).is_none());
        let mut missing: Vec<_> =
            views.filter_map(|view| Some(Missing { view, debt: self.debt(view)? })).collect();
        // An ack's message that stays away shows that its commit took effect.
        let committed: BTreeSet<_> = (missing.iter())
            .filter_map(|missing| match missing.debt {
                Debt::UnlessCommitted(work) => Some(work),
                _ => None,
            })
            .collect();
        missing.retain(|missing| match missing.debt {
            Debt::IfCommitted(work) => committed.contains(&work),
            Debt::UnlessCommitted(_) => false,
            Debt::Unseen | Debt::Returned(..) => true,
        });
        missing.sort_by_key(|Missing { view, .. }| (view.message.sent, view.copy.backlog));
        missing.into_iter().partition(|&Missing { view, .. }| {
            !self.may_have_died(view.message, view.copy.backlog)
                || self.shows_dead_letter(view, backlogs)
        })
    }

    /// Whether a drain of these backlogs would have brought the copy, were it a dead letter.
    fn shows_dead_letter(&self, view: View, backlogs: &BTreeSet<BacklogId>) -> bool {
        let queue = self.dead_letter_queue(view.message).filter(|id| backlogs.contains(id));
        let Some(backlog) = queue.and_then(|id| self.backlogs.get(id)) else { return false };
        let view = View { backlog, ..view };
        view.message.persistent && !self.may_vanish(view) && self.passed_over(view).is_none()
    }

    /// Each rejection that brought one message back and not another: with those two.
    fn uneven_nacks(
        &self,
        backlogs: &BTreeSet<BacklogId>,
    ) -> impl Iterator<Item = (&Nack, (CopyRef, Sighting), CopyRef)> {
        let nacks = backlogs.iter().filter_map(|&id| self.backlogs.get(id)).flat_map(|b| &b.nacks);
        nacks.filter_map(|nack| {
            let (mut returned, mut gone) = (None, None);
            for &at in &nack.copies {
                let view = self.view(at).filter(|&view| {
                    !self.may_vanish(view) && !self.may_have_died(view.message, at.backlog)
                })?;
                let last =
                    view.copy.last.filter(|_| !matches!(view.copy.state, State::Untracked))?;
                match last.line > nack.line {
                    true => returned = Some((at, last)),
                    false => gone = Some(at),
                }
            }
            Some((nack, returned?, gone?))
        })
    }
}
