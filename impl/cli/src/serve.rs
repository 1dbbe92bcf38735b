//! `refmq serve`.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::mpsc,
    thread,
};

use anyhow::{Context, Result, bail, ensure};
use refmq_config::{Options, Refusal, Settings, Source};
use refmq_conform::plain_text;
use refmq_server::{Broker, Builder};
use refmq_terms::config::StoreChoice;

use crate::check;

const DEFAULT_DATA: &str = "refmq-data";
const DEFAULT_STOMP: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 61613);

/// Run the reference broker until SIGINT or SIGTERM
#[derive(clap::Args)]
#[command(after_help = "Examples:
  refmq serve
  refmq serve --data /var/lib/refmq --stomp 127.0.0.1:61700
  refmq serve --config conf/activemq.xml

The log goes to standard error. REFMQ_LOG sets its level: error, warn, info or debug.")]
pub struct Arguments {
    /// Behave as this activemq.xml says
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The journal's directory [default: refmq-data]; with --config, the value of ${activemq.data}
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Listen for STOMP here, as host:port; port 0 picks a free one [default: 127.0.0.1:61613, or
    /// the file's connectors]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    stomp: Option<SocketAddr>,
}

fn address(text: &str) -> io::Result<SocketAddr> {
    text.to_socket_addrs()?.next().ok_or_else(|| io::ErrorKind::AddrNotAvailable.into())
}

pub fn run(Arguments { config, data, stomp }: Arguments) -> Result<ExitCode> {
    let level = env_logger::Env::new().filter_or("REFMQ_LOG", "info");
    env_logger::Builder::from_env(level).format_target(false).init();
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        log::warn!("cannot raise the limit on open files, which bounds connections: {error}");
    }
    // Set before the broker listens, so that no client can see it and signal it too early.
    let (signal, signals) = mpsc::channel();
    ctrlc::set_handler(move || signal.send(()).unwrap_or_default())?;
    let (builder, directory) = match config {
        Some(file) => configured(&file, data, stomp)?,
        None => {
            let data = data.unwrap_or_else(|| DEFAULT_DATA.into());
            (Broker::builder().data(&data).stomp(stomp.unwrap_or(DEFAULT_STOMP)), Some(data))
        }
    };
    let broker = builder.start()?;
    let place = directory.map_or("memory only".to_owned(), |it| plain_text(&it.to_string_lossy()));
    for address in broker.stomp_addresses() {
        log::info!("listening on stomp://{address}, with data in {place}");
    }
    let handle = broker.stop_handle();
    thread::spawn(move || signals.iter().for_each(|()| handle.stop()));
    broker.wait()?;
    log::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

/// The broker that a file describes, and the directory of its journal.
fn configured(
    file: &Path,
    data: Option<PathBuf>,
    stomp: Option<SocketAddr>,
) -> Result<(Builder, Option<PathBuf>)> {
    let name = file.display();
    let source = Source::open(file).with_context(|| format!("cannot read {name}"))?;
    let Settings { broker, ignored, unspoken } =
        match refmq_config::load(&source, &Options::of_process(data)) {
            Ok(settings) => settings,
            Err(Refusal(findings)) => {
                findings
                    .iter()
                    .for_each(|finding| anstream::eprintln!("{}\n", check::render(finding)));
                bail!("{name} cannot be served, for the reasons above");
            }
        };
    if !ignored.is_empty() {
        log::info!("ignored, as they have no effect here: {}", plain_text(&ignored.join(", ")));
    }
    for connector in &unspoken {
        let connector = plain_text(&connector.to_string());
        log::warn!("the connector {connector} stays closed: refmq does not speak its protocol");
    }
    ensure!(
        stomp.is_some() || !broker.connectors.is_empty(),
        "{name} has no stomp:// connector: add one, or give --stomp {DEFAULT_STOMP}"
    );
    let directory = match &broker.store {
        StoreChoice::Journal(journal) => Some(journal.directory.clone()),
        StoreChoice::None => None,
    };
    let builder = Broker::builder().config(broker);
    Ok((stomp.into_iter().fold(builder, Builder::stomp), directory))
}
