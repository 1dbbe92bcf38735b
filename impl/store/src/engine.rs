//! The journal itself, with no thread of its own: work goes in, and events come out.
//!
//! It reports a batch durable only after the sync of its frame. After any error it does nothing
//! more, since neither its ledger nor the kernel's cache can be trusted to match the disk.

mod log;
mod open;
mod reader;
mod space;
mod upkeep;

use bytes::Bytes;
use refmq_terms::stored::{Batch, Record, Sequence, StoreEvent};

pub(crate) use open::new_identity;
pub(crate) use reader::Reader;

use crate::directory::Directory;
use crate::format::Place;
use crate::format::frame::{self, Change};
use crate::handoff::{Work, Worker};
use crate::ledger::Ledger;
use crate::recovery::Finding;
use crate::{Disk, Error, Options};

#[derive(Debug)]
pub(crate) struct Engine<D> {
    directory: Directory<D>,
    options: Options,
    /// Ahead of the disk by the frame that is being filled.
    ledger: Ledger,
    frame: frame::Builder,
    /// The length of the newest segment's file, with the zeros ahead of the log.
    prepared_bytes: u32,
    /// The length of the longest recent frame, which fades with each later one.
    recent_frame_bytes: usize,
    /// What is preallocated beyond a full segment, or `None` if the segment itself is not.
    claimed_spare_bytes: Option<u64>,
    /// A repair writes the watermark last, so that one cut short is not taken for a sound journal.
    is_repairing: bool,
    reader: Reader,
    upkeep: upkeep::Upkeep,
    failure: Option<Error>,
}

impl<D: Disk> Engine<D> {
    fn try_work(
        &mut self,
        work: &mut Work,
        tell: &mut impl FnMut(&mut Vec<StoreEvent>),
    ) -> Result<(), Error> {
        // Loads go first, so that they need not wait for this round's sync.
        let mut events = Vec::new();
        for &message in &work.loads {
            if let Some(place) = self.ledger.index.place(message) {
                events.push(StoreEvent::Loaded { message, payload: self.load(message, place)? });
            }
        }
        tell(&mut events);

        let mut staged = None;
        for batch in &work.batches {
            let bytes = batch.records.iter().map(frame::record_bytes_max).sum();
            if self.is_full_for(bytes) {
                self.commit()?;
                events.extend(staged.map(StoreEvent::Durable));
                tell(&mut events);
            }
            self.stage(batch, bytes)?;
            staged = Some(batch.id);
        }
        self.commit()?;
        events.extend(staged.map(StoreEvent::Durable));
        tell(&mut events);
        self.keep_up()
    }

    fn stage(&mut self, batch: &Batch, bytes: usize) -> Result<(), Error> {
        if !batch.records.is_empty() {
            self.make_room(bytes)?;
        }
        if batch.records.iter().any(|record| matches!(record, Record::Add { .. })) {
            self.require_space()?;
        }
        batch.records.iter().try_for_each(|record| {
            let (change, payload) = Change::of(record);
            self.push(&change, payload)
        })
    }

    fn load(&mut self, message: Sequence, place: Place) -> Result<Bytes, Error> {
        match self.reader.read(&mut self.directory, &self.ledger, message, place)? {
            Some(payload) => Ok(payload),
            None => {
                let findings = vec![Finding::damaged_payload(message, place)];
                Err(Error::damaged(self.directory.path(), findings))
            }
        }
    }
}

impl<D: Disk> Worker for Engine<D> {
    fn work(&mut self, work: &mut Work, tell: &mut impl FnMut(&mut Vec<StoreEvent>)) {
        if self.failure.is_none()
            && let Err(error) = self.try_work(work, tell)
        {
            tell(&mut vec![StoreEvent::Failed(error.to_string())]);
            self.failure = Some(error);
        }
        work.clear();
    }

    fn usage_bytes(&self) -> u64 {
        self.ledger.log_bytes() + 2 * self.ledger.index.checkpoint_bytes()
    }

    fn close(mut self) -> std::io::Result<()> {
        self.failure.take().map_or_else(|| self.checkpoint(), Err).map_err(std::io::Error::other)
    }
}
