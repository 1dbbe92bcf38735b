//! Histories in a few words. Consumer `n` is on session `n`, and every request is confirmed.

use std::collections::BTreeSet;

use refmq_oracle::{Oracle, Rule, Verdict};
use refmq_terms::{history::*, *};

#[derive(Default)]
pub struct History {
    oracle: Oracle,
    sessions: BTreeSet<u64>,
}

const OP: OpId = OpId(1);

impl History {
    pub fn event(mut self, event: Event) -> Self {
        self.oracle.observe(&event).unwrap();
        self
    }

    fn confirmed(mut self, session: u64, request: Event) -> Self {
        if self.sessions.insert(session) {
            self = self.event(Event::Open(Open { session: SessionId(session), ..Open::default() }));
        }
        self.event(request).event(Event::Ok(OP))
    }

    pub fn subscribe(self, n: u64, from: &str, ack: AckMode) -> Self {
        let (session, consumer, from) = (SessionId(n), ConsumerId(n), from.parse().unwrap());
        let it = Subscribe {
            op: OP,
            session,
            consumer,
            from,
            ack,
            durable: None,
            prefetch: None,
            options: None,
        };
        self.confirmed(n, Event::Subscribe(it))
    }

    pub fn send(self, session: u64, to: &str, message: u64, persistent: bool) -> Self {
        let send = Send {
            op: Some(OP),
            session: SessionId(session),
            message: MessageId(message),
            to: to.parse().unwrap(),
            checksum: 0,
            persistent,
            tx: None,
            marker: false,
            headers: None,
        };
        self.confirmed(session, Event::Send(send))
    }

    pub fn deliver(self, n: u64, message: u64) -> Self {
        let (consumer, message) = (ConsumerId(n), MessageId(message));
        self.event(Event::Deliver(Deliver {
            consumer,
            message,
            checksum: 0,
            redelivered: false,
            priority: None,
        }))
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
        self.subscribe(n, from, AckMode::Individual).event(Event::Drained(vec![ConsumerId(n)]))
    }

    /// Insists that exactly these rules are broken, and that nothing is left open.
    #[track_caller]
    pub fn breaks(self, rules: &[Rule]) {
        let judgement = self.oracle.finish();
        assert_eq!(judgement.broken().collect::<Vec<_>>(), rules);
        assert_ne!(judgement.verdict(), Verdict::Inconclusive);
    }
}
