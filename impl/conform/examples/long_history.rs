//! Writes a lawful history of about the given number of events, for timing `refmq verify`.
//!
//! It is one scenario, so nothing is forgotten at a boundary: four queues, each with a producer and
//! a consumer, and batches of ten messages that are in turn plain, transacted and redelivered.

use std::{
    env,
    error::Error,
    io::{self, BufWriter},
};

use refmq_conform::history::Writer;
use refmq_terms::{AckMode, ConsumerId, Destination, MessageId, OpId, SessionId, TxId, history::*};

const QUEUES: u64 = 4;
const BATCH: u64 = 10;

#[derive(Default)]
struct History {
    events: Vec<Event>,
    last_id: u64,
}

impl History {
    fn id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn confirmed(&mut self, request: impl FnOnce(OpId) -> Event) {
        let op = OpId(self.id());
        self.events.extend([request(op), Event::Ok(op)]);
    }

    fn open(&mut self) -> SessionId {
        let session = SessionId(self.id());
        self.events.push(Event::Open(Open { session, ..Open::default() }));
        session
    }

    /// A consumer, on a session with the same id.
    fn subscribe(&mut self, from: Destination) -> ConsumerId {
        let session = self.open();
        let (consumer, ack) = (ConsumerId(session.0), AckMode::Individual);
        let (durable, prefetch) = (None, None);
        self.confirmed(|op| {
            Event::Subscribe(Subscribe {
                op,
                session,
                consumer,
                from,
                ack,
                durable,
                prefetch,
                options: None,
            })
        });
        consumer
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let wanted: usize = env::args().nth(1).ok_or("usage: long_history EVENTS")?.parse()?;
    let mut writer = Writer::new(BufWriter::with_capacity(1 << 16, io::stdout().lock()))?;
    let mut history = History::default();
    let queue = |index| Destination::queue(&format!("orders.{index}"));
    let producers: Vec<_> = (0..QUEUES).map(|_| history.open()).collect();
    let mut consumers: Vec<_> = (0..QUEUES).map(|index| history.subscribe(queue(index))).collect();
    let mut written = 0;
    for batch in 0.. {
        let index = batch % QUEUES;
        let (session, consumer) = (producers[index as usize], &mut consumers[index as usize]);
        let messages = || (batch * BATCH..(batch + 1) * BATCH).map(MessageId);
        let checksum = |message: MessageId| message.0.wrapping_mul(2_654_435_761) & 0xffff_ffff;
        let tx = (batch % 3 == 0).then_some(TxId(1));
        for message in messages() {
            let (to, checksum) = (queue(index), checksum(message));
            let send = |op| Send {
                op,
                session,
                message,
                to,
                checksum,
                persistent: true,
                tx,
                marker: false,
                headers: None,
            };
            history.confirmed(|op| Event::Send(send(Some(op))));
        }
        if let Some(tx) = tx {
            history.confirmed(|op| Event::Commit(EndTransaction { op, session, tx }));
        }
        let deliveries = |consumer, redelivered| {
            let deliver = move |message| Deliver {
                consumer,
                message,
                checksum: checksum(message),
                redelivered,
                priority: None,
            };
            messages().map(deliver).map(Event::Deliver)
        };
        history.events.extend(deliveries(*consumer, false));
        if batch % 7 == 0 {
            let session = SessionId(consumer.0);
            history.confirmed(|op| Event::Close(SessionRequest { op, session }));
            *consumer = history.subscribe(queue(index));
            history.events.extend(deliveries(*consumer, true));
        }
        for message in messages() {
            history.confirmed(|op| {
                Event::Ack(Ack { op: Some(op), consumer: *consumer, message, tx: None })
            });
        }
        if written + history.events.len() >= wanted {
            break;
        } else if history.events.len() > 10_000 {
            written += history.events.len();
            writer.write(&std::mem::take(&mut history.events))?;
        }
    }
    history.events.push(Event::Drained(consumers));
    Ok(writer.write(&history.events)?)
}
