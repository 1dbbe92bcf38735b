//! A running broker: its thread, and the ways to stop it.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
};

use mio::{Poll, Waker, net::TcpListener};
use refmq_store::{Journal, MemoryStore, Opened, Options, Store};

use crate::{
    Limits, ServeError,
    node::Node,
    sockets::{Sockets, WAKER},
};

/// The settings of a broker that is about to start.
#[derive(Clone, Debug)]
#[must_use = "nothing runs until `start`"]
pub struct Builder {
    stomp: SocketAddr,
    data: Option<PathBuf>,
    limits: Limits,
}

impl Builder {
    /// Listens for STOMP here, instead of on a free port of the loopback interface.
    pub fn stomp(self, address: SocketAddr) -> Self {
        Self { stomp: address, ..self }
    }

    /// Keeps a journal in this directory, instead of keeping everything in memory.
    pub fn data(self, directory: impl Into<PathBuf>) -> Self {
        Self { data: Some(directory.into()), ..self }
    }

    /// Uses these limits, instead of the default ones.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Recovers the store, and serves on a new thread. Clients can connect once this returns.
    ///
    /// # Errors
    /// If the address cannot be bound, or the store cannot be opened.
    pub fn start(self) -> Result<Broker, ServeError> {
        let cannot_listen = |error| ServeError::Listen(self.stomp, error);
        let listener = TcpListener::bind(self.stomp).map_err(cannot_listen)?;
        let stomp = listener.local_addr().map_err(cannot_listen)?;
        let poll = Poll::new().map_err(ServeError::EventLoop)?;
        let waker = Waker::new(poll.registry(), WAKER).map_err(ServeError::EventLoop)?;
        let signal = Arc::new(Signal { stop: AtomicBool::new(false), waker });
        let node = match &self.data {
            Some(directory) => {
                let signal = signal.clone();
                self.node(Journal::open(directory, Options::default(), move || signal.wake())?)?
            }
            // It answers within the node's own turn, so there is nobody to wake.
            None => self.node(MemoryStore::open(|| {}))?,
        };
        let sockets = Sockets::new(poll, listener, node, self.limits.connections_max)
            .map_err(ServeError::EventLoop)?;
        let stop = StopHandle(signal.clone());
        let thread = (thread::Builder::new().name("refmq".into()))
            .spawn(move || sockets.serve(&signal.stop))
            .map_err(ServeError::EventLoop)?;
        Ok(Broker { stomp, stop, thread: Some(thread) })
    }

    fn node(&self, opened: Opened<impl Store + 'static>) -> Result<Node, ServeError> {
        for finding in &opened.report.findings {
            log::info!("journal: {finding}");
        }
        Node::new(Box::new(opened.store), opened.recovered, self.limits)
            .map_err(ServeError::Definition)
    }
}

/// A broker that serves on a thread of its own. Dropping it stops it, and logs any error.
#[derive(Debug)]
#[must_use = "the broker stops when this is dropped"]
pub struct Broker {
    stomp: SocketAddr,
    stop: StopHandle,
    thread: Option<JoinHandle<Result<(), ServeError>>>,
}

impl Broker {
    /// Starts a broker that keeps everything in memory, on a free port of the loopback interface.
    ///
    /// # Errors
    /// If the operating system has no socket or thread to give.
    pub fn start() -> Result<Self, ServeError> {
        Self::builder().start()
    }

    /// The settings of [`start`](Self::start), to change.
    pub fn builder() -> Builder {
        Builder { stomp: (Ipv4Addr::LOCALHOST, 0).into(), data: None, limits: Limits::default() }
    }

    /// Where it listens for STOMP.
    pub fn stomp_address(&self) -> SocketAddr {
        self.stomp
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
struct Signal {
    stop: AtomicBool,
    waker: Waker,
}

impl Signal {
    fn wake(&self) {
        if let Err(error) = self.waker.wake() {
            log::error!("cannot wake the event loop: {error}");
        }
    }
}
