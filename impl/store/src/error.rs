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
    /// The directory holds something that a journal does not write.
    #[error(
        "{} is not part of a refmq journal, so its directory was left untouched; \
         choose an empty directory, or move the file away", .0.display()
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
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "free some space, then start again"
        }
        _ => "check the path, its permissions and the disk, then start again",
    }
}
