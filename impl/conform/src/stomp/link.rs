//! A scenario's sessions as STOMP connections, and what their frames mean.

mod names;
mod requests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use refmq_terms::{
    ConsumerId, OpId, SessionId, TxId,
    history::{Feature, Refused},
    options::DEFAULT_PRIORITY,
};
use refmq_wire::stomp::{Decoder, Frame, Item, Version};

use self::names::Names;
use super::{Network, Socket, SocketEvent, StompTarget, profile::filled};
use crate::{
    label,
    runner::HOPE,
    target::{Breakage, Link, Observation, Received, Request, Tag},
};

/// A broker may hold a client id for a moment after its connection ends, so CONNECT is repeated.
const CONNECT_PAUSE: Duration = Duration::from_millis(50);
const CONNECT_PATIENCE: Duration = Duration::from_secs(8);

pub struct StompLink<'a> {
    target: &'a StompTarget,
    names: Names<'a>,
    /// The broker's clock in milliseconds since 1970, from a message, and when that came.
    broker_time: Option<(u64, Duration)>,
    network: Box<dyn Network + 'a>,
    connections: BTreeMap<SessionId, Connection>,
    /// The outcomes of requests that took no frame.
    unsent: Vec<Observation>,
    /// Connections that this side has ended, and when to stop waiting for the broker to follow.
    ending: BTreeMap<Socket, Duration>,
}

#[derive(Default)]
struct Connection {
    /// The name that its durable subscription has on the broker.
    durable: Option<String>,
    socket: Option<Socket>,
    decoder: Decoder,
    /// Until CONNECTED has come.
    opening: Option<Opening>,
    /// Each consumer by its `id` header.
    subscriptions: BTreeMap<String, ConsumerId>,
    transactions: BTreeMap<TxId, String>,
    transactions_begun: u64,
    unanswered: BTreeMap<OpId, Option<Feature>>,
    /// The feature of the first request since the last answer that asked for no receipt.
    unconfirmed: Option<Feature>,
    /// Sends that the broker should refuse.
    invalid: BTreeSet<OpId>,
    disconnect: Option<OpId>,
    /// Whether it attached to a durable subscription only to delete it.
    deleting: bool,
}

struct Opening {
    /// Frames that wait for CONNECTED.
    queued: Vec<u8>,
    next_attempt: Duration,
    deadline: Duration,
}

impl<'a> StompLink<'a> {
    pub fn new(target: &'a StompTarget, space: &str, seed: u64) -> Self {
        let (network, names) = (target.dialer.network(seed), Names::new(&target.profile, space));
        let (broker_time, connections, unsent, ending) = Default::default();
        Self { target, names, broker_time, network, connections, unsent, ending }
    }

    fn open(&mut self, session: SessionId, durable: Option<String>) {
        let now = self.network.now();
        let durable = durable.map(|name| format!("{}.{name}", self.names.space));
        // A name that this link holds itself will not come free.
        let taken = durable.is_some() && self.connections.values().any(|it| it.durable == durable);
        let deadline = if taken { now } else { now + CONNECT_PATIENCE };
        let opening = Opening { queued: Vec::new(), next_attempt: now, deadline };
        let connection = Connection { durable, opening: Some(opening), ..Connection::default() };
        self.connections.insert(session, connection);
    }

    /// Half-closes the connection, since the broker's own close then shows that it has noticed.
    fn end(&mut self, session: SessionId) {
        if let Some(socket) = self.connections.remove(&session).and_then(|it| it.socket) {
            self.network.finish(socket);
            self.ending.insert(socket, self.network.now() + HOPE);
        }
    }

    fn dial(&mut self, out: &mut Vec<Observation>) {
        let now = self.network.now();
        let due = |it: &Connection| {
            it.socket.is_none() && it.opening.as_ref().is_some_and(|it| it.next_attempt <= now)
        };
        let sessions = self.connections.iter().filter(|(_, it)| due(it)).map(|(&id, _)| id);
        for session in sessions.collect::<Vec<_>>() {
            let Some(connection) = self.connections.get_mut(&session) else { continue };
            match self.network.connect() {
                Ok(socket) => {
                    (connection.socket, connection.decoder) = (Some(socket), Decoder::default());
                    let durable =
                        self.target.profile.durable.as_ref().zip(connection.durable.as_ref());
                    let extra =
                        durable.into_iter().flat_map(|(how, name)| filled(&how.connect, name));
                    let mut bytes = Vec::new();
                    self.target.write_connect(extra, &mut bytes);
                    self.network.write(socket, &bytes);
                }
                Err(error) => {
                    self.broke(session, Breakage::Lost(format!("cannot connect: {error}")), out)
                }
            }
        }
    }

    fn broke(&mut self, session: SessionId, breakage: Breakage, out: &mut Vec<Observation>) {
        let now = self.network.now();
        let Some(connection) = self.connections.get_mut(&session) else { return };
        match &mut connection.opening {
            Some(opening)
                if now < opening.deadline && !matches!(breakage, Breakage::Garbled(_)) =>
            {
                opening.next_attempt = now + CONNECT_PAUSE;
                connection.socket.take().into_iter().for_each(|socket| self.network.close(socket));
            }
            _ => {
                self.end(session);
                out.push(Observation::Broken(session, breakage));
            }
        }
    }

