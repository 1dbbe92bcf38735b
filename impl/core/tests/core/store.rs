//! A store that syncs when told to, and checks that the core keeps the contract of each record.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use refmq_core::Spill;
use refmq_terms::stored::*;

#[derive(Default)]
pub struct Store {
    pub unsynced: VecDeque<Batch>,
    pub loads: VecDeque<Sequence>,
    /// Each backlog's definition and entries.
    backlogs: BTreeMap<BacklogId, (Bytes, BTreeMap<Sequence, Entry>)>,
    payloads: BTreeMap<Sequence, Bytes>,
    pub spilled: BTreeMap<Sequence, Bytes>,
    /// The answers of temporary space.
    unspilled: VecDeque<StoreEvent>,
    next_backlog: BacklogId,
    incarnation: u64,
}

impl Store {
    /// Loses all that is not synced.
    pub fn reopen(&mut self) -> Recovered {
        self.unsynced.clear();
        self.loads.clear();
        self.spilled.clear();
        self.unspilled.clear();
        self.incarnation += 1;
        let backlogs = self.backlogs.iter().map(|(&id, (definition, entries))| RecoveredBacklog {
            id,
            definition: definition.clone(),
            entries: entries.values().copied().collect(),
        });
        Recovered {
            store: StoreId(1),
            incarnation: self.incarnation,
            next_sequence: Sequence(self.payloads.keys().last().map_or(0, |last| last.0 + 1)),
            next_backlog: self.next_backlog,
            backlogs: backlogs.collect(),
        }
    }

    /// Syncs the oldest batch.
    pub fn sync(&mut self) -> Option<StoreEvent> {
        let batch = self.unsynced.pop_front()?;
        batch.records.into_iter().for_each(|record| self.apply(record));
        Some(StoreEvent::Durable(batch.id))
    }

    pub fn request(&mut self, message: Sequence) {
        assert!(self.payloads.contains_key(&message), "{message} is not durable");
        self.loads.push_back(message);
    }

    pub fn spill(&mut self, spill: Spill) {
        match spill {
            Spill::Write(message, payload) => {
                assert!(self.spilled.insert(message, payload).is_none())
            }
            Spill::Load(message) => self
                .unspilled
                .push_back(StoreEvent::Loaded { message, payload: self.spilled[&message].clone() }),
            Spill::Free(message) => drop(self.spilled.remove(&message).unwrap()),
        }
    }

    /// Answers the oldest load.
    pub fn load(&mut self) -> Option<StoreEvent> {
        let Some(message) = self.loads.pop_front() else { return self.unspilled.pop_front() };
        Some(StoreEvent::Loaded { message, payload: self.payloads[&message].clone() })
    }

    pub fn is_empty(&self) -> bool {
        self.backlogs.values().all(|(_, entries)| entries.is_empty()) && self.spilled.is_empty()
    }

    fn entries(&mut self, backlog: BacklogId) -> &mut BTreeMap<Sequence, Entry> {
        &mut self.backlogs.get_mut(&backlog).expect("the backlog is declared").1
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::Declare { backlog, definition } => {
                assert!(backlog >= self.next_backlog);
                self.next_backlog = BacklogId(backlog.0 + 1);
                self.backlogs.insert(backlog, (definition, BTreeMap::new()));
            }
            Record::Drop { backlog } => drop(self.backlogs.remove(&backlog).unwrap()),
            Record::Add { message, backlogs, payload } => {
                assert!(!backlogs.is_empty() && self.payloads.keys().last() < Some(&message));
                let entry = Entry { message, payload_bytes: payload.len() as u32, marked: false };
                for backlog in backlogs {
                    self.entries(backlog).insert(message, entry);
                }
                self.payloads.insert(message, payload);
            }
            Record::Mark { backlog, message } => {
                let entry = self.entries(backlog).get_mut(&message).unwrap();
                assert!(!std::mem::replace(&mut entry.marked, true), "{message} is marked twice");
            }
            Record::Remove { backlog, message } => {
                self.entries(backlog).remove(&message).unwrap();
            }
        }
    }
}
