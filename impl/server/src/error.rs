//! Why a broker cannot start, or has stopped.

use std::{io, net::SocketAddr, path::PathBuf};

use refmq_core::{Halt, StartError};

/// Why a broker cannot start, or has stopped. Each message holds its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address cannot be bound.
    #[error("cannot listen on {0}: {1}; choose another address, or stop what is using it")]
    Listen(SocketAddr, io::Error),
    /// The store cannot be opened.
    #[error(transparent)]
    Open(#[from] refmq_store::Error),
    /// The host of a connector is unknown.
    #[error("cannot find the host {0:?} to listen on: {1}")]
    Resolve(String, io::Error),
    /// The configuration has no connector.
    #[error("there is nowhere to listen: add a stomp:// transport connector")]
    NoConnector,
    /// The directory cannot be used for temporary space.
    #[error("cannot keep temporary files in {}: {}", .0.display(), .1)]
    Temp(PathBuf, io::Error),
    /// The store or the configuration holds something that cannot be read.
    #[error(transparent)]
    Start(#[from] StartError),
    /// The store failed while the broker ran. All that was confirmed is durable.
    #[error(transparent)]
    Halted(#[from] Halt),
    /// The store failed as it closed. All that was confirmed is durable.
    #[error("the store did not close cleanly: {0}")]
    Close(io::Error),
    /// The operating system refused the event loop something.
    #[error("the event loop cannot run: {0}")]
    EventLoop(io::Error),
    /// The broker's thread panicked.
    #[error("the broker stopped on a defect of its own; please report the panic message")]
    Panicked,
}