    fn read(&mut self, session: SessionId, bytes: &[u8], out: &mut Vec<Observation>) {
        let Some(connection) = self.connections.get_mut(&session) else { return };
        let mut decoder = std::mem::take(&mut connection.decoder);
        decoder.set_version(self.target.version);
        decoder.feed(bytes);
        let ending = loop {
            let frame = match decoder.decode() {
                Ok(Some(Item::Frame(frame))) => frame,
                Ok(Some(Item::HeartBeat)) => continue,
                Ok(None) => {
                    connection.decoder = decoder;
                    return;
                }
                Err(error) => break Some(Breakage::Garbled(error.to_string())),
            };
            let named = frame.header("receipt-id").and_then(|id| id.parse().ok()).map(OpId);
            match frame.command() {
                "CONNECTED" => {
                    if let Some((opening, socket)) =
                        connection.opening.take().zip(connection.socket)
                    {
                        self.network.write(socket, &opening.queued);
                    }
                }
                "MESSAGE" => {
                    let stamp_ms = frame.header("timestamp").and_then(|it| it.parse().ok());
                    self.broker_time = stamp_ms.zip(Some(self.network.now())).or(self.broker_time);
                    frame
                        .header("reply-to")
                        .inspect(|address| self.names.learn_reply_address(address));
                    out.extend(connection.message(&frame, self.target.version));
                }
                "RECEIPT" => {
                    out.extend(named.filter(|op| connection.answer(*op)).map(Observation::Ok));
                    if named.is_some() && named == connection.disconnect {
                        break None;
                    }
                }
                // The messages that were on their way when the subscription went.
                "ERROR" if connection.deleting && named.is_none() => {}
                "ERROR" => {
                    out.extend(
                        named.filter(|op| connection.invalid.contains(op)).map(Observation::Failed),
                    );
                    break Some(connection.blame(named, self.target.complaint(&frame)));
                }
                _ => break Some(Breakage::Garbled("a frame has no server's command".to_owned())),
            }
        };
        match ending {
            Some(breakage) => self.broke(session, breakage, out),
            None => self.end(session),
        }
    }
}

impl Connection {
    fn answer(&mut self, op: OpId) -> bool {
        self.unconfirmed = None;
        self.unanswered.remove(&op).is_some()
    }

    /// What the broker refused: the request that it names, or else the oldest one unanswered.
    fn blame(&self, named: Option<OpId>, reason: String) -> Breakage {
        let feature = match named.and_then(|op| self.unanswered.get(&op)) {
            _ if self.opening.is_some() => self.durable.as_ref().map(|_| Feature::Durable),
            Some(&feature) => feature,
            None => self.unconfirmed.or_else(|| *self.unanswered.values().next()?),
        };
        match feature {
            Some(feature) => Breakage::Refused(Refused { feature, reason }),
            None => Breakage::Lost(reason),
        }
    }

    fn message(&self, frame: &Frame, version: Version) -> Option<Observation> {
        let only = || self.subscriptions.values().next().filter(|_| self.subscriptions.len() == 1);
        let named = frame.header("subscription").and_then(|id| self.subscriptions.get(&*id));
        let tag = frame.header("ack").filter(|_| version == Version::V1_2);
        let consumer = *named.or_else(only)?;
        if frame.header("browser").is_some_and(|mark| mark == "end") {
            return Some(Observation::BrowseEnded(consumer));
        }
        Some(Observation::Message(Received {
            consumer,
            priority: frame
                .header("priority")
                .and_then(|it| it.parse().ok())
                .unwrap_or(DEFAULT_PRIORITY),
            tag: Tag(tag.or_else(|| frame.header("message-id")).unwrap_or_default().into_owned()),
            label: frame.header(label::PROPERTY).map(Into::into),
            body: frame.body().to_vec(),
            redelivered: frame
                .header("redelivered")
                .is_some_and(|flag| flag.eq_ignore_ascii_case("true")),
        }))
    }
}

impl Link for StompLink<'_> {
    fn perform(&mut self, request: Request) {
        match request {
            Request::Configure(policy) => self.names.configure(&policy),
            Request::Open(open, durable) => self.open(open.session, durable),
            Request::Cut(session) => self.end(session),
            Request::Crash => {
                self.network.crash();
                let open =
                    std::mem::take(&mut self.connections).into_values().filter_map(|it| it.socket);
                for socket in open.chain(std::mem::take(&mut self.ending).into_keys()) {
                    self.network.close(socket);
                }
            }
            request => self.write(&request),
        }
    }

    fn poll(&mut self, wait: Duration, _wanted: &[ConsumerId], out: &mut Vec<Observation>) {
        self.dial(out);
        let wait = if self.unsent.is_empty() { wait } else { Duration::ZERO };
        out.append(&mut self.unsent);
        let mut events = Vec::new();
        self.network.poll(wait, &mut events);
        for event in events {
            let (SocketEvent::Data(socket, _) | SocketEvent::Closed(socket)) = event;
            let owner = self.connections.iter_mut().find(|(_, it)| it.socket == Some(socket));
            match (event, owner) {
                (SocketEvent::Data(_, bytes), Some((&session, _))) => {
                    self.read(session, &bytes, out)
                }
                (SocketEvent::Closed(_), Some((&session, connection))) => {
                    connection.socket = None;
                    let breakage = connection.blame(None, "it closed the connection".to_owned());
                    self.broke(session, breakage, out);
                }
                (SocketEvent::Closed(_), None) => drop(self.ending.remove(&socket)),
                (SocketEvent::Data(..), None) => {}
            }
        }
        let now = self.network.now();
        for (socket, _) in self.ending.extract_if(.., |_, deadline| *deadline <= now) {
            self.network.close(socket);
        }
    }

    fn now(&self) -> Duration {
        self.network.now()
    }

    fn cuts_noticed(&self) -> bool {
        self.ending.is_empty()
    }
}
