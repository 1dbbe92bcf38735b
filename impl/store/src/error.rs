//! Why a journal cannot be opened, or cannot go on.

use std::io;
use std::path::PathBuf;

use crate::recovery::{Finding, Report};

/// Why a journal cannot be opened, or cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The disk refused an operation.
    #[error("cannot {action} {}: {cause}; {}", path.display(), remedy(cause))]
    Io {
        /// What was tried.
        action: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The disk's answer.
        cause: io::Error,
    },
    /// Another process has the directory.
    #[error("{} is in use by another process; stop it, or choose another directory", .0.display())]
    Locked(PathBuf),
    /// The directory holds ActiveMQ's store, or a name that imitates one of the journal's.
    #[error(
        "{} is not part of a refmq journal, but is named as if it held messages, so its directory \
         was left untouched; choose another directory, or move it away", .0.display()
    )]
    Foreign(PathBuf),
    /// A tool was pointed at a directory without a journal.
    #[error("{} holds no journal; name the directory with the `checkpoint-a` file", .0.display())]
    NoJournal(PathBuf),
    /// A file is whole, but in a format that this release does not read.
    #[error("{} is in journal format {version}; use the release of refmq that wrote it", path.display())]
    Version {
        /// The file.
        path: PathBuf,
        /// Its format.
        version: u32,
    },
    /// Data that was synced is damaged or gone.
    #[error(
        "the journal in {0} is damaged, and was left as it is:\n{report}\
         restore it from a backup, or run `refmq journal repair {0}` to keep what can be read",
        directory.display()
    )]
    Damaged {
        /// The journal's directory.
        directory: PathBuf,
        /// All that was found.
        report: Report,
    },
    /// The caller broke the contract of a record. Its batch was not written.
    #[error("a batch was refused: {0}; this is a defect in the broker, so please report it")]
    Contract(String),
    /// The journal's format cannot express this.
    #[error("{0}")]
    Limit(&'static str),
}

impl Error {
    pub(crate) fn damaged(directory: PathBuf, findings: Vec<Finding>) -> Self {
        Self::Damaged { directory, report: Report { findings } }
    }

    pub(crate) fn is_lack_of_space(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if is_lack_of_space(cause))
    }
}

fn is_lack_of_space(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

fn remedy(cause: &io::Error) -> &'static str {
    if is_lack_of_space(cause) {
        "free some space and start again, or start with the producers stopped and consume messages"
    } else {
        "check the path, its permissions and the disk, then start again"
    }
}
