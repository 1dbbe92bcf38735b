//! A running broker: its thread, and the ways to stop it.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::JoinHandle,
};

use mio::Waker;

use crate::{Builder, ServeError};

/// A broker that serves on a thread of its own. Dropping it stops it, and logs any error.
#[derive(Debug)]
#[must_use = "the broker stops when this is dropped"]
pub struct Broker {
    stomp: Vec<SocketAddr>,
    stop: StopHandle,
    thread: Option<JoinHandle<Result<(), ServeError>>>,
}

impl Broker {
    pub(crate) fn new(
        stomp: Vec<SocketAddr>,
        signal: Arc<Signal>,
        thread: JoinHandle<Result<(), ServeError>>,
    ) -> Self {
        Self { stomp, stop: StopHandle(signal), thread: Some(thread) }
    }

    /// Starts a broker that keeps everything in memory, on a free port of the loopback interface.
    ///
    /// # Errors
    /// If the operating system has no socket or thread to give.
    pub fn start() -> Result<Self, ServeError> {
        Self::builder().start()
    }

    /// The settings of [`start`](Self::start), to change.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// Where it listens for STOMP: the first place, if there are several.
    pub fn stomp_address(&self) -> SocketAddr {
        self.stomp[0]
    }

    /// Every place where it listens for STOMP, in the order of its connectors.
    pub fn stomp_addresses(&self) -> &[SocketAddr] {
        &self.stomp
    }

    /// A way to stop it from another thread.
    pub fn stop_handle(&self) -> StopHandle {
        self.stop.clone()
    }

    /// Stops it, and waits until its port and its store are free.
    ///
    /// # Errors
    /// If it had already failed, or its store did not close cleanly.
    pub fn stop(self) -> Result<(), ServeError> {
        self.stop.stop();
        self.wait()
    }

    /// Waits until a [`StopHandle`] or a failure has stopped it.
    ///
    /// # Errors
    /// If it failed, or its store did not close cleanly.
    pub fn wait(mut self) -> Result<(), ServeError> {
        self.join()
    }

    fn join(&mut self) -> Result<(), ServeError> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        thread.join().unwrap_or(Err(ServeError::Panicked))
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.stop.stop();
        if let Err(error) = self.join() {
            log::error!("{error}");
        }
    }
}

/// Asks a [`Broker`] to stop, from any thread.
#[derive(Clone, Debug)]
pub struct StopHandle(Arc<Signal>);

impl StopHandle {
    /// Starts an orderly stop, and returns at once. Clients get the receipts that they are owed,
    /// and then an ERROR frame.
    pub fn stop(&self) {
        self.0.stop.store(true, Ordering::Release);
        self.0.wake();
    }
}

#[derive(Debug)]
pub(crate) struct Signal {
    pub(crate) stop: AtomicBool,
    waker: Waker,
}

impl Signal {
    pub(crate) fn new(waker: Waker) -> Self {
        Self { stop: AtomicBool::new(false), waker }
    }

    pub(crate) fn wake(&self) {
        if let Err(error) = self.waker.wake() {
            log::error!("cannot wake the event loop: {error}");
        }
    }
}
