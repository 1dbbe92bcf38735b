//! Standard output, exit codes, and the history file.

use std::{
    fmt::Display,
    fs::File,
    io::{BufWriter, ErrorKind, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result};
use refmq_conform::{Report, history::Writer};
use refmq_oracle::Verdict;
use serde::Serialize;

pub const VIOLATION: u8 = 1;
pub const COULD_NOT_RUN: u8 = 2;
pub const INCONCLUSIVE: u8 = 3;

/// Prints the text, with its styles only on a terminal. A reader that has left is no error.
pub fn print(text: impl Display) -> Result<()> {
    match anstream::stdout().write_all(text.to_string().as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Prints the report, and returns the exit code of its verdict.
pub fn conclude(report: &Report, json: bool) -> Result<ExitCode> {
    conclude_with(report, report.verdict, json)
}

/// Prints any kind of report, and returns the exit code of this verdict.
pub fn conclude_with(
    report: &(impl Display + Serialize),
    verdict: Verdict,
    json: bool,
) -> Result<ExitCode> {
    if json {
        print(serde_json::to_string_pretty(report)? + "\n")?;
    } else {
        print(report)?;
    }
    Ok(match verdict {
        Verdict::Pass => ExitCode::SUCCESS,
        Verdict::Fail => VIOLATION.into(),
        Verdict::Inconclusive => INCONCLUSIVE.into(),
    })
}

pub fn create_history(path: &Path) -> Result<Writer<BufWriter<File>>> {
    File::create(path)
        .and_then(|file| Writer::new(BufWriter::new(file)))
        .with_context(|| format!("cannot write {}", path.display()))
}
