//! Reading payloads back, with read-ahead for a backlog that drains in order.

use bytes::Bytes;
use refmq_terms::stored::Sequence;

use crate::directory::Directory;
use crate::format::{Place, Position, frame, names};
use crate::ledger::Ledger;
use crate::{Disk, Error};

const READ_AHEAD_BYTES: usize = 128 << 10;

/// A copy of one stretch of the synced log, which never changes.
#[derive(Debug, Default)]
pub(crate) struct Reader {
    start: Position,
    window: Vec<u8>,
}

impl Reader {
    /// A message's payload, unless it is damaged.
    pub fn read(
        &mut self,
        directory: &mut Directory<impl Disk>,
        ledger: &Ledger,
        message: Sequence,
        place: Place,
    ) -> Result<Option<Bytes>, Error> {
        let Place { at, payload_bytes } = place;
        let stored = frame::stored_bytes(payload_bytes as usize);
        let skip = (at.segment == self.start.segment && at >= self.start)
            .then(|| (at.offset - self.start.offset) as usize);
        if skip.is_none_or(|skip| skip + stored > self.window.len()) {
            // The window doubles for as long as each read follows closely on the last.
            let doubled = 2 * self.window.len();
            let ahead = if skip.is_some_and(|skip| skip <= doubled) { doubled } else { 0 };
            let synced = ledger.length(at.segment).saturating_sub(at.offset) as usize;
            let wanted = ahead.min(READ_AHEAD_BYTES).min(synced).max(stored) as u64;
            self.start = at;
            let name = names::segment(at.segment);
            directory.read(&name, at.offset.into(), wanted, &mut self.window)?;
            self.window.shrink_to(READ_AHEAD_BYTES);
        }
        let stored = &self.window[(at.offset - self.start.offset) as usize..];
        Ok(frame::payload(&ledger.identity, message, place, stored).map(Bytes::copy_from_slice))
    }
}
