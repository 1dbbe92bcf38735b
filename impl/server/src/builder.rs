//! The settings of a broker, and its start.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    path::{self, Path, PathBuf},
    sync::Arc,
    thread,
};

use mio::{Poll, Waker, net::TcpListener};
use refmq_core::Settings;
use refmq_store::{FileDisk, Journal, MemoryStore, Opened, Options, Store};
use refmq_terms::config::{BrokerConfig, Connector, JournalConfig, Protocol, StoreChoice};

use crate::{
    Broker, Limits, ServeError,
    broker::Signal,
    listeners::Listener,
    node::{Node, Spool},
    sockets::{Sockets, WAKER},
};

/// The settings of a broker that is about to start. A later call overrides an earlier one.
#[derive(Clone, Debug)]
#[must_use = "nothing runs until `start`"]
pub struct Builder {
    settings: Settings,
    limits: Limits,
    temp: Option<PathBuf>,
}

impl Builder {
    pub(crate) fn new() -> Self {
        let mut settings = Settings::default();
        settings.config.store = StoreChoice::None;
        Self { settings, limits: Limits::default(), temp: None }
            .stomp((Ipv4Addr::LOCALHOST, 0).into())
    }

    /// Does all that this configuration says, with its connectors and its store.
    pub fn config(self, config: BrokerConfig) -> Self {
        Self { settings: config.into(), ..self }
    }

    /// Listens for STOMP only here, with the limits of the first connector so far.
    pub fn stomp(mut self, address: SocketAddr) -> Self {
        let connectors = &mut self.settings.config.connectors;
        let (host, port, first) = (address.ip().to_string(), address.port(), connectors.first());
        *connectors = vec![Connector {
            name: "stomp".into(),
            protocol: Protocol::Stomp,
            host,
            port,
            connections_max: first.and_then(|first| first.connections_max),
            frame_size_max_bytes: first.and_then(|first| first.frame_size_max_bytes),
        }];
        self
    }

    /// Keeps a journal in this directory, instead of keeping everything in memory.
    pub fn data(mut self, directory: impl Into<PathBuf>) -> Self {
        match &mut self.settings.config.store {
            StoreChoice::Journal(journal) => journal.directory = directory.into(),
            store => *store = StoreChoice::Journal(JournalConfig::at(directory.into())),
        }
        self
    }

    /// Spills to this directory, if a [`config`](Self::config) allows any `tempUsage`. The default
    /// is the journal's directory with `-temp` appended; with no journal, nothing spills.
    pub fn temp(self, directory: impl Into<PathBuf>) -> Self {
        Self { temp: Some(directory.into()), ..self }
    }

    /// Uses these limits, instead of the default ones.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Recovers the store, and serves on a new thread. Clients can connect once this returns.
    ///
    /// # Errors
    /// If there is no connector, an address cannot be bound, or a directory cannot be used.
    pub fn start(self) -> Result<Broker, ServeError> {
        let listeners =
            self.settings.config.connectors.iter().map(listen).collect::<Result<Vec<_>, _>>()?;
        let addresses: Vec<_> = listeners.iter().map(|listener| listener.address).collect();
        if addresses.is_empty() {
            return Err(ServeError::NoConnector);
        }
        let temp = self.temp_directory()?;
        let poll = Poll::new().map_err(ServeError::EventLoop)?;
        let waker = Waker::new(poll.registry(), WAKER).map_err(ServeError::EventLoop)?;
        let signal = Arc::new(Signal::new(waker));
        let node = match self.settings.config.store.clone() {
            StoreChoice::Journal(JournalConfig { directory, segment_bytes, archive }) => {
                let (signal, options) =
                    (signal.clone(), Options { segment_bytes, archive, ..Options::default() });
                self.node(Journal::open(directory, options, move || signal.wake())?, temp)?
            }
            // It answers within the node's own turn, so there is nobody to wake.
            StoreChoice::None => self.node(MemoryStore::open(|| {}), temp)?,
        };
        let sockets = Sockets::new(poll, listeners, node, self.limits.connections_max)
            .map_err(ServeError::EventLoop)?;
        let own_signal = signal.clone();
        let thread = (thread::Builder::new().name("refmq".into()))
            .spawn(move || sockets.serve(&own_signal.stop))
            .map_err(ServeError::EventLoop)?;
        Ok(Broker::new(addresses, signal, thread))
    }

    fn temp_directory(&self) -> Result<Option<PathBuf>, ServeError> {
        let config = &self.settings.config;
        let absolute =
            |path: &Path| path::absolute(path).map_err(|e| ServeError::Temp(path.into(), e));
        let journal = match &config.store {
            _ if config.usage.temp_bytes == Some(0) => return Ok(None),
            StoreChoice::None => return Ok(self.temp.clone()),
            StoreChoice::Journal(journal) => absolute(&journal.directory)?,
        };
        let mut name = journal.file_name().unwrap_or_default().to_owned();
        name.push("-temp");
        let temp = absolute(&self.temp.clone().unwrap_or_else(|| journal.with_file_name(name)))?;
        if temp.starts_with(&journal) {
            return Err(ServeError::Temp(
                temp,
                io::Error::other("it is within the journal's directory"),
            ));
        }
        Ok(Some(temp))
    }

    fn node(
        &self,
        opened: Opened<impl Store + 'static>,
        temp: Option<PathBuf>,
    ) -> Result<Node, ServeError> {
        for finding in &opened.report.findings {
            log::info!("journal: {finding}");
        }
        let open = |path: PathBuf| {
            Spool::open(FileDisk::create_and_lock(&path)?)
                .map_err(|error| ServeError::Temp(path, error))
        };
        let (spool, settings) = (temp.map(open).transpose()?, self.settings.clone());
        Ok(Node::configured(
            Box::new(opened.store),
            spool,
            opened.recovered,
            self.limits,
            settings,
        )?)
    }
}

fn listen(connector: &Connector) -> Result<Listener, ServeError> {
    let Connector { protocol: Protocol::Stomp, host, port, .. } = connector;
    let found = (host.as_str(), *port).to_socket_addrs();
    let address = (found
        .and_then(|mut all| all.next().ok_or(io::ErrorKind::AddrNotAvailable.into())))
    .map_err(|error| ServeError::Resolve(host.clone(), error))?;
    (TcpListener::bind(address).and_then(|socket| Listener::new(socket, connector)))
        .map_err(|error| ServeError::Listen(address, error))
}
