//! What goes out on a connection: in order, and nothing before the batch that it depends on.

use std::{collections::VecDeque, time::Duration};

use refmq_terms::{ConnectionId, stored::BatchId};

use crate::{Core, Effect, Event};

pub(crate) struct Outbox {
    /// Events that wait for a batch, or behind one that does.
    held: VecDeque<(BatchId, Event)>,
    held_bytes: usize,
    /// Released, and not known to be written.
    unwritten_bytes: usize,
    window_bytes: Option<usize>,
    held_up_at: Duration,
    pub(crate) written_at: Duration,
}

impl Outbox {
    pub(crate) fn new(window_bytes: Option<usize>) -> Self {
        let (held, held_up_at, written_at) = Default::default();
        Self { held, held_bytes: 0, unwritten_bytes: 0, window_bytes, held_up_at, written_at }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.window_bytes
            .is_some_and(|window| self.held_bytes.saturating_add(self.unwritten_bytes) >= window)
    }

    /// When a delivery last waited for the store, which is not the client's fault.
    pub(crate) fn held_up_at(&self, now: Duration) -> Duration {
        if self.held_bytes > 0 { now } else { self.held_up_at }
    }

    pub(crate) fn written(&mut self, unwritten_bytes: usize, now: Duration) {
        (self.unwritten_bytes, self.written_at) = (unwritten_bytes, now);
    }

    /// The next held event that may go out.
    fn release(&mut self, durable: BatchId, now: Duration) -> Option<Event> {
        self.held.front().filter(|(gate, _)| *gate <= durable)?;
        let (_, event) = self.held.pop_front()?;
        self.held_up_at = self.held_up_at(now);
        self.held_bytes -= footprint(&event);
        Some(event)
    }
}

fn footprint(event: &Event) -> usize {
    match event {
        Event::Deliver(delivery) => delivery.message.footprint() as usize,
        _ => 0,
    }
}

impl Core {
    /// Tells a client, once this batch is durable and its earlier events have gone.
    pub(crate) fn post(&mut self, id: ConnectionId, gate: BatchId, event: Event) {
        let durable = self.ledger.durable();
        let outbox = &mut self.connection_mut(id).outbox;
        let was_empty = outbox.held.is_empty();
        if was_empty && gate <= durable {
            return self.emit(id, event);
        }
        outbox.held_bytes += footprint(&event);
        outbox.held.push_back((gate, event));
        if was_empty {
            self.holding.push(id);
        }
    }

    /// Sends on all that the last sync has made safe.
    pub(crate) fn release_held(&mut self) {
        let (durable, now) = (self.ledger.durable(), self.now);
        for id in std::mem::take(&mut self.holding) {
            while let Some(connection) = self.connections.get_mut(&id) {
                let Some(event) = connection.outbox.release(durable, now) else {
                    self.holding.extend((!connection.outbox.held.is_empty()).then_some(id));
                    break;
                };
                self.emit(id, event);
            }
        }
    }

    fn emit(&mut self, id: ConnectionId, event: Event) {
        if let Event::Closed(_) = event {
            self.connections.remove(&id);
        } else {
            let outbox = &mut self.connection_mut(id).outbox;
            outbox.unwritten_bytes = outbox.unwritten_bytes.saturating_add(footprint(&event));
        }
        self.effects.push_back(Effect::Client(id, event));
    }
}
