//! Each request as the core's inputs.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use refmq_core::{
    self as core, Address, ConnectOptions, Cover, Field, Head, Input, Message, MessageBuilder,
    Seen, Value, Verdict,
};
use refmq_selector::Selector;
use refmq_terms::{
    AckMode, ConnectionId, Destination, OpId, SessionId, TxId,
    history::{Ack, Send, Subscribe},
    options::{DEFAULT_PRIORITY, Property},
    stored::Sequence,
};

use super::{Consumer, Incarnation};
use crate::target::{Observation, Request, Tag};

const DEFAULT_PREFETCH: u32 = 1000;
/// A transaction that no scenario begins.
const NEVER_BEGUN: TxId = TxId(u64::MAX);

impl Incarnation {
    pub(super) fn queue(&mut self, session: SessionId, op: Option<OpId>, request: core::Request) {
        let connection = ConnectionId(session.0);
        self.inputs.push_back((session, Input::Request { connection, op, request }));
    }

    /// Begins the transaction, if this is its first use.
    fn within(&mut self, session: SessionId, tx: Option<TxId>) -> Option<TxId> {
        let transaction = tx?;
        if self.sessions.get_mut(&session)?.insert(transaction) {
            self.queue(session, None, core::Request::Begin { session, transaction });
        }
        tx
    }

    fn end_transaction(&mut self, session: SessionId, tx: TxId) {
        self.within(session, Some(tx));
        self.sessions.get_mut(&session).map(|open| open.remove(&tx));
    }

    pub(super) fn ask(&mut self, request: Request, now: Duration) {
        let feature = request.feature();
        let Some((session, op, request)) = self.translate(request, now) else { return };
        self.features.extend(op.zip(feature));
        self.queue(session, op, request);
    }

    fn translate(
        &mut self,
        request: Request,
        now: Duration,
    ) -> Option<(SessionId, Option<OpId>, core::Request)> {
        Some(match request {
            Request::Open(open, durable) => {
                let connection = ConnectionId(open.session.0);
                let options =
                    ConnectOptions { client_id: durable.map(Into::into), ..Default::default() };
                self.inputs
                    .push_back((open.session, Input::Connect { connection, op: None, options }));
                self.sessions.insert(open.session, BTreeSet::new());
                (open.session, None, core::Request::OpenSession(open.session))
            }
            Request::Subscribe(subscribe) => {
                (subscribe.session, Some(subscribe.op), self.subscribe(subscribe)?)
            }
            Request::Send(send, content) => {
                let message = self.message(&send, &content.body, now);
                let session = send.session;
                let transaction =
                    self.within(session, send.tx).or(content.invalid.then_some(NEVER_BEGUN));
                (session, send.op, core::Request::Send { session, transaction, message })
            }
            Request::Ack(ack, tag) => self.ack(&ack, &tag, Verdict::Consume)?,
            Request::Nack(nack, tag) => self.ack(&nack, &tag, Verdict::Reject)?,
            Request::Commit(end) => {
                let (session, transaction) = (end.session, end.tx);
                self.end_transaction(session, transaction);
                (session, Some(end.op), core::Request::Commit { session, transaction })
            }
            Request::Rollback(end) => {
                let (session, transaction) = (end.session, end.tx);
                self.end_transaction(session, transaction);
                (session, Some(end.op), core::Request::Rollback { session, transaction })
            }
            Request::Recover(recover) => {
                (recover.session, Some(recover.op), core::Request::Recover(recover.session))
            }
            Request::CloseConsumer(close) => {
                let (consumer, seen) = (close.consumer, Seen::AsReported);
                let session = self.consumers.get(&consumer)?.session;
                (session, Some(close.op), core::Request::CloseConsumer { consumer, seen })
            }
            Request::Unsubscribe(unsubscribe, _) => {
                let request = core::Request::Unsubscribe(unsubscribe.durable.into());
                (unsubscribe.session, Some(unsubscribe.op), request)
            }
            Request::Close(close) => {
                (close.session, Some(close.op), core::Request::Disconnect(Seen::AsReported))
            }
            Request::Configure(_) | Request::Cut(_) | Request::Crash => return None,
        })
    }

    fn ack(
        &mut self,
        ack: &Ack,
        tag: &Tag,
        verdict: Verdict,
    ) -> Option<(SessionId, Option<OpId>, core::Request)> {
        let &Consumer { session, mode, .. } = self.consumers.get(&ack.consumer)?;
        let cover = match mode {
            AckMode::Client => Cover::Session,
            _ => Cover::Message { consumer: ack.consumer, message: Sequence(tag.0.parse().ok()?) },
        };
        let transaction = self.within(session, ack.tx);
        Some((
            session,
            ack.op,
            core::Request::Ack(core::Ack { session, cover, verdict, transaction }),
        ))
    }

    fn address<'a>(&self, destination: &'a Destination) -> Address<'a> {
        match self.temporary.contains(destination) {
            true => Address::TemporaryQueue(&destination.name),
            false => destination.into(),
        }
    }

    fn message(&self, send: &Send, body: &[u8], now: Duration) -> Message {
        let given = send.headers.as_deref().cloned().unwrap_or_default();
        let deadline = |ttl_ms: u64| ttl_ms.saturating_add(now.as_millis() as u64);
        let head = Head {
            persistent: send.persistent,
            priority: given.priority.unwrap_or(DEFAULT_PRIORITY),
            expires_ms: given.ttl_ms.filter(|&ttl_ms| ttl_ms > 0).map_or(0, deadline),
            ..Head::new(self.address(&send.to))
        };
        let group = given.group.iter().map(|group| Field::Group(group, 0));
        let reply_to = given.reply_to.iter().map(|queue| Field::ReplyTo(self.address(queue)));
        let properties = given.properties.iter().map(|(name, value)| {
            let value = match value {
                Property::Boolean(value) => Value::Boolean(*value),
                Property::Number(value) => Value::Long(*value),
                Property::Text(value) => Value::Text(value),
            };
            Field::Property(name, value)
        });
        let mut builder = MessageBuilder::default();
        for field in group.chain(reply_to).chain(properties) {
            builder.field(field);
        }
        builder.build(&head, body)
    }

    fn subscribe(&mut self, subscribe: Subscribe) -> Option<core::Request> {
        let Subscribe { op, session, consumer, ack: mode, .. } = subscribe;
        let options = subscribe.options.map(|options| *options).unwrap_or_default();
        // As in JMS, the client refuses a selector that it cannot read.
        let Ok(selector) = options.selector.as_deref().map(Selector::parse).transpose() else {
            self.observed.push(Observation::Failed(op));
            return None;
        };
        if options.temporary {
            self.temporary.insert(subscribe.from.clone());
            let request = core::Request::CreateTemporary(self.address(&subscribe.from).into());
            self.queue(session, None, request);
        }
        let state = Consumer { session, mode, buffer: VecDeque::new(), browse_ended: false };
        self.consumers.insert(consumer, state);
        Some(core::Request::Subscribe(core::Subscribe {
            durable: subscribe.durable.map(Into::into),
            prefetch: Some(subscribe.prefetch.unwrap_or(DEFAULT_PREFETCH).max(1)),
            selector,
            no_local: options.no_local,
            exclusive: options.exclusive,
            priority: options.priority,
            browser: options.browser,
            ..core::Subscribe::new(session, consumer, self.address(&subscribe.from), mode)
        }))
    }
}
