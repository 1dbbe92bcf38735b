//! Defects in what STOMP cannot reach, as a shim before the broker's core: JMS sessions, crashes
//! and destination policies.

use std::time::Duration;

use refmq_conform::{
    DirectTarget,
    target::{Capabilities, Link, Observation, Request, Tag, Target},
};
use refmq_oracle::Rule::*;
use refmq_terms::{
    AckMode, ConsumerId, Destination, MessageId, SessionId,
    history::{Ack, Open, Send},
    options::Policy,
};

use crate::{Defect, Extent, blame};

/// Called with each request, which the broker gets afterwards.
type Fault = fn(&mut Shim, &mut Request);

#[rustfmt::skip]
pub const DEFECTS: &[Defect<Fault>] = &[
    Defect(AckAuto, "never acknowledges for an AUTO session", |_, it| mistake(it, AckMode::Auto, AckMode::Individual)),
    Defect(AckDupsOk, "never acknowledges for a DUPS_OK session", |_, it| mistake(it, AckMode::DupsOk, AckMode::Individual)),
    Defect(AckClient, "acknowledges one consumer of a CLIENT session", |_, it| mistake(it, AckMode::Client, AckMode::Cumulative)),
    Defect(AckRecover, "acknowledges on recovery", acknowledge_on_recovery),
    Defect(CrashQueueKept, "keeps a queue in memory", |_, it| keep_in_memory(it, |send| !send.to.is_topic())),
    Defect(CrashDurableKept, "keeps a topic in memory", |_, it| keep_in_memory(it, |send| send.to.is_topic())),
    Defect(CrashTxAtomic, "writes half of a transaction", |_, it| keep_in_memory(it, |send| send.tx.is_some() && send.message.0 % 2 == 0)),
    Defect(CrashAckKept, "never writes an ack", |shim, it| shim.restore(it, was_acknowledged)),
    Defect(CrashTxDiscarded, "recovers open transactions as committed", |shim, it| shim.restore(it, is_uncommitted)),
    Defect(CrashRedeliveredFlag, "keeps flags in memory", |shim, it| if *it == Request::Crash { shim.seen_since_crash = Some(Vec::new()) }),
];

#[rustfmt::skip]
pub const POLICIES: &[Defect<Fault>] = &[
    Defect(PriorityOrder, "ignores the setting", |_, it| misread(it, |policy| policy.prioritized = false)),
    Defect(DeadLetterArrives, "puts dead letters elsewhere", |_, it| misread(it, |policy| policy.dead_letters = Some(Destination::queue("elsewhere")))),
    Defect(DeadLetterOnlyDead, "gives up one redelivery early", |_, it| misread(it, |policy| policy.redeliveries = policy.redeliveries.saturating_sub(1))),
    Defect(DeadLetterRedeliveryLimit, "gives up one redelivery late", |_, it| misread(it, |policy| policy.redeliveries += 1)),
];

fn misread(request: &mut Request, change: fn(&mut Policy)) {
    if let Request::Configure(policy) = request {
        change(policy);
    }
}

fn mistake(request: &mut Request, mode: AckMode, taken_for: AckMode) {
    if let Request::Subscribe(subscribe) = request
        && subscribe.ack == mode
    {
        subscribe.ack = taken_for;
    }
}

fn keep_in_memory(request: &mut Request, chosen: fn(&Send) -> bool) {
    if let Request::Send(send, _) = request {
        send.persistent &= !chosen(send);
    }
}

fn acknowledge_on_recovery(shim: &mut Shim, request: &mut Request) {
    let Request::Recover(recover) = request else { return };
    let consumer = shim.log.iter().find_map(|earlier| match earlier {
        Request::Subscribe(it) if it.session == recover.session => Some(it.consumer),
        _ => None,
    });
    if let Some(consumer) = consumer {
        let ack = Ack { op: Some(recover.op), consumer, message: MessageId(0), tx: None };
        *request = Request::Ack(ack, Tag(String::new()));
    }
}

fn was_acknowledged(send: &Send, later: &[Request]) -> bool {
    let acks = |it: &Request| matches!(it, Request::Ack(ack, _) if ack.message == send.message && ack.tx.is_none());
    !send.to.is_topic() && later.iter().any(acks)
}

fn is_uncommitted(send: &Send, later: &[Request]) -> bool {
    let ends = |it: &Request| match it {
        Request::Commit(end) | Request::Rollback(end) => end.session == send.session,
        Request::Close(close) => close.session == send.session,
        _ => *it == Request::Cut(send.session),
    };
    send.tx.is_some() && !later.iter().any(ends)
}

struct Faulty(Fault);

impl Target for Faulty {
    fn interface(&self) -> &str {
        DirectTarget.interface()
    }

    fn capabilities(&self) -> Capabilities {
        DirectTarget.capabilities()
    }

    fn link(&self, space: &str, seed: u64) -> Box<dyn Link + '_> {
        let (link, fault) = (DirectTarget.link(space, seed), self.0);
        Box::new(Shim { link, fault, log: Vec::new(), behind: Vec::new(), seen_since_crash: None })
    }
}

pub struct Shim {
    link: Box<dyn Link>,
    fault: Fault,
    /// The requests since the last crash.
    log: Vec<Request>,
    /// What follows the request in hand.
    behind: Vec<Request>,
    /// If set, only these bodies keep their flag.
    seen_since_crash: Option<Vec<Vec<u8>>>,
}

impl Shim {
    /// After a crash, stores again the persistent sends that are `chosen` by what followed them.
    fn restore(&mut self, request: &Request, chosen: fn(&Send, &[Request]) -> bool) {
        if *request != Request::Crash {
            return;
        }
        let session = SessionId(u64::MAX);
        self.behind.push(Request::Open(Open { session, ..Open::default() }, None));
        for (at, earlier) in self.log.iter().enumerate() {
            if let Request::Send(send, content) = earlier
                && send.persistent
                && chosen(send, &self.log[at..])
            {
                let send = Send { op: None, session, tx: None, ..send.clone() };
                self.behind.push(Request::Send(send, content.clone()));
            }
        }
    }
}

impl Link for Shim {
    fn perform(&mut self, mut request: Request) {
        (self.fault)(self, &mut request);
        match request {
            Request::Crash => self.log.clear(),
            _ => self.log.push(request.clone()),
        }
        self.link.perform(request);
        self.behind.drain(..).for_each(|request| self.link.perform(request));
    }

    fn poll(&mut self, wait: Duration, wanted: &[ConsumerId], out: &mut Vec<Observation>) {
        self.link.poll(wait, wanted, out);
        for observation in out {
            if let (Observation::Message(it), Some(seen)) =
                (observation, &mut self.seen_since_crash)
            {
                it.redelivered &= seen.contains(&it.body);
                seen.push(it.body.clone());
            }
        }
    }

    fn now(&self) -> Duration {
        self.link.now()
    }
}

#[test]
fn sessions_and_crashes() {
    insta::assert_snapshot!(blame(DEFECTS, Faulty, Extent::Whole));
}

#[test]
fn policies() {
    insta::assert_snapshot!(blame(POLICIES, Faulty, Extent::OwnScenarios));
}
