//! A disk whose errors name the file and what was tried.

use std::io;
use std::path::PathBuf;

use crate::{Disk, Error};

#[derive(Debug)]
pub(crate) struct Directory<D>(pub D);

impl<D: Disk> Directory<D> {
    pub fn path(&self) -> PathBuf {
        self.0.path().to_owned()
    }

    /// Runs a call on the named file, or with an empty name on the directory.
    pub fn attempt<T>(
        &mut self,
        action: &'static str,
        name: &str,
        call: impl FnOnce(&mut D) -> io::Result<T>,
    ) -> Result<T, Error> {
        call(&mut self.0).map_err(|cause| Error::Io { action, path: self.path().join(name), cause })
    }

    pub fn create(&mut self, name: &str) -> Result<(), Error> {
        self.attempt("create", name, |disk| disk.create(name))
    }

    pub fn length(&mut self, name: &str) -> Result<u64, Error> {
        self.attempt("read", name, |disk| disk.length(name))
    }

    /// Replaces the buffer with up to `limit` bytes of a file: fewer if the file ends first.
    pub fn read(
        &mut self,
        name: &str,
        offset: u64,
        limit: u64,
        buffer: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let length = self.length(name)?.saturating_sub(offset).min(limit);
        buffer.resize(length as usize, 0);
        self.attempt("read", name, |disk| disk.read(name, offset, buffer))
    }

    pub fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.attempt("write", name, |disk| disk.write(name, offset, bytes))
    }

    pub fn sync(&mut self, name: &str) -> Result<(), Error> {
        self.attempt("sync", name, |disk| disk.sync(name))
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<(), Error> {
        self.attempt("rename", from, |disk| disk.rename(from, to))
    }

    pub fn remove(&mut self, name: &str) -> Result<(), Error> {
        self.attempt("remove", name, |disk| disk.remove(name))
    }

    pub fn sync_directory(&mut self) -> Result<(), Error> {
        self.attempt("sync", "", Disk::sync_directory)
    }

    /// Creates a file that, after a crash, is either whole or not there.
    pub fn publish(&mut self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let draft = crate::format::names::draft(name);
        self.create(&draft)?;
        self.write(&draft, 0, bytes)?;
        self.sync(&draft)?;
        self.rename(&draft, name)?;
        self.sync_directory()
    }
}
