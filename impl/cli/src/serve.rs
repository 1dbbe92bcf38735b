//! `refmq serve`.

use std::{
    io,
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    process::ExitCode,
    sync::mpsc,
    thread,
};

use anyhow::Result;
use refmq_server::Broker;

/// Run the reference broker until SIGINT or SIGTERM
#[derive(clap::Args)]
#[command(after_help = "Examples:
  refmq serve
  refmq serve --data /var/lib/refmq --stomp 127.0.0.1:61700

The log goes to standard error. REFMQ_LOG sets its level: error, warn, info or debug.")]
pub struct Arguments {
    /// The directory of the journal
    #[arg(long, value_name = "DIR", default_value = "refmq-data")]
    data: PathBuf,
    /// Where to listen for STOMP, as host:port; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:61613", value_parser = address)]
    stomp: SocketAddr,
}

fn address(text: &str) -> io::Result<SocketAddr> {
    text.to_socket_addrs()?.next().ok_or_else(|| io::ErrorKind::AddrNotAvailable.into())
}

pub fn run(Arguments { data, stomp }: &Arguments) -> Result<ExitCode> {
    let level = env_logger::Env::new().filter_or("REFMQ_LOG", "info");
    env_logger::Builder::from_env(level).format_target(false).init();
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        log::warn!("cannot raise the limit on open files, which bounds connections: {error}");
    }
    // Set before the broker listens, so that no client can see it and signal it too early.
    let (signal, signals) = mpsc::channel();
    ctrlc::set_handler(move || signal.send(()).unwrap_or_default())?;
    let broker = Broker::builder().data(data).stomp(*stomp).start()?;
    log::info!("listening on stomp://{}, with data in {}", broker.stomp_address(), data.display());
    let handle = broker.stop_handle();
    thread::spawn(move || signals.iter().for_each(|()| handle.stop()));
    broker.wait()?;
    log::info!("stopped");
    Ok(ExitCode::SUCCESS)
}
