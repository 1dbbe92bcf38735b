//! Why a run could not be made.

use std::io;

/// Something that kept refmq from judging at all. No variant holds a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The broker's URL cannot be used.
    #[error("the URL {0}; write stomp://[user:password@]host[:port]")]
    Url(String),
    /// The broker cannot be reached, or will not serve this client.
    #[error("{address} {problem}")]
    Broker {
        /// Its host and port.
        address: String,
        /// What it did.
        problem: String,
    },
    /// The broker lets this client in, but not use a queue.
    #[error(
        "the broker refuses any use of queues named {prefix}.*; check the user's rights and the profile: {reason}"
    )]
    Unusable {
        /// The start of the run's names.
        prefix: String,
        /// The broker's words.
        reason: String,
    },
    /// A profile or scenario file cannot be used.
    #[error("{name}: {problem}")]
    File {
        /// The file's name.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A pattern matches nothing.
    #[error("--only {0:?} matches no rule and no scenario; `refmq rules` lists the rules")]
    NothingSelected(String),
    /// A scenario that was asked for has steps that the broker cannot be made to take.
    #[error(
        "the scenario {0} needs a crash, a JMS session or a durable subscription that this target does not offer"
    )]
    BeyondTarget(String),
    /// A line of a history cannot be read.
    #[error("line {line}: {problem}")]
    History {
        /// The line, from 1.
        line: u64,
        /// What is wrong with it.
        problem: String,
    },
    /// The history cannot be written.
    #[error("cannot write the history: {0}")]
    Write(io::Error),
}
