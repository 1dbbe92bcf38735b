//! A frame: all that one write and one sync put in the log. It counts whole or not at all.
//!
//! ```text
//! secret (8) | payloads' length (4) | changes' length (4) | checksum (4) | payloads | changes
//! ```
//!
//! Each payload has a checksum of its own in front, so that it can be loaded alone. Every
//! checksum also covers its own position, so bytes that land in the wrong place never pass.

use std::borrow::Cow;

use refmq_terms::stored::{BacklogId, Record, Sequence};
use serde::{Deserialize, Serialize};

use super::{CHECKSUM_BYTES, Identity, Place, Position, put, take};

const HEADER_BYTES: usize = 20;

/// One long batch must not hold on to its memory for good.
const BUFFER_BYTES_KEPT: usize = 8 << 20;

/// The most that a change of fixed shape takes: a tag and two varints.
const CHANGE_BYTES_MAX: usize = 21;
const VARINT_BYTES_MAX: usize = 10;

/// A record as the log holds it. `Add` and `Move` each own the frame's next payload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Change<'a> {
    Declare { backlog: BacklogId, definition: &'a [u8] },
    Drop { backlog: BacklogId },
    Add { message: Sequence, payload_bytes: u32, backlogs: Cow<'a, [BacklogId]> },
    Mark { backlog: BacklogId, message: Sequence },
    Remove { backlog: BacklogId, message: Sequence },
    Move { message: Sequence, payload_bytes: u32 },
}

impl<'a> Change<'a> {
    /// The change that stands for a record, and its payload.
    pub fn of(record: &'a Record) -> (Self, &'a [u8]) {
        match *record {
            Record::Declare { backlog, ref definition } => {
                (Self::Declare { backlog, definition }, &[])
            }
            Record::Drop { backlog } => (Self::Drop { backlog }, &[]),
            Record::Add { message, ref backlogs, ref payload } => {
                let (payload_bytes, backlogs) = (payload.len() as u32, backlogs[..].into());
                (Self::Add { message, payload_bytes, backlogs }, payload)
            }
            Record::Mark { backlog, message } => (Self::Mark { backlog, message }, &[]),
            Record::Remove { backlog, message } => (Self::Remove { backlog, message }, &[]),
        }
    }

    fn payload(&self) -> Option<(Sequence, u32)> {
        match *self {
            Self::Add { message, payload_bytes, .. } | Self::Move { message, payload_bytes } => {
                Some((message, payload_bytes))
            }
            _ => None,
        }
    }
}

/// The most that a record adds to a frame.
pub(crate) fn record_bytes_max(record: &Record) -> usize {
    match record {
        Record::Declare { definition, .. } => CHANGE_BYTES_MAX + definition.len(),
        Record::Add { backlogs, payload, .. } => {
            moved_bytes_max(payload.len()) + VARINT_BYTES_MAX * backlogs.len()
        }
        _ => CHANGE_BYTES_MAX,
    }
}

/// The most that moving a payload adds to a frame.
pub(crate) fn moved_bytes_max(payload_bytes: usize) -> usize {
    CHANGE_BYTES_MAX + stored_bytes(payload_bytes)
}

/// The length of a payload with its checksum.
pub(crate) fn stored_bytes(payload_bytes: usize) -> usize {
    CHECKSUM_BYTES + payload_bytes
}

/// A checksum of `bytes`, of where they belong, and of eight more bytes that describe them.
fn checksum(identity: &Identity, at: Position, about: [u8; 8], bytes: &[u8]) -> [u8; 4] {
    let position = (u64::from(at.segment) << 32) + u64::from(at.offset);
    let context = [identity.secret, position.to_le_bytes(), about];
    crc32c::crc32c_append(crc32c::crc32c(context.as_flattened()), bytes).to_le_bytes()
}

/// The payload at the start of `stored`, unless it is damaged.
pub(crate) fn payload<'a>(
    identity: &Identity,
    message: Sequence,
    place: Place,
    stored: &'a [u8],
) -> Option<&'a [u8]> {
    let (expected, rest) = stored.split_first_chunk()?;
    let payload = rest.get(..place.payload_bytes as usize)?;
    (checksum(identity, place.at, message.0.to_le_bytes(), payload) == *expected).then_some(payload)
}

