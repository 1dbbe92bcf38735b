//! Damage to a stored journal gives the right contents or a refusal, and a repair owns up to
//! all that it loses.

use std::collections::BTreeMap;

use refmq_store::{Error, Options, Repair, Row, SimDisk, SteppedJournal, Store, repair, verify};

use super::workload::{self, Contents, small};

const BLOCK_BYTES: usize = 512;

type Files = BTreeMap<String, Vec<u8>>;

/// One injury. Any values will do: each is taken modulo what there is.
#[derive(Clone, Copy, Debug)]
pub struct Damage {
    pub kind: u8,
    pub file: u8,
    pub offset: u16,
    pub other_file: u8,
    pub other_offset: u16,
}

impl Damage {
    fn inflict(self, files: &mut Files) {
        let pick = |which: u8| files.iter().nth(usize::from(which) % files.len().max(1));
        let (Some((name, bytes)), Some((other_name, other))) =
            (pick(self.file), pick(self.other_file))
        else {
            return;
        };
        let (name, other_name) = (name.clone(), other_name.clone());
        let (mut bytes, mut other) = (bytes.clone(), other.clone());
        let at = usize::from(self.offset) % bytes.len().max(1);
        let block = |at: usize, length: usize| {
            let start = at - at % BLOCK_BYTES;
            start..length.min(start + BLOCK_BYTES)
        };
        let here = block(at, bytes.len());
        let there = block(usize::from(self.other_offset) % other.len().max(1), other.len());
        match self.kind % 7 {
            0 => bytes.iter_mut().skip(at).take(1).for_each(|it| *it ^= 1 << (self.other_file % 8)),
            1 => bytes.truncate(at),
            2 => bytes[here].fill(0),
            3 => drop(bytes.drain(here)),
            4 => {
                let length = here.len().min(there.len());
                bytes[here][..length].swap_with_slice(&mut other[there][..length]);
                files.insert(other_name, other);
            }
            5 => bytes = files.insert(other_name, bytes).unwrap_or_default(),
            _ => return drop(files.remove(&name)),
        }
        files.insert(name, bytes);
    }
}

/// How a damaged journal was received.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Intact,
    RepairedExactly,
    RepairedWithGaps,
}

/// A journal whose writer was stopped or killed, and what it must hold.
pub struct Stored {
    pub files: Files,
    pub contents: Contents,
}

impl Stored {
    pub fn new(seed: u64, rounds: u8, clean_stop: bool) -> Self {
        let disk = SimDisk::new(seed);
        let mut store = SteppedJournal::open(disk.clone(), small()).unwrap().store;
        let contents =
            workload::run(&mut store, Contents::default(), seed, rounds.into()).remove(0);
        if clean_stop {
            Box::new(store).close().unwrap();
        }
        Self { files: disk.files(), contents }
    }

    /// Panics on silent loss, a resurrected message, or a repair that hides a loss.
    pub fn check(&self, damage: &[Damage]) -> Outcome {
        let mut files = self.files.clone();
        damage.iter().for_each(|damage| damage.inflict(&mut files));
        if files.is_empty() {
            // Nothing tells this from a new directory.
            return Outcome::Intact;
        }
        let disk = SimDisk::with_files(files.clone());
        let is_sound = verify(disk.clone()).unwrap().is_sound();

        // With no audit, damage may surface only when a message is loaded.
        let hasty = SteppedJournal::open(disk.fork(), Options { audit_bytes: 0, ..small() });
        if let Ok(Ok(contents)) = hasty.map(|mut opened| Contents::read(&mut opened)) {
            assert_eq!(contents, self.contents);
        }
        match SteppedJournal::open(disk.clone(), small()) {
            Ok(mut opened) => {
                assert_eq!(Contents::read(&mut opened).unwrap(), self.contents);
                assert!(is_sound, "verify refuses a journal that opens");
                Outcome::Intact
            }
            Err(error) => {
                assert!(matches!(error, Error::Damaged { .. }), "{error}");
                assert!(!is_sound, "verify passes a journal that does not open");
                assert_eq!(disk.files(), files, "a refusal changes nothing");
                let repair = repair(disk.clone()).unwrap();
                self.check_repair(&disk, &files, &repair)
            }
        }
    }

    fn check_repair(&self, disk: &SimDisk, before: &Files, repair: &Repair) -> Outcome {
        disk.crash(0);
        let after = disk.files();
        for (name, bytes) in before {
            let kept = after.get(&format!("before-repair-1.{name}")).or(after.get(name));
            assert_eq!(kept, Some(bytes), "the original of {name} is kept");
        }
        let mut opened = SteppedJournal::open(disk.clone(), small()).unwrap();
        let found = Contents::read(&mut opened).unwrap();
        let mut expected = self.contents.clone();
        for lost in &repair.lost {
            let entries = expected.backlogs.get_mut(&lost.backlog).map(|(_, entries)| entries);
            let was_there = entries.is_some_and(|entries| entries.remove(&lost.message).is_some());
            assert!(was_there || repair.has_unknown_loss(), "{repair}");
        }
        if !repair.has_unknown_loss() {
            assert_eq!(found, expected, "{repair}");
            return Outcome::RepairedExactly;
        }
        let end_is_known = !repair.report.has(Row::WatermarkLost);
        for (id, (_, entries)) in &expected.backlogs {
            for (message, (payload, _)) in entries {
                match found.backlogs.get(id).and_then(|(_, entries)| entries.get(message)) {
                    Some(entry) => assert_eq!(entry, &(payload.clone(), true)),
                    None => assert!(
                        !end_is_known
                            || repair.gaps.iter().any(|gap| gap.messages.contains(message)),
                        "message {message} is lost without a word:\n{repair}"
                    ),
                }
            }
        }
        Outcome::RepairedWithGaps
    }
}
