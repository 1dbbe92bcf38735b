//! The core's state, and the way from an input to the code that handles it.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use refmq_terms::{
    AckMode, ConnectionId, ConsumerId, OpId,
    stored::{BatchId, Recovered, StoreEvent},
};
use rustc_hash::FxHashMap;

use crate::{
    AddressBuf, Effect, Halt, Input, Message, OnRefusal, Refusal, Request, Seen, Settings,
    StartError,
    backlog::BacklogKey,
    bodies::Bodies,
    connection::{Connection, SessionKey},
    consumer::Consumer,
    destinations::Purges,
    flow::Flow,
    ledger::Ledger,
    registry::Backlogs,
    routing::{Forwarder, forwarders},
};

/// The space that messages take, each with 128 bytes of overhead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// What counts towards `memoryUsage`.
    pub memory_bytes: u64,
    /// What counts towards `storeUsage`: the unconsumed messages in the store.
    pub store_bytes: u64,
    /// What counts towards `tempUsage`.
    pub temp_bytes: u64,
}

/// The broker, as a state machine. See the [crate's documentation](crate).
pub struct Core {
    pub(crate) settings: Settings,
    pub(crate) forwarders: Vec<Forwarder>,
    pub(crate) id_prefix: String,
    pub(crate) now: Duration,
    halted: bool,
    pub(crate) effects: VecDeque<Effect>,
    /// Never iterated.
    pub(crate) connections: FxHashMap<ConnectionId, Connection>,
    /// Never iterated.
    pub(crate) consumers: FxHashMap<ConsumerId, Consumer>,
    pub(crate) client_ids: BTreeSet<Arc<str>>,
    pub(crate) backlogs: Backlogs,
    /// The owner of each temporary destination.
    pub(crate) temporaries: BTreeMap<AddressBuf, ConnectionId>,
    /// Under authorization, the topics that have been created, and when each was last used.
    pub(crate) known_topics: BTreeMap<Box<str>, Duration>,
    pub(crate) purges: Purges,
    pub(crate) bodies: Bodies,
    pub(crate) ledger: Ledger,
    pub(crate) flow: Flow,
    /// The backlogs that await dispatch. Empty between inputs.
    pub(crate) touched: VecDeque<BacklogKey>,
    /// The consumers that may return to more of their backlogs. Empty between inputs.
    pub(crate) waking: VecDeque<ConsumerId>,
    /// The new browsers that have no queue. Empty between inputs.
    pub(crate) empty_browses: Vec<ConsumerId>,
    /// When each backlog next has a message to expire or to bring back.
    pub(crate) alarms: BTreeSet<(Duration, BacklogKey)>,
    /// The backlogs whose expiries wait for the store to catch up.
    pub(crate) awaiting_sync: BTreeSet<BacklogKey>,
    /// The consumers whose pull ends as soon as no entry is left for them.
    pub(crate) expired_pulls: Vec<ConsumerId>,
    /// The connections with events that wait for a sync.
    pub(crate) holding: Vec<ConnectionId>,
    pub(crate) pull_deadlines: BTreeSet<(Duration, ConsumerId)>,
    /// How many messages consumers have been given to hold.
    pub(crate) turns: u64,
    pub(crate) entry_count: usize,
    pub(crate) tap_count: usize,
}

impl Core {
    /// A core that goes on from what a store holds. It may have effects at once.
    ///
    /// # Errors
    /// If the definition of a stored queue or subscription, or a selector in the settings, cannot
    /// be read.
    pub fn new(recovered: Recovered, settings: impl Into<Settings>) -> Result<Self, StartError> {
        let settings = settings.into();
        let mut core = Self {
            forwarders: forwarders(&settings)?,
            id_prefix: format!("refmq-{:012x}-", recovered.store.0 % (1 << 48)),
            temporaries: BTreeMap::new(),
            known_topics: BTreeMap::new(),
            purges: Purges::default(),
            waking: VecDeque::new(),
            empty_browses: Vec::new(),
            alarms: BTreeSet::new(),
            awaiting_sync: BTreeSet::new(),
            expired_pulls: Vec::new(),
            now: Duration::ZERO,
            halted: false,
            effects: VecDeque::new(),
            connections: FxHashMap::default(),
            consumers: FxHashMap::default(),
            client_ids: BTreeSet::new(),
            backlogs: Backlogs::default(),
            bodies: Bodies::new(&settings),
            ledger: Ledger::new(&recovered),
            flow: Flow::default(),
            touched: VecDeque::new(),
            holding: Vec::new(),
            pull_deadlines: BTreeSet::new(),
            turns: 0,
            entry_count: 0,
            tap_count: 0,
            settings,
        };
        core.recover(recovered.backlogs)?;
        core.finish_input();
        Ok(core)
    }

    /// Takes one input. `now` is the clock by which messages expire. All its writes form one batch.
    ///
    /// # Panics
    /// If a present connection connects again, or the store syncs a batch that it was not given.
    pub fn handle(&mut self, input: Input, now: Duration) {
        if self.halted {
            return;
        }
        self.now = self.now.max(now);
        match input {
            Input::Connect { connection, op, options } => self.connect(connection, op, options),
            Input::Request { connection, op, request } => self.request(connection, op, request),
            Input::Written { connection, unwritten_bytes } => {
                self.written(connection, unwritten_bytes);
            }
            Input::Lost(connection) => self.lose(connection),
            Input::HungUp(connection) => self.hang_up(connection),
            Input::Store(event) => {
                if let Err(halt) = self.hear_store(event) {
                    self.halted = true;
                    return self.effects.push_back(Effect::Halt(halt));
                }
            }
            Input::Tick => {
                self.expire_pulls();
                self.ring_alarms();
                self.purge();
                self.review_waiting();
            }
        }
        self.finish_input();
    }

