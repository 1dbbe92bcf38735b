//! Short ways to write records, and a journal that confirms them at once.

use std::collections::BTreeMap;

use bytes::Bytes;
use refmq_store::{Disk, Options, SimDisk, SteppedJournal, Store};
use refmq_terms::stored::{BacklogId, Batch, BatchId, Record, Sequence, StoreEvent};

pub type Files = BTreeMap<String, Vec<u8>>;

pub fn declare(backlog: u64) -> Record {
    Record::Declare { backlog: BacklogId(backlog), definition: format!("queue {backlog}").into() }
}

pub fn add(message: u64, backlogs: &[u64], payload: impl Into<Bytes>) -> Record {
    let backlogs = backlogs.iter().copied().map(BacklogId).collect();
    Record::Add { message: Sequence(message), backlogs, payload: payload.into() }
}

pub fn mark(backlog: u64, message: u64) -> Record {
    Record::Mark { backlog: BacklogId(backlog), message: Sequence(message) }
}

pub fn remove(backlog: u64, message: u64) -> Record {
    Record::Remove { backlog: BacklogId(backlog), message: Sequence(message) }
}

pub fn drop_backlog(backlog: u64) -> Record {
    Record::Drop { backlog: BacklogId(backlog) }
}

pub fn segment(number: u32) -> String {
    format!("segment-{number:010}.log")
}

pub fn segments_of(segment_bytes: u32) -> Options {
    Options { segment_bytes, ..Options::default() }
}

pub struct Writer<D = SimDisk> {
    pub store: SteppedJournal<D>,
    batches: u64,
}

impl<D: Disk> Writer<D> {
    pub fn open(disk: D, options: Options) -> Self {
        Self { store: SteppedJournal::open(disk, options).unwrap().store, batches: 0 }
    }

    pub fn queue(&mut self, records: impl IntoIterator<Item = Record>) {
        self.batches += 1;
        let records = records.into_iter().collect();
        self.store.append(Batch { id: BatchId(self.batches), records });
    }

    pub fn events(&mut self) -> Vec<StoreEvent> {
        self.store.flush();
        self.store.step();
        std::iter::from_fn(|| self.store.poll()).collect()
    }

    pub fn commit(&mut self, records: impl IntoIterator<Item = Record>) {
        self.queue(records);
        assert_eq!(self.events().pop(), Some(StoreEvent::Durable(BatchId(self.batches))));
    }

    pub fn close(self) {
        Box::new(self.store).close().unwrap();
    }
}

/// The messages that each backlog holds, by the order of their ids.
pub fn messages(disk: impl Disk) -> Vec<Vec<u64>> {
    let backlogs = SteppedJournal::open(disk, Options::default()).unwrap().recovered.backlogs;
    backlogs.iter().map(|it| it.entries.iter().map(|entry| entry.message.0).collect()).collect()
}

/// Changes one bit in the first occurrence of `text`.
pub fn flip(files: &mut Files, name: &str, text: &str) {
    let bytes = files.get_mut(name).unwrap();
    let at = memchr::memmem::find(bytes, text.as_bytes()).unwrap();
    bytes[at] ^= 1;
}
