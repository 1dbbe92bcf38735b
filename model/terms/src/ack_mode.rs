//! The ways in which a consumer settles its messages.

use serde::{Deserialize, Serialize};

/// How a consumer acknowledges. The first five are JMS session modes; STOMP's `auto`, `client`
/// and `client-individual` are [`Presettled`](Self::Presettled), [`Cumulative`](Self::Cumulative)
/// and [`Individual`](Self::Individual).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AckMode {
    /// Receiving consumes. After a failure, only the session's last message may come again.
    Auto,
    /// Receiving consumes. After a failure, any message may come again.
    DupsOk,
    /// An ack covers every message that the session has received, on all its consumers.
    Client,
    /// An ack covers the one message that it names.
    Individual,
    /// A commit covers every message that the session has received; a rollback returns them.
    Transacted,
    /// An ack covers the message that it names, and this consumer's earlier ones.
    Cumulative,
    /// Dispatching consumes, so a message on its way to a consumer that ends may be lost.
    Presettled,
}

impl AckMode {
    /// Whether messages are consumed with no request from the application.
    pub fn is_automatic(self) -> bool {
        matches!(self, Self::Auto | Self::DupsOk | Self::Presettled)
    }
}