    /// The next thing for the caller to do.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// When the core next needs [`Input::Tick`].
    pub fn next_deadline(&self) -> Option<Duration> {
        let pull = self.pull_deadlines.first().map(|&(deadline, _)| deadline);
        let alarm = self.alarms.first().map(|&(at, _)| at);
        let all = [pull, alarm, self.flow.deadline(), self.purge_deadline()];
        all.into_iter().flatten().min().filter(|_| !self.halted)
    }

    /// The space that messages take now.
    pub fn usage(&self) -> Usage {
        let Bodies { stored_bytes: store_bytes, spilled_bytes: temp_bytes, .. } = self.bodies;
        Usage { memory_bytes: self.bodies.memory_bytes(), store_bytes, temp_bytes }
    }

    /// Followed by a message's sequence, this is its `JMSMessageID`.
    pub fn id_prefix(&self) -> &str {
        &self.id_prefix
    }

    fn finish_input(&mut self) {
        self.dispatch_touched(BatchId(0));
        self.retry_waiting();
        self.effects.extend(self.ledger.seal().map(Effect::Write));
        while let Some(spill) = self.bodies.spills.pop_front() {
            self.effects.push_back(Effect::Spill(spill));
        }
        while let Some(message) = self.bodies.next_wanted(self.ledger.loadable_below()) {
            self.effects.push_back(Effect::Load(message));
        }
    }

    fn hear_store(&mut self, event: StoreEvent) -> Result<(), Halt> {
        match event {
            StoreEvent::Durable(batch) => {
                self.ledger.synced(batch);
                self.release_held();
                while let Some(key) = self.awaiting_sync.pop_first() {
                    if self.backlogs.contains(key) {
                        self.touch(key);
                    }
                }
                self.flow.changed = true;
            }
            StoreEvent::Loaded { message, payload } => {
                let loaded = Message::decode(payload).map_err(|e| Halt::Unreadable(message, e))?;
                self.bodies.loaded(message, loaded);
            }
            StoreEvent::Failed(reason) => return Err(Halt::StoreFailed(reason)),
            StoreEvent::Deposed => return Err(Halt::Deposed),
        }
        Ok(())
    }

    /// Carries out a request, unless it is already refused; answers it; and then dispatches.
    pub(crate) fn conclude(
        &mut self,
        id: ConnectionId,
        op: Option<OpId>,
        request: Request,
        refusal: Option<Refusal>,
    ) {
        // Earlier work, such as dispatch to others, is none of this request's business.
        self.ledger.take_reliance();
        let is_commit = matches!(request, Request::Commit { .. });
        let is_begin = matches!(request, Request::Begin { .. });
        let part_of = request.transaction().filter(|_| !is_begin);
        let outcome = refusal.map_or_else(|| self.execute(id, request), Err);
        if outcome.is_err() {
            if self.connections[&id].on_refusal == OnRefusal::Close {
                self.end_connection(id, Seen::Unknown);
            } else if let Some((session, transaction)) = part_of {
                self.spoil(SessionKey(id, session), transaction, is_commit);
            }
        }
        let gate = self.ledger.take_reliance();
        let connection = self.connection_mut(id);
        connection.gate = connection.gate.max(gate);
        self.answer(id, op, outcome);
        self.dispatch_touched(gate);
    }

    fn execute(&mut self, id: ConnectionId, request: Request) -> Result<(), Refusal> {
        let key = |session| SessionKey(id, session);
        match request {
            Request::OpenSession(session) => self.open_session(key(session))?,
            Request::CloseSession(session) => self.close_session(key(session), Seen::AsReported)?,
            Request::Disconnect(seen) => self.end_connection(id, seen),
            Request::Subscribe(subscribe) => self.subscribe(id, &subscribe)?,
            Request::CloseConsumer { consumer, seen } => {
                self.open_consumer(id, consumer)?;
                self.close_consumer(consumer, seen);
            }
            Request::Unsubscribe(name) => self.unsubscribe(id, &name)?,
            Request::Send { transaction: None, message, .. } => self.publish(&message, Some(id)),
            Request::CreateTemporary(address) => self.create_temporary(id, address)?,
            Request::DeleteTemporary(address) => self.delete_temporary(id, &address)?,
            Request::Send { session, transaction: Some(transaction), message } => {
                self.stage(key(session), transaction, message)?;
            }
            Request::Pull { consumer, timeout } => self.pull(id, consumer, timeout)?,
            Request::Receive { consumer, message } => self.receive(id, consumer, message)?,
            Request::Ack(ack) => self.ack(id, &ack)?,
            Request::Recover(session) => {
                let modes = [AckMode::Client, AckMode::Individual, AckMode::Cumulative];
                self.recall(key(session), &modes)?;
            }
            Request::Begin { session, transaction } => self.begin(key(session), transaction)?,
            Request::Commit { session, transaction } => self.commit(key(session), transaction)?,
            Request::Rollback { session, transaction } => {
                self.rollback(key(session), transaction)?;
            }
        }
        Ok(())
    }
}
