//! The threads, locks and atomics of the hand-off, and the standard library's form of them.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

pub(super) const PANICKED: &str =
    "the journal's sync thread panicked; this is a defect in the broker, so please report it";

pub(crate) trait Primitives: 'static {
    type Monitor<T: Send>: Monitor<T>;
    type Counter: Counter;
    type Thread;

    fn spawn(run: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<Self::Thread>;
    fn join(thread: Self::Thread) -> io::Result<()>;
    fn panicking() -> bool;
}

/// A value behind a lock, with a condition variable.
pub(crate) trait Monitor<T>: Send + Sync {
    fn new(value: T) -> Self;
    fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> R;
    /// Tries `ready` now and after each notification, until it gives a value.
    fn wait_for<R>(&self, ready: impl FnMut(&mut T) -> Option<R>) -> R;
    fn notify(&self);
}

pub(crate) trait Counter: Send + Sync {
    fn new(value: u64) -> Self;
    fn load(&self, ordering: Ordering) -> u64;
    fn store(&self, value: u64, ordering: Ordering);
    fn increment(&self, ordering: Ordering);
}

/// Implements [`Monitor`] and [`Counter`] for types with the standard library's methods.
macro_rules! implement_primitives {
    ($mutex:ident, $condvar:ident, $atomic:ident) => {
        impl<T: Send> Monitor<T> for ($mutex<T>, $condvar) {
            fn new(value: T) -> Self {
                ($mutex::new(value), $condvar::new())
            }

            fn with<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
                change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
            }

            fn wait_for<R>(&self, mut ready: impl FnMut(&mut T) -> Option<R>) -> R {
                let mut guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
                loop {
                    if let Some(value) = ready(&mut guard) {
                        return value;
                    }
                    guard = self.1.wait(guard).unwrap_or_else(PoisonError::into_inner);
                }
            }

            fn notify(&self) {
                self.1.notify_one();
            }
        }

        impl Counter for $atomic {
            fn new(value: u64) -> Self {
                $atomic::new(value)
            }

            fn load(&self, ordering: Ordering) -> u64 {
                $atomic::load(self, ordering)
            }

            fn store(&self, value: u64, ordering: Ordering) {
                $atomic::store(self, value, ordering);
            }

            fn increment(&self, ordering: Ordering) {
                self.fetch_add(1, ordering);
            }
        }
    };
}

#[cfg(test)]
pub(super) use implement_primitives;

implement_primitives!(Mutex, Condvar, AtomicU64);

pub(crate) struct Std;

impl Primitives for Std {
    type Monitor<T: Send> = (Mutex<T>, Condvar);
    type Counter = AtomicU64;
    type Thread = std::thread::JoinHandle<io::Result<()>>;

    fn spawn(run: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<Self::Thread> {
        std::thread::Builder::new().name("refmq-journal".to_owned()).spawn(run)
    }

    fn join(thread: Self::Thread) -> io::Result<()> {
        thread.join().unwrap_or_else(|_| Err(io::Error::other(PANICKED)))
    }

    fn panicking() -> bool {
        std::thread::panicking()
    }
}