/// The frame that is being filled.
#[derive(Debug, Default)]
pub(crate) struct Builder {
    /// Room for the header, then the payloads.
    bytes: Vec<u8>,
    changes: Vec<u8>,
}

impl Builder {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The length of the frame, were it finished now.
    pub fn len(&self) -> usize {
        self.bytes.len().max(HEADER_BYTES) + self.changes.len()
    }

    /// Adds a change to the frame that will start at `start`. Returns where its payload goes.
    pub fn push(
        &mut self,
        identity: &Identity,
        start: Position,
        change: &Change,
        payload: &[u8],
    ) -> Position {
        if self.is_empty() {
            self.bytes.resize(HEADER_BYTES, 0);
            self.bytes.shrink_to(BUFFER_BYTES_KEPT);
        }
        let at = Position { offset: start.offset + self.bytes.len() as u32, ..start };
        if let Some((message, _)) = change.payload() {
            self.bytes.extend(checksum(identity, at, message.0.to_le_bytes(), payload));
            self.bytes.extend_from_slice(payload);
        }
        put(&mut self.changes, change);
        at
    }

    /// The whole frame. The next push starts another.
    pub fn finish(&mut self, identity: &Identity, start: Position) -> &[u8] {
        let payloads = (self.bytes.len() - HEADER_BYTES) as u64;
        let lengths = (payloads + ((self.changes.len() as u64) << 32)).to_le_bytes();
        self.bytes[..8].copy_from_slice(&identity.secret);
        self.bytes[8..16].copy_from_slice(&lengths);
        self.bytes[16..20].copy_from_slice(&checksum(identity, start, lengths, &self.changes));
        self.bytes.append(&mut self.changes);
        &self.bytes
    }
}

/// A frame whose header and changes are whole. Its payloads may not be.
#[derive(Debug)]
pub(crate) struct Frame<'a> {
    /// Each change, and where its payload is.
    pub changes: Vec<(Change<'a>, Position)>,
    pub end: u32,
}

impl<'a> Frame<'a> {
    /// The frame that starts at `start`, given all the bytes of that segment.
    pub fn parse(identity: &Identity, start: Position, segment: &'a [u8]) -> Option<Self> {
        let rest = segment.get(start.offset as usize..)?.strip_prefix(&identity.secret)?;
        let (lengths, rest) = rest.split_first_chunk()?;
        let (expected, rest) = rest.split_first_chunk()?;
        let both = u64::from_le_bytes(*lengths);
        let (payloads_bytes, changes_bytes) = (both as u32, (both >> 32) as u32);
        let mut encoded = rest.get(payloads_bytes as usize..)?.get(..changes_bytes as usize)?;
        if checksum(identity, start, *lengths, encoded) != *expected {
            return None;
        }
        let mut at = Position { offset: start.offset + HEADER_BYTES as u32, ..start };
        let payloads_end = at.offset + payloads_bytes;
        let mut changes = Vec::new();
        while !encoded.is_empty() {
            let change: Change = take(&mut encoded)?;
            let stored = change.payload().map_or(0, |(_, bytes)| stored_bytes(bytes as usize));
            changes.push((change, at));
            at.offset = at.offset.checked_add(stored.try_into().ok()?)?;
        }
        (at.offset == payloads_end).then_some(Self { changes, end: payloads_end + changes_bytes })
    }

    /// Where the first frame after `after` starts.
    pub fn find(identity: &Identity, after: Position, segment: &[u8]) -> Option<u32> {
        let from = after.offset as usize + 1;
        memchr::memmem::find_iter(segment.get(from..)?, &identity.secret)
            .map(|found| (from + found) as u32)
            .find(|&offset| Frame::parse(identity, Position { offset, ..after }, segment).is_some())
    }

    /// The payloads that fail their checksums.
    pub fn damaged_payloads(&self, identity: &Identity, segment: &[u8]) -> Vec<(Sequence, Place)> {
        let places = self.changes.iter().filter_map(|(change, at)| {
            let (message, payload_bytes) = change.payload()?;
            Some((message, Place { at: *at, payload_bytes }))
        });
        places
            .filter(|&(message, place)| {
                payload(identity, message, place, &segment[place.at.offset as usize..]).is_none()
            })
            .collect()
    }
}
