//! The journal as a simulator uses it: with no thread.

use std::collections::VecDeque;

use refmq_terms::stored::{Batch, Sequence, StoreEvent};

use crate::engine::Engine;
use crate::handoff::{Work, Worker};
use crate::{Disk, Error, Opened, Options, SimDisk, Store};

/// The code of [`Journal`](crate::Journal), with the caller in the place of the sync thread.
///
/// It is as deterministic as its disk. Dropping it writes nothing, like killing a process.
#[derive(Debug)]
pub struct SteppedJournal<D = SimDisk> {
    engine: Engine<D>,
    queued: Work,
    flushed: Work,
    events: VecDeque<StoreEvent>,
}

impl<D: Disk> SteppedJournal<D> {
    /// Opens the journal on a disk, or creates one with an identity that the disk chooses.
    ///
    /// # Errors
    /// If the disk holds other files, is damaged, or cannot be written.
    pub fn open(disk: D, options: Options) -> Result<Opened<Self>, Error> {
        let Opened { store: engine, recovered, report } = Engine::open(disk, options)?;
        let (queued, flushed, events) = Default::default();
        Ok(Opened { store: Self { engine, queued, flushed, events }, recovered, report })
    }

    /// Whether something was flushed and awaits a [`step`](Self::step).
    #[must_use]
    pub fn has_work(&self) -> bool {
        !self.flushed.is_empty()
    }

    /// Does all that was flushed, as one round of the sync thread. Returns whether there was any.
    pub fn step(&mut self) -> bool {
        let has_work = self.has_work();
        if has_work {
            self.engine.work(&mut self.flushed, &mut |events| self.events.extend(events.drain(..)));
        }
        has_work
    }
}

impl<D: Disk> Store for SteppedJournal<D> {
    fn append(&mut self, batch: Batch) {
        self.queued.batches.push(batch);
    }

    fn load(&mut self, message: Sequence) {
        self.queued.loads.push(message);
    }

    fn flush(&mut self) {
        self.flushed.append(&mut self.queued);
    }

    fn poll(&mut self) -> Option<StoreEvent> {
        self.events.pop_front()
    }

    fn usage_bytes(&self) -> Option<u64> {
        Some(self.engine.usage_bytes())
    }

    fn close(mut self: Box<Self>) -> std::io::Result<()> {
        self.flush();
        self.step();
        self.engine.close()
    }
}
