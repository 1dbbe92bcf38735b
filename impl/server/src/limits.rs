//! The bound on everything that a peer can grow.

use std::time::Duration;

/// What the server allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The limits on names, destinations and transactions.
    pub core: refmq_core::Limits,
    /// The limits on one frame.
    pub frames: refmq_wire::stomp::Limits,
    /// The most open connections. Further ones wait to be accepted.
    pub connections_max: usize,
    /// The most input that may await decoding, on all connections together. Beyond it, a
    /// connection that holds more than an equal share is closed.
    pub input_max_bytes: usize,
    /// Dispatch to a connection stops while this much of its output is unwritten.
    pub output_window_bytes: usize,
    /// A connection is not read while it is owed this much in receipts.
    pub receipts_max_bytes: usize,
    /// How long a connection may take to send CONNECT.
    pub connect_wait_max: Duration,
    /// How long a closing connection may go without reading any of its last frames.
    pub flush_wait_max: Duration,
    /// How long a client has to close its end, once all its frames are written.
    pub linger_max: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            core: refmq_core::Limits::default(),
            frames: refmq_wire::stomp::Limits::default(),
            connections_max: 16_384,
            input_max_bytes: 512 << 20,
            output_window_bytes: 1 << 20,
            receipts_max_bytes: 8 << 20,
            connect_wait_max: Duration::from_secs(10),
            flush_wait_max: Duration::from_secs(120),
            linger_max: Duration::from_secs(10),
        }
    }
}
