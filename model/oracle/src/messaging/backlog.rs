//! Queues and subscriptions: the places where copies wait.

use refmq_terms::{ConsumerId, Destination, MessageId, SessionId, options::Policy, wildcard};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{acks::Nack, message::Sighting, selection::Filter};
use crate::{Line, Malformed, Rule};

/// A backlog, by the line that first named it and its place among all backlogs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BacklogId(pub Line, u32);

#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    Queue,
    Subscription,
    Durable(String),
}

pub struct Backlog {
    pub kind: Kind,
    /// A subscription's may have wildcards.
    pub destination: Destination,
    /// What a subscription takes of its topic.
    pub filter: Filter,
    /// Whether a queue ends with the connection of its consumer.
    pub temporary: bool,
    /// Whether a queue dispatches by the priority of its messages.
    pub prioritized: bool,
    /// Whether it has had a consumer that is exclusive, or has a priority.
    pub ranked: bool,
    /// The last first delivery of each message group.
    pub groups: FxHashMap<String, (MessageId, Sighting)>,
    pub copies_added: u64,
    /// Whether a consumer has been confirmed on it. Until then a virtual topic need not feed it.
    pub has_had_consumer: bool,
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
    /// The subscriptions with wildcards.
    wildcards: Vec<BacklogId>,
    created: u32,
    policies: FxHashMap<Destination, Policy>,
    /// The queues that a policy passes messages to, each with whether some are dead letters.
    targets: FxHashMap<Destination, bool>,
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

    pub fn policy(&self, destination: &Destination) -> Option<&Policy> {
        if self.policies.is_empty() { None } else { self.policies.get(destination) }
    }

    pub fn configure(&mut self, policy: &Policy, now: Line) -> Result<(), Malformed> {
        let Policy { destination, forward_to, dead_letters, .. } = policy;
        let targets = || forward_to.iter().chain(dead_letters);
        let passes_on = |it: &Policy| !it.forward_to.is_empty() || it.dead_letters.is_some();
        if self.by_destination.contains_key(destination) || self.policies.contains_key(destination)
        {
            return Err(Malformed(format!("the policy of {destination} must come before its use")));
        } else if targets().any(|target| target.is_topic() || target == destination) {
            return Err(Malformed(format!("{destination} can pass messages only to other queues")));
        } else if dead_letters.is_some() && (destination.is_topic() || !forward_to.is_empty()) {
            return Err(Malformed(format!(
                "{destination} is no plain queue, to have dead letters"
            )));
        } else if (passes_on(policy) && self.targets.contains_key(destination))
            || targets().any(|target| self.policy(target).is_some_and(passes_on))
        {
            return Err(Malformed(format!(
                "{destination} would pass messages on twice: a queue that gets forwarded messages \
                 or dead letters can have no forward_to or dead_letters of its own"
            )));
        }
        for target in targets() {
            *self.targets.entry(target.clone()).or_default() |= dead_letters.is_some();
        }
        self.policies.insert(destination.clone(), policy.clone());
        if policy.prioritized && !destination.is_topic() {
            let id = self.queue(destination, now);
            self.by_id.entry(id).and_modify(|queue| queue.prioritized = true);
        }
        Ok(())
    }

    /// A queue exists from its first use.
    pub fn queue(&mut self, queue: &Destination, now: Line) -> BacklogId {
        self.find_queue(queue).unwrap_or_else(|| self.create(Kind::Queue, queue, now))
    }

    pub fn find_queue(&self, queue: &Destination) -> Option<BacklogId> {
        self.by_destination.get(queue)?.first().copied()
    }

    /// The backlogs that a message to this destination is offered to.
    pub fn of(&mut self, to: &Destination, now: Line) -> SmallVec<[BacklogId; 8]> {
        let forwards = self.policy(to).map(|policy| policy.forward_to.clone()).unwrap_or_default();
        let mut backlogs: SmallVec<_> =
            forwards.iter().map(|queue| self.queue(queue, now)).collect();
        if to.is_topic() {
            backlogs.extend_from_slice(self.by_destination.get(to).map_or(&[], Vec::as_slice));
            let matches =
                |id: &&BacklogId| wildcard::matches(&self.by_id[id].destination.name, &to.name);
            backlogs.extend(self.wildcards.iter().filter(matches).copied());
        } else if forwards.is_empty() {
            backlogs.push(self.queue(to, now));
        }
        backlogs
    }

    pub fn durable(&self, name: &str) -> Option<BacklogId> {
        self.durables.get(name).copied().filter(|id| self.by_id.contains_key(id))
    }

    /// Gives a durable subscription its name back, from one that may never have replaced it.
    pub fn reinstate(&mut self, name: &str, id: BacklogId) {
        let rival = self.durables.insert(name.to_owned(), id);
        self.by_id.entry(id).and_modify(|backlog| backlog.predecessor = rival);
    }

    pub fn create(&mut self, kind: Kind, destination: &Destination, now: Line) -> BacklogId {
        self.created = self.created.wrapping_add(1);
        let id = BacklogId(now, self.created);
        let predecessor = match &kind {
            Kind::Durable(name) => self.durables.insert(name.clone(), id),
            Kind::Queue | Kind::Subscription => None,
        };
        match destination.is_topic() && wildcard::is_wildcard(&destination.name) {
            true => self.wildcards.push(id),
            false => self.by_destination.entry(destination.clone()).or_default().push(id),
        }
        let mut backlog = Backlog {
            certain: kind == Kind::Queue,
            contested: false,
            kind,
            destination: destination.clone(),
            filter: Filter::default(),
            temporary: false,
            prioritized: false,
            ranked: false,
            groups: FxHashMap::default(),
            copies_added: 0,
            has_had_consumer: false,
            predecessor,
            unsettled: FxHashSet::default(),
            settled_may_return: self.targets.get(destination) == Some(&true),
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
        self.wildcards.retain(|&other| other != id);
        if let Some(siblings) = self.by_destination.get_mut(&backlog.destination) {
            siblings.retain(|&sibling| sibling != id);
            if siblings.is_empty() {
                self.by_destination.remove(&backlog.destination);
            }
        }
        Some(backlog)
    }
}
