//! Appending to the log: frames, the zeros ahead of them, new segments and the watermark.

use super::Engine;
use crate::format::frame::Change;
use crate::format::{LABEL_BYTES, Label, Position, SegmentHeader, names};
use crate::{Disk, Error};

/// A frame takes no further batch beyond this, which bounds its buffer and its latency.
const FRAME_BYTES: usize = 4 << 20;

/// Limits batches and segments alike, so that every offset fits in 32 bits.
const BYTES_MAX: usize = 1 << 30;

/// Overwriting spares a sync the update of the file's length and extents. For frames longer than
/// this, writing their blocks twice costs more than that saves.
const OVERWRITE_BYTES_MAX: usize = 48 << 10;

/// The most zeros that are written at once.
static ZEROS: [u8; 256 << 10] = [0; 256 << 10];

impl<D: Disk> Engine<D> {
    pub(super) fn segment_bytes(&self) -> usize {
        BYTES_MAX.min(self.options.segment_bytes as usize)
    }

    fn segment_takes(&self, bytes: usize) -> bool {
        self.ledger.end().offset as usize + self.frame.len() + bytes <= self.segment_bytes()
    }

    /// Whether the frame must be committed before it takes this much more.
    pub(super) fn is_full_for(&self, bytes: usize) -> bool {
        !self.frame.is_empty() && (self.frame.len() >= FRAME_BYTES || !self.segment_takes(bytes))
    }

    /// Starts a new segment if the next changes need one. The frame must not be full for them.
    pub(super) fn make_room(&mut self, bytes: usize) -> Result<(), Error> {
        if bytes > BYTES_MAX {
            return Err(Error::Limit("a batch is longer than 1 GiB; use smaller transactions"));
        }
        let end = self.ledger.end();
        if end.segment == 0 || (end.offset > LABEL_BYTES && !self.segment_takes(bytes)) {
            self.prepared_bytes = end.offset;
            self.release_space()?;
            self.roll()?;
        }
        Ok(())
    }

    /// Adds a change to the frame and to the ledger.
    pub(super) fn push(&mut self, change: &Change, payload: &[u8]) -> Result<(), Error> {
        let at = self.frame.push(&self.ledger.identity, self.ledger.end(), change, payload);
        self.ledger.index.apply(change, at).map_err(|misfit| Error::Contract(misfit.to_string()))
    }

    /// Makes the frame durable.
    pub(super) fn commit(&mut self) -> Result<(), Error> {
        if self.frame.is_empty() {
            return Ok(());
        }
        let start = self.ledger.end();
        let name = names::segment(start.segment);
        let frame = self.frame.finish(&self.ledger.identity, start);
        let length = frame.len();
        self.directory.write(&name, start.offset.into(), frame)?;
        let end = start.offset + length as u32;
        self.recent_frame_bytes = length.max(self.recent_frame_bytes / 8 * 7);
        if end > self.prepared_bytes {
            self.prepared_bytes = end;
            if self.recent_frame_bytes <= OVERWRITE_BYTES_MAX {
                self.prepare(&name)?;
            }
        }
        self.directory.sync(&name)?;
        self.ledger.extend_to(Position { offset: end, ..start });
        self.upkeep.replay_bytes += length as u64;
        self.write_watermark()
    }

    /// Writes zeros ahead of the log: as many as it is long, so that a small store stays small.
    fn prepare(&mut self, name: &str) -> Result<(), Error> {
        let from = self.prepared_bytes as usize;
        let zeros = &ZEROS[..from.min(ZEROS.len()).min(self.segment_bytes().saturating_sub(from))];
        self.prepared_bytes += zeros.len() as u32;
        self.directory.write(name, from as u64, zeros)
    }

    /// Not synced: it outlives a killed process as it is, and a power cut as some earlier value.
    pub(super) fn write_watermark(&mut self) -> Result<(), Error> {
        if self.is_repairing {
            return Ok(());
        }
        self.directory.write(names::WATERMARK, 0, &self.ledger.watermark().encode())
    }

    /// Starts the next segment.
    pub(super) fn roll(&mut self) -> Result<(), Error> {
        assert!(self.frame.is_empty(), "a frame belongs to the segment in which it was started");
        let end = self.ledger.end();
        let number = end.segment.checked_add(1).ok_or(Error::Limit(
            "the journal has used its last segment number; drain it, and start a new one",
        ))?;
        let identity = self.ledger.identity;
        let header = SegmentHeader { identity, number, previous_bytes: end.offset };
        self.directory.publish(&names::segment(number), &header.encode())?;
        self.ledger.extend_to(Position { segment: number, offset: LABEL_BYTES });
        self.prepared_bytes = LABEL_BYTES;
        if !self.is_repairing {
            // Synced here, so that the removal of the newest segment is always noticed.
            self.write_watermark()?;
            self.directory.sync(names::WATERMARK)?;
        }
        self.seek_space()
    }
}
