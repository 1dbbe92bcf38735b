//! `refmq journal`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Subcommand;
use refmq_conform::plain_text;
use refmq_store::FileDisk;

use crate::output::{self, VIOLATION};

/// Read, check or salvage the journal of a broker that is stopped
#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 sound or repaired, 1 damaged, 2 could not run.")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show its segments, queues and durable subscriptions
    Inspect(Place),
    /// Check every record, and change nothing
    Verify(Place),
    /// Keep what can be kept, set the damaged files aside, and say what was lost
    Repair(Place),
}

#[derive(clap::Args)]
struct Place {
    /// The broker's data directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn run(Arguments { action }: &Arguments) -> Result<ExitCode> {
    let (Action::Inspect(place) | Action::Verify(place) | Action::Repair(place)) = action;
    let disk = FileDisk::lock(&place.directory)?;
    let (text, sound) = match action {
        Action::Inspect(_) => {
            let mut inspection = refmq_store::inspect(disk)?;
            for backlog in &mut inspection.backlogs {
                if let Ok(name) = refmq_core::describe_backlog(&backlog.definition) {
                    backlog.name = plain_text(&name);
                }
            }
            (inspection.to_string(), inspection.verification.is_sound())
        }
        Action::Verify(_) => {
            let verification = refmq_store::verify(disk)?;
            (verification.to_string(), verification.is_sound())
        }
        Action::Repair(_) => (refmq_store::repair(disk)?.to_string(), true),
    };
    output::print(format_args!("{}\n", text.trim_end()))?;
    Ok(if sound { ExitCode::SUCCESS } else { VIOLATION.into() })
}
