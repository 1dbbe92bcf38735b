//! Events of any meaning whose ids mostly fit, so that a history gets past the reader to the rules.

use refmq_terms::{
    AckMode::{Auto, Client, Cumulative, DupsOk, Individual, Presettled, Transacted},
    BrokerId, ConnectionId, ConsumerId, Destination, MessageId, OpId, SessionId, TxId,
    history::{
        Ack, CloseConsumer, Deliver, EndTransaction, Event, Feature, Open, Refused, Send,
        SessionRequest, Subscribe, Unsubscribe,
    },
    options::{ConsumerOptions, Headers, Policy, Property},
    wire::{Frame, Wire},
};

/// The digits of one event: its kind, and four details.
pub type Draw = [u8; 5];

const COMMANDS: &[&str] = &[
    "CONNECT",
    "STOMP",
    "CONNECTED",
    "SEND",
    "SUBSCRIBE",
    "UNSUBSCRIBE",
    "ACK",
    "BEGIN",
    "COMMIT",
    "DISCONNECT",
    "MESSAGE",
    "RECEIPT",
    "ERROR",
    "",
];

const HEADERS: &[&str] = &[
    "accept-version:1.2",
    "version:1.2",
    "heart-beat:100,100",
    "heart-beat:18446744073709551615,18446744073709551615",
    "destination:q",
    "id:1",
    "subscription:1",
    "message-id:1",
    "ack:client",
    "receipt:1",
    "receipt-id:1",
    "transaction:1",
    "content-length:1",
    "a:\\c\\",
    "a: é ",
    "no colon",
];

/// How many ids of each kind have been given out.
#[derive(Default)]
pub struct Cast {
    sessions: u64,
    consumers: u64,
    messages: u64,
    ops: u64,
    crashes: u64,
}

fn pick<T: Copy>(digit: u8, choices: &[T]) -> T {
    choices[usize::from(digit) % choices.len()]
}

fn fresh(count: &mut u64) -> u64 {
    *count += 1;
    *count
}

/// One of the ids given out, counting back from the newest.
fn recent(count: u64, digit: u8) -> u64 {
    count - u64::from(digit) % count.max(1)
}

