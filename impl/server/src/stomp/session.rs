//! One STOMP connection's names for things, and the core's input for each of its frames.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use refmq_core::{
    Ack, ConnectOptions, Core, Cover, Credentials, Input, MessageBuilder, OnRefusal, Refusal,
    Request, Seen, Verdict,
};
use refmq_terms::{AckMode, ConnectionId, ConsumerId, OpId, SessionId, TxId, stored::Sequence};
use refmq_wire::stomp::{Frame, HeartBeat, Version};
use rustc_hash::FxHashMap;

use super::{
    Fault,
    addresses::Addresses,
    dialect::{self, required},
    fault::{quote, quote_command},
};

/// A STOMP connection is one session of the core.
const SESSION: SessionId = SessionId(0);

/// The shortest interval between heart-beats, in either direction.
const HEART_BEAT_MIN_MS: u64 = 100;

/// What a RECEIPT frame takes beside its id.
const RECEIPT_OVERHEAD_BYTES: usize = 32;

/// What all sessions share.
pub(crate) struct Context {
    /// Followed by a message's sequence, this is its `message-id`.
    pub(super) id_prefix: String,
    incarnation: u64,
    output_window_bytes: usize,
    builder: MessageBuilder,
    ids: u64,
    /// What the last frame asks of the core.
    pub(crate) inputs: VecDeque<Input>,
}

impl Context {
    pub(crate) fn new(id_prefix: &str, incarnation: u64, output_window_bytes: usize) -> Self {
        Self {
            id_prefix: id_prefix.into(),
            incarnation,
            output_window_bytes,
            builder: MessageBuilder::default(),
            ids: 0,
            inputs: VecDeque::new(),
        }
    }

    fn new_id(&mut self) -> u64 {
        self.ids += 1;
        self.ids
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    AwaitingConnect,
    Open,
    /// No further frame is read. The core has yet to say that the connection is closed.
    Ending,
}

pub(super) struct Subscription {
    /// STOMP 1.0 lets a subscription go without.
    pub(super) id: Option<Arc<str>>,
    pub(super) destination: Arc<str>,
    pub(super) is_bare: bool,
    pub(super) takes_acks: bool,
}

/// What to do when the core answers a request.
#[derive(Default)]
pub(super) struct Pending {
    pub(super) receipt: Option<Box<str>>,
    /// A subscription whose last MESSAGE will then have been written.
    pub(super) forget: Option<ConsumerId>,
}

impl Pending {
    pub(super) fn size_bytes(&self) -> usize {
        RECEIPT_OVERHEAD_BYTES + self.receipt.as_deref().map_or(0, str::len)
    }
}

pub(crate) struct Session {
    pub(super) connection: ConnectionId,
    pub(super) phase: Phase,
    pub(crate) version: Version,
    /// The two `heart-beat` headers.
    pub(super) our_beat: HeartBeat,
    their_beat: HeartBeat,
    /// The open subscriptions, by their id or else their destination.
    names: BTreeMap<Arc<str>, ConsumerId>,
    /// Never iterated.
    pub(super) subscriptions: FxHashMap<ConsumerId, Subscription>,
    pub(super) addresses: Addresses,
    transactions: BTreeMap<Arc<str>, TxId>,
    /// Op 0 is CONNECT, which is not here.
    pub(super) pending: BTreeMap<OpId, Pending>,
    pub(crate) pending_bytes: usize,
    ops: u64,
    /// The ERROR to write behind all earlier frames, with its `receipt-id`.
    pub(super) fault: Option<(Fault, Option<Box<str>>)>,
}

impl Session {
    pub(crate) fn new(connection: ConnectionId) -> Self {
        Self {
            connection,
            phase: Phase::AwaitingConnect,
            version: Version::default(),
            our_beat: HeartBeat::default(),
            their_beat: HeartBeat::default(),
            names: BTreeMap::new(),
            subscriptions: FxHashMap::default(),
            transactions: BTreeMap::new(),
            pending: BTreeMap::new(),
            addresses: Addresses::default(),
            pending_bytes: 0,
            ops: 0,
            fault: None,
        }
    }

    pub(crate) fn awaits_connect(&self) -> bool {
        self.phase == Phase::AwaitingConnect
    }

    pub(crate) fn is_ending(&self) -> bool {
        self.phase == Phase::Ending
    }

    /// How often the server must send something.
    pub(crate) fn send_interval(&self) -> Option<Duration> {
        self.our_beat.interval_to(self.their_beat)
    }

    /// How often the client must send something.
    pub(crate) fn receive_interval(&self) -> Option<Duration> {
        self.their_beat.interval_to(self.our_beat)
    }

