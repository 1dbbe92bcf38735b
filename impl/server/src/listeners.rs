//! The socket of one connector, and when to accept from it.

use std::{
    io::{self, ErrorKind},
    mem,
    net::SocketAddr,
    time::Duration,
};

use mio::net::{TcpListener, TcpStream};
use refmq_terms::config::Connector;

/// How long to leave a listener alone after it failed, as it does with no descriptor to give.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub(crate) struct Listener {
    pub(crate) socket: TcpListener,
    pub(crate) address: SocketAddr,
    pub(crate) frame_size_max_bytes: Option<usize>,
    /// When to accept next, if any connection may be waiting.
    pub(crate) accept_at: Option<Duration>,
    /// How many more connections it may have.
    pub(crate) free_places: usize,
    is_failing: bool,
}

impl Listener {
    pub(crate) fn new(socket: TcpListener, connector: &Connector) -> io::Result<Self> {
        Ok(Self {
            address: socket.local_addr()?,
            socket,
            frame_size_max_bytes: (connector.frame_size_max_bytes)
                .map(|bytes| bytes.try_into().unwrap_or(usize::MAX)),
            accept_at: None,
            free_places: connector.connections_max.unwrap_or(usize::MAX),
            is_failing: false,
        })
    }

    pub(crate) fn next_accept(&self) -> Option<Duration> {
        self.accept_at.filter(|_| self.free_places > 0)
    }

    /// A waiting connection, if it is time to look for one.
    pub(crate) fn accept(&mut self, now: Duration) -> Option<(TcpStream, SocketAddr)> {
        self.next_accept().filter(|&at| at <= now)?;
        match self.socket.accept() {
            Ok(accepted) => {
                (self.is_failing, self.free_places) = (false, self.free_places - 1);
                if self.free_places == 0 {
                    log::warn!(
                        "{} has its maximumConnections; further ones must wait",
                        self.address
                    );
                }
                return Some(accepted);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => self.accept_at = None,
            Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !mem::replace(&mut self.is_failing, true) {
                    log::warn!("cannot accept connections for now: {error}");
                }
                self.accept_at = Some(now + ACCEPT_RETRY);
            }
        }
        None
    }
}
