//! The event loop: it moves bytes between sockets and the node, and tells the node the time.
//!
//! In each round a connection gets at most one read and one write, so none can hold up the others,
//! and all that a round produced for a connection leaves in one system call.

use std::{
    collections::BTreeSet,
    io::{self, ErrorKind, Read, Write},
    mem,
    net::Shutdown,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant, SystemTime},
};

use mio::{Events, Interest, Poll, Token, event::Event, net::TcpStream};
use refmq_terms::ConnectionId;
use rustc_hash::FxHashMap;

use crate::{
    ServeError,
    listeners::Listener,
    node::{Node, Notice},
};

/// Connections have their ids as tokens, from 1.
pub(crate) const WAKER: Token = Token(0);
/// Listeners count down from this.
const FIRST_LISTENER: usize = usize::MAX;

const READ_SIZE_BYTES: usize = 128 << 10;
const ACCEPTS_PER_ROUND_MAX: usize = 256;
/// How often a full socket is written to anyway. The system reports room only once there are
/// megabytes of it, and until then a slow reader would look like one that has stopped.
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// How long a shutdown waits for clients to take their last frames.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);
/// Keeps a far deadline within what the system's wait accepts.
const WAIT_MAX: Duration = Duration::from_secs(3600);

/// The time since 1970, by a clock that never goes back.
struct Clock(Duration, Instant);

impl Clock {
    fn start() -> Self {
        Self(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), Instant::now())
    }

    fn now(&self) -> Duration {
        self.0 + self.1.elapsed()
    }
}

struct Socket {
    stream: TcpStream,
    /// The listener that it came from.
    listener: usize,
    /// Whether a read may give something.
    readable: bool,
    /// Whether the end of input lies ahead, of which no further event will tell.
    closing: bool,
    /// Whether a write has failed. What the client sent before it left is still read.
    broken: bool,
}

pub(crate) struct Sockets {
    poll: Poll,
    listeners: Vec<Listener>,
    connections_max: usize,
    node: Node,
    clock: Clock,
    open: FxHashMap<ConnectionId, Socket>,
    to_read: BTreeSet<ConnectionId>,
    to_write: BTreeSet<ConnectionId>,
    /// The sockets that were found full since the last probe.
    full: BTreeSet<ConnectionId>,
    probed_at: Duration,
    buffer: Vec<u8>,
}

impl Sockets {
    pub(crate) fn new(
        poll: Poll,
        mut listeners: Vec<Listener>,
        node: Node,
        connections_max: usize,
    ) -> io::Result<Self> {
        for (index, listener) in listeners.iter_mut().enumerate() {
            poll.registry().register(
                &mut listener.socket,
                Token(FIRST_LISTENER - index),
                Interest::READABLE,
            )?;
        }
        Ok(Self {
            poll,
            listeners,
            connections_max: connections_max.min(descriptors_for_clients()),
            node,
            clock: Clock::start(),
            open: FxHashMap::default(),
            to_read: BTreeSet::new(),
            to_write: BTreeSet::new(),
            full: BTreeSet::new(),
            probed_at: Duration::ZERO,
            buffer: vec![0; READ_SIZE_BYTES],
        })
    }

    /// Serves until it is told to stop or the store fails, and then closes everything.
    pub(crate) fn serve(mut self, stop: &AtomicBool) -> Result<(), ServeError> {
        let served = self.run(stop);
        drop((self.listeners, self.open));
        served.and(self.node.close().map_err(ServeError::Close))
    }

    fn run(&mut self, stop: &AtomicBool) -> Result<(), ServeError> {
        let mut events = Events::with_capacity(1024);
        self.node.turn(self.clock.now())?;
        while !stop.load(Ordering::Acquire) {
            self.round(&mut events, Duration::MAX)?;
        }
        self.connections_max = 0;
        let now = self.clock.now();
        self.node.shut_down(now);
        self.advance(now)?;
        while !self.node.is_flushed() && self.clock.now() < now + SHUTDOWN_GRACE {
            self.round(&mut events, now + SHUTDOWN_GRACE)?;
        }
        Ok(())
    }

    fn round(&mut self, events: &mut Events, until: Duration) -> Result<(), ServeError> {
        let timeout = if self.to_read.is_empty() && self.to_write.is_empty() {
            let deadlines = [self.node.next_deadline(), self.next_accept(), self.next_probe()];
            let deadline = deadlines.into_iter().flatten().fold(until, Duration::min);
            deadline.saturating_sub(self.clock.now()).min(WAIT_MAX)
        } else {
            Duration::ZERO
        };
        match self.poll.poll(events, Some(timeout)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            polled => polled.map_err(ServeError::EventLoop)?,
        }
        let now = self.clock.now();
        events.iter().for_each(|event| self.note(event, now));
        for id in mem::take(&mut self.to_read) {
            self.read(id, now);
        }
        if self.next_accept().is_some_and(|at| at <= now) {
            self.accept(now);
        }
        if self.next_probe().is_some_and(|at| at <= now) {
            self.probed_at = now;
            self.to_write.append(&mut self.full);
        }
        self.advance(now)
    }

