//! The refmq broker as a server, and as a library for tests.
//!
//! ```
//! let broker = refmq_server::Broker::start()?;
//! let client = std::net::TcpStream::connect(broker.stomp_address())?;
//! # drop(client);
//! broker.stop()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Broker`] is a thread that moves bytes between sockets and a [`node::Node`], which is the whole
//! broker but for sockets and the clock. Nothing in this crate decides a delivery.

mod broker;
mod builder;
mod error;
mod limits;
mod listeners;
pub mod node;
mod sockets;
mod stomp;

pub use broker::{Broker, StopHandle};
pub use builder::Builder;
pub use error::ServeError;
pub use limits::Limits;
