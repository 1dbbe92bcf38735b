//! `refmq bench`.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use indicatif::{ProgressBar, ProgressStyle};
use refmq_bench::{Contender, Plan, SyncRates, Void, WORKLOADS};
use refmq_conform::stomp::{Endpoint, Profile, StompTarget};
use refmq_server::Broker;

use crate::output::{self, INCONCLUSIVE, VIOLATION};

/// Measure the reference broker and others side by side
#[derive(clap::Args)]
#[command(after_help = "Examples:
  refmq bench
  refmq bench stomp://localhost:61613 stomp://guest:guest@localhost:61614 --data /var/tmp
  refmq bench --only topic --duration 10s --json

Exit codes: 0 every message accounted for, 1 one was not, 2 could not run, 3 a broker did not finish.")]
pub struct Arguments {
    /// The other brokers, each as stomp://[user:password@]host[:port]
    #[arg(value_name = "URL")]
    urls: Vec<String>,
    /// A directory on the disk to measure; the reference broker's journal goes in a temporary one there
    #[arg(long, value_name = "DIR", default_value = ".")]
    data: PathBuf,
    /// Leave the reference broker out, and compare the first URL with the others
    #[arg(long, requires = "urls")]
    no_reference: bool,
    /// The dialect of the other brokers: a shipped profile or a file [default: from each greeting]
    #[arg(long, value_name = "NAME|FILE")]
    profile: Option<String>,
    /// Run only this workload; may be repeated
    #[arg(long, value_name = "NAME")]
    #[arg(value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|it| it.name)))]
    only: Vec<String>,
    /// How long producers send in each round [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// How many rounds follow the warm-up
    #[arg(long, value_name = "N", default_value_t = Plan::default().rounds)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { urls, data, no_reference, profile, only, duration, rounds, json } = arguments;
    let mut plan = Plan { rounds, ..Plan::default() };
    plan.duration = duration.unwrap_or(plan.duration);
    plan.workloads.retain(|it| only.is_empty() || only.iter().any(|name| name == it.name));
    let profile = profile.map(|name| Profile::load(&name)).transpose()?;
    let mut contenders = Vec::new();
    for url in urls {
        // Parsed here, because clap would echo a bad URL with its password.
        let endpoint: Endpoint = url.parse()?;
        let address = endpoint.address();
        let target = StompTarget::connect(endpoint, profile.clone())?;
        let server = target.server().unwrap_or(&address);
        let is_taken = contenders.iter().any(|it: &Contender| it.name == server);
        let name = if is_taken { format!("{server} ({address})") } else { server.to_owned() };
        contenders.push(Contender { name, target });
    }

    let unwritable = || format!("cannot write in {}; choose another with --data", data.display());
    let journal =
        tempfile::TempDir::with_prefix_in("refmq-bench-", &data).with_context(unwritable)?;
    let disk = SyncRates::measure(&data, plan.duration / 2).with_context(unwritable)?;
    let reference = (!no_reference).then(|| Broker::builder().data(journal.path()).start());
    let reference = reference.transpose()?;
    if let Some(broker) = &reference {
        let target = StompTarget::connect(broker.stomp_address().into(), None)?;
        contenders.insert(0, Contender { name: "refmq".to_owned(), target });
    }

    let planned = plan.workloads.len() as u64 * contenders.len() as u64 * (u64::from(rounds) + 1);
    let bar = ProgressBar::new(planned);
    bar.set_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?);
    let mut report = plan.run(&contenders, |workload, broker| {
        bar.set_message(refmq_conform::plain_text(&format!("{workload} on {broker}")));
        bar.inc(1);
    });
    bar.finish_and_clear();
    report.disk_syncs_per_second = Some(disk);
    if json {
        output::print(serde_json::to_string_pretty(&report)? + "\n")?;
    } else {
        output::print(&report)?;
    }
    reference.map(Broker::stop).transpose()?;
    Ok(if report.voids().any(|void| matches!(void, Void::Miscounted(_))) {
        VIOLATION.into()
    } else if report.voids().next().is_some() {
        INCONCLUSIVE.into()
    } else {
        ExitCode::SUCCESS
    })
}
