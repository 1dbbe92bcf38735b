//! One connection's frames: what producers and consumers write, and the receipts that they await.

use std::collections::BTreeSet;

use refmq_wire::stomp::{Frame, FrameWriter, Version};

use crate::{
    account::{Bodies, Stamp},
    workload::{Delivery, Workload},
};

pub(crate) type Headers<'a> = Vec<(&'a str, String)>;

const SUBSCRIPTION: &str = "bench";

/// The sending side of a connection.
pub(crate) struct Outbox {
    version: Version,
    pub bytes: Vec<u8>,
    receipts_asked: u64,
    /// By id, since receipts may overtake one another.
    awaited: BTreeSet<u64>,
}

impl Outbox {
    pub fn new(version: Version) -> Self {
        Self { version, bytes: Vec::new(), receipts_asked: 0, awaited: BTreeSet::new() }
    }

    pub fn frame(&mut self, command: &str, headers: &Headers, receipt: bool) -> FrameWriter<'_> {
        let frame = FrameWriter::new(&mut self.bytes, self.version, command);
        let frame = headers.iter().fold(frame, |frame, (name, value)| frame.header(name, value));
        if !receipt {
            return frame;
        }
        self.receipts_asked += 1;
        self.awaited.insert(self.receipts_asked);
        frame.number("receipt", self.receipts_asked)
    }

    pub fn subscribe(&mut self, headers: &Headers) {
        self.frame("SUBSCRIBE", headers, true).header("id", SUBSCRIPTION).end();
    }

    pub fn acknowledge(&mut self, message: &Frame, receipt: bool) {
        let is_modern = self.version == Version::V1_2;
        let (from, to) = if is_modern { ("ack", "id") } else { ("message-id", "message-id") };
        let frame = self.frame("ACK", &Headers::new(), receipt);
        let frame = frame.optional(to, message.header(from).as_deref());
        frame.optional("subscription", (!is_modern).then_some(SUBSCRIPTION)).end();
    }

    pub fn take_receipt(&mut self, receipt: &Frame) {
        if let Some(id) = receipt.header("receipt-id").and_then(|id| id.parse().ok()) {
            self.awaited.remove(&id);
        }
    }

    pub fn is_answered(&self) -> bool {
        self.awaited.is_empty()
    }
}

/// A producer's place in its run of messages.
pub(crate) struct Producer {
    next: Stamp,
    has_ended: bool,
}

impl Producer {
    pub fn new(pass: u64, producer: u8) -> Self {
        Self { next: Stamp { pass, producer, number: 0, is_last: false }, has_ended: false }
    }

    /// Sends what the workload allows now, or about `room` messages if that is less.
    /// With `ending`, the next message or transaction is the last. Returns how many were sent.
    pub fn produce(
        &mut self,
        outbox: &mut Outbox,
        (workload, headers, bodies): (&Workload, &Headers, &mut Bodies),
        room: usize,
        ending: bool,
    ) -> u64 {
        let limit = if ending { room.min(1) } else { room };
        let (count, transaction) = match workload.delivery {
            _ if self.has_ended || room == 0 => return 0,
            Delivery::NonPersistent => (limit, None),
            Delivery::Receipted(window) => (limit.min(window - outbox.awaited.len()), None),
            Delivery::Transacted(_) if !outbox.is_answered() => return 0,
            Delivery::Transacted(count) => (count, Some(format!("tx{}", self.next.number))),
        };
        let named: Headers = transaction.iter().map(|id| ("transaction", id.clone())).collect();
        if transaction.is_some() {
            outbox.frame("BEGIN", &named, false).end();
        }
        for left in (0..count).rev() {
            self.has_ended = ending && left == 0;
            let body = bodies.write(Stamp { is_last: self.has_ended, ..self.next });
            let receipt = workload.is_persistent() && (transaction.is_none() || left == 0);
            let frame = outbox.frame("SEND", headers, receipt);
            frame.optional("transaction", transaction.as_deref()).sized_body(body);
            self.next.number += 1;
        }
        if transaction.is_some() {
            outbox.frame("COMMIT", &named, true).end();
        }
        count as u64
    }
}
