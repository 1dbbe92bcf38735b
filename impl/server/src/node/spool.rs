//! Temporary space: the payloads that have spilled from memory and are in no store.
//!
//! They are appended to short files, which are never synced and go when they are empty. The files
//! take at most twice the payloads and two more files, for the emptiest is rewritten beyond that.

use std::{collections::BTreeMap, io};

use bytes::Bytes;
use refmq_core::Spill;
use refmq_store::Disk;
use refmq_terms::stored::{Sequence, StoreEvent};

const FILE_BYTES: u64 = 1 << 20;
/// Writes are gathered until there is this much.
const WRITE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
struct Place {
    file: u64,
    offset: u32,
    length: u32,
}

#[derive(Default)]
struct File {
    length_bytes: u64,
    live_bytes: u64,
    /// All that were ever written to it.
    messages: Vec<Sequence>,
}

/// The files of one broker's temporary space, on any [`Disk`].
pub struct Spool {
    disk: Box<dyn Disk>,
    places: BTreeMap<Sequence, Place>,
    files: BTreeMap<u64, File>,
    /// The file that is being filled.
    newest: u64,
    /// Its end, which is not yet on the disk.
    unwritten: Vec<u8>,
    length_bytes: u64,
    live_bytes: u64,
}

fn name(file: u64) -> String {
    format!("refmq-{file}.spill")
}

impl Spool {
    /// Deletes what an earlier broker spilled on this disk, and leaves any other file alone.
    ///
    /// # Errors
    /// If the disk cannot do that.
    pub fn open(disk: impl Disk) -> io::Result<Self> {
        let (places, files, newest, unwritten, length_bytes, live_bytes) = Default::default();
        let disk = Box::new(disk);
        let mut spool = Self { disk, places, files, newest, unwritten, length_bytes, live_bytes };
        spool.clear()?;
        Ok(spool)
    }

    pub(crate) fn clear(&mut self) -> io::Result<()> {
        let is_ours = |name: &&String| name.starts_with("refmq-") && name.ends_with(".spill");
        self.disk.list()?.iter().filter(is_ours).try_for_each(|name| self.disk.remove(name))
    }

    /// Does one piece of the core's work, and returns the answer if it has one.
    pub(crate) fn work(&mut self, spill: Spill) -> Option<StoreEvent> {
        let outcome = match spill {
            Spill::Write(message, payload) => self.write(message, &payload).map(|()| None),
            Spill::Load(message) => {
                self.read(message).map(|payload| Some(StoreEvent::Loaded { message, payload }))
            }
            Spill::Free(message) => self.free(message).and_then(|()| self.compact()).map(|()| None),
        };
        outcome.unwrap_or_else(|error| {
            let path = self.disk.path().display();
            Some(StoreEvent::Failed(format!("cannot use the temporary space in {path}: {error}")))
        })
    }

    fn write(&mut self, message: Sequence, payload: &[u8]) -> io::Result<()> {
        if self.files.get(&self.newest).is_some_and(|file| file.length_bytes >= FILE_BYTES) {
            self.flush()?;
            self.newest += 1;
        }
        let (file, length) = (self.files.entry(self.newest).or_default(), payload.len() as u64);
        let place =
            Place { file: self.newest, offset: file.length_bytes as u32, length: length as u32 };
        self.places.insert(message, place);
        file.messages.push(message);
        for total in [
            &mut file.length_bytes,
            &mut file.live_bytes,
            &mut self.length_bytes,
            &mut self.live_bytes,
        ] {
            *total += length;
        }
        self.unwritten.extend_from_slice(payload);
        if self.unwritten.len() >= WRITE_BYTES { self.flush() } else { Ok(()) }
    }

    /// How much of a file is on the disk.
    fn written_bytes(&self, file: u64) -> u64 {
        let unwritten = if file == self.newest { self.unwritten.len() as u64 } else { 0 };
        self.files[&file].length_bytes - unwritten
    }

    fn flush(&mut self) -> io::Result<()> {
        let (name, offset) = (name(self.newest), self.written_bytes(self.newest));
        if offset == 0 {
            self.disk.create(&name)?;
        }
        self.disk.write(&name, offset, &self.unwritten)?;
        self.unwritten.clear();
        self.unwritten.shrink_to(2 * WRITE_BYTES);
        Ok(())
    }

    fn place(&self, message: Sequence) -> io::Result<Place> {
        self.places.get(&message).copied().ok_or(io::ErrorKind::NotFound.into())
    }

    fn read(&mut self, message: Sequence) -> io::Result<Bytes> {
        let Place { file, offset, length } = self.place(message)?;
        if let Some(start) = u64::from(offset).checked_sub(self.written_bytes(file)) {
            return Ok(Bytes::copy_from_slice(
                &self.unwritten[start as usize..][..length as usize],
            ));
        }
        let mut payload = vec![0; length as usize];
        self.disk.read(&name(file), offset.into(), &mut payload)?;
        Ok(payload.into())
    }

    fn free(&mut self, message: Sequence) -> io::Result<()> {
        let Place { file: number, length, .. } = self.place(message)?;
        self.places.remove(&message);
        self.live_bytes -= u64::from(length);
        let file = self.files.get_mut(&number).expect("a file stays while it has a payload");
        file.live_bytes -= u64::from(length);
        if file.live_bytes == 0 {
            self.length_bytes -= file.length_bytes;
            if self.written_bytes(number) > 0 {
                self.disk.remove(&name(number))?;
            }
            if number == self.newest {
                self.unwritten.clear();
            }
            self.files.remove(&number);
        }
        Ok(())
    }

    /// Moves the last payloads out of the emptiest file, if the files are mostly waste.
    fn compact(&mut self) -> io::Result<()> {
        if self.length_bytes <= 2 * (self.live_bytes + FILE_BYTES) {
            return Ok(());
        }
        let sparse = self
            .files
            .range(..self.newest)
            .filter(|(_, file)| 2 * file.live_bytes < file.length_bytes);
        let Some((&number, file)) = sparse.min_by_key(|(_, file)| file.live_bytes) else {
            return Ok(());
        };
        for message in file.messages.clone() {
            if self.places.get(&message).is_some_and(|place| place.file == number) {
                let payload = self.read(message)?;
                self.free(message)?;
                self.write(message, &payload)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use refmq_store::SimDisk;

    use super::*;

    #[test]
    fn stragglers_pin_no_files_and_stay_readable() {
        let files = [("refmq-7.spill".into(), vec![1]), ("theirs".into(), Vec::new())];
        let disk = SimDisk::with_files(files.into());
        let mut spool = Spool::open(disk.clone()).unwrap();
        let payload = |number: u64| Bytes::from(format!("{number:5000}"));
        let (stragglers, others): (Vec<u64>, Vec<_>) =
            (0..2000).partition(|number| number % 50 == 0);
        for number in 0..2000 {
            assert_eq!(spool.work(Spill::Write(Sequence(number), payload(number))), None);
        }
        for number in others {
            assert_eq!(spool.work(Spill::Free(Sequence(number))), None);
        }
        assert!(disk.used_bytes() < 3 * FILE_BYTES);
        for number in stragglers {
            let (message, payload) = (Sequence(number), payload(number));
            assert_eq!(
                spool.work(Spill::Load(message)),
                Some(StoreEvent::Loaded { message, payload })
            );
            assert_eq!(spool.work(Spill::Free(message)), None);
        }
        assert_eq!(Vec::from_iter(disk.files().into_keys()), ["theirs"]);
    }
}
