//! The rules of messaging, judged on a ledger of who is owed what.
//!
//! A send gives each *backlog* (a queue, or one subscription to a topic) a *copy* of the message.
//! Deliveries, acks and endings move copies from state to state. A delivery that finds its copy in
//! the wrong state breaks a rule, and so does a copy that is still owed when a drain ends.

mod acks;
mod backlog;
mod browse;
mod dead_letters;
mod delivery;
mod dispatch;
mod drain;
mod loss;
mod message;
mod order;
mod redelivery;
mod selection;
mod sends;
mod session;
mod subscriptions;
mod suspicion;
mod transaction;

use refmq_terms::{
    ConsumerId, MessageId, OpId, SessionId,
    history::{Event, Feature, Refused},
};
use rustc_hash::FxHashMap;

use self::{
    backlog::{BacklogId, Backlogs},
    message::{CopyRef, Messages},
    session::{Consumer, Ending, Session},
    suspicion::Suspicions,
    transaction::{Work, WorkId},
};
use crate::{Judgement, Line, Malformed, Rule, judgement::Case, recent::Table};

#[derive(Default)]
pub(crate) struct Ledger {
    /// The line of the event in hand.
    now: Line,
    /// The time, if the history tells it.
    now_ms: Option<u64>,
    /// How many crashes there have been, on any broker.
    epoch: u32,
    last_crash: Line,
    sessions: Table<SessionId, Session>,
    consumers: Table<ConsumerId, Consumer>,
    backlogs: Backlogs,
    messages: Messages,
    works: FxHashMap<WorkId, Work>,
    requests: FxHashMap<OpId, Request>,
    suspicions: Suspicions,
    /// The gaps that the event in hand has left in subscriptions.
    gaps: Vec<Case>,
}

/// A request with no outcome yet.
struct Request {
    session: SessionId,
    line: Line,
    /// The rule that it exercises by being accepted.
    accepted: Option<Rule>,
    subject: Subject,
}

/// What a request's outcome decides.
enum Subject {
    Subscribe(ConsumerId),
    Send(MessageId),
    /// A commit, or an ack outside a transaction.
    Work(WorkId),
    AckInTransaction(Vec<CopyRef>),
    Nack(Vec<CopyRef>),
    CloseConsumer(ConsumerId),
    Unsubscribe(Option<BacklogId>),
    Close,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Ok,
    Failed,
    Unknown,
}

impl Ledger {
    pub fn observe(
        &mut self,
        line: Line,
        event: &Event,
        found: &mut Judgement,
    ) -> Result<(), Malformed> {
        self.now = line;
        self.apply(event, found)?;
        self.gaps.drain(..).for_each(|gap| found.violate(Rule::TopicNoLoss, || gap));
        Ok(())
    }

    pub fn set_clock(&mut self, now_ms: u64) {
        self.now_ms = Some(now_ms);
    }

    fn apply(&mut self, event: &Event, found: &mut Judgement) -> Result<(), Malformed> {
        match event {
            Event::Policy(policy) => self.backlogs.configure(policy, self.now),
            Event::Open(open) => self.open(open),
            Event::Subscribe(subscribe) => self.subscribe(subscribe),
            Event::Send(send) => self.send(send),
            Event::Deliver(deliver) => self.deliver(deliver, found),
            Event::Ack(ack) => self.ack(ack),
            Event::Nack(nack) => self.nack(nack),
            Event::Commit(commit) => self.ask_commit(commit, found),
            Event::Rollback(rollback) => self.rollback(rollback),
            Event::Recover(recover) => self.recover(recover),
            Event::CloseConsumer(close) => self.close_consumer(close),
            Event::Unsubscribe(unsubscribe) => self.unsubscribe(unsubscribe),
            Event::Close(close) => {
                self.expect_outcome(close.op, close.session, None, Subject::Close)?;
                self.end_session(close.session, Ending::Closing)
            }
            Event::Lost(session) => self.end_session(*session, Ending::Lost),
            Event::Crash(broker) => self.crash(*broker),
            Event::Ok(op) => self.conclude(*op, Outcome::Ok, found),
            Event::Failed(op) => self.conclude(*op, Outcome::Failed, found),
            Event::Unknown(op) => self.conclude(*op, Outcome::Unknown, found),
            Event::Drained(consumers) => self.drained(consumers, found),
            Event::Refused(Refused { feature, reason }) => {
                let summary = format!("The broker turned down a valid request: {reason}");
                let case = || Case::new(summary).at(self.now, "the refusal is repeated");
                found.check(rule_of(*feature), false, case);
                Ok(())
            }
            Event::Scenario(_) | Event::Clock(_) | Event::GaveUp(_) | Event::Wire(_) => Ok(()),
        }
    }

    pub fn finish(mut self, found: &mut Judgement) {
        self.close_suspicions(found);
        let owed = self.owed_count();
        if owed > 0 {
            found.leave_open(&format!(
                "{owed} confirmed deliveries were still owed at the end, and no drain shows \
                 whether they are lost"
            ));
        }
    }

    fn expect_outcome(
        &mut self,
        op: OpId,
        session: SessionId,
        feature: Option<Feature>,
        subject: Subject,
    ) -> Result<(), Malformed> {
        self.sessions.find(session)?;
        let request = Request { session, line: self.now, accepted: feature.map(rule_of), subject };
        match self.requests.insert(op, request) {
            None => Ok(()),
            Some(Request { line, .. }) => {
                Err(Malformed(format!("op {op} is in use: line {line} still awaits its outcome")))
            }
        }
    }

    fn conclude(
        &mut self,
        op: OpId,
        outcome: Outcome,
        found: &mut Judgement,
    ) -> Result<(), Malformed> {
        let Some(request) = self.requests.remove(&op) else {
            return Err(Malformed(format!("op {op} was never asked, or has its outcome already")));
        };
        if outcome == Outcome::Ok {
            self.note_alive(request.session, request.line, found)?;
            if let Some(rule) = request.accepted {
                found.exercise(rule);
            }
        }
        match request.subject {
            Subject::Subscribe(consumer) => self.subscribed(consumer, outcome, found),
            Subject::Send(message) => self.sent(message, outcome, found),
            Subject::Work(work) => self.conclude_work(work, outcome, found),
            Subject::AckInTransaction(copies) if outcome != Outcome::Ok => self.let_go(&copies),
            Subject::Nack(copies) if outcome != Outcome::Ok => self.let_go(&copies),
            Subject::Nack(copies) => {
                copies.iter().for_each(|&copy| self.rejected(copy, request.line));
                self.watch_nack(request.line, copies);
            }
            Subject::CloseConsumer(consumer) if outcome == Outcome::Ok => {
                found.exercise(Rule::ConsumerCloseStops);
                self.consumer_closed(consumer);
            }
            Subject::Unsubscribe(Some(id)) if outcome == Outcome::Ok => self.unsubscribed(id),
            Subject::Close if outcome == Outcome::Ok => self.session_closed(request.session, found),
            Subject::Close => self.end_session(request.session, Ending::Lost)?,
            _ => {}
        }
        Ok(())
    }
}

fn rule_of(feature: Feature) -> Rule {
    match feature {
        Feature::Queue => Rule::QueueAccepted,
        Feature::Topic => Rule::TopicAccepted,
        Feature::Durable => Rule::DurableAccepted,
        Feature::Ack => Rule::AckAccepted,
        Feature::Nack => Rule::NackAccepted,
        Feature::NackInTransaction => Rule::NackInTransaction,
        Feature::Transaction => Rule::TxAccepted,
        Feature::Option => Rule::OptionAccepted,
    }
}
