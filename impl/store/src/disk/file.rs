//! The real file system.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::Disk;
use crate::Error;
use crate::format::names::{self, Kind};

const OPEN_FILES_MAX: usize = 64;

/// A directory of the real file system, locked for as long as this value lives.
#[derive(Debug)]
pub struct FileDisk {
    path: PathBuf,
    /// Carries the lock, so that no lock file is left in a directory that is then refused.
    directory: File,
    open: BTreeMap<String, File>,
}

impl FileDisk {
    /// Locks a directory that exists.
    ///
    /// # Errors
    /// If it cannot be opened, or another process has it.
    pub fn lock(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref().to_owned();
        let failed = |action, cause| Error::Io { action, path: path.clone(), cause };
        let directory = File::open(&path).map_err(|cause| failed("open", cause))?;
        match directory.try_lock() {
            Ok(()) => Ok(Self { path, directory, open: BTreeMap::new() }),
            Err(TryLockError::WouldBlock) => Err(Error::Locked(path)),
            Err(TryLockError::Error(cause)) => Err(failed("lock", cause)),
        }
    }

    /// Locks a directory, after creating it and its parents if need be.
    ///
    /// # Errors
    /// If it cannot be created or opened, or another process has it.
    pub fn create_and_lock(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        create_durably(path).map_err(|cause| Error::Io {
            action: "create",
            path: path.to_owned(),
            cause,
        })?;
        Self::lock(path)
    }

    fn file(&mut self, name: &str) -> io::Result<&File> {
        if !self.open.contains_key(name) {
            if self.open.len() == OPEN_FILES_MAX {
                // Never a file with unsynced writes, whose failure might go with its handle.
                let is_segment = |name: &&String| matches!(names::kind(name), Kind::Segment(_));
                let oldest = self.open.keys().find(is_segment).cloned();
                match oldest {
                    Some(oldest) => drop(self.open.remove(&oldest)),
                    None => drop(self.open.pop_first()),
                }
            }
            let path = self.path.join(name);
            // A backup that cannot be written can still be verified.
            let file =
                File::options().read(true).write(true).open(&path).or_else(|cause| match cause
                    .kind()
                {
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => File::open(path),
                    _ => Err(cause),
                })?;
            self.open.insert(name.to_owned(), file);
        }
        Ok(&self.open[name])
    }
}

impl Drop for FileDisk {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread has just forked shares the handle.
        let _ = self.directory.unlock();
    }
}

/// Creates a directory whose name, and the names of its new parents, survive a crash.
fn create_durably(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(&path)?;
    let sync = |parent| File::open(parent)?.sync_all();
    let mut parents = path.ancestors().skip(1);
    parents.by_ref().take(missing).try_for_each(sync)?;
    // One that existed may be just as new: made by a script, or by a process that was then killed.
    // Its parent need not be ours to read.
    let _ = parents.next().map(sync);
    Ok(())
}

impl Disk for FileDisk {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }

    fn create(&mut self, name: &str) -> io::Result<()> {
        self.open.remove(name);
        File::create(self.path.join(name)).map(drop)
    }

    fn length(&mut self, name: &str) -> io::Result<u64> {
        Ok(self.file(name)?.metadata()?.len())
    }

    fn read(&mut self, name: &str, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file(name)?.read_exact_at(buffer, offset)
    }

    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file(name)?.write_all_at(bytes, offset)
    }

    #[cfg(target_os = "linux")]
    fn reserve(&mut self, name: &str, bytes: u64) -> io::Result<()> {
        use rustix::fs::{FallocateFlags, fallocate};
        use rustix::io::{Errno, retry_on_intr};
        let file = self.file(name)?;
        match retry_on_intr(|| fallocate(file, FallocateFlags::KEEP_SIZE, 0, bytes)) {
            Ok(()) | Err(Errno::OPNOTSUPP | Errno::NOSYS) => Ok(()),
            Err(cause) => Err(cause.into()),
        }
    }

    fn truncate(&mut self, name: &str, length: u64) -> io::Result<()> {
        self.file(name)?.set_len(length)
    }

    fn sync(&mut self, name: &str) -> io::Result<()> {
        self.file(name)?.sync_data()
    }

    fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        self.open.remove(from);
        self.open.remove(to);
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.open.remove(name);
        fs::remove_file(self.path.join(name))
    }

    fn archive(&mut self, name: &str, to: &Path) -> io::Result<()> {
        let home = to.parent().unwrap_or(to);
        create_durably(home)?;
        // An attempt that a crash cut short may have left a link. Copying onto it would empty both.
        if to.try_exists()? {
            fs::remove_file(to)?;
        }
        let from = self.path.join(name);
        if fs::hard_link(&from, to).is_err() {
            fs::copy(&from, to)?;
        }
        File::open(to)?.sync_all()?;
        File::open(home)?.sync_all()
    }

    fn sync_directory(&mut self) -> io::Result<()> {
        self.directory.sync_all()
    }

    fn random(&mut self) -> io::Result<u128> {
        super::system_random()
    }
}
