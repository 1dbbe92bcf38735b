//! A checkpoint: the whole ledger, so that the log before it is needed only for live payloads.
//!
//! There are two copies, since it holds acknowledgements and definitions that nothing else does.

use refmq_terms::stored::{BacklogId, Sequence};
use serde::{Deserialize, Serialize};

use super::frame::Change;
use super::{Identity, Place, Position, names, preamble, put, take, unwrap_envelope};
use crate::directory::Directory;
use crate::index::{Holder, Holders};
use crate::ledger::Ledger;
use crate::{Disk, Error};

const MAGIC: [u8; 8] = *b"refmqchk";

/// A checkpoint is written in pieces, so that a long backlog needs no buffer to match.
const PIECE_BYTES: usize = 256 << 10;

/// The start of the body. Messages follow it to the end, in the order of their sequences.
#[derive(Serialize, Deserialize)]
struct Summary<'a> {
    generation: u64,
    identity: Identity,
    incarnation: u64,
    next_sequence: Sequence,
    next_backlog: BacklogId,
    /// The end of each segment that is needed. Replay starts at the last.
    segments: Vec<Position>,
    #[serde(borrow)]
    backlogs: Vec<(BacklogId, &'a [u8])>,
}

/// A message. Its holders follow it, each as a backlog and a mark.
#[derive(Serialize, Deserialize)]
struct Message {
    /// Its sequence, less that of the message before.
    step: u64,
    place: Place,
    holders: usize,
}

/// Replaces both copies. The log must be synced up to the ledger's end.
pub(crate) fn write(directory: &mut Directory<impl Disk>, ledger: &Ledger) -> Result<(), Error> {
    let drafts = names::CHECKPOINTS.map(names::draft);
    drafts.iter().try_for_each(|draft| directory.create(draft))?;
    let mut offset = 0;
    let mut emit = |piece: &mut Vec<u8>| {
        drafts.iter().try_for_each(|draft| directory.write(draft, offset, piece))?;
        offset += piece.len() as u64;
        piece.clear();
        Ok::<_, Error>(())
    };

    let index = &ledger.index;
    let summary = Summary {
        generation: ledger.generation,
        identity: ledger.identity,
        incarnation: ledger.incarnation,
        next_sequence: index.next_sequence,
        next_backlog: index.next_backlog,
        segments: ledger.segments().collect(),
        backlogs: index.definitions().collect(),
    };
    let mut piece = preamble(MAGIC);
    put(&mut piece, &summary);
    let (mut checksum, mut previous) = (0, 0);
    for (message, place, holders) in index.messages() {
        put(&mut piece, &Message { step: message.0 - previous, place, holders: holders.len() });
        for holder in holders.iter() {
            put(&mut piece, &(holder.backlog, holder.marked));
        }
        previous = message.0;
        if piece.len() >= PIECE_BYTES {
            checksum = crc32c::crc32c_append(checksum, &piece);
            emit(&mut piece)?;
        }
    }
    piece.extend(crc32c::crc32c_append(checksum, &piece).to_le_bytes());
    emit(&mut piece)?;

    drafts.iter().try_for_each(|draft| directory.sync(draft))?;
    for (draft, name) in drafts.iter().zip(names::CHECKPOINTS) {
        directory.rename(draft, name)?;
    }
    directory.sync_directory()
}

/// Reads one copy, and puts it in `newest` if it is newer. Returns whether the copy is whole.
pub(crate) fn read(
    directory: &mut Directory<impl Disk>,
    name: &str,
    newest: &mut Option<Ledger>,
) -> Result<bool, Error> {
    let mut bytes = Vec::new();
    directory.read(name, 0, u64::MAX, &mut bytes)?;
    let body = unwrap_envelope(directory, name, MAGIC, &bytes)?;
    Ok(body.and_then(|body| decode(body, newest)).is_some())
}

fn decode(mut body: &[u8], newest: &mut Option<Ledger>) -> Option<()> {
    let summary: Summary = take(&mut body)?;
    if newest.as_ref().is_some_and(|ledger| ledger.generation >= summary.generation) {
        return Some(());
    }
    let mut ledger = Ledger::new(summary.identity);
    ledger.generation = summary.generation;
    ledger.incarnation = summary.incarnation;
    summary.segments.into_iter().for_each(|end| ledger.extend_to(end));
    let index = &mut ledger.index;
    for (backlog, definition) in summary.backlogs {
        index.apply(&Change::Declare { backlog, definition }, Position::default()).ok()?;
    }
    let mut sequence = 0_u64;
    while !body.is_empty() {
        let message: Message = take(&mut body)?;
        sequence = sequence.checked_add(message.step)?;
        let holders = (0..message.holders)
            .map(|_| take(&mut body).map(|(backlog, marked)| Holder { backlog, marked }))
            .collect::<Option<Holders>>()?;
        index.add(Sequence(sequence), message.place, holders).ok()?;
    }
    index.count_from(summary.next_sequence, summary.next_backlog);
    *newest = Some(ledger);
    Some(())
}
