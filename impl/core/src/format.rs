//! How the core spells what it stores: one byte of version, then postcard.
//!
//! Postcard is positional. Adding a variant at the end of a stored enum keeps old stores readable;
//! any other change to a stored type needs a new [`VERSION`].

use serde::{Deserialize, Serialize};

const VERSION: u8 = 2;

/// Stored bytes that this build cannot read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// They are of another version.
    #[error("it has format version {0}, and this refmq reads version {VERSION}")]
    Version(u8),
    /// They are of no version.
    #[error("it is malformed")]
    Malformed,
}

/// What a stored backlog is.
#[derive(Serialize, Deserialize)]
pub(crate) enum Definition<'a> {
    Queue {
        name: &'a str,
    },
    Durable {
        topic: &'a str,
        client_id: &'a str,
        name: &'a str,
        /// Its text, and whether it converts text to numbers and booleans.
        #[serde(borrow)]
        selector: Option<(&'a str, bool)>,
        no_local: bool,
    },
}

/// What a stored definition stands for, in words.
///
/// # Errors
/// If this build cannot read it.
pub fn describe_backlog(definition: &[u8]) -> Result<String, FormatError> {
    Ok(match take_versioned(definition)?.0 {
        Definition::Queue { name } => format!("queue {name}"),
        Definition::Durable { topic, client_id, name, .. } => {
            format!("subscription {name} of client {client_id} to topic {topic}")
        }
    })
}

pub(crate) fn append(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("a vector takes any bytes");
}

/// A value, and the bytes after it.
pub(crate) fn take<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<(T, &'a [u8]), FormatError> {
    postcard::take_from_bytes(bytes).map_err(|_| FormatError::Malformed)
}

pub(crate) fn append_versioned(value: &impl Serialize, out: &mut Vec<u8>) {
    out.push(VERSION);
    append(value, out);
}

pub(crate) fn take_versioned<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
) -> Result<(T, &'a [u8]), FormatError> {
    match bytes {
        [VERSION, rest @ ..] => take(rest),
        [version, ..] => Err(FormatError::Version(*version)),
        [] => Err(FormatError::Malformed),
    }
}
