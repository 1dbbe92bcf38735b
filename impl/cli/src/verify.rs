//! `refmq verify`.

use std::{fs::File, io, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use refmq_conform::{Report, history};
use refmq_oracle::Rule;

use crate::output;

/// Judge a recorded history
#[derive(clap::Args)]
#[command(after_help = "Examples:
  refmq verify run.jsonl
  my-harness | refmq verify - --json")]
pub struct Arguments {
    /// The history, in JSON Lines; - is standard input
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { file, json }: &Arguments) -> Result<ExitCode> {
    let (name, judgement) = if file.as_os_str() == "-" {
        ("standard input".to_owned(), history::judge(io::stdin().lock()))
    } else {
        let name = file.display().to_string();
        let file = File::open(file).with_context(|| format!("cannot read {name}"))?;
        (name, history::judge(file))
    };
    let mut report = Report::new(&judgement.context(name.clone())?, Rule::ALL, None);
    report.subject = name;
    output::conclude(&report, *json)
}
