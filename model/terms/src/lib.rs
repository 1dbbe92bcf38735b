//! The words that refmq's rules, model and broker share. Nothing here decides what a rule judges.

mod ack_mode;
pub mod config;
mod destination;
pub mod history;
mod ids;
pub mod options;
pub mod scenario;
pub mod stored;
pub mod wildcard;
pub mod wire;

pub use ack_mode::AckMode;
pub use destination::{Destination, DestinationKind, InvalidDestination};
pub use ids::{BrokerId, ConnectionId, ConsumerId, MessageId, OpId, SessionId, TxId};
