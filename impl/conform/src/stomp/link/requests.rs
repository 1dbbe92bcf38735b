//! Each request as STOMP frames, in the broker's dialect.

use refmq_terms::{
    AckMode, ConsumerId, Destination, OpId, SessionId, TxId,
    history::{Ack, Subscribe},
    options::{self, Property},
};
use refmq_wire::stomp::{FrameWriter, Version};

use super::{Connection, Names, StompLink};
use crate::{
    capabilities, label,
    stomp::{Profile, profile::filled},
    target::{Breakage, Observation, Request, Tag},
};

type Headers<'a> = Vec<(&'a str, String)>;

/// Writes the frames of one request.
struct Frames<'a> {
    connection: &'a mut Connection,
    profile: &'a Profile,
    names: &'a Names<'a>,
    /// The broker's clock, as near as it is known. This machine's own may be set otherwise.
    broker_time_ms: u64,
    version: Version,
    bytes: Vec<u8>,
}

impl StompLink<'_> {
    pub(super) fn write(&mut self, request: &Request) {
        let Some((session, op)) = self.sender(request) else { return };
        let Some(connection) = self.connections.get_mut(&session) else { return };
        if let Request::Subscribe(subscribe) = request
            && subscribe.options.as_ref().is_some_and(|options| options.temporary)
        {
            self.names.add_temporary(&subscribe.from);
            if self
                .target
                .profile
                .names
                .temporary
                .as_ref()
                .is_some_and(|it| it.implicit_subscription)
            {
                connection
                    .subscriptions
                    .insert(self.names.own_temporary(&subscribe.from), subscribe.consumer);
                return self.unsent.push(Observation::Ok(subscribe.op));
            }
        }
        // A deadline by this machine's clock could pass early or late, through no fault of the broker's.
        if let Request::Send(send, _) = request
            && send.headers.as_ref().is_some_and(|headers| headers.ttl_ms > Some(0))
            && self.broker_time.is_none()
            && self.target.profile.expires_by_deadline()
        {
            self.end(session);
            let reason = "no message has told the broker's clock".to_owned();
            return self.unsent.push(Observation::Broken(session, Breakage::Lost(reason)));
        }
        match op {
            Some(op) => drop(connection.unanswered.insert(op, request.feature())),
            None => connection.unconfirmed = connection.unconfirmed.max(request.feature()),
        }
        let (profile, version) = (&self.target.profile, self.target.version);
        let broker_time_ms = self.broker_time.map_or(0, |(stamp_ms, seen)| {
            stamp_ms.saturating_add((self.network.now() - seen).as_millis() as u64)
        });
        let (names, bytes) = (&self.names, Vec::new());
        let mut frames = Frames { connection, profile, names, broker_time_ms, version, bytes };
        frames.request(request, op);
        let Frames { connection, mut bytes, .. } = frames;
        match (&mut connection.opening, connection.socket) {
            (Some(opening), _) => opening.queued.append(&mut bytes),
            (None, Some(socket)) => self.network.write(socket, &bytes),
            (None, None) => {}
        }
    }

    fn sender(&self, request: &Request) -> Option<(SessionId, Option<OpId>)> {
        let session_of = |consumer| {
            let owns = |connection: &Connection| connection.subscription_id(consumer).is_some();
            self.connections.iter().find_map(|(&session, it)| owns(it).then_some(session))
        };
        Some(match request {
            Request::Subscribe(it) => (it.session, Some(it.op)),
            Request::Send(it, _) => (it.session, it.op),
            Request::Ack(it, _) | Request::Nack(it, _) => (session_of(it.consumer)?, it.op),
            Request::Commit(it) | Request::Rollback(it) => (it.session, Some(it.op)),
            Request::CloseConsumer(it) => (session_of(it.consumer)?, Some(it.op)),
            Request::Unsubscribe(it, _) => (it.session, Some(it.op)),
            Request::Close(it) => (it.session, Some(it.op)),
            Request::Configure(_)
            | Request::Open(..)
            | Request::Recover(_)
            | Request::Cut(_)
            | Request::Crash => {
                return None;
            }
        })
    }
}

impl Connection {
    fn subscription_id(&self, consumer: ConsumerId) -> Option<&String> {
        self.subscriptions.iter().find_map(|(id, &it)| (it == consumer).then_some(id))
    }
}

impl<'a> Frames<'a> {
    fn frame(&mut self, command: &str, headers: &Headers, op: Option<OpId>, body: Option<&[u8]>) {
        let frame = FrameWriter::new(&mut self.bytes, self.version, command);
        let frame = headers.iter().fold(frame, |frame, (name, value)| frame.header(name, value));
        let frame = frame.optional("receipt", op.map(|op| op.to_string()).as_deref());
        match body {
            Some(body) => frame.sized_body(body),
            None => frame.end(),
        }
    }

