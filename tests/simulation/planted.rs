//! Defects, planted around the journal and its disk, that the simulator must catch.

use std::{collections::VecDeque, io, path::Path};

use refmq_oracle::Verdict;
use refmq_sim::{OpenStore, Simulation, SteppedStore, Summary, open_journal};
use refmq_store::{Disk, Error, Opened, Options, SimDisk, Store};
use refmq_terms::stored::{Batch, Sequence, StoreEvent};

#[derive(Clone, Copy, PartialEq)]
enum Defect {
    None,
    SkippedFileSync,
    SkippedDirectorySync,
    DurableBeforeSync,
    /// The store never reports a batch durable.
    Silent,
    /// The store fails though its disk is sound.
    GivesUp,
    Panics,
}

struct DefectiveDisk(SimDisk, Defect);

macro_rules! delegate {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $name(&mut self, $($argument: $type),*) -> io::Result<$output> {
            self.0.$name($($argument),*)
        }
    )*};
}

impl Disk for DefectiveDisk {
    fn sync(&mut self, name: &str) -> io::Result<()> {
        if self.1 == Defect::SkippedFileSync { Ok(()) } else { self.0.sync(name) }
    }

    fn sync_directory(&mut self) -> io::Result<()> {
        if self.1 == Defect::SkippedDirectorySync { Ok(()) } else { self.0.sync_directory() }
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    delegate! {
        list() -> Vec<String>;
        create(name: &str) -> ();
        length(name: &str) -> u64;
        read(name: &str, offset: u64, buffer: &mut [u8]) -> ();
        write(name: &str, offset: u64, bytes: &[u8]) -> ();
        reserve(name: &str, bytes: u64) -> ();
        truncate(name: &str, length: u64) -> ();
        rename(from: &str, to: &str) -> ();
        remove(name: &str) -> ();
        archive(name: &str, to: &Path) -> ();
        random() -> u128;
    }
}

struct DefectiveStore {
    journal: Box<dyn SteppedStore>,
    defect: Defect,
    invented: VecDeque<StoreEvent>,
    /// Loads wait for the journal, so that an early answer harms nothing until a crash.
    loads: Vec<Sequence>,
}

impl Store for DefectiveStore {
    fn append(&mut self, batch: Batch) {
        match self.defect {
            Defect::DurableBeforeSync => self.invented.push_back(StoreEvent::Durable(batch.id)),
            Defect::GivesUp => self.invented.push_back(StoreEvent::Failed("planted".to_owned())),
            Defect::Panics => panic!("planted"),
            _ => {}
        }
        self.journal.append(batch);
    }

    fn load(&mut self, message: Sequence) {
        self.loads.push(message);
    }

    fn flush(&mut self) {
        self.journal.flush();
    }

    fn poll(&mut self) -> Option<StoreEvent> {
        let hides_durable = matches!(self.defect, Defect::DurableBeforeSync | Defect::Silent);
        self.invented.pop_front().or_else(|| {
            std::iter::from_fn(|| self.journal.poll())
                .find(|event| !(hides_durable && matches!(event, StoreEvent::Durable(_))))
        })
    }

    fn close(self: Box<Self>) -> io::Result<()> {
        self.journal.close()
    }
}

impl SteppedStore for DefectiveStore {
    fn has_work(&self) -> bool {
        self.journal.has_work() || !self.loads.is_empty()
    }

    fn step(&mut self) {
        self.journal.step();
        self.loads.drain(..).for_each(|message| self.journal.load(message));
        self.journal.flush();
        self.journal.step();
    }
}

fn open(
    defect: Defect,
    disk: SimDisk,
    options: Options,
) -> Result<Opened<Box<dyn SteppedStore>>, Error> {
    let Opened { store, recovered, report } = open_journal(DefectiveDisk(disk, defect), options)?;
    let (invented, loads) = Default::default();
    let store = Box::new(DefectiveStore { journal: store, defect, invented, loads });
    Ok(Opened { store, recovered, report })
}

fn simulate(open_store: OpenStore) -> Summary {
    Simulation { seeds: 20, open_store, ..Simulation::default() }.run(&mut ()).unwrap()
}

#[track_caller]
fn fails_with(expected: &str, open_store: OpenStore) {
    let summary = simulate(open_store);
    assert_eq!(summary.report.verdict, Verdict::Fail);
    let failure = summary.failure.expect("it is a failure, whatever the rules say");
    assert!(failure.summary.contains(expected), "{}", failure.summary);

    let seed = failure.replay.split(' ').nth(3).unwrap().parse().unwrap();
    let replay = Simulation { seed, open_store, ..Simulation::default() }.run(&mut ()).unwrap();
    assert_eq!(replay.failure, Some(failure));
}

#[test]
fn the_wrappers_alone_are_harmless() {
    let summary = simulate(|disk, options| open(Defect::None, disk, options));
    assert_eq!(summary.report.verdict, Verdict::Pass, "{summary}");
}

#[test]
fn a_skipped_file_sync_is_caught() {
    fails_with("is damaged", |disk, options| open(Defect::SkippedFileSync, disk, options));
}

#[test]
fn a_skipped_directory_sync_is_caught() {
    fails_with("is damaged", |disk, options| open(Defect::SkippedDirectorySync, disk, options));
}

#[test]
fn a_confirmation_before_its_sync_is_caught_by_the_rules() {
    let summary = simulate(|disk, options| open(Defect::DurableBeforeSync, disk, options));
    assert_eq!(summary.report.verdict, Verdict::Fail);
    let mut violations = summary.report.violations.iter();
    let loss = violations.find(|it| it.example.rule.id() == "crash.queue-kept");
    let replay = loss.and_then(|it| it.replay.as_ref()).unwrap_or_else(|| panic!("{summary}"));
    assert!(replay.starts_with("refmq simulate --seed "), "{replay}");
}

#[test]
fn a_stall_a_halt_and_a_panic_are_failures() {
    fails_with("the run stalled", |disk, options| open(Defect::Silent, disk, options));
    fails_with("the broker halted", |disk, options| open(Defect::GivesUp, disk, options));
    fails_with("the broker panicked: planted", |disk, options| open(Defect::Panics, disk, options));
}
