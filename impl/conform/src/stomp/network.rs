//! Byte streams to one broker, and a clock: real ones, or a simulator's.

use std::{io, time::Duration};

/// A connection of one [`Network`]. No id is given twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Socket(pub usize);

/// Something that happened to a connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SocketEvent {
    /// These bytes arrived.
    Data(Socket, Vec<u8>),
    /// The connection has ended, and is forgotten.
    Closed(Socket),
}

/// The way to a broker.
pub trait Dialer: Send + Sync {
    /// A network for one scenario.
    fn network(&self, seed: u64) -> Box<dyn Network + '_>;

    /// Whether its networks can [crash](Network::crash) the broker.
    fn can_crash(&self) -> bool {
        false
    }
}

/// One scenario's connections to a broker. A call that names a forgotten socket does nothing.
pub trait Network {
    /// Opens a connection.
    ///
    /// # Errors
    /// If the broker cannot be reached.
    fn connect(&mut self) -> io::Result<Socket>;

    /// Queues bytes. They leave by the next [`poll`](Self::poll) at the latest.
    fn write(&mut self, socket: Socket, bytes: &[u8]);

    /// Ends the stream to the broker behind what is queued, and goes on reading.
    fn finish(&mut self, socket: Socket);

    /// Closes and forgets a connection.
    fn close(&mut self, socket: Socket);

    /// Appends what has happened, after waiting up to `wait` if nothing has.
    fn poll(&mut self, wait: Duration, out: &mut Vec<SocketEvent>);

    /// The time since the network was made.
    fn now(&self) -> Duration;

    /// Kills the broker and starts it again, where the dialer says that it can.
    fn crash(&mut self) {}
}