    /// Stops reading. Returns the input that ends the connection, if the core knows it.
    pub(crate) fn end(&mut self, fault: Option<Fault>, receipt: Option<String>) -> Option<Input> {
        self.fault = fault.map(|fault| (fault, receipt.map(Into::into)));
        let was_open = std::mem::replace(&mut self.phase, Phase::Ending) == Phase::Open;
        let request = Request::Disconnect(Seen::Unknown);
        was_open.then_some(Input::Request { connection: self.connection, op: None, request })
    }

    /// Adds a frame's inputs to the context.
    pub(crate) fn read(
        &mut self,
        frame: &Frame<'_>,
        context: &mut Context,
        core: &Core,
        now: Duration,
    ) -> Result<(), Fault> {
        let command = frame.command();
        match (self.phase, command) {
            (Phase::AwaitingConnect, "CONNECT" | "STOMP") => return self.connect(frame, context),
            (Phase::AwaitingConnect, _) => return Err(Fault::NotConnected(quote_command(command))),
            (_, "SEND") => {}
            _ if self.version == Version::V1_0 || frame.body().trim_ascii().is_empty() => {}
            _ => return Err(Fault::UnexpectedBody),
        }
        let mut pending =
            Pending { receipt: frame.header("receipt").map(Into::into), forget: None };
        let request = match command {
            "SEND" => {
                let now_ms = now.as_millis().try_into().unwrap_or(u64::MAX);
                let message =
                    dialect::message(frame, now_ms, &mut self.addresses, &mut context.builder)?;
                Request::Send { session: SESSION, transaction: self.transaction(frame)?, message }
            }
            "ACK" => self.ack(frame, Verdict::Consume, context, core)?,
            "NACK" if self.version > Version::V1_0 => {
                self.ack(frame, Verdict::Reject, context, core)?
            }
            "SUBSCRIBE" => self.subscribe(frame, ConsumerId(context.new_id()))?,
            "UNSUBSCRIBE" => self.unsubscribe(frame, &mut pending)?,
            "BEGIN" => self.begin(frame, TxId(context.new_id()))?,
            "COMMIT" => Request::Commit { session: SESSION, transaction: self.finish(frame)? },
            "ABORT" => Request::Rollback { session: SESSION, transaction: self.finish(frame)? },
            "DISCONNECT" => {
                self.phase = Phase::Ending;
                Request::Disconnect(Seen::Unknown)
            }
            "CONNECT" | "STOMP" => return Err(Fault::AlreadyConnected),
            _ => return Err(Fault::UnknownCommand(quote_command(command), self.version)),
        };
        let op = (pending.receipt.is_some() || pending.forget.is_some()).then(|| {
            self.pending_bytes += pending.size_bytes();
            self.ops += 1;
            self.pending.insert(OpId(self.ops), pending);
            OpId(self.ops)
        });
        let connection = self.connection;
        while let Some(address) = self.addresses.own_named.pop() {
            let request = Request::CreateTemporary(address);
            context.inputs.push_back(Input::Request { connection, op: None, request });
        }
        context.inputs.push_back(Input::Request { connection, op, request });
        Ok(())
    }

    fn connect(&mut self, frame: &Frame<'_>, context: &mut Context) -> Result<(), Fault> {
        let accepted = frame.header("accept-version");
        self.version = Version::negotiate(accepted.as_deref()).ok_or(Fault::NoCommonVersion)?;
        if let Some(text) = frame.header("heart-beat").filter(|_| self.version > Version::V1_0) {
            self.their_beat = text.parse()?;
            let agreed = |ms: u64| if ms == 0 { 0 } else { ms.max(HEART_BEAT_MIN_MS) };
            let HeartBeat { send_ms, receive_ms } = self.their_beat;
            self.our_beat = HeartBeat { send_ms: agreed(receive_ms), receive_ms: agreed(send_ms) };
        }
        let text = |name| {
            let value = frame.header(name)?;
            Some(Box::<str>::from(if self.version == Version::V1_0 {
                value.trim_matches(' ')
            } else {
                &value
            }))
        };
        let options = ConnectOptions {
            client_id: text("client-id").filter(|id| !id.is_empty()).map(Arc::from),
            credentials: Credentials { user: text("login"), password: text("passcode") },
            on_refusal: OnRefusal::Close,
            output_window_bytes: Some(context.output_window_bytes),
        };
        let connection = self.connection;
        self.addresses.own_prefix =
            format!("{}{}-{connection}-", context.id_prefix, context.incarnation);
        context.inputs.extend([
            Input::Connect { connection, op: Some(OpId(0)), options },
            Input::Request { connection, op: None, request: Request::OpenSession(SESSION) },
        ]);
        self.phase = Phase::Open;
        Ok(())
    }

