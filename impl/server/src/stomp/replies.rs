//! The frame for each of the core's events.

use log::Level;
use refmq_core::{Delivery, Event};
use refmq_terms::OpId;
use refmq_wire::stomp::{FrameWriter, Version};

use super::{
    Context, Fault, Session, dialect,
    session::{Pending, Phase},
};

const GREETING: &str = concat!("refmq/", env!("CARGO_PKG_VERSION"));

impl Session {
    /// Appends the frame for an event, if it has one.
    pub(crate) fn write(&mut self, event: Event, context: &Context, out: &mut Vec<u8>) {
        match event {
            Event::Deliver(delivery) => self.write_message(&delivery, context, out),
            Event::Done(OpId(0)) => self.write_connected(context, out),
            Event::Done(op) => {
                if let Some(id) = self.answered(op) {
                    FrameWriter::new(out, self.version, "RECEIPT").header("receipt-id", &id).end();
                }
            }
            // This comes of an earlier frame than any fault found since, so it takes its place.
            Event::Refused(op, refusal) => {
                let receipt = op.filter(|&op| op != OpId(0)).and_then(|op| self.answered(op));
                self.fault = Some((refusal.into(), receipt));
            }
            Event::Closed(reason) => {
                self.phase = Phase::Ending;
                let reason = reason.map(|refusal| (refusal.into(), None));
                if let Some((fault, receipt)) = reason.or(self.fault.take()) {
                    self.write_error(&fault, receipt.as_deref(), out);
                }
            }
            Event::Browsed(consumer) => {
                let subscription = &self.subscriptions[&consumer];
                FrameWriter::new(out, self.version, "MESSAGE")
                    .optional("subscription", subscription.id.as_deref())
                    .header("destination", &subscription.destination)
                    .raw(&["message-id:0"])
                    .raw(&["browser:end"])
                    .end();
            }
            Event::Recall(_) | Event::NoMessage(_) => unreachable!("STOMP never recovers or pulls"),
        }
    }

    /// Ends a request that awaits an answer, and returns its `receipt`.
    fn answered(&mut self, op: OpId) -> Option<Box<str>> {
        let pending = self.pending.remove(&op).expect("the core answers each op once");
        self.pending_bytes -= pending.size_bytes();
        let Pending { receipt, forget } = pending;
        if let Some(consumer) = forget {
            self.subscriptions.remove(&consumer);
        }
        receipt
    }

    fn write_connected(&self, context: &Context, out: &mut Vec<u8>) {
        FrameWriter::new(out, self.version, "CONNECTED")
            .header("version", self.version.as_str())
            .header("server", GREETING)
            .header("session", &format!("{}session-{}", context.id_prefix, self.connection))
            .header("heart-beat", &self.our_beat.to_string())
            .end();
    }

    fn write_message(&self, delivery: &Delivery, context: &Context, out: &mut Vec<u8>) {
        let subscription = &self.subscriptions[&delivery.consumer];
        let (mut sequence, mut consumer) = (itoa::Buffer::new(), itoa::Buffer::new());
        let sequence = sequence.format(delivery.sequence.0);
        let mut frame = FrameWriter::new(out, self.version, "MESSAGE")
            .optional("subscription", subscription.id.as_deref())
            .raw(&["message-id:", &context.id_prefix, sequence]);
        if subscription.takes_acks && self.version == Version::V1_2 {
            frame = frame.raw(&["ack:", consumer.format(delivery.consumer.0), "-", sequence]);
        }
        if delivery.redeliveries > 0 {
            frame = frame.raw(&["redelivered:true"]);
        }
        dialect::write_message(frame, delivery, &self.addresses, subscription.is_bare);
    }

    fn write_error(&self, fault: &Fault, receipt: Option<&str>, out: &mut Vec<u8>) {
        let message = fault.to_string();
        let level = if let Fault::ShuttingDown = fault { Level::Debug } else { Level::Warn };
        log::log!(level, "closing connection {}: {message}", self.connection);
        FrameWriter::new(out, self.version, "ERROR")
            .header("message", &message)
            .optional("receipt-id", receipt)
            .optional("version", matches!(fault, Fault::NoCommonVersion).then_some(Version::ALL))
            .header("content-type", "text/plain")
            .sized_body(message.as_bytes());
    }
}
