//! What a broker is told to do, as plain data. Every `Default` is ActiveMQ's.

mod destination_map;
mod policy;
mod redelivery;
mod security;
mod usage;
mod virtual_destination;

use std::{path::PathBuf, time::Duration};

pub use destination_map::DestinationMap;
pub use policy::{
    Cursor, DeadLetterStrategy, DeadLetterTarget, IndividualDeadLetters, PendingLimit, Policy,
    PolicyMap, Prefetch,
};
pub use redelivery::{Redelivery, RedeliveryPolicy};
pub use security::{Access, Authentication, Authorization, Password, Right, User};
pub use usage::{SystemUsage, WhenFull};
pub use virtual_destination::{Composite, Forward, VirtualDestination, VirtualTopic};

use crate::Destination;

/// The settings of one broker.
#[derive(Clone, Debug, PartialEq)]
pub struct BrokerConfig {
    /// `brokerName`.
    pub name: String,
    /// Where clients connect.
    pub connectors: Vec<Connector>,
    /// Where persistent messages are kept.
    pub store: StoreChoice,
    /// `destinationPolicy`.
    pub policies: PolicyMap,
    /// `systemUsage`.
    pub usage: SystemUsage,
    /// `redeliveryPlugin`. Without it, a rejected message is a dead letter at once.
    pub redelivery: Option<Redelivery>,
    /// `virtualDestinations`. Every one that matches a send applies.
    pub virtual_destinations: Vec<VirtualDestination>,
    /// `destinations`: those that exist from the start.
    pub destinations: Vec<Destination>,
    /// `schedulePeriodForDestinationPurge`. With `None`, no inactive destination is removed.
    pub destination_purge_period: Option<Duration>,
    /// `offlineDurableSubscriberTimeout`: a durable subscription unused for this long is removed.
    pub offline_durable_timeout: Option<Duration>,
    /// `offlineDurableSubscriberTaskSchedule`: how often to look for such subscriptions.
    pub offline_durable_period: Duration,
    /// `simpleAuthenticationPlugin`. With `None`, any login is taken.
    pub authentication: Option<Authentication>,
    /// `authorizationPlugin`. With `None`, everyone may do everything.
    pub authorization: Option<Authorization>,
}

impl Default for BrokerConfig {
    fn default() -> Self {
        Self {
            name: "localhost".into(),
            connectors: Vec::new(),
            store: StoreChoice::Journal(JournalConfig::at("activemq-data/localhost/KahaDB".into())),
            policies: PolicyMap::default(),
            usage: SystemUsage::default(),
            redelivery: None,
            virtual_destinations: vec![VirtualDestination::Topic(VirtualTopic {
                name: "VirtualTopic.>".into(),
                ..VirtualTopic::default()
            })],
            destinations: Vec::new(),
            destination_purge_period: None,
            offline_durable_timeout: None,
            offline_durable_period: Duration::from_secs(300),
            authentication: None,
            authorization: None,
        }
    }
}

/// A `transportConnector`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connector {
    /// Its `name`.
    pub name: String,
    /// What clients speak to it.
    pub protocol: Protocol,
    /// The host to listen on: a name, or an address without brackets.
    pub host: String,
    /// The port, or 0 for any free one.
    pub port: u16,
    /// `maximumConnections`.
    pub connections_max: Option<usize>,
    /// `wireFormat.maxFrameSize`.
    pub frame_size_max_bytes: Option<u64>,
}

/// A wire protocol that refmq serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// STOMP over plain TCP.
    Stomp,
}

/// Where persistent messages are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoreChoice {
    /// `persistent="false"`: nothing survives the process.
    None,
    /// refmq's journal, which stands in for KahaDB, the AMQ store and LevelDB.
    Journal(JournalConfig),
}

/// The settings of the journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JournalConfig {
    /// `directory`.
    pub directory: PathBuf,
    /// `journalMaxFileLength`.
    pub segment_bytes: u32,
    /// `directoryArchive`, under `archiveDataLogs`. With `None`, consumed segments are deleted.
    pub archive: Option<PathBuf>,
}

impl JournalConfig {
    /// A journal in `directory`, with KahaDB's defaults.
    pub fn at(directory: PathBuf) -> Self {
        Self { directory, segment_bytes: 32 << 20, archive: None }
    }
}
