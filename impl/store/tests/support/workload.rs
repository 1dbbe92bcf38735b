//! A seeded workload, and a plain account of what a store must hold after each of its batches.

use std::collections::BTreeMap;

use bytes::Bytes;
use rand::seq::IteratorRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use refmq_store::{Disk, Opened, Options, SteppedJournal, Store};
use refmq_terms::stored::{BacklogId, Batch, BatchId, Record, Sequence, StoreEvent};

/// Segments so small that a short workload rolls, compacts and checkpoints.
pub fn small() -> Options {
    Options { segment_bytes: 3000, ..Options::default() }
}

/// The payload and the mark of each entry.
pub type Entries = BTreeMap<Sequence, (Bytes, bool)>;

/// All that a store holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub backlogs: BTreeMap<BacklogId, (Bytes, Entries)>,
    pub next_sequence: u64,
    pub next_backlog: u64,
}

impl Contents {
    /// Loads every message of a journal that has just been opened.
    pub fn read(opened: &mut Opened<SteppedJournal<impl Disk>>) -> Result<Self, String> {
        let Opened { store, recovered, .. } = opened;
        let mut backlogs = BTreeMap::new();
        for backlog in &recovered.backlogs {
            assert!(backlog.entries.is_sorted_by(|a, b| a.message < b.message));
            backlog.entries.iter().for_each(|entry| store.load(entry.message));
            store.flush();
            store.step();
            let mut entries = Entries::new();
            for entry in &backlog.entries {
                match store.poll() {
                    Some(StoreEvent::Loaded { message, payload }) => {
                        assert_eq!(payload.len(), entry.payload_bytes as usize);
                        entries.insert(message, (payload, entry.marked));
                    }
                    other => return Err(format!("loading {} gave {other:?}", entry.message)),
                }
            }
            backlogs.insert(backlog.id, (backlog.definition.clone(), entries));
        }
        let (next_sequence, next_backlog) = (recovered.next_sequence.0, recovered.next_backlog.0);
        Ok(Self { backlogs, next_sequence, next_backlog })
    }

    /// Chooses a record, and applies it.
    fn change(&mut self, rng: &mut Pcg64Mcg) -> Record {
        let Some(&backlog) = self.backlogs.keys().choose(rng) else { return self.declare() };
        let count = self.backlogs.len();
        let entries = &mut self.backlogs.get_mut(&backlog).unwrap().1;
        // Some messages are never consumed, so that there are stragglers to compact.
        let consumable = entries.keys().copied().filter(|message| message.0 % 11 != 0).choose(rng);
        match (rng.random_range(0..100), consumable) {
            (0..5, _) if count < 3 => self.declare(),
            (5, _) if backlog.0 > 0 => {
                self.backlogs.remove(&backlog);
                Record::Drop { backlog }
            }
            (6..25, Some(message)) => {
                entries.get_mut(&message).unwrap().1 = true;
                Record::Mark { backlog, message }
            }
            (25..90, Some(message)) => {
                entries.remove(&message);
                Record::Remove { backlog, message }
            }
            _ => self.add(backlog, rng),
        }
    }

    fn declare(&mut self) -> Record {
        let backlog = BacklogId(self.next_backlog);
        let definition = Bytes::from(format!("queue {backlog}"));
        self.next_backlog += 1;
        self.backlogs.insert(backlog, (definition.clone(), Entries::new()));
        Record::Declare { backlog, definition }
    }

    fn add(&mut self, first: BacklogId, rng: &mut Pcg64Mcg) -> Record {
        let message = Sequence(self.next_sequence + rng.random_range(0..2));
        self.next_sequence = message.0 + 1;
        let longest = if rng.random_ratio(1, 40) { 4000_u32 } else { 500 };
        let payload: Bytes =
            (0..rng.random_range(0..longest)).map(|_| rng.random::<u8>()).collect();
        let mut backlogs = Vec::new();
        for (&id, (_, entries)) in self.backlogs.iter_mut().rev() {
            if id == first || rng.random_ratio(1, 4) {
                entries.insert(message, (payload.clone(), false));
                backlogs.push(id);
            }
        }
        Record::Add { message, backlogs: backlogs.into(), payload }
    }
}

/// Runs rounds of batches until they end or the store fails. Returns what a recovery may find:
/// the contents after the last confirmed batch, and after each later one.
pub fn run(
    store: &mut SteppedJournal<impl Disk>,
    mut contents: Contents,
    seed: u64,
    rounds: u32,
) -> Vec<Contents> {
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    let mut allowed = vec![contents.clone()];
    let (mut appended, mut confirmed) = (0, 0);
    for _ in 0..rounds {
        for _ in 0..rng.random_range(1..4) {
            let records = (0..rng.random_range(0..5)).map(|_| contents.change(&mut rng)).collect();
            appended += 1;
            store.append(Batch { id: BatchId(appended), records });
            allowed.push(contents.clone());
        }
        store.flush();
        store.step();
        while let Some(event) = store.poll() {
            let StoreEvent::Durable(BatchId(id)) = event else { return allowed };
            allowed.drain(..(id - confirmed) as usize);
            confirmed = id;
        }
        assert_eq!(confirmed, appended, "a step confirms all that was flushed");
    }
    allowed
}

/// Opens a journal, and checks that it holds one of the allowed contents.
pub fn recover<D: Disk>(
    disk: D,
    allowed: &[Contents],
) -> Result<(SteppedJournal<D>, Contents), String> {
    let mut opened = SteppedJournal::open(disk, small()).map_err(|error| error.to_string())?;
    let contents = Contents::read(&mut opened)?;
    if !allowed.contains(&contents) {
        return Err("a confirmed batch is undone, or a batch is torn".to_owned());
    }
    Ok((opened.store, contents))
}