    /// Lets the node work, and writes what comes of it.
    fn advance(&mut self, now: Duration) -> Result<(), ServeError> {
        self.turn(now)?;
        if !self.to_write.is_empty() {
            for id in mem::take(&mut self.to_write) {
                self.write(id, now);
            }
            // Writing makes room for more dispatch, and so more work for the store.
            self.turn(now)?;
        }
        Ok(())
    }

    fn turn(&mut self, now: Duration) -> Result<(), ServeError> {
        self.node.turn(now)?;
        while let Some(notice) = self.node.poll_notice() {
            match notice {
                Notice::Write(id) => self.to_write.extend([id]),
                Notice::Read(id) => self.to_read.extend([id]),
                Notice::Finish(id) => {
                    // If this fails the client has gone, which the next read finds out.
                    let _ = self.open.get(&id).map(|open| open.stream.shutdown(Shutdown::Write));
                }
                Notice::Close(id) => self.close(id),
            }
        }
        Ok(())
    }

    fn note(&mut self, event: &Event, now: Duration) {
        if let Some(listener) = self.listeners.get_mut(FIRST_LISTENER - event.token().0) {
            listener.accept_at.get_or_insert(now);
        }
        let id = ConnectionId(event.token().0 as u64);
        let Some(socket) = self.open.get_mut(&id) else { return };
        if event.is_read_closed() || event.is_error() {
            socket.closing = true;
            self.node.hung_up(id, now);
        }
        if event.is_readable() || socket.closing {
            socket.readable = true;
            self.to_read.insert(id);
        }
        if (event.is_writable() || socket.closing) && !self.node.output(id).is_empty() {
            self.to_write.insert(id);
        }
    }

    fn next_accept(&self) -> Option<Duration> {
        let has_room = self.open.len() < self.connections_max;
        self.listeners.iter().filter_map(Listener::next_accept).min().filter(|_| has_room)
    }

    fn next_probe(&self) -> Option<Duration> {
        (!self.full.is_empty()).then_some(self.probed_at + PROBE_INTERVAL)
    }

    fn accept(&mut self, now: Duration) {
        for listener in 0..self.listeners.len() {
            for _ in 0..ACCEPTS_PER_ROUND_MAX.min(self.connections_max - self.open.len()) {
                let Some((stream, peer)) = self.listeners[listener].accept(now) else { break };
                let id = self.node.accept_with(self.listeners[listener].frame_size_max_bytes, now);
                log::debug!("connection {id} is from {peer}");
                let socket =
                    Socket { stream, listener, readable: false, closing: false, broken: false };
                if let Err(error) = self.register(id, socket) {
                    self.lose(id, &error, now);
                }
            }
        }
        if self.open.len() == self.connections_max {
            log::warn!("{} connections are open; further ones must wait", self.open.len());
        }
    }

    fn register(&mut self, id: ConnectionId, socket: Socket) -> io::Result<()> {
        let stream = &mut self.open.entry(id).or_insert(socket).stream;
        stream.set_nodelay(true)?;
        let token = Token(id.0.try_into().map_err(io::Error::other)?);
        self.poll.registry().register(stream, token, Interest::READABLE | Interest::WRITABLE)
    }

    fn read(&mut self, id: ConnectionId, now: Duration) {
        let Some(socket) = self.open.get_mut(&id) else { return };
        if !socket.readable || !self.node.wants_input(id) {
            if socket.broken {
                self.lose(id, &ErrorKind::BrokenPipe.into(), now);
            }
            return;
        }
        match socket.stream.read(&mut self.buffer) {
            Ok(0) => {
                socket.readable = false;
                self.node.receive_end(id, now);
            }
            Ok(bytes) => {
                // On Linux a short read has drained the socket, and new input makes a new event.
                socket.readable =
                    bytes == READ_SIZE_BYTES || socket.closing || !cfg!(target_os = "linux");
                self.node.receive(id, &self.buffer[..bytes], now);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => socket.readable = false,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return self.lose(id, &error, now),
        }
        if socket.readable || socket.broken {
            self.to_read.insert(id);
        }
    }

    fn write(&mut self, id: ConnectionId, now: Duration) {
        let output = self.node.output(id);
        let Some(socket) = self.open.get_mut(&id).filter(|_| !output.is_empty()) else { return };
        match socket.stream.write(output) {
            Ok(bytes) => self.node.written(id, bytes, now),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return self.full.extend([id]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(_) => {
                (socket.broken, socket.closing, socket.readable) = (true, true, true);
                return self.to_read.extend([id]);
            }
        }
        if !self.node.output(id).is_empty() {
            self.to_write.insert(id);
        }
    }

    fn lose(&mut self, id: ConnectionId, error: &io::Error, now: Duration) {
        log::debug!("connection {id} broke: {error}");
        self.close(id);
        self.node.lost(id, now);
    }

    fn close(&mut self, id: ConnectionId) {
        if let Some(socket) = self.open.remove(&id) {
            self.listeners[socket.listener].free_places += 1;
        }
    }
}

/// How many descriptors clients may take, so that the store and the spool can open their files.
fn descriptors_for_clients() -> usize {
    #[cfg(unix)]
    if let Ok((limit, _)) = rlimit::Resource::NOFILE.get() {
        return (limit - (limit / 2).min(192)).try_into().unwrap_or(usize::MAX);
    }
    usize::MAX
}
