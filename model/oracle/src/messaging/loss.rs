//! Which rule the absence of a copy breaks, and the proof of it.

use std::collections::{BTreeMap, BTreeSet};

use refmq_terms::{ConsumerId, wildcard};
use smallvec::{SmallVec, smallvec};

use super::{
    Ledger,
    backlog::{Backlog, Kind},
    drain::{Cause, Debt, Missing, View},
    message::{CopyRef, Stage},
};
use crate::{Judgement, Proof, Rule, judgement::Case};

impl Ledger {
    /// The rules that this copy's absence could have broken, had it not just arrived.
    pub(super) fn rules_kept_by(&self, at: CopyRef, by: ConsumerId) -> SmallVec<[Rule; 4]> {
        let selective = self.consumers.get(by).is_some_and(|it| it.filter.has_selector());
        let Some(view) = self.view(at).filter(|view| view.copy.promised) else {
            return smallvec![];
        };
        match (view.copy.last, view.message.stage) {
            (Some(_), _) => match self.debt(view) {
                Some(Debt::Returned(rule, _)) => smallvec![rule],
                _ => smallvec![],
            },
            (None, _) if selective => smallvec![Rule::SelectorNoLoss],
            (None, Stage::Committed(commit)) => {
                let whole = self.unseen_rule(view, false);
                let mut rules = smallvec![whole];
                rules.extend((commit.sends > 1).then(|| self.unseen_rule(view, true)));
                rules
            }
            (None, _) => smallvec![self.unseen_rule(view, false)],
        }
    }

    /// Reports each lost copy under the rule that explains it best.
    pub(super) fn blame(&self, missing: &[Missing], found: &mut Judgement) {
        let mut absent_sends = BTreeMap::<_, BTreeSet<_>>::new();
        for Missing { view, debt } in missing {
            if let (Debt::Unseen, Stage::Committed(commit)) = (debt, view.message.stage) {
                absent_sends.entry(commit.work).or_default().insert(view.message.id);
            }
        }
        for &Missing { view, debt } in missing {
            let crashed = view.copy.last.map_or(view.message.epoch, |last| last.epoch) < self.epoch;
            let rule = match (debt, view.message.stage) {
                (Debt::Unseen, Stage::Committed(commit)) => {
                    self.unseen_rule(view, absent_sends[&commit.work].len() < commit.sends)
                }
                (Debt::Unseen, _) => self.unseen_rule(view, false),
                (Debt::IfCommitted(_) | Debt::Returned(Rule::TxAtomicAck, _), _) if crashed => {
                    Rule::CrashTxAtomic
                }
                (Debt::Returned(..), _) if crashed => kept_rule(view.backlog),
                (Debt::Returned(rule, _), _) => rule,
                (Debt::IfCommitted(_) | Debt::UnlessCommitted(_), _) => Rule::TxAtomicReceiveSend,
            };
            found.violate(rule, || self.loss_case(view, debt));
        }
    }

    /// The rule for a message that never arrives, given whether others of its transaction did.
    fn unseen_rule(&self, View { message, copy, backlog }: View, torn: bool) -> Rule {
        let place = &backlog.destination;
        let mut consumers = backlog.consumers.keys().filter_map(|&id| self.consumers.get(id));
        let selective =
            !backlog.consumers.is_empty() && consumers.all(|it| it.filter.has_selector());
        match (message.epoch < self.epoch, message.stage, &backlog.kind) {
            (true, ..) if torn => Rule::CrashTxAtomic,
            (true, ..) => kept_rule(backlog),
            _ if self.is_dead_letter(message, place) => Rule::DeadLetterArrives,
            _ if message.may_have_expired(self.now_ms) => Rule::DeadLetterArrives,
            _ if copy.browsed => Rule::BrowseConsumesNothing,
            _ if selective => Rule::SelectorNoLoss,
            _ if backlog.temporary => Rule::TemporaryReply,
            _ if message.expires() => Rule::ExpiryNotEarly,
            _ if *place != message.to && wildcard::is_wildcard(&place.name) => Rule::WildcardNoLoss,
            _ if *place != message.to && message.to.is_topic() => Rule::ForwardVirtualTopic,
            _ if *place != message.to => Rule::ForwardComposite,
            _ if torn => Rule::TxAtomicSend,
            (_, Stage::Committed(commit), _) if commit.has_acks => Rule::TxAtomicReceiveSend,
            (_, Stage::Committed(_), _) => Rule::TxCommitDelivers,
            (_, _, Kind::Queue) => Rule::QueueNoLoss,
            (_, _, Kind::Subscription) => Rule::TopicNoLoss,
            (_, _, Kind::Durable(_)) => Rule::DurableNoLoss,
        }
    }

    fn loss_case(&self, View { message, copy, backlog }: View, debt: Debt) -> Case {
        let id = message.id;
        let place = match &backlog.kind {
            Kind::Queue => backlog.destination.to_string(),
            Kind::Subscription => format!("the subscription made on line {}", copy.backlog.0),
            Kind::Durable(name) => format!("the durable subscription {name}"),
        };
        let commit = |work| self.works.get(&work).and_then(|work| work.request_proof());
        let case = match debt {
            Debt::Unseen => Case::new(format!("Message {id} was due, and never arrived.")),
            Debt::IfCommitted(work) | Debt::UnlessCommitted(work) => Case::new(format!(
                "Message {id} never arrived, though what its transaction received is gone."
            ))
            .citing(commit(work)),
            Debt::Returned(_, cause) => {
                let case =
                    Case::new(format!("Message {id} was not consumed, and never came again."));
                match cause {
                    None => case,
                    Some(Cause::GivenBack(line)) => case.at(line, "it is given back"),
                    Some(Cause::Ack(ack)) => {
                        case.at(ack.line, format!("the later message {} is settled", ack.message))
                    }
                    Some(Cause::Torn(work)) => {
                        let undone = self.works.get(&work).and_then(|work| work.undone);
                        case.citing(commit(work)).citing(undone.iter().flat_map(|u| u.proof()))
                    }
                }
            }
        };
        let held = copy.last.into_iter().flat_map(|last| {
            let session = self.sessions.get(last.session);
            let ending = session.and_then(|session| session.ending_proof(last.session));
            ending.into_iter().chain([last.proof(id)])
        });
        let crash = (message.epoch < self.epoch)
            .then(|| Proof { line: self.last_crash, text: "the broker is killed".to_owned() });
        case.citing(message.story())
            .citing(held)
            .citing(crash)
            .at(self.now, format!("the drain of {place} ends without it"))
    }
}

fn kept_rule(backlog: &Backlog) -> Rule {
    if backlog.is_durable() { Rule::CrashDurableKept } else { Rule::CrashQueueKept }
}
