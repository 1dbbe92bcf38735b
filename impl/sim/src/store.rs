//! A store whose work the simulator times, while the broker owns it.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard},
};

use refmq_store::{Disk, Error, Opened, Options, SimDisk, SteppedJournal, Store};
use refmq_terms::stored::{Batch, Sequence, StoreEvent};

/// A store with no thread, whose caller says when it works.
pub trait SteppedStore: Store {
    /// Whether something was flushed and awaits a [`step`](Self::step).
    fn has_work(&self) -> bool;

    /// Does all that was flushed.
    fn step(&mut self);
}

impl<D: Disk> SteppedStore for SteppedJournal<D> {
    fn has_work(&self) -> bool {
        Self::has_work(self)
    }

    fn step(&mut self) {
        Self::step(self);
    }
}

/// Opens the broker's store, at its first start and after each crash.
pub type OpenStore = fn(SimDisk, Options) -> Result<Opened<Box<dyn SteppedStore>>, Error>;

/// Opens the journal on a disk.
///
/// # Errors
/// As [`SteppedJournal::open`].
pub fn open_journal(
    disk: impl Disk,
    options: Options,
) -> Result<Opened<Box<dyn SteppedStore>>, Error> {
    let Opened { store, recovered, report } = SteppedJournal::open(disk, options)?;
    Ok(Opened { store: Box::new(store), recovered, report })
}

#[derive(Clone)]
pub(crate) struct SharedStore(Arc<Mutex<Box<dyn SteppedStore>>>);

impl SharedStore {
    pub fn new(store: Box<dyn SteppedStore>) -> Self {
        Self(Arc::new(Mutex::new(store)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Box<dyn SteppedStore>> {
        self.0.lock().expect("a broker that has panicked is not used again")
    }
}

impl Store for SharedStore {
    fn append(&mut self, batch: Batch) {
        self.lock().append(batch);
    }

    fn load(&mut self, message: Sequence) {
        self.lock().load(message);
    }

    fn flush(&mut self) {
        self.lock().flush();
    }

    fn poll(&mut self) -> Option<StoreEvent> {
        self.lock().poll()
    }

    fn usage_bytes(&self) -> Option<u64> {
        self.lock().usage_bytes()
    }

    fn close(self: Box<Self>) -> io::Result<()> {
        Err(io::Error::other("a simulated broker ends only by crashing"))
    }
}
