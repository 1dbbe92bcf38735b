//! A store for a broker that need not outlive its process.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use refmq_terms::stored::{BacklogId, Batch, Record, Recovered, Sequence, StoreEvent, StoreId};
use smallvec::SmallVec;

use crate::{Opened, Report, Store};

/// A store that keeps payloads in memory and nothing on disk. A flush confirms every batch.
pub struct MemoryStore {
    messages: BTreeMap<Sequence, (Bytes, SmallVec<[BacklogId; 2]>)>,
    payload_bytes: u64,
    unflushed: Vec<StoreEvent>,
    events: VecDeque<StoreEvent>,
    wake: Box<dyn Fn() + Send>,
}

impl MemoryStore {
    /// An empty store with a random identity. A flush calls `wake` if it gives events.
    ///
    /// # Panics
    /// If the operating system has no random numbers.
    pub fn open(wake: impl Fn() + Send + 'static) -> Opened<Self> {
        let id = crate::disk::system_random().expect("the system gives random numbers");
        let (messages, unflushed, events) = Default::default();
        Opened {
            store: Self { messages, payload_bytes: 0, unflushed, events, wake: Box::new(wake) },
            recovered: Recovered { store: StoreId(id), incarnation: 1, ..Recovered::default() },
            report: Report::default(),
        }
    }

    fn remove(&mut self, backlog: BacklogId, message: Sequence) {
        let Some((payload, backlogs)) = self.messages.get_mut(&message) else { return };
        backlogs.retain(|other| *other != backlog);
        if backlogs.is_empty() {
            self.payload_bytes -= payload.len() as u64;
            self.messages.remove(&message);
        }
    }
}

impl Store for MemoryStore {
    fn append(&mut self, batch: Batch) {
        for record in batch.records {
            match record {
                Record::Declare { .. } | Record::Mark { .. } => {}
                Record::Add { message, backlogs, payload } => {
                    self.payload_bytes += payload.len() as u64;
                    self.messages.insert(message, (payload, backlogs));
                }
                Record::Remove { backlog, message } => self.remove(backlog, message),
                Record::Drop { backlog } => {
                    let held = self.messages.iter().filter(|(_, (_, of))| of.contains(&backlog));
                    let held: Vec<_> = held.map(|(&message, _)| message).collect();
                    held.into_iter().for_each(|message| self.remove(backlog, message));
                }
            }
        }
        self.unflushed.pop_if(|event| matches!(event, StoreEvent::Durable(_)));
        self.unflushed.push(StoreEvent::Durable(batch.id));
    }

    fn load(&mut self, message: Sequence) {
        if let Some((payload, _)) = self.messages.get(&message) {
            self.unflushed.push(StoreEvent::Loaded { message, payload: payload.clone() });
        }
    }

    fn flush(&mut self) {
        if !self.unflushed.is_empty() {
            self.events.extend(self.unflushed.drain(..));
            (self.wake)();
        }
    }

    fn poll(&mut self) -> Option<StoreEvent> {
        self.events.pop_front()
    }

    fn usage_bytes(&self) -> Option<u64> {
        Some(self.payload_bytes)
    }

    fn close(self: Box<Self>) -> std::io::Result<()> {
        Ok(())
    }
}

impl std::fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}
