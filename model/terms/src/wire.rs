//! The part of a history that records a STOMP conversation frame by frame.

use serde::{Deserialize, Serialize};

use crate::{ConnectionId, history::is_default};

/// One thing that happened on a connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Wire {
    /// The client is about to send this frame.
    Sent(Frame),
    /// The client received this frame.
    Received(Frame),
    /// The client received a heart-beat.
    HeartBeat(ConnectionId),
    /// The client received bytes that are no frame.
    Garbled {
        /// The connection.
        connection: ConnectionId,
        /// What is wrong with them.
        reason: String,
    },
    /// The broker closed the connection.
    Closed(ConnectionId),
    /// The client stopped listening, after it had given the broker time to answer.
    Left(ConnectionId),
}

/// A STOMP frame, with its headers as they were on the wire: in order, and still escaped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Frame {
    /// The connection.
    #[serde(default)]
    pub connection: ConnectionId,
    /// The command.
    pub command: String,
    /// The header lines, each `name:value`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<String>,
    /// The body, as text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: String,
    /// Whether its lines end in CR LF.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crlf: bool,
}

impl Frame {
    /// The value of the first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    }
}
