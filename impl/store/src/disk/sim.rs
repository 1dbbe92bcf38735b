//! A deterministic disk in memory, with the faults of a real one.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::Disk;
use super::sim_state::{Edit, Volume};

/// A deterministic disk in memory. Clones are handles to the same disk.
///
/// An *operation* is any call that changes or syncs something. Reads are not counted.
#[derive(Clone, Debug)]
pub struct SimDisk(Arc<Mutex<State>>);

#[derive(Clone, Debug)]
struct State {
    volume: Volume,
    archived: BTreeMap<PathBuf, Vec<u8>>,
    rng: Pcg64Mcg,
    capacity_bytes: Option<u64>,
    operations: u64,
    reads: u64,
    written_bytes: u64,
    faults: Faults,
}

impl State {
    /// How long a file can become before the disk is full.
    fn length_max(&mut self, name: &str) -> io::Result<u64> {
        let Some(capacity) = self.capacity_bytes else { return Ok(u64::MAX) };
        let free = capacity.saturating_sub(self.volume.occupied_bytes());
        Ok(self.volume.file(name)?.occupied_bytes().saturating_add(free))
    }
}

#[derive(Clone, Debug, Default)]
struct Faults {
    dies_at: Option<u64>,
    write_fails: bool,
    sync_fails: bool,
}

impl Default for SimDisk {
    fn default() -> Self {
        Self::new(0)
    }
}

impl SimDisk {
    /// An empty disk. The seed decides the identity of a store created on it.
    #[must_use]
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            volume: Volume::default(),
            archived: BTreeMap::new(),
            rng: Pcg64Mcg::seed_from_u64(seed),
            capacity_bytes: None,
            operations: 0,
            reads: 0,
            written_bytes: 0,
            faults: Faults::default(),
        })))
    }

    /// A disk on which these files are durable.
    #[must_use]
    pub fn with_files(files: BTreeMap<String, Vec<u8>>) -> Self {
        let disk = Self::default();
        for (name, bytes) in files {
            disk.state().volume.create(&name).edit(Edit::Write { offset: 0, bytes });
        }
        disk.state().volume.crash(&mut || true);
        disk
    }

    /// An independent disk in the same state, unsynced changes included.
    #[must_use]
    pub fn fork(&self) -> Self {
        Self(Arc::new(Mutex::new(self.state().clone())))
    }

    /// Cuts the power. The seed picks which unsynced sectors and directory entries survive.
    /// Faults that were set are cleared; the capacity stays. Drop the journal that used the disk.
    pub fn crash(&self, seed: u64) {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let odds = [0.0, 0.2, 0.5, 0.5, 0.8, 1.0][rng.random_range(0..6_u8) as usize];
        self.state().volume.crash(&mut || rng.random_bool(odds));
        self.heal();
    }

    /// Clears the faults that were set and loses nothing, as when only the process was killed.
    pub fn heal(&self) {
        self.state().faults = Faults::default();
    }

    /// Lets this many more operations succeed. All later ones fail, and change nothing.
    pub fn die_after(&self, operations: u64) {
        let mut state = self.state();
        state.faults.dies_at = Some(state.operations.saturating_add(operations));
    }

    /// Makes the next write fail after half of its bytes.
    pub fn fail_next_write(&self) {
        self.state().faults.write_fails = true;
    }

    /// Makes the next sync of a file fail. Its writes stay readable, but never become durable.
    pub fn fail_next_sync(&self) {
        self.state().faults.sync_fails = true;
    }

    /// Limits the space that the files take, reserved or written. A write that needs more stores
    /// what fits, and fails.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.state().capacity_bytes = bytes;
    }

    /// How many operations have been carried out.
    #[must_use]
    pub fn operations(&self) -> u64 {
        self.state().operations
    }

    /// How many reads have been made.
    #[must_use]
    pub fn reads(&self) -> u64 {
        self.state().reads
    }

    /// How many bytes have been written.
    #[must_use]
    pub fn written_bytes(&self) -> u64 {
        self.state().written_bytes
    }

    /// The total length of the files.
    #[must_use]
    pub fn used_bytes(&self) -> u64 {
        self.state().volume.used_bytes()
    }

    /// The space that the files take, with what is reserved for them.
    #[must_use]
    pub fn occupied_bytes(&self) -> u64 {
        self.state().volume.occupied_bytes()
    }

    /// The files, as a reader sees them now.
    #[must_use]
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        self.state().volume.contents().map(|(name, bytes)| (name.clone(), bytes.clone())).collect()
    }

    /// The files that were archived.
    #[must_use]
    pub fn archived(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.state().archived.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn operate(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        if state.faults.dies_at == Some(state.operations) {
            return Err(io::Error::other("the simulated disk is dead"));
        }
        state.operations += 1;
        Ok(state)
    }
}

impl Disk for SimDisk {
    fn path(&self) -> &Path {
        Path::new("simulated-disk")
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        Ok(self.state().volume.contents().map(|(name, _)| name.clone()).collect())
    }

    fn create(&mut self, name: &str) -> io::Result<()> {
        self.operate()?.volume.create(name);
        Ok(())
    }

    fn length(&mut self, name: &str) -> io::Result<u64> {
        Ok(self.state().volume.file(name)?.seen.len() as u64)
    }

    fn read(&mut self, name: &str, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut state = self.state();
        state.reads += 1;
        let mut rest = state.volume.file(name)?.seen.get(offset as usize..).unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }

    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.operate()?;
        let (mut stored, mut outcome) = (bytes.len(), Ok(()));
        let room = state.length_max(name)?.saturating_sub(offset);
        if room < stored as u64 {
            (stored, outcome) = (room as usize, Err(io::ErrorKind::StorageFull.into()));
        }
        if std::mem::take(&mut state.faults.write_fails) {
            (stored, outcome) = (stored / 2, Err(io::Error::other("a simulated write error")));
        }
        state.written_bytes += stored as u64;
        let edit = Edit::Write { offset: offset as usize, bytes: bytes[..stored].to_vec() };
        state.volume.file(name)?.edit(edit);
        outcome
    }

    fn reserve(&mut self, name: &str, bytes: u64) -> io::Result<()> {
        let mut state = self.operate()?;
        if bytes > state.length_max(name)? {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let file = state.volume.file(name)?;
        file.reserved_bytes = file.reserved_bytes.max(bytes);
        Ok(())
    }

    fn truncate(&mut self, name: &str, length: u64) -> io::Result<()> {
        let mut state = self.operate()?;
        let file = state.volume.file(name)?;
        file.reserved_bytes = 0;
        file.edit(Edit::Resize(length as usize));
        Ok(())
    }

    fn sync(&mut self, name: &str) -> io::Result<()> {
        let mut state = self.operate()?;
        if std::mem::take(&mut state.faults.sync_fails) {
            state.volume.file(name)?.forget_unsynced();
            return Err(io::Error::other("a simulated sync error"));
        }
        state.volume.file(name)?.sync();
        Ok(())
    }

    fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        self.operate()?.volume.rename(from, Some(to))
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.operate()?.volume.rename(name, None)
    }

    fn archive(&mut self, name: &str, to: &Path) -> io::Result<()> {
        let mut state = self.operate()?;
        let bytes = state.volume.file(name)?.seen.clone();
        state.archived.insert(to.to_owned(), bytes);
        Ok(())
    }

    fn sync_directory(&mut self) -> io::Result<()> {
        self.operate()?.volume.sync_directory();
        Ok(())
    }

    fn random(&mut self) -> io::Result<u128> {
        Ok(self.state().rng.random())
    }
}
