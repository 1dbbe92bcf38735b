//! The journal as a server uses it: with a sync thread.

use std::path::Path;

use refmq_terms::stored::{Batch, Sequence, StoreEvent};

use crate::engine::Engine;
use crate::handoff::{Handoff, Std};
use crate::{Disk, Error, FileDisk, Opened, Options, Store};

/// A journal whose reads, writes and syncs run on a thread of its own.
///
/// Dropping it closes it, and discards any error.
pub struct Journal(Handoff<Std>);

impl Journal {
    /// Opens the journal in a directory, creating both if need be.
    /// The sync thread calls `wake` when [`poll`](Store::poll) has something new.
    ///
    /// # Errors
    /// If the directory is in use, holds other files, is damaged, or cannot be written.
    pub fn open(
        directory: impl AsRef<Path>,
        options: Options,
        wake: impl Fn() + Send + 'static,
    ) -> Result<Opened<Self>, Error> {
        Self::open_on(FileDisk::create_and_lock(directory)?, options, wake)
    }

    /// Like [`open`](Self::open), on any disk.
    ///
    /// # Errors
    /// If the disk holds other files, is damaged, or cannot be written.
    pub fn open_on(
        disk: impl Disk,
        options: Options,
        wake: impl Fn() + Send + 'static,
    ) -> Result<Opened<Self>, Error> {
        let (path, spin) = (disk.path().to_owned(), options.spin);
        let Opened { store, recovered, report } = Engine::open(disk, options)?;
        let handoff = Handoff::start(store, spin, wake);
        let handoff =
            handoff.map_err(|cause| Error::Io { action: "start a thread for", path, cause })?;
        Ok(Opened { store: Self(handoff), recovered, report })
    }
}

impl Store for Journal {
    fn append(&mut self, batch: Batch) {
        self.0.queued.batches.push(batch);
    }

    fn load(&mut self, message: Sequence) {
        self.0.queued.loads.push(message);
    }

    fn flush(&mut self) {
        self.0.flush();
    }

    fn poll(&mut self) -> Option<StoreEvent> {
        self.0.poll()
    }

    fn usage_bytes(&self) -> Option<u64> {
        Some(self.0.usage_bytes())
    }

    fn close(mut self: Box<Self>) -> std::io::Result<()> {
        self.0.close()
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        let _ = self.0.close();
    }
}

impl std::fmt::Debug for Journal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