impl Cast {
    pub fn event(&mut self, [kind, who, a, b, c]: Draw) -> Event {
        let session = SessionId(recent(self.sessions, who));
        let consumer = ConsumerId(recent(self.consumers, who));
        let message = MessageId(recent(self.messages, a));
        let place = pick(a, &[Destination::queue, Destination::topic])(pick(
            a / 2,
            &["a", "a", "b", "a.b", "a.*", ">"],
        ));
        let tx = pick(b, &[None, Some(TxId(1)), None, Some(TxId(2))]);
        let broker = BrokerId((c == u8::MAX).into());
        let (answered, durable) = (OpId(recent(self.ops, a)), pick(c, &["d", "e"]).to_owned());
        let connection = ConnectionId((who % 2).into());
        let mut op = || OpId(fresh(&mut self.ops));
        let mut end = || EndTransaction { op: op(), session, tx: tx.unwrap_or(TxId(1)) };
        match kind % 28 {
            0 => {
                let (session, incarnation) = (SessionId(fresh(&mut self.sessions)), self.crashes);
                Event::Open(Open { session, connection, broker, incarnation })
            }
            1 => Event::Subscribe(Subscribe {
                op: op(),
                session,
                consumer: ConsumerId(fresh(&mut self.consumers)),
                from: place,
                ack: pick(
                    b,
                    &[Individual, Cumulative, Presettled, Auto, DupsOk, Client, Transacted],
                ),
                durable: (c & 2 != 0).then_some(durable),
                prefetch: pick(c / 4, &[None, Some(0), Some(2)]),
                options: (kind >= 128).then(|| Box::new(consumer_options([who, a, b, c]))),
            }),
            2 | 3 => Event::Send(Send {
                op: (c & 1 == 0).then(op),
                session,
                message: MessageId(fresh(&mut self.messages)),
                to: place,
                checksum: 0,
                persistent: c & 2 == 0,
                tx,
                marker: c & 12 == 12,
                headers: (kind >= 128).then(|| Box::new(headers([who, a, b, c]))),
            }),
            4..=6 => {
                let (checksum, redelivered) = ((b == u8::MAX).into(), c & 1 == 1);
                Event::Deliver(Deliver {
                    consumer,
                    message,
                    checksum,
                    redelivered,
                    priority: (c >= 128).then_some(b),
                })
            }
            7 => Event::Ack(Ack { op: (c & 1 == 0).then(op), consumer, message, tx }),
            8 => Event::Nack(Ack { op: (c & 1 == 0).then(op), consumer, message, tx }),
            9 => Event::Commit(end()),
            10 => Event::Rollback(end()),
            11 => Event::Recover(SessionRequest { op: op(), session }),
            12 => Event::CloseConsumer(CloseConsumer { op: op(), consumer }),
            13 => Event::Unsubscribe(Unsubscribe { op: op(), session, durable }),
            14 => Event::Close(SessionRequest { op: op(), session }),
            15 => Event::Lost(session),
            16 => {
                self.crashes += 1;
                Event::Crash(broker)
            }
            17 | 18 => Event::Ok(answered),
            19 => Event::Failed(answered),
            20 => Event::Unknown(answered),
            21 => Event::Drained(vec![consumer, ConsumerId(recent(self.consumers, a))]),
            22 => Event::Clock(u64::from(a) << (b % 57)),
            23 => Event::Refused(Refused { feature: Feature::Queue, reason: durable }),
            24 if a == 0 => {
                *self = Self::default();
                Event::Scenario(durable)
            }
            24 if a == 1 => Event::GaveUp(durable),
            24 => {
                let other = Destination::queue(pick(c, &["b", "a"]));
                Event::Policy(Box::new(Policy {
                    destination: place,
                    prioritized: b & 1 == 1,
                    forward_to: (b & 2 == 2).then(|| other.clone()).into_iter().collect(),
                    dead_letters: (b & 4 == 4).then_some(other),
                    redeliveries: pick(b / 8, &[0, 1, u32::MAX]),
                }))
            }
            _ => Event::Wire(Box::new(wire(connection, [who / 2, a, b, c]))),
        }
    }
}

fn consumer_options(digits: [u8; 4]) -> ConsumerOptions {
    let [flags, selector, priority, more] = digits.map(|digit| digit / 16);
    ConsumerOptions {
        selector: pick(selector, &[None, Some("n = 1"), Some("JMSType = 'a'"), Some("n >")])
            .map(str::to_owned),
        no_local: flags & 1 == 1,
        exclusive: flags & 2 == 2,
        priority: priority % 3,
        browser: flags & 4 == 4,
        temporary: flags & 8 == 8,
        bounded: more & 1 == 1,
    }
}

fn headers(digits: [u8; 4]) -> Headers {
    let [priority, ttl, group, number] = digits.map(|digit| digit / 16);
    Headers {
        priority: pick(priority, &[None, Some(0), Some(9), Some(u8::MAX)]),
        ttl_ms: pick(ttl, &[None, Some(0), Some(1), Some(u64::MAX)]),
        group: pick(group, &[None, Some("g"), Some("h")]).map(str::to_owned),
        reply_to: None,
        properties: [("n".to_owned(), Property::Number((number % 2).into()))].into(),
    }
}

fn wire(connection: ConnectionId, [kind, command, a, b]: [u8; 4]) -> Wire {
    let bits = u16::from_le_bytes([a, b]);
    let headers = HEADERS.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
    let frame = Frame {
        connection,
        command: pick(command, COMMANDS).to_owned(),
        headers: headers.map(|(_, &line)| line.to_owned()).collect(),
        body: pick(kind / 8, &["", "a", "\0"]).to_owned(),
        crlf: kind >= 64,
    };
    match kind % 8 {
        0 | 1 => Wire::Sent(frame),
        2 | 3 => Wire::Received(frame),
        4 => Wire::HeartBeat(connection),
        5 => Wire::Garbled { connection, reason: frame.command },
        6 => Wire::Closed(connection),
        _ => Wire::Left(connection),
    }
}
