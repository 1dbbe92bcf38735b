//! Measures the journal on a real disk, in a temporary directory that it removes.
//!
//! `cargo run --release -p refmq-store --example measure [DIRECTORY]` needs 2 GB free.

use std::error::Error;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use bytes::Bytes;
use refmq_store::{FileDisk, Journal, Options, SteppedJournal, Store};
use refmq_terms::stored::{BacklogId, Batch, BatchId, Record, Sequence, StoreEvent};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const QUEUE: BacklogId = BacklogId(0);
const MILLION: u64 = 1_000_000;
static PAYLOAD: [u8; 1024] = [b'x'; 1024];

fn add(message: u64) -> Record {
    let (backlogs, payload) = ([QUEUE][..].into(), Bytes::from_static(&PAYLOAD));
    Record::Add { message: Sequence(message), backlogs, payload }
}

fn remove(message: u64) -> Record {
    Record::Remove { backlog: QUEUE, message: Sequence(message) }
}

fn declare() -> Record {
    Record::Declare { backlog: QUEUE, definition: Bytes::new() }
}

/// An event loop that sleeps until the journal wakes it.
struct Driver {
    journal: Journal,
    woken: Receiver<()>,
    appended: u64,
    durable: u64,
}

impl Driver {
    fn open(directory: &Path) -> Result<Self> {
        let (wake, woken) = channel();
        let opened = Journal::open(directory, Options::default(), move || _ = wake.send(()))?;
        Ok(Self { journal: opened.store, woken, appended: 0, durable: 0 })
    }

    fn append(&mut self, records: Vec<Record>) {
        self.appended += 1;
        self.journal.append(Batch { id: BatchId(self.appended), records });
    }

    /// Flushes, and waits for events. Returns the messages that were loaded.
    fn turn(&mut self) -> Result<Vec<Sequence>> {
        self.journal.flush();
        self.woken.recv()?;
        let mut loaded = Vec::new();
        while let Some(event) = self.journal.poll() {
            match event {
                StoreEvent::Durable(batch) => self.durable = batch.0,
                StoreEvent::Loaded { message, .. } => loaded.push(message),
                other => return Err(format!("{other:?}").into()),
            }
        }
        Ok(loaded)
    }

    /// Waits until no more than this many batches are unconfirmed.
    fn settle(&mut self, in_flight: u64) -> Result {
        while self.appended - self.durable > in_flight {
            self.turn()?;
        }
        Ok(())
    }
}

fn report(what: &str, count: u64, since: Instant) {
    let rate = count as f64 / since.elapsed().as_secs_f64();
    println!("{what:<44} {rate:>9.0} a second {:>6.0} MB/s", rate * 1024.0 / 1e6);
}

fn bare_syncs(directory: &Path) -> Result {
    let file = tempfile::tempfile_in(directory)?;
    (0..5000).try_for_each(|at| file.write_all_at(&PAYLOAD, at * 1024))?;
    file.sync_all()?;
    let start = Instant::now();
    for at in 0..5000 {
        file.write_all_at(&PAYLOAD, at * 1024)?;
        file.sync_data()?;
    }
    report("the disk alone: overwrite 1 KiB and sync", 5000, start);
    Ok(())
}

/// Sends messages past one that is never consumed. Each is consumed 1,000 sends later.
fn pass_through(directory: &Path, messages: u64, in_flight: u64) -> Result {
    let directory = tempfile::tempdir_in(directory)?;
    let mut driver = Driver::open(directory.path())?;
    driver.append(vec![declare(), add(0)]);
    let (start, mut peak_bytes) = (Instant::now(), 0);
    for message in 1..=messages {
        driver.settle(in_flight - 1)?;
        driver.append(vec![add(message), remove(message.saturating_sub(1000).max(1))]);
        if message.is_multiple_of(5000) {
            let files = directory.path().read_dir()?.flatten();
            let bytes = files.flat_map(|file| file.metadata()).map(|file| file.len()).sum();
            peak_bytes = u64::max(peak_bytes, bytes);
        }
    }
    driver.settle(0)?;
    report(&format!("{messages} messages, {in_flight} in flight"), messages, start);
    println!("  at most {} MB on disk", peak_bytes / MILLION);
    Ok(())
}

fn backlog(directory: &Path) -> Result {
    let directory = tempfile::tempdir_in(directory)?;
    let timed_open = |what: &str| {
        let start = Instant::now();
        let driver = Driver::open(directory.path());
        println!("{what:<44} {:>9.1} ms", start.elapsed().as_secs_f64() * 1e3);
        driver
    };
    timed_open("open a new directory")?;

    // Dropping a stepped journal leaves the files as kill -9 does.
    let disk = FileDisk::lock(directory.path())?;
    let mut journal = SteppedJournal::open(disk, Options::default())?.store;
    let start = Instant::now();
    journal.append(Batch { id: BatchId(1), records: vec![declare()] });
    for thousand in 0..1000 {
        let records = (thousand * 1000..(thousand + 1) * 1000).map(add).collect();
        journal.append(Batch { id: BatchId(thousand + 2), records });
        journal.flush();
        journal.step();
    }
    report("fill a backlog with a million", MILLION, start);
    drop(journal);
    timed_open("open it after a kill")?;
    let mut driver = timed_open("open it after a clean stop")?;

    let (start, mut asked, mut drained) = (Instant::now(), 0, 0);
    while drained < MILLION {
        let window = MILLION.min(drained + 1000);
        (asked..window).for_each(|message| driver.journal.load(Sequence(message)));
        asked = window;
        let acks: Vec<_> = driver.turn()?.into_iter().map(|message| remove(message.0)).collect();
        drained += acks.len() as u64;
        if !acks.is_empty() {
            driver.append(acks);
        }
    }
    driver.settle(0)?;
    report("load and acknowledge it in order", MILLION, start);
    Ok(())
}

fn main() -> Result {
    let parent = std::env::args_os().nth(1).map_or_else(std::env::temp_dir, Into::into);
    bare_syncs(&parent)?;
    pass_through(&parent, 20_000, 1)?;
    pass_through(&parent, 100_000, 16)?;
    pass_through(&parent, 500_000, 256)?;
    backlog(&parent)?;
    pass_through(&parent, 10 * MILLION, 4096)
}
