//! A backlog: the messages that await dispatch from one queue or one topic subscription.
//!
//! Its entries are always in the order of their ranks, so a returned message goes out again ahead
//! of all that came after it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use refmq_terms::{
    ConnectionId, ConsumerId,
    config::{Policy, RedeliveryPolicy},
    stored::{BacklogId, BatchId, Sequence},
};

use crate::{
    AddressBuf, Settings,
    address::DurableName,
    entries::Entries,
    entry::{Entry, Rank},
    format::Definition,
    groups::Groups,
    line::Line,
    selection::Filter,
    settings::{Allowance, Role},
};

/// A backlog's place in the core. It is used again after the backlog has gone.
pub(crate) type BacklogKey = usize;

pub(crate) enum Kind {
    Queue,
    Durable(DurableName),
    /// A non-durable topic subscription, which ends with its one consumer.
    Subscriber(ConnectionId, ConsumerId),
}

pub(crate) struct Backlog {
    pub(crate) kind: Kind,
    /// The queue, or the topics.
    pub(crate) source: AddressBuf,
    /// Which of its topics' messages a subscription takes.
    pub(crate) filter: Filter,
    pub(crate) policy: Policy,
    pub(crate) allowance: Allowance,
    pub(crate) redelivery: Option<RedeliveryPolicy>,
    /// Whether it is a queue whose existence matters even while it is unused.
    pub(crate) is_kept: bool,
    /// Any other queue is declared to the store only with its first persistent message.
    pub(crate) stored_as: Option<BacklogId>,
    pub(crate) entries: Entries,
    /// The entries that wait out a redelivery delay, by its end, each with its expiry.
    pub(crate) delayed: BTreeMap<(Duration, Sequence), (Entry, u64)>,
    /// When entries expire.
    pub(crate) expiries: BTreeSet<(u64, Sequence)>,
    /// Recovered entries from here on may be missing from `expiries`.
    pub(crate) unsurveyed: Option<Rank>,
    /// Its place among the core's alarms.
    pub(crate) alarm: Option<Duration>,
    /// How many of its entries consumers hold.
    pub(crate) held_count: usize,
    /// The footprint of all its entries, dispatched and delayed ones too.
    pub(crate) total_bytes: u64,
    /// The part of that which is only in memory.
    pub(crate) volatile_bytes: u64,
    /// The entries that were added or looked at in this dispatch, and may leave memory after it.
    pub(crate) fresh: Vec<Rank>,
    /// Whether any entry may be out of memory.
    pub(crate) has_paged: bool,
    /// Whether the present request has added an entry.
    pub(crate) appended: bool,
    /// Its deliveries wait for this batch, so that no part of a commit is seen before it is safe.
    pub(crate) gate: BatchId,
    pub(crate) line: Line,
    pub(crate) groups: Groups,
    /// Whether any of its messages may be in a group. Finding out takes a look at each field.
    pub(crate) may_have_groups: bool,
    /// When a consumer last left, took or settled a message, or had none to take.
    pub(crate) progress_at: Duration,
    /// When a consumer last left.
    pub(crate) used_at: Duration,
    /// Whether a producer waits for room in it.
    pub(crate) awaited: bool,
    /// Whether it is listed for dispatch.
    pub(crate) touched: bool,
    /// Whether it has been reported for dropping messages.
    pub(crate) has_dropped: bool,
}

impl Backlog {
    pub(crate) fn new(kind: Kind, source: AddressBuf, settings: &Settings, now: Duration) -> Self {
        let role = match kind {
            Kind::Queue => Role::Queue,
            Kind::Durable(_) => Role::Durable,
            Kind::Subscriber(..) => Role::Subscriber,
        };
        let first = source.get().members().next().expect("an address has a member");
        let policy = settings.policy(first);
        let plugin = settings.config.redelivery.as_ref();
        Self {
            kind,
            filter: Filter::default(),
            policy: policy.clone(),
            allowance: settings.allowance(policy, role, first.is_temporary()),
            redelivery: plugin.and_then(|plugin| plugin.get(&first.into())).copied(),
            is_kept: false,
            stored_as: None,
            entries: Entries::new(policy.prioritized_messages),
            delayed: BTreeMap::new(),
            expiries: BTreeSet::new(),
            unsurveyed: None,
            alarm: None,
            held_count: 0,
            total_bytes: 0,
            volatile_bytes: 0,
            fresh: Vec::new(),
            has_paged: false,
            appended: false,
            gate: BatchId(0),
            line: Line::new(policy),
            groups: Groups::default(),
            may_have_groups: false,
            progress_at: now,
            used_at: now,
            awaited: false,
            touched: false,
            has_dropped: false,
            source,
        }
    }

    /// What the store must know to rebuild it, unless it is not to be stored.
    pub(crate) fn definition(&self) -> Option<Definition<'_>> {
        let source = self.source.get().name();
        match &self.kind {
            _ if !self.allowance.stores => None,
            Kind::Durable(DurableName { client_id, name }) => Some(Definition::Durable {
                topic: source,
                client_id,
                name,
                selector: self.filter.source(),
                no_local: self.filter.no_local,
            }),
            _ => Some(Definition::Queue { name: source }),
        }
    }

    /// Whether it has a consumer, or messages that a session has yet to settle.
    pub(crate) fn is_in_use(&self) -> bool {
        !self.line.is_empty() || self.held_count > 0
    }

    pub(crate) fn has_timers(&self) -> bool {
        !self.expiries.is_empty() || !self.delayed.is_empty() || self.unsurveyed.is_some()
    }

    /// Puts a new or returned entry in its place. It expires at `expires_ms`, unless that is 0.
    pub(crate) fn insert(&mut self, entry: Entry, expires_ms: u64) -> Rank {
        let rank = self.entries.rank(entry.message);
        if expires_ms > 0 && self.policy.expiry_period.is_some() {
            self.expiries.insert((expires_ms, entry.message));
        }
        self.has_paged |= entry.is_out();
        self.entries.insert(entry);
        self.line.offer(rank);
        rank
    }

    /// Takes out an entry that is here.
    pub(crate) fn take(&mut self, rank: Rank, expires_ms: u64) -> Entry {
        if expires_ms > 0 {
            self.expiries.remove(&(expires_ms, rank.message));
        }
        let entry = self.entries.remove(rank).expect("the entry is in its backlog");
        self.has_paged &= !self.entries.is_empty();
        entry
    }
}
