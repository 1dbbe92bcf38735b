//! Space on the disk, claimed before it is needed.
//!
//! The newest segment is preallocated to its full length and beyond, by a spare that is enough to
//! consume all that is stored. The spare is given back for as long as a checkpoint or a new segment
//! is written. No message is taken without both, so a full disk stops sends while there is still
//! room to drain.

use super::Engine;
use crate::format::names;
use crate::{Disk, Error};

/// The spare, in lengths of a checkpoint: four for old and new copies, and the rest for the marks
/// and acknowledgements of its entries.
const SPARE_CHECKPOINTS: u64 = 8;

impl<D: Disk> Engine<D> {
    fn spare_bytes(&self) -> u64 {
        SPARE_CHECKPOINTS * self.ledger.index.checkpoint_bytes() + self.segment_bytes() as u64 / 32
    }

    /// Fails unless there is space for more payloads.
    pub(super) fn require_space(&mut self) -> Result<(), Error> {
        match self.claimed_spare_bytes {
            Some(claimed) if claimed >= self.spare_bytes() => Ok(()),
            _ => self.claim_space()?,
        }
    }

    /// Claims space if the disk has it.
    pub(super) fn seek_space(&mut self) -> Result<(), Error> {
        self.claim_space().map(drop)
    }

    /// The inner error is a lack of space, and the outer one any other.
    fn claim_space(&mut self) -> Result<Result<(), Error>, Error> {
        // With some to grow into, so that claims are rare.
        let spare = self.spare_bytes() * 5 / 4;
        let written = u64::from(self.prepared_bytes);
        let whole = self.reserve(written.max(self.segment_bytes() as u64) + spare)?;
        if whole.is_ok() {
            self.claimed_spare_bytes = Some(spare);
            return Ok(whole);
        }
        // What can be had of the spare keeps other programs from taking the room to drain.
        self.release_space()?;
        for sixteenths in (1..=16).rev() {
            if self.reserve(written + spare * sixteenths / 16)?.is_ok() {
                break;
            }
        }
        Ok(whole)
    }

    fn reserve(&mut self, bytes: u64) -> Result<Result<(), Error>, Error> {
        match self.on_newest_segment("preallocate", |disk, name| disk.reserve(name, bytes)) {
            Err(error) if !error.is_lack_of_space() => Err(error),
            outcome => Ok(outcome),
        }
    }

    /// Gives back all that the newest segment holds beyond `prepared_bytes`.
    pub(super) fn release_space(&mut self) -> Result<(), Error> {
        self.claimed_spare_bytes = None;
        let length = self.prepared_bytes.into();
        self.on_newest_segment("cut", |disk, name| disk.truncate(name, length))
    }

    fn on_newest_segment(
        &mut self,
        action: &'static str,
        call: impl FnOnce(&mut D, &str) -> std::io::Result<()>,
    ) -> Result<(), Error> {
        match self.ledger.end().segment {
            0 => Ok(()),
            newest => {
                let name = names::segment(newest);
                self.directory.attempt(action, &name, |disk| call(disk, &name))
            }
        }
    }
}
