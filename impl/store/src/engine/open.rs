//! Opening: acting on a survey, in steps that a crash may interrupt anywhere.

use std::collections::BTreeSet;

use super::Engine;
use crate::directory::Directory;
use crate::format::{Identity, Label, names};
use crate::ledger::Ledger;
use crate::recovery::survey;
use crate::{Disk, Error, Opened, Options};

impl<D: Disk> Engine<D> {
    pub fn new(directory: Directory<D>, options: Options, ledger: Ledger) -> Self {
        Self {
            directory,
            options,
            prepared_bytes: ledger.end().offset,
            recent_frame_bytes: 0,
            claimed_spare_bytes: None,
            is_repairing: false,
            ledger,
            frame: Default::default(),
            reader: Default::default(),
            upkeep: Default::default(),
            failure: None,
        }
    }

    pub fn open(disk: D, options: Options) -> Result<Opened<Self>, Error> {
        let mut directory = Directory(disk);
        let survey = survey(&mut directory, options.audit_bytes)?;
        let report = survey.report();
        if report.has_damage() {
            return Err(Error::Damaged { directory: directory.path(), report });
        }
        let leftovers: Vec<_> = survey.leftovers().collect();
        let is_fresh = survey.replay.is_none();
        let (ledger, unsynced) = match survey.replay {
            Some(replay) => (replay.ledger, replay.unsynced),
            None => (Ledger::new(new_identity(&mut directory)?), None),
        };
        let mut engine = Self::new(directory, options, ledger);

        // A killed process may have left names that the survey saw but a power cut would lose.
        engine.directory.sync_directory()?;
        for (name, segment) in leftovers {
            match segment {
                Some(segment) => engine.retire(segment)?,
                None => engine.directory.remove(&name)?,
            }
        }
        if is_fresh {
            engine.directory.publish(names::WATERMARK, &engine.ledger.watermark().encode())?;
        }
        engine.settle_tail(unsynced)?;
        engine.ledger.incarnation = engine.ledger.incarnation.saturating_add(1);
        engine.checkpoint()?;
        engine.write_watermark()?;
        if engine.claimed_spare_bytes.is_none() {
            log::warn!(
                "the disk of {} is full: messages can be consumed, but a persistent send stops \
                 the broker until there is space for a whole segment",
                engine.directory.path().display()
            );
        }
        Ok(Opened { recovered: engine.ledger.recovered(), store: engine, report })
    }

    /// Makes the ledger the truth, in a log that does without these segments, the newest among them.
    /// Their live payloads must be readable.
    pub fn abandon(mut self, segments: &BTreeSet<u32>) -> Result<Directory<D>, Error> {
        self.is_repairing = true;
        self.roll()?;
        while !self.evacuate(segments)? {
            self.require_space()?;
        }
        segments.iter().for_each(|&segment| self.ledger.forget(segment));
        self.save_ledger()?;
        self.directory.publish(names::WATERMARK, &self.ledger.watermark().encode())?;
        Ok(self.directory)
    }

    /// Cuts the newest segment at the end of the log, and makes all before that durable.
    fn settle_tail(&mut self, unsynced: Option<u32>) -> Result<(), Error> {
        let end = self.ledger.end();
        if end.segment == 0 {
            return Ok(());
        }
        let name = names::segment(end.segment);
        if let Some(start) = unsynced {
            // After a failed sync, the kernel serves pages that it will never write unless told to.
            let mut frame = Vec::new();
            self.directory.read(&name, start.into(), (end.offset - start).into(), &mut frame)?;
            self.directory.write(&name, start.into(), &frame)?;
        }
        self.release_space()?;
        self.directory.sync(&name)
    }
}

pub(crate) fn new_identity(directory: &mut Directory<impl Disk>) -> Result<Identity, Error> {
    directory.attempt("choose an identity for", "", |disk| {
        Ok(Identity { store: disk.random()?, secret: (disk.random()? as u64).to_le_bytes() })
    })
}
