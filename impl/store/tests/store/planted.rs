//! Defects, planted between the journal and its disk, that the crash test must catch.

use std::io;
use std::path::Path;

use refmq_store::{Disk, SimDisk};

use crate::crashes::{stop_everywhere, survives_power_cuts};

#[derive(Clone, Copy, PartialEq)]
enum Defect {
    /// Files whose names start with this are never synced.
    SkippedSync(&'static str),
    SkippedDirectorySync,
    /// A segment's sync happens only at its next write, after the reply has gone.
    ReplyBeforeSync,
    /// Segments are deleted before the checkpoint that holds their acknowledgements is in place.
    EarlyDeletion,
}

struct Defective {
    disk: SimDisk,
    defect: Defect,
    late_sync: Option<String>,
    late_renames: Vec<(String, String)>,
    has_segments: bool,
}

impl Defective {
    fn catch_up(&mut self) -> io::Result<()> {
        self.late_sync.take().map_or(Ok(()), |name| self.disk.sync(&name))?;
        for (from, to) in self.late_renames.drain(..) {
            self.disk.rename(&from, &to)?;
            self.disk.sync_directory()?;
        }
        Ok(())
    }
}

impl Disk for Defective {
    fn sync(&mut self, name: &str) -> io::Result<()> {
        match self.defect {
            Defect::SkippedSync(prefix) if name.starts_with(prefix) => {}
            Defect::ReplyBeforeSync if name.ends_with(".log") => self.late_sync = Some(name.into()),
            _ => self.disk.sync(name)?,
        }
        Ok(())
    }

    fn sync_directory(&mut self) -> io::Result<()> {
        if self.defect == Defect::SkippedDirectorySync {
            Ok(())
        } else {
            self.disk.sync_directory()
        }
    }

    fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        self.has_segments |= to.starts_with("segment");
        if self.defect == Defect::EarlyDeletion && self.has_segments && to.starts_with("checkpoint")
        {
            self.late_renames.push((from.into(), to.into()));
            return Ok(());
        }
        self.disk.rename(from, to)
    }

    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        if name != "watermark" {
            self.catch_up()?;
        }
        self.disk.write(name, offset, bytes)
    }

    fn create(&mut self, name: &str) -> io::Result<()> {
        self.catch_up()?;
        self.disk.create(name)
    }

    fn path(&self) -> &Path {
        self.disk.path()
    }

    fn list(&mut self) -> io::Result<Vec<String>> {
        self.disk.list()
    }

    fn length(&mut self, name: &str) -> io::Result<u64> {
        self.disk.length(name)
    }

    fn read(&mut self, name: &str, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.disk.read(name, offset, buffer)
    }

    fn truncate(&mut self, name: &str, length: u64) -> io::Result<()> {
        self.disk.truncate(name, length)
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.disk.remove(name)
    }

    fn archive(&mut self, name: &str, to: &Path) -> io::Result<()> {
        self.disk.archive(name, to)
    }

    fn random(&mut self) -> io::Result<u128> {
        self.disk.random()
    }
}

fn crash_test(defect: Defect) -> Result<(), String> {
    let wrap = |disk| Defective {
        disk,
        defect,
        late_sync: None,
        late_renames: Vec::new(),
        has_segments: false,
    };
    stop_everywhere(1, wrap, survives_power_cuts)
}

#[test]
fn the_wrapper_alone_is_harmless() {
    crash_test(Defect::SkippedSync("no such file")).unwrap();
}

#[test]
fn a_skipped_file_sync_is_caught() {
    for file in ["segment", "checkpoint", "watermark"] {
        crash_test(Defect::SkippedSync(file)).expect_err(file);
    }
}

#[test]
fn a_skipped_directory_sync_is_caught() {
    crash_test(Defect::SkippedDirectorySync).unwrap_err();
}

#[test]
fn a_reply_before_the_sync_is_caught() {
    crash_test(Defect::ReplyBeforeSync).unwrap_err();
}

#[test]
fn a_file_of_acknowledgements_deleted_too_early_is_caught() {
    let why = crash_test(Defect::EarlyDeletion).unwrap_err();
    assert!(why.contains("[segment-missing]"), "{why}");
}
