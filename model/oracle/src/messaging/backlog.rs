//! Queues and subscriptions: the places where copies wait.

use refmq_terms::{ConsumerId, Destination, MessageId, SessionId};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::acks::Nack;
use crate::{Line, Rule};

/// A backlog, by the line that first named it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BacklogId(pub Line);

#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    Queue,
    Subscription,
    Durable(String),
}

pub struct Backlog {
    pub kind: Kind,
    pub destination: Destination,
    /// Whether it is known to exist, so that a message sent now is owed to it.
    pub certain: bool,
    /// Whether a consumer overlaps the last request to delete it, and may have made it anew.
    pub contested: bool,
    /// The deleted durable subscription whose name it took.
    pub predecessor: Option<BacklogId>,
    pub unsettled: FxHashSet<MessageId>,
    /// Whether a settled copy may lawfully come again, so that a forgotten one proves nothing.
    pub settled_may_return: bool,
    /// Its consumers that have not begun to end, with their sessions.
    pub consumers: FxHashMap<ConsumerId, SessionId>,
    /// Where its newest consumer was confirmed.
    pub attached: Option<Line>,
    pub departures: Departures,
    /// The epoch of the first ack that was confirmed on it.
    pub first_ack_epoch: Option<u32>,
    pub nacks: Vec<Nack>,
    /// Rules whose situation has arisen, but which only a drain puts to the test.
    pub awaiting_drain: SmallVec<[(Rule, u64); 4]>,
}

/// What is known of consumers that left, and may have taken unseen messages with them for a while.
#[derive(Default)]
pub struct Departures {
    /// Sessions that ended a consumer here, and have not finished themselves.
    pub lingering: FxHashSet<SessionId>,
    /// Where the last such session was confirmed closed.
    pub last_close: Option<Line>,
    /// Whether messages went back at a time that the history cannot bound.
    pub unbounded: bool,
    /// Whether one of the consumers consumed messages by their dispatch.
    pub presettled: bool,
}

impl Departures {
    /// Whether a message sent on this line may have been with a consumer that left.
    pub fn may_have_taken(&self, sent: Line) -> bool {
        self.unbounded || !self.lingering.is_empty() || self.last_close > Some(sent)
    }
}

impl Backlog {
    pub fn await_drain(&mut self, rule: Rule) {
        match self.awaiting_drain.iter_mut().find(|(awaited, _)| *awaited == rule) {
            Some((_, times)) => *times += 1,
            None => self.awaiting_drain.push((rule, 1)),
        }
    }

    pub fn is_durable(&self) -> bool {
        matches!(self.kind, Kind::Durable(_))
    }
}

#[derive(Default)]
pub struct Backlogs {
    by_id: FxHashMap<BacklogId, Backlog>,
    /// A queue's one backlog, or a topic's subscriptions from the oldest.
    by_destination: FxHashMap<Destination, Vec<BacklogId>>,
    /// The newest durable subscription of each name, which may have been deleted.
    durables: FxHashMap<String, BacklogId>,
    /// The topics on which a message has been confirmed.
    pub published: FxHashSet<Destination>,
}

impl Backlogs {
    pub fn get(&self, id: BacklogId) -> Option<&Backlog> {
        self.by_id.get(&id)
    }

    pub fn get_mut(&mut self, id: BacklogId) -> Option<&mut Backlog> {
        self.by_id.get_mut(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (BacklogId, &Backlog)> {
        self.by_id.iter().map(|(&id, backlog)| (id, backlog))
    }

    pub fn await_drain(&mut self, id: BacklogId, rule: Rule) {
        if let Some(backlog) = self.get_mut(id) {
            backlog.await_drain(rule);
        }
    }

    /// The backlogs that a message to this destination joins. A queue exists from its first use.
    pub fn of(&mut self, destination: &Destination, now: Line) -> SmallVec<[BacklogId; 8]> {
        match self.by_destination.get(destination) {
            Some(backlogs) => SmallVec::from_slice(backlogs),
            None if destination.is_topic() => SmallVec::new(),
            None => SmallVec::from_elem(self.create(Kind::Queue, destination, now), 1),
        }
    }

    pub fn durable(&self, name: &str) -> Option<BacklogId> {
        self.durables.get(name).copied().filter(|id| self.by_id.contains_key(id))
    }

    pub fn create(&mut self, kind: Kind, destination: &Destination, now: Line) -> BacklogId {
        let id = BacklogId(now);
        let predecessor = match &kind {
            Kind::Durable(name) => self.durables.insert(name.clone(), id),
            Kind::Queue | Kind::Subscription => None,
        };
        self.by_destination.entry(destination.clone()).or_default().push(id);
        let mut backlog = Backlog {
            certain: kind == Kind::Queue,
            contested: false,
            kind,
            destination: destination.clone(),
            predecessor,
            unsettled: FxHashSet::default(),
            settled_may_return: false,
            consumers: FxHashMap::default(),
            attached: None,
            departures: Departures::default(),
            first_ack_epoch: None,
            nacks: Vec::new(),
            awaiting_drain: SmallVec::new(),
        };
        if self.published.contains(destination) {
            backlog.await_drain(Rule::TopicNoLate);
            if predecessor.is_some() {
                backlog.await_drain(Rule::DurableUnsubscribe);
            }
        }
        self.by_id.insert(id, backlog);
        id
    }

    pub fn remove(&mut self, id: BacklogId) -> Option<Backlog> {
        let backlog = self.by_id.remove(&id)?;
        if let Some(siblings) = self.by_destination.get_mut(&backlog.destination) {
            siblings.retain(|&sibling| sibling != id);
            if siblings.is_empty() {
                self.by_destination.remove(&backlog.destination);
            }
        }
        Some(backlog)
    }
}
