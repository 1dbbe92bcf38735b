//! loom on the shipped hand-off. Only the primitives and the worker are the test's own.

use std::io;
use std::sync::atomic::Ordering::{self, Relaxed};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use loom::sync::atomic::AtomicU64;
use loom::sync::{Condvar, Mutex};
use refmq_terms::stored::{Batch, BatchId, Sequence, StoreEvent};

use super::primitives::implement_primitives;
use super::{Counter, Handoff, Monitor, Primitives, Std, Work, Worker};

implement_primitives!(Mutex, Condvar, AtomicU64);

struct Loom<C = AtomicU64>(C);

impl<C: Counter + 'static> Primitives for Loom<C> {
    type Monitor<T: Send> = (Mutex<T>, Condvar);
    type Counter = C;
    type Thread = loom::thread::JoinHandle<io::Result<()>>;

    fn spawn(run: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<Self::Thread> {
        Ok(loom::thread::spawn(run))
    }

    fn join(thread: Self::Thread) -> io::Result<()> {
        thread.join().unwrap()
    }

    fn panicking() -> bool {
        false
    }
}

/// A planted defect: every ordering is relaxed.
struct Weakened(AtomicU64);

impl Counter for Weakened {
    fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    fn load(&self, _: Ordering) -> u64 {
        self.0.load(Relaxed)
    }

    fn store(&self, value: u64, _: Ordering) {
        self.0.store(value, Relaxed);
    }

    fn increment(&self, _: Ordering) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// A worker whose sync is a relaxed store, which only the hand-off can make visible to the loop.
#[derive(Clone)]
struct Syncer {
    synced: Arc<AtomicU64>,
    fails_at: Option<BatchId>,
}

impl Worker for Syncer {
    fn work(&mut self, work: &mut Work, tell: &mut impl FnMut(&mut Vec<StoreEvent>)) {
        let loaded = |message| StoreEvent::Loaded { message, payload: Default::default() };
        tell(&mut work.loads.drain(..).map(loaded).collect());
        for batch in work.batches.drain(..) {
            if self.fails_at == Some(batch.id) {
                tell(&mut vec![StoreEvent::Failed(String::new())]);
            } else {
                self.synced.store(batch.id.0, Relaxed);
                tell(&mut vec![StoreEvent::Durable(batch.id)]);
            }
        }
    }

    fn usage_bytes(&self) -> u64 {
        0
    }

    fn close(self) -> io::Result<()> {
        self.fails_at.map_or(Ok(()), |_| Err(io::Error::other("failed")))
    }
}

/// An event loop, which sleeps until it is woken. A lost wake-up is a deadlock, which loom reports.
struct Loop<P: Primitives> {
    handoff: Handoff<P>,
    woken: Arc<(Mutex<bool>, Condvar)>,
    synced: Arc<AtomicU64>,
}

impl<P: Primitives> Loop<P> {
    fn start(fails_at: Option<BatchId>) -> Self {
        let synced = Arc::new(AtomicU64::new(0));
        let woken = Arc::<(Mutex<bool>, Condvar)>::new(Monitor::new(false));
        let (worker, theirs) = (Syncer { synced: synced.clone(), fails_at }, woken.clone());
        let wake = move || {
            theirs.with(|woken| *woken = true);
            theirs.notify();
        };
        Self { handoff: Handoff::start(worker, Duration::ZERO, wake).unwrap(), woken, synced }
    }

    fn queue(&mut self, id: u64) {
        self.handoff.queued.batches.push(batch(id));
    }

    fn next(&mut self) -> StoreEvent {
        loop {
            if let Some(event) = self.handoff.poll() {
                if let StoreEvent::Durable(batch) = event {
                    assert!(self.synced.load(Relaxed) >= batch.0, "confirmed before its sync");
                }
                return event;
            }
            self.woken.wait_for(|woken| std::mem::take(woken).then_some(()));
        }
    }
}

fn batch(id: u64) -> Batch {
    Batch { id: BatchId(id), records: Vec::new() }
}

fn explore(run: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(run);
}

fn confirm_two_batches<P: Primitives>() {
    let mut main = Loop::<P>::start(None);
    for id in [1, 2] {
        main.queue(id);
        main.handoff.flush();
    }
    while main.next() != StoreEvent::Durable(BatchId(2)) {}
    main.handoff.close().unwrap();
}

#[test]
fn a_confirmation_follows_its_sync_and_no_wake_up_is_lost() {
    explore(confirm_two_batches::<Loom>);
}

#[test]
#[should_panic(expected = "confirmed before its sync")]
fn planted_weakened_ordering_is_caught() {
    explore(confirm_two_batches::<Loom<Weakened>>);
}

#[test]
fn a_load_is_answered_once_beside_a_confirmation() {
    explore(|| {
        let mut main = Loop::<Loom>::start(None);
        main.queue(1);
        main.handoff.flush();
        main.handoff.queued.loads.push(Sequence(7));
        main.handoff.flush();
        let events = [main.next(), main.next()];
        assert!(events.contains(&StoreEvent::Durable(BatchId(1))));
        assert!(events.iter().any(|event| matches!(event, StoreEvent::Loaded { .. })));
        main.handoff.close().unwrap();
        assert_eq!(main.handoff.poll(), None);
    });
}

#[test]
fn a_failure_comes_after_the_last_confirmation() {
    explore(|| {
        let mut main = Loop::<Loom>::start(Some(BatchId(2)));
        main.queue(1);
        main.queue(2);
        main.handoff.flush();
        assert_eq!(main.next(), StoreEvent::Durable(BatchId(1)));
        assert_eq!(main.next(), StoreEvent::Failed(String::new()));
        main.handoff.close().unwrap_err();
        assert_eq!(main.handoff.poll(), None);
    });
}

#[test]
fn closing_syncs_what_was_only_queued() {
    explore(|| {
        let mut main = Loop::<Loom>::start(None);
        main.queue(1);
        main.handoff.flush();
        main.queue(2);
        main.handoff.close().unwrap();
        assert_eq!(main.synced.load(Relaxed), 2);
    });
}

#[test]
fn a_panic_on_the_sync_thread_reaches_the_loop() {
    struct Panicker;
    impl Worker for Panicker {
        fn work(&mut self, _: &mut Work, _: &mut impl FnMut(&mut Vec<StoreEvent>)) {
            panic!("planted");
        }
        fn usage_bytes(&self) -> u64 {
            0
        }
        fn close(self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut handoff = Handoff::<Std>::start(Panicker, Duration::ZERO, || {}).unwrap();
    handoff.queued.batches.push(batch(1));
    handoff.close().unwrap_err();
    assert!(matches!(handoff.poll(), Some(StoreEvent::Failed(_))));
}
