//! Connections and their sessions, from opening to closing.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use refmq_terms::{ConnectionId, ConsumerId, OpId, SessionId, TxId, stored::BatchId};

use crate::{
    AddressBuf, ConnectOptions, Core, Event, OnRefusal, Refusal, Seen, flow::Parking,
    limits::within, outbox::Outbox, transaction::Transaction,
};

pub(crate) struct Connection {
    pub(crate) client_id: Option<Arc<str>>,
    /// The groups of its user.
    pub(crate) groups: Vec<String>,
    pub(crate) temporaries: BTreeSet<AddressBuf>,
    pub(crate) on_refusal: OnRefusal,
    /// A connection that has ended stays until its last event has gone out.
    pub(crate) ended: bool,
    pub(crate) sessions: BTreeMap<SessionId, Session>,
    /// The last batch that any of its requests relied on. Answers wait for it.
    pub(crate) gate: BatchId,
    pub(crate) outbox: Outbox,
    /// The consumers that wait for room in the outbox, in the order of their turns.
    pub(crate) starved: VecDeque<ConsumerId>,
    pub(crate) parking: Parking,
}

impl Connection {
    /// Whether its client has hung up, and it keeps messages, memory or a client id from others.
    pub(crate) fn is_abandoned(&self) -> bool {
        let is_busy = |it: &Session| !it.consumers.is_empty() || !it.transactions.is_empty();
        self.parking.has_hung_up
            && (self.client_id.is_some() || self.sessions.values().any(is_busy))
    }
}

#[derive(Default)]
pub(crate) struct Session {
    /// Its open consumers, and the closed ones that still hold messages.
    pub(crate) consumers: BTreeSet<ConsumerId>,
    pub(crate) transactions: BTreeMap<TxId, Transaction>,
}

/// A session, with the connection that its id belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SessionKey(pub(crate) ConnectionId, pub(crate) SessionId);

impl Core {
    pub(crate) fn connection_mut(&mut self, id: ConnectionId) -> &mut Connection {
        self.connections.get_mut(&id).expect("the connection is present")
    }

    pub(crate) fn session(&self, key: SessionKey) -> Result<&Session, Refusal> {
        self.connections[&key.0].sessions.get(&key.1).ok_or(Refusal::UnknownSession)
    }

    pub(crate) fn session_mut(&mut self, key: SessionKey) -> Result<&mut Session, Refusal> {
        self.connection_mut(key.0).sessions.get_mut(&key.1).ok_or(Refusal::UnknownSession)
    }

    pub(crate) fn connect(&mut self, id: ConnectionId, op: Option<OpId>, options: ConnectOptions) {
        let connection = Connection {
            client_id: None,
            on_refusal: options.on_refusal,
            ended: false,
            sessions: BTreeMap::new(),
            gate: BatchId(0),
            outbox: Outbox::new(options.output_window_bytes),
            starved: VecDeque::new(),
            parking: Parking::default(),
            groups: Vec::new(),
            temporaries: BTreeSet::new(),
        };
        assert!(self.connections.insert(id, connection).is_none(), "connection {id} is present");
        let outcome = self.authenticate(&options.credentials).and_then(|groups| {
            self.connection_mut(id).groups = groups;
            options.client_id.map_or(Ok(()), |name| self.claim_client_id(id, name))
        });
        if outcome.is_err() {
            self.end_connection(id, Seen::Unknown);
        }
        self.answer(id, op, outcome);
    }

    fn claim_client_id(&mut self, id: ConnectionId, client_id: Arc<str>) -> Result<(), Refusal> {
        within!(self.settings.limits, name_size_max_bytes, client_id.len())?;
        if !self.client_ids.insert(client_id.clone()) {
            return Err(Refusal::ClientIdInUse(client_id));
        }
        self.connection_mut(id).client_id = Some(client_id);
        Ok(())
    }

    /// Reports a request's outcome, and the connection's end if the request ended it.
    pub(crate) fn answer(
        &mut self,
        id: ConnectionId,
        op: Option<OpId>,
        outcome: Result<(), Refusal>,
    ) {
        let Connection { gate, ended, .. } = self.connections[&id];
        match (outcome, op) {
            (Err(refusal), _) => self.post(id, gate, Event::Refused(op, refusal)),
            (Ok(()), Some(op)) => self.post(id, gate, Event::Done(op)),
            (Ok(()), None) => {}
        }
        if ended {
            self.post(id, gate, Event::Closed(None));
        }
    }

    pub(crate) fn open_session(&mut self, key: SessionKey) -> Result<(), Refusal> {
        if self.session(key).is_ok() {
            return Err(Refusal::IdInUse);
        }
        within!(self.settings.limits, sessions_max, self.connections[&key.0].sessions.len() + 1)?;
        self.connection_mut(key.0).sessions.insert(key.1, Session::default());
        Ok(())
    }

    pub(crate) fn close_session(&mut self, key: SessionKey, seen: Seen) -> Result<(), Refusal> {
        for consumer in self.session(key)?.consumers.clone() {
            self.close_consumer(consumer, seen);
        }
        while let Some(&transaction) = self.session(key)?.transactions.keys().next() {
            self.rollback(key, transaction)?;
        }
        for consumer in self.session(key)?.consumers.clone() {
            self.give_back(consumer, |_| true);
        }
        self.connection_mut(key.0).sessions.remove(&key.1);
        Ok(())
    }

    /// Undoes all that a connection has open. Its waiting requests never take effect.
    pub(crate) fn end_connection(&mut self, id: ConnectionId, seen: Seen) {
        let connection = self.connection_mut(id);
        connection.ended = true;
        connection.parking = Parking::default();
        if let Some(client_id) = connection.client_id.take() {
            self.client_ids.remove(&client_id);
        }
        while let Some(&session) = self.connections[&id].sessions.keys().next() {
            self.close_session(SessionKey(id, session), seen).expect("the session is open");
        }
        while let Some(address) = self.connections[&id].temporaries.first().cloned() {
            self.delete_temporary(id, &address).expect("only its own connection used it");
        }
        self.flow.forget(id);
    }

    pub(crate) fn hang_up(&mut self, id: ConnectionId) {
        self.connections.entry(id).and_modify(|open| open.parking.has_hung_up = true);
    }

    pub(crate) fn lose(&mut self, id: ConnectionId) {
        if self.connections.contains_key(&id) {
            self.end_connection(id, Seen::Unknown);
            self.connections.remove(&id);
        }
    }
}
