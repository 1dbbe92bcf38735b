//! The `refmq` command: arguments in, an exit code out. The work is done by the library crates.

mod bench;
mod check;
mod conform;
mod journal;
mod output;
mod rules;
mod serve;
mod simulate;
mod verify;

use std::{
    env,
    process::{self, ExitCode},
};

use clap::{Parser, Subcommand};
use refmq_conform::plain_text;

/// A model-checked reference message broker, and a conformance oracle for other brokers.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 pass, 1 violation, 2 could not run, 3 inconclusive."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Conform(conform::Arguments),
    Verify(verify::Arguments),
    Check(check::Arguments),
    Rules(rules::Arguments),
    Serve(serve::Arguments),
    Simulate(simulate::Arguments),
    Journal(journal::Arguments),
    Bench(bench::Arguments),
}

/// Ends the process for a usage error, which may quote an argument, with no URL's login in it.
fn reject(error: &clap::Error) -> ! {
    let arguments: Vec<_> = env::args_os().filter_map(|it| it.into_string().ok()).collect();
    let logins =
        arguments.iter().filter_map(|it| Some(it.split_once("://")?.1.rsplit_once('@')?.0));
    let text = error.to_string();
    let redacted =
        logins.fold(text.clone(), |text, login| text.replace(&format!("{login}@"), "***@"));
    if redacted == text {
        error.exit();
    }
    eprint!("{redacted}");
    process::exit(error.exit_code());
}

fn main() -> ExitCode {
    let outcome = match Arguments::try_parse().unwrap_or_else(|error| reject(&error)).command {
        Command::Conform(arguments) => conform::run(arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Rules(arguments) => rules::run(&arguments),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Simulate(arguments) => simulate::run(arguments),
        Command::Journal(arguments) => journal::run(&arguments),
        Command::Bench(arguments) => bench::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        let lines: Vec<_> = format!("{error:#}").lines().map(plain_text).collect();
        eprintln!("error: {}", lines.join("\n"));
        ExitCode::from(output::COULD_NOT_RUN)
    })
}