    /// The header that names a subscription: `id`, or in STOMP 1.0 `destination` instead.
    fn naming_header(&self, frame: &Frame<'_>) -> &'static str {
        let is_anonymous = self.version == Version::V1_0 && frame.header("id").is_none();
        if is_anonymous { "destination" } else { "id" }
    }

    fn subscribe(&mut self, frame: &Frame<'_>, consumer: ConsumerId) -> Result<Request, Fault> {
        let request = dialect::subscription(frame, SESSION, consumer, &mut self.addresses)?;
        let destination: Arc<str> = required(frame, "destination")?.into();
        let header = self.naming_header(frame);
        let name = dialect::new_id(frame, header)?;
        if self.names.contains_key(&name) {
            return Err(Fault::Duplicate("subscription", quote(&name)));
        }
        let subscription = Subscription {
            id: (header == "id").then(|| name.clone()),
            is_bare: request.from.get().name() == &*destination && !request.from.get().is_list(),
            destination,
            takes_acks: request.mode != AckMode::Presettled,
        };
        self.names.insert(name, consumer);
        self.subscriptions.insert(consumer, subscription);
        Ok(Request::Subscribe(request))
    }

    fn unsubscribe(&mut self, frame: &Frame<'_>, pending: &mut Pending) -> Result<Request, Fault> {
        if let Some(name) = dialect::durable_name(frame) {
            return Ok(Request::Unsubscribe(name));
        }
        let header = self.naming_header(frame);
        let name = required(frame, header)?;
        let found = match header {
            "id" => self.names.remove(&*name),
            _ => (self.names.iter())
                .find(|(_, consumer)| *self.subscriptions[consumer].destination == name)
                .map(|(name, _)| name.clone())
                .and_then(|name| self.names.remove(&name)),
        };
        let consumer = found.ok_or_else(|| Fault::Unknown("subscription", quote(&name)))?;
        pending.forget = Some(consumer);
        Ok(Request::CloseConsumer { consumer, seen: Seen::Unknown })
    }

    fn ack(
        &self,
        frame: &Frame<'_>,
        verdict: Verdict,
        context: &Context,
        core: &Core,
    ) -> Result<Request, Fault> {
        let header = if self.version == Version::V1_2 { "id" } else { "message-id" };
        let id = required(frame, header)?;
        let unknown = || Fault::Unknown("unacknowledged message", quote(&id));
        let number = |text: Option<&str>| text.and_then(|t| t.parse().ok()).ok_or_else(unknown);
        let (consumer, message) = if self.version == Version::V1_2 {
            let (consumer, message) = id.split_once('-').unzip();
            (ConsumerId(number(consumer)?), Sequence(number(message)?))
        } else {
            let message = Sequence(number(id.strip_prefix(&context.id_prefix))?);
            let consumer = match frame.header("subscription") {
                Some(name) => (self.names.get(&*name).copied())
                    .ok_or_else(|| Fault::Unknown("subscription", quote(&name)))?,
                None if self.version == Version::V1_1 => {
                    return Err(Fault::MissingHeader("subscription"));
                }
                None => core.holder(self.connection, SESSION, message).ok_or(Refusal::NotHeld)?,
            };
            (consumer, message)
        };
        let (cover, transaction) = (Cover::Message { consumer, message }, self.transaction(frame)?);
        Ok(Request::Ack(Ack { session: SESSION, cover, verdict, transaction }))
    }

    fn begin(&mut self, frame: &Frame<'_>, transaction: TxId) -> Result<Request, Fault> {
        let name = dialect::new_id(frame, "transaction")?;
        if self.transactions.insert(name.clone(), transaction).is_some() {
            return Err(Fault::Duplicate("transaction", quote(&name)));
        }
        Ok(Request::Begin { session: SESSION, transaction })
    }

    /// The transaction that a frame is part of.
    fn transaction(&self, frame: &Frame<'_>) -> Result<Option<TxId>, Fault> {
        let Some(name) = frame.header("transaction") else { return Ok(None) };
        let found = self.transactions.get(&*name).copied();
        found.map(Some).ok_or_else(|| Fault::Unknown("transaction", quote(&name)))
    }

    /// The transaction that a frame ends.
    fn finish(&mut self, frame: &Frame<'_>) -> Result<TxId, Fault> {
        let name = required(frame, "transaction")?;
        self.transactions.remove(&*name).ok_or_else(|| Fault::Unknown("transaction", quote(&name)))
    }
}