    fn request(&mut self, request: &'a Request, op: Option<OpId>) {
        let mut body = None;
        let (command, headers) = match request {
            Request::Subscribe(subscribe) => ("SUBSCRIBE", self.subscribe(subscribe)),
            Request::Send(send, content) => {
                let mut headers = self.names.headers(&send.to);
                headers.extend(filled(&self.profile.persistent, "").filter(|_| send.persistent));
                headers.push((label::PROPERTY, content.label.clone()));
                headers.extend(self.transaction(send.tx));
                headers.extend(send.headers.iter().flat_map(|given| self.message_options(given)));
                if content.invalid {
                    headers.push(("transaction", "never-begun".to_owned()));
                    self.connection.invalid.extend(op);
                }
                body = Some(&content.body[..]);
                ("SEND", headers)
            }
            Request::Ack(ack, tag) => ("ACK", self.ack(ack, tag)),
            Request::Nack(nack, tag) => ("NACK", self.ack(nack, tag)),
            Request::Commit(end) => ("COMMIT", self.end_transaction(end.tx)),
            Request::Rollback(end) => ("ABORT", self.end_transaction(end.tx)),
            Request::CloseConsumer(close) => {
                let id = self.connection.subscription_id(close.consumer).cloned();
                ("UNSUBSCRIBE", vec![("id", id.unwrap_or_default())])
            }
            Request::Unsubscribe(_, topic) => ("UNSUBSCRIBE", self.delete_durable(topic)),
            Request::Close(_) => {
                self.connection.disconnect = op;
                ("DISCONNECT", Vec::new())
            }
            Request::Configure(_)
            | Request::Open(..)
            | Request::Recover(_)
            | Request::Cut(_)
            | Request::Crash => return,
        };
        self.frame(command, &headers, op, body);
    }

    fn subscribe(&mut self, subscribe: &Subscribe) -> Headers<'a> {
        let mut headers = match subscribe.durable {
            Some(_) => self.durable(),
            None => vec![("id", subscribe.consumer.to_string())],
        };
        self.connection.subscriptions.insert(headers[0].1.clone(), subscribe.consumer);
        headers.extend(self.names.headers(&subscribe.from));
        let mode = match subscribe.ack {
            AckMode::Individual => "client-individual",
            AckMode::Cumulative => "client",
            _ => "auto",
        };
        headers.push(("ack", mode.to_owned()));
        let prefetch = subscribe.prefetch.map(|count| count.max(1).to_string());
        headers.extend(self.profile.prefetch.as_deref().zip(prefetch));
        let options =
            subscribe.options.iter().flat_map(|options| capabilities::of_consumer(options));
        headers.extend(options.flat_map(|(extra, value)| self.profile.option(extra, &value, "")));
        headers
    }

    fn message_options(&self, given: &'a options::Headers) -> Headers<'a> {
        let deadline =
            self.broker_time_ms.saturating_add(given.ttl_ms.unwrap_or_default()).to_string();
        let options = (capabilities::of_message(given).into_iter())
            .flat_map(|(extra, value)| self.profile.option(extra, &value, &deadline));
        let reply_to =
            given.reply_to.iter().map(|queue| ("reply-to", self.names.own_temporary(queue)));
        let properties = given.properties.iter().map(|(name, value)| {
            let text = match value {
                Property::Boolean(value) => value.to_string(),
                Property::Number(value) => value.to_string(),
                Property::Text(value) => value.clone(),
            };
            (name.as_str(), text)
        });
        options.chain(reply_to).chain(properties).collect()
    }

    /// The headers that name this connection's durable subscription, `id` first.
    fn durable(&self) -> Headers<'a> {
        let name = self.connection.durable.clone().unwrap_or_default();
        let mut headers = vec![("id", name.clone())];
        headers.extend(self.profile.durable.iter().flat_map(|how| filled(&how.subscribe, &name)));
        headers
    }

    fn delete_durable(&mut self, topic: &Destination) -> Headers<'a> {
        if self.profile.durable.as_ref().is_some_and(|how| how.delete_while_attached) {
            let mut headers = self.durable();
            headers.extend(self.names.headers(topic));
            headers.push(("ack", "client-individual".to_owned()));
            self.frame("SUBSCRIBE", &headers, None, None);
            self.connection.deleting = true;
        }
        self.durable()
    }

    fn ack(&mut self, ack: &Ack, tag: &Tag) -> Headers<'a> {
        let mut headers = match self.connection.subscription_id(ack.consumer) {
            Some(id) if self.version != Version::V1_2 => {
                vec![("message-id", tag.0.clone()), ("subscription", id.clone())]
            }
            _ => vec![("id", tag.0.clone())],
        };
        headers.extend(self.transaction(ack.tx));
        headers
    }

    /// The header that names a transaction, which its first use begins under a new name.
    fn transaction(&mut self, tx: Option<TxId>) -> Option<(&'a str, String)> {
        let tx = tx?;
        if let Some(name) = self.connection.transactions.get(&tx) {
            return Some(("transaction", name.clone()));
        }
        self.connection.transactions_begun += 1;
        let header = ("transaction", format!("tx{}", self.connection.transactions_begun));
        self.connection.transactions.insert(tx, header.1.clone());
        self.frame("BEGIN", &vec![header.clone()], None, None);
        Some(header)
    }

    fn end_transaction(&mut self, tx: TxId) -> Headers<'a> {
        let header = self.transaction(Some(tx));
        self.connection.transactions.remove(&tx);
        header.into_iter().collect()
    }
}
