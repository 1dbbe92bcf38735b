//! The hand-off between the event loop and the sync thread.
//!
//! It is generic over its primitives, so that loom checks this very code. The loop takes no lock
//! that is held during I/O, and an idle [`poll`](Handoff::poll) takes none at all.

mod primitives;
mod spinner;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

pub(crate) use primitives::{Counter, Monitor, Primitives, Std};
use refmq_terms::stored::{Batch, BatchId, Sequence, StoreEvent};
use spinner::Spinner;

/// What the loop has asked for.
#[derive(Debug, Default)]
pub(crate) struct Work {
    pub batches: Vec<Batch>,
    pub loads: Vec<Sequence>,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.loads.is_empty()
    }

    pub fn clear(&mut self) {
        self.batches.clear();
        self.loads.clear();
    }

    /// Moves all of `later` behind this work.
    pub fn append(&mut self, later: &mut Self) {
        self.batches.append(&mut later.batches);
        self.loads.append(&mut later.loads);
    }
}

/// What the sync thread runs.
pub(crate) trait Worker: Send + 'static {
    /// Does the work and clears it. `tell` empties the events that it is given.
    fn work(&mut self, work: &mut Work, tell: &mut impl FnMut(&mut Vec<StoreEvent>));
    fn usage_bytes(&self) -> u64;
    fn close(self) -> io::Result<()>;
}

#[derive(Default)]
struct Inbox {
    work: Work,
    closing: bool,
    /// Whether the thread needs a notification, which costs the loop a system call.
    asleep: bool,
}

struct Shared<P: Primitives> {
    inbox: P::Monitor<Inbox>,
    /// Counts changes to the inbox, for the thread to watch before it sleeps. Only a hint.
    submissions: P::Counter,
    /// The last durable batch. Released after the sync, and acquired before the confirmation.
    durable: P::Counter,
    /// The other events.
    outbox: P::Monitor<VecDeque<StoreEvent>>,
    /// Counts changes to the outbox.
    postings: P::Counter,
    usage_bytes: P::Counter,
}

/// The loop's end.
pub(crate) struct Handoff<P: Primitives> {
    shared: Arc<Shared<P>>,
    thread: Option<P::Thread>,
    pub queued: Work,
    events: VecDeque<StoreEvent>,
    postings_seen: u64,
    durable_seen: u64,
}

impl<P: Primitives> Handoff<P> {
    pub fn start(
        worker: impl Worker,
        spin: Duration,
        wake: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::new(Shared::<P> {
            inbox: Monitor::new(Inbox::default()),
            submissions: Counter::new(0),
            durable: Counter::new(0),
            outbox: Monitor::new(VecDeque::new()),
            postings: Counter::new(0),
            usage_bytes: Counter::new(worker.usage_bytes()),
        });
        let theirs = Arc::clone(&shared);
        let thread = Some(P::spawn(move || theirs.serve(worker, spin, &wake))?);
        let (queued, events) = Default::default();
        Ok(Self { shared, thread, queued, events, postings_seen: 0, durable_seen: 0 })
    }

    pub fn flush(&mut self) {
        if !self.queued.is_empty() {
            self.submit(false);
        }
    }

    fn submit(&mut self, closing: bool) {
        let asleep = self.shared.inbox.with(|inbox| {
            inbox.work.append(&mut self.queued);
            inbox.closing = closing;
            std::mem::take(&mut inbox.asleep)
        });
        self.shared.submissions.increment(Relaxed);
        if asleep {
            self.shared.inbox.notify();
        }
    }

    pub fn poll(&mut self) -> Option<StoreEvent> {
        // The outbox is read first, so that no confirmation can come after a failure.
        let postings = self.shared.postings.load(Acquire);
        if postings != self.postings_seen {
            self.postings_seen = postings;
            self.shared.outbox.with(|outbox| self.events.append(outbox));
        }
        let durable = self.shared.durable.load(Acquire);
        if durable != self.durable_seen {
            self.durable_seen = durable;
            return Some(StoreEvent::Durable(BatchId(durable)));
        }
        self.events.pop_front()
    }

    pub fn usage_bytes(&self) -> u64 {
        self.shared.usage_bytes.load(Relaxed)
    }

    /// Waits for the thread to finish all that was queued, and to close the worker.
    pub fn close(&mut self) -> io::Result<()> {
        self.thread.take().map_or(Ok(()), |thread| {
            self.submit(true);
            P::join(thread)
        })
    }
}

impl<P: Primitives> Shared<P> {
    fn serve(&self, mut worker: impl Worker, spin: Duration, wake: &impl Fn()) -> io::Result<()> {
        let _alarm = PanicAlarm { shared: self, wake };
        let (mut work, mut spinner) = (Work::default(), Spinner::new(spin));
        loop {
            let seen = self.submissions.load(Relaxed);
            let closing = self.inbox.wait_for(|inbox| {
                inbox.asleep = inbox.work.is_empty() && !inbox.closing;
                std::mem::swap(&mut inbox.work, &mut work);
                (!inbox.asleep).then_some(inbox.closing)
            });
            worker.work(&mut work, &mut |events| self.post(events, wake));
            self.usage_bytes.store(worker.usage_bytes(), Relaxed);
            if closing {
                return worker.close();
            }
            spinner.spin(|| self.submissions.load(Relaxed) != seen);
        }
    }

    fn post(&self, events: &mut Vec<StoreEvent>, wake: &impl Fn()) {
        match events[..] {
            [] => return,
            [StoreEvent::Durable(batch)] => self.durable.store(batch.0, Release),
            _ => {
                self.outbox.with(|outbox| outbox.extend(events.drain(..)));
                self.postings.increment(Release);
            }
        }
        events.clear();
        wake();
    }
}

/// Tells the loop if the thread dies, so that it does not wait for ever.
struct PanicAlarm<'a, P: Primitives, W: Fn()> {
    shared: &'a Shared<P>,
    wake: &'a W,
}

impl<P: Primitives, W: Fn()> Drop for PanicAlarm<'_, P, W> {
    fn drop(&mut self) {
        if P::panicking() {
            let failed = StoreEvent::Failed(primitives::PANICKED.to_owned());
            self.shared.post(&mut vec![failed], self.wake);
        }
    }
}
