//! The bytes on disk. Values are encoded with postcard, so the order of the fields and variants
//! of every serialised type here is part of the format.

pub(crate) mod checkpoint;
pub(crate) mod frame;
pub(crate) mod names;

use refmq_terms::stored::{BacklogId, Sequence};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::directory::Directory;
use crate::{Disk, Error};

pub(crate) const VERSION: u32 = 1;

/// The length of a segment's header, and of the watermark. It fits in one sector.
pub(crate) const LABEL_BYTES: u32 = 96;

const CHECKSUM_BYTES: usize = 4;

/// What makes a file part of one store and no other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub store: u128,
    /// Starts every frame. No client ever sees it, so no payload can imitate a frame.
    pub secret: [u8; 8],
}

/// A point in the log. Segments are numbered from 1, so the default comes before all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    pub segment: u32,
    pub offset: u32,
}

/// Where a payload is: the position of its checksum, and its length without that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub at: Position,
    pub payload_bytes: u32,
}

/// The start of a segment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SegmentHeader {
    pub identity: Identity,
    pub number: u32,
    /// The length of the segment before, all of which was synced before this one was created.
    pub previous_bytes: u32,
}

/// How far the log is synced. It is written after the sync, so it is never ahead of the truth.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Watermark {
    pub identity: Identity,
    pub synced: Position,
    /// This and the fields below let a repair count on from where the lost records had got to.
    pub incarnation: u64,
    pub next_sequence: Sequence,
    pub next_backlog: BacklogId,
}

/// A value of fixed length, in an envelope.
pub(crate) trait Label: Serialize + DeserializeOwned {
    const MAGIC: [u8; 8];

    fn encode(&self) -> Vec<u8> {
        let mut bytes = preamble(Self::MAGIC);
        put(&mut bytes, self);
        assert!(bytes.len() + CHECKSUM_BYTES <= LABEL_BYTES as usize, "a label outgrew its space");
        bytes.resize(LABEL_BYTES as usize - CHECKSUM_BYTES, 0);
        bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
        bytes
    }

    /// The label at the start of a file, unless it is damaged.
    fn read(directory: &mut Directory<impl Disk>, name: &str) -> Result<Option<Self>, Error> {
        let mut bytes = Vec::new();
        directory.read(name, 0, LABEL_BYTES.into(), &mut bytes)?;
        let body = unwrap_envelope(directory, name, Self::MAGIC, &bytes)?;
        Ok(body.and_then(|mut body| take(&mut body)))
    }
}

impl Label for SegmentHeader {
    const MAGIC: [u8; 8] = *b"refmqseg";
}

impl Label for Watermark {
    const MAGIC: [u8; 8] = *b"refmqwmk";
}

/// The start of an envelope, which is the same in every version: magic, version, body, checksum.
fn preamble(magic: [u8; 8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(LABEL_BYTES as usize);
    bytes.extend(magic);
    bytes.extend(VERSION.to_le_bytes());
    bytes
}

/// The body of an envelope, unless it is damaged. The version is believed only if it is not.
fn unwrap_envelope<'a>(
    directory: &Directory<impl Disk>,
    name: &str,
    magic: [u8; 8],
    bytes: &'a [u8],
) -> Result<Option<&'a [u8]>, Error> {
    let opened = bytes
        .split_last_chunk()
        .filter(|(covered, checksum)| crc32c::crc32c(covered) == u32::from_le_bytes(**checksum))
        .and_then(|(covered, _)| covered.strip_prefix(&magic)?.split_first_chunk());
    match opened.map(|(version, body)| (u32::from_le_bytes(*version), body)) {
        None => Ok(None),
        Some((VERSION, body)) => Ok(Some(body)),
        Some((version, _)) => Err(Error::Version { path: directory.path().join(name), version }),
    }
}

fn put(bytes: &mut Vec<u8>, value: &impl Serialize) {
    postcard::to_io(value, bytes).expect("a vector takes any value of known length");
}

fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(value)
}
