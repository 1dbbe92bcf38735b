//! `refmq conform`.

use std::{
    fs::File,
    io::{self, BufWriter},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use refmq_conform::{
    DirectTarget, Observer, Options, Suite,
    history::Writer,
    scenarios,
    stomp::{Endpoint, Profile, StompTarget},
    target::Target,
};
use refmq_server::Broker;
use refmq_terms::history::Event;

use crate::output;

/// Judge a broker, rule by rule
#[derive(clap::Args)]
#[command(after_help = "Examples:
  refmq conform
  refmq conform stomp://guest:guest@localhost:61613
  refmq conform stomp://localhost --only 'tx.*' --duration 5m --history run.jsonl")]
pub struct Arguments {
    /// The broker, as stomp://[user:password@]host[:port] [default: the embedded reference broker]
    url: Option<String>,
    /// The broker's dialect: generic, refmq, activemq, rabbitmq, or a file [default: from its greeting]
    #[arg(long, value_name = "NAME|FILE")]
    profile: Option<String>,
    /// The seed of the random workloads
    #[arg(long, value_name = "N", default_value_t = Options::default().seed)]
    seed: u64,
    /// Keep running random workloads until this much time has passed, such as 30s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Judge only these rules, or run only these scenarios; may be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Run the scenarios in this file, and none of the built-in ones
    #[arg(long, value_name = "FILE")]
    scenario: Option<String>,
    /// Write the history to this file, for `refmq verify`
    #[arg(long, value_name = "FILE")]
    history: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { url, profile, seed, duration, only, scenario, history, json } = arguments;
    // Parsed here, because clap would echo a bad URL with its password.
    let endpoint: Option<Endpoint> = url.map(|url| url.parse()).transpose()?;
    let mut command = vec!["refmq".to_owned(), "conform".to_owned()];
    command.extend(endpoint.iter().map(Endpoint::to_string));
    command.extend(profile.iter().flat_map(|name| ["--profile".to_owned(), name.clone()]));
    command.extend(scenario.iter().flat_map(|name| ["--scenario".to_owned(), name.clone()]));
    let command = shlex::try_join(command.iter().map(String::as_str))?;
    let profile = profile.map(|name| Profile::load(&name)).transpose()?;
    let scenarios = scenario.map(|name| scenarios::load(name.as_ref())).transpose()?;

    let mut embedded = None;
    let endpoint = match endpoint {
        Some(endpoint) => endpoint,
        None => embedded.insert(Broker::start()?).stomp_address().into(),
    };
    let place = if embedded.is_some() { "embedded".to_owned() } else { endpoint.address() };
    let stomp = StompTarget::connect(endpoint, profile)?;
    let mut targets: Vec<&dyn Target> = vec![&stomp];
    targets.extend(embedded.iter().map(|_| &DirectTarget as &dyn Target));

    let options = Options { seed, duration, only, scenarios, command };
    let suite = Suite::new(&targets, &options)?;
    let history = history.as_deref().map(output::create_history).transpose()?;
    let mut report = suite.run(&mut Progress::new(history, "scenarios")?)?;
    let (server, profile) = (stomp.server().unwrap_or("A broker"), &stomp.profile().name);
    report.subject = format!("{server} ({place}), profile {profile}, seed {seed}");
    embedded.map(Broker::stop).transpose()?;
    output::conclude(&report, json)
}

/// Draws a bar on standard error, if that is a terminal, and writes the history.
pub struct Progress {
    bar: ProgressBar,
    history: Option<Writer<BufWriter<File>>>,
}

impl Progress {
    pub fn new(history: Option<Writer<BufWriter<File>>>, unit: &'static str) -> Result<Self> {
        let style =
            ProgressStyle::with_template("{spinner} {bar:40} {pos}/{len} {msg}, {elapsed}")?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        bar.set_message(unit);
        bar.enable_steady_tick(Duration::from_millis(100));
        Ok(Self { bar, history })
    }
}

impl Observer for Progress {
    fn scenario_ended(&mut self, events: &[Event], done: usize, planned: usize) -> io::Result<()> {
        self.bar.set_length(planned as u64);
        self.bar.set_position(done as u64);
        self.history.as_mut().map_or(Ok(()), |history| history.write(events))
    }
}
