//! Histories in a few words. Consumer `n` is on session `n`, and requests are confirmed
//! unless an outcome is given.

use std::collections::BTreeSet;

use refmq_oracle::{Malformed, Oracle, Rule, Verdict};
use refmq_terms::{history::*, *};

#[derive(Default)]
pub struct History {
    oracle: Oracle,
    sessions: BTreeSet<u64>,
}

const OP: OpId = OpId(1);

/// A consumer with individual acks and these options, as TOML.
pub fn consumer(n: u64, from: &str, options: &str) -> Subscribe {
    Subscribe {
        op: OP,
        session: SessionId(n),
        consumer: ConsumerId(n),
        from: from.parse().unwrap(),
        ack: AckMode::Individual,
        durable: None,
        prefetch: None,
        options: (!options.is_empty()).then(|| toml::from_str(options).unwrap()),
    }
}

fn delivery(n: u64, message: u64) -> Deliver {
    Deliver { consumer: ConsumerId(n), message: MessageId(message), ..Deliver::default() }
}

fn send(session: u64, to: &str, message: u64) -> Send {
    Send {
        op: Some(OP),
        session: SessionId(session),
        message: MessageId(message),
        to: to.parse().unwrap(),
        checksum: 0,
        persistent: true,
        tx: None,
        marker: false,
        headers: None,
    }
}

impl History {
    pub fn event(mut self, event: Event) -> Self {
        self.oracle.observe(&event).unwrap();
        self
    }

    fn confirmed(self, session: u64, request: Event) -> Self {
        self.answered(session, request, Event::Ok)
    }

    fn answered(mut self, session: u64, request: Event, outcome: fn(OpId) -> Event) -> Self {
        if self.sessions.insert(session) {
            self = self.event(Event::Open(Open { session: SessionId(session), ..Open::default() }));
        }
        self.event(request).event(outcome(OP))
    }

    /// A policy, as TOML.
    pub fn try_policy(mut self, policy: &str) -> Result<Self, Malformed> {
        self.oracle.observe(&Event::Policy(toml::from_str(policy).unwrap())).map(|()| self)
    }

    pub fn subscribe(self, n: u64, from: &str, ack: AckMode) -> Self {
        self.confirmed(n, Event::Subscribe(Subscribe { ack, ..consumer(n, from, "") }))
    }

    pub fn ask(self, subscribe: Subscribe, outcome: fn(OpId) -> Event) -> Self {
        self.answered(subscribe.session.0, Event::Subscribe(subscribe), outcome)
    }

    pub fn send(self, session: u64, to: &str, message: u64, persistent: bool) -> Self {
        self.confirmed(session, Event::Send(Send { persistent, ..send(session, to, message) }))
    }

    /// Session 8 sends a persistent message with these headers, as TOML.
    pub fn send_with(self, to: &str, message: u64, headers: &str) -> Self {
        let headers = Some(toml::from_str(headers).unwrap());
        self.confirmed(8, Event::Send(Send { headers, ..send(8, to, message) }))
    }

    pub fn nack(self, n: u64, message: u64, tx: Option<u64>) -> Self {
        let (consumer, message, tx) = (ConsumerId(n), MessageId(message), tx.map(TxId));
        self.confirmed(n, Event::Nack(Ack { op: Some(OP), consumer, message, tx }))
    }

    pub fn drained(self, consumers: &[u64]) -> Self {
        self.event(Event::Drained(consumers.iter().copied().map(ConsumerId).collect()))
    }

    pub fn deliver(self, n: u64, message: u64) -> Self {
        self.event(Event::Deliver(delivery(n, message)))
    }

    pub fn redeliver(self, n: u64, message: u64) -> Self {
        self.event(Event::Deliver(Deliver { redelivered: true, ..delivery(n, message) }))
    }

    pub fn ack(self, n: u64, message: u64, tx: Option<u64>) -> Self {
        let (consumer, message, tx) = (ConsumerId(n), MessageId(message), tx.map(TxId));
        self.confirmed(n, Event::Ack(Ack { op: Some(OP), consumer, message, tx }))
    }

    pub fn rollback(self, n: u64, tx: u64) -> Self {
        let end = EndTransaction { op: OP, session: SessionId(n), tx: TxId(tx) };
        self.confirmed(n, Event::Rollback(end))
    }

    pub fn close(self, n: u64) -> Self {
        self.confirmed(n, Event::Close(SessionRequest { op: OP, session: SessionId(n) }))
    }

    pub fn drain(self, n: u64, from: &str) -> Self {
        self.subscribe(n, from, AckMode::Individual).drained(&[n])
    }

    /// Insists that exactly these rules are broken, and that nothing is left open.
    #[track_caller]
    pub fn breaks(self, rules: &[Rule]) {
        let judgement = self.oracle.finish();
        assert_eq!(judgement.broken().collect::<Vec<_>>(), rules);
        assert_ne!(judgement.verdict(), Verdict::Inconclusive);
    }
}
