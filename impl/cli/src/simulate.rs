//! `refmq simulate`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use refmq_sim::Simulation;

use crate::{conform::Progress, output};

/// Run the broker on a simulated clock, network and disk, with faults, and judge it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  refmq simulate --seed 7 --history run.jsonl
  refmq simulate --seeds 10000")]
pub struct Arguments {
    /// The seed, which decides the whole run
    #[arg(long, value_name = "N", default_value_t = Simulation::default().seed)]
    seed: u64,
    /// How many seeds to run, counting up from --seed
    #[arg(long, value_name = "N", default_value_t = Simulation::default().seeds)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The least steps for each seed. A step is a packet, a disk operation or a timer
    #[arg(long, value_name = "N", default_value_t = Simulation::default().steps)]
    steps: u64,
    /// Write the history to this file, for `refmq verify`
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { seed, seeds, steps, history, json }: Arguments) -> Result<ExitCode> {
    let history = history.as_deref().map(output::create_history).transpose()?;
    let simulation = Simulation { seed, seeds, steps, ..Simulation::default() };
    let summary = simulation.run(&mut Progress::new(history, "seeds")?)?;
    output::conclude_with(&summary, summary.report.verdict, json)
}
