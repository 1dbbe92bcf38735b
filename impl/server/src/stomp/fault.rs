//! Why a connection gets an ERROR frame.

use refmq_core::Refusal;
use refmq_wire::stomp::{DecodeError, InvalidHeartBeat, Version};

/// The most of a client's own text that an error repeats.
const QUOTE_MAX_CHARS: usize = 200;

/// Client text is shown quoted and escaped, so that it stays one line of text in a log.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    #[error(transparent)]
    HeartBeat(#[from] InvalidHeartBeat),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the selector cannot be read: {0}")]
    Selector(#[from] refmq_selector::ParseError),
    #[error("no version in common: this server speaks {}", Version::ALL)]
    NoCommonVersion,
    #[error("the first frame must be CONNECT or STOMP, not {0:?}")]
    NotConnected(String),
    #[error("the connection is already open")]
    AlreadyConnected,
    #[error("{0:?} is not a command of STOMP {1}")]
    UnknownCommand(String, Version),
    #[error("only a SEND frame may have a body")]
    UnexpectedBody,
    #[error("the header {0} is missing")]
    MissingHeader(&'static str),
    #[error("the header {name} must be {expected}, not {value:?}")]
    InvalidHeader { name: &'static str, expected: &'static str, value: String },
    #[error("refmq does not support {feature}, which {text:?} asks for")]
    Unsupported { feature: &'static str, text: String },
    #[error("there is no {0} {1:?}")]
    Unknown(&'static str, String),
    #[error("there is already a {0} {1:?}")]
    Duplicate(&'static str, String),
    #[error("no CONNECT frame came in time")]
    ConnectOverdue,
    #[error("no heart-beat came in time")]
    HeartBeatOverdue,
    #[error("the limit input_max_bytes ({0}) on unfinished frames is reached")]
    InputFull(usize),
    #[error("the broker is shutting down")]
    ShuttingDown,
}

/// The start of a client's text, to repeat in a [`Fault`].
pub(super) fn quote(text: &str) -> String {
    text.chars().take(QUOTE_MAX_CHARS).collect()
}

/// The first word of a command. The rest of its line may be headers, with a password among them.
pub(super) fn quote_command(line: &str) -> String {
    let end = line.find(|c: char| c.is_whitespace() || c == ':');
    end.map_or_else(|| quote(line), |end| quote(&line[..end]) + "...")
}

impl Fault {
    pub(super) fn invalid(name: &'static str, expected: &'static str, value: &str) -> Self {
        Self::InvalidHeader { name, expected, value: quote(value) }
    }

    pub(super) fn unsupported(feature: &'static str, text: &str) -> Self {
        Self::Unsupported { feature, text: quote(text) }
    }
}
