//! Any STOMP broker as a target.

mod endpoint;
mod greeting;
mod link;
mod network;
pub(crate) mod probes;
mod profile;
mod tcp;

use refmq_terms::Destination;
use refmq_wire::stomp::{Frame, Version};

pub use self::{
    endpoint::Endpoint,
    network::{Dialer, Network, Socket, SocketEvent},
    profile::Profile,
    tcp::TcpDialer,
};
use crate::target::{Capabilities, Link, Target};

/// A STOMP broker that has been reached, and has let this client in.
pub struct StompTarget {
    dialer: Box<dyn Dialer>,
    endpoint: Endpoint,
    profile: Profile,
    /// The `host` header that it accepts.
    host: String,
    version: Version,
    server: Option<String>,
}

impl StompTarget {
    /// The dialect in use.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// What the broker calls itself.
    pub fn server(&self) -> Option<&str> {
        self.server.as_deref()
    }

    /// The version of STOMP that was agreed.
    pub fn version(&self) -> Version {
        self.version
    }

    /// A network for a caller that writes its own frames.
    pub fn network(&self) -> Box<dyn Network + '_> {
        self.dialer.network(0)
    }

    /// The headers that name a destination within a run's space.
    pub fn destination_headers(&self, space: &str, to: &Destination) -> Vec<(&str, String)> {
        self.profile.destination(space, to)
    }

    /// The headers that make a SEND persistent.
    pub fn persistence_headers(&self) -> impl Iterator<Item = (&str, String)> {
        profile::filled(&self.profile.persistent, "")
    }

    /// The header of a SUBSCRIBE that limits unacknowledged messages, if the dialect has one.
    pub fn prefetch_header(&self) -> Option<&str> {
        self.profile.prefetch.as_deref()
    }

    /// The headers of a CONNECT that say who is calling whom.
    fn identity(&self) -> impl Iterator<Item = (&str, &str)> {
        let credentials = self.endpoint.credentials.iter();
        let credentials = credentials.flat_map(|(login, passcode)| {
            [("login", login.as_str()), ("passcode", passcode.as_str())]
        });
        [("host", self.host.as_str())].into_iter().chain(credentials)
    }

    /// The gist of an ERROR frame, with no password in it.
    pub fn complaint(&self, error: &Frame) -> String {
        const CHARS_MAX: usize = 300;
        let (message, body) = (error.header("message"), String::from_utf8_lossy(error.body()));
        let message = message.unwrap_or_default();
        let detail =
            body.lines().next().filter(|line| !line.contains(&*message) || message.is_empty());
        let parts = [Some(message.trim()), detail.map(str::trim)];
        let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect();
        self.endpoint.redact(&parts.join(": ")).chars().take(CHARS_MAX).collect()
    }
}

impl Target for StompTarget {
    fn interface(&self) -> &str {
        "stomp"
    }

    fn capabilities(&self) -> Capabilities {
        let durable = self.profile.durable.is_some();
        Capabilities {
            jms_sessions: false,
            durable,
            crash: self.dialer.can_crash(),
            extras: self.profile.extras(),
        }
    }

    fn link(&self, space: &str, seed: u64) -> Box<dyn Link + '_> {
        Box::new(link::StompLink::new(self, space, seed))
    }

    fn frames(&self) -> Option<&StompTarget> {
        (self.version == Version::V1_2).then_some(self)
    }
}
