//! What is known of each message, and of each backlog's copy of it.

use rangemap::RangeInclusiveSet;
use refmq_terms::{
    ConnectionId, ConsumerId, Destination, MessageId, SessionId,
    options::{DEFAULT_PRIORITY, Headers},
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Ledger, backlog::BacklogId, transaction::WorkId};
use crate::{Line, Proof, Rule, recent::Recent};

/// The messages that are unsettled or were settled lately, and the bare ids of the others.
#[derive(Default)]
pub struct Messages {
    known: FxHashMap<MessageId, Box<Message>>,
    settled: Recent<MessageId>,
    forgotten: RangeInclusiveSet<u64>,
}

pub struct Message {
    pub id: MessageId,
    pub session: SessionId,
    pub connection: ConnectionId,
    pub to: Destination,
    pub headers: Option<Box<Headers>>,
    pub checksum: u64,
    pub persistent: bool,
    pub sent: Line,
    pub sent_ms: u64,
    /// The epoch in which its session opened.
    pub epoch: u32,
    /// Whether the send itself is known to have worked. A commit may still be needed.
    pub accepted: bool,
    /// Whether its sender stopped waiting for the outcome.
    pub abandoned: bool,
    pub stage: Stage,
    /// Where its sender learnt that it was in its backlogs.
    pub confirmed: Option<Line>,
    pub confirmed_ms: u64,
    /// In the order of their backlogs' ids.
    pub copies: SmallVec<[Copy; 1]>,
    pub unsettled_copies: u32,
    /// Whether it is on its way to being forgotten.
    pub retired: bool,
}

#[derive(Clone, Copy)]
pub enum Stage {
    /// Sent outside a transaction.
    Plain,
    /// In a transaction that is open, or whose commit is in doubt.
    Staged(WorkId),
    Committed(Commit),
    /// Never to be delivered, by this rule and since this line.
    Void(Rule, Line),
}

/// What a message keeps of the transaction that sent it.
#[derive(Clone, Copy)]
pub struct Commit {
    pub work: WorkId,
    pub asked: Line,
    /// Where the commit was confirmed, or one of its messages first arrived.
    pub shown: Line,
    pub sends: usize,
    pub has_acks: bool,
}

pub struct Copy {
    pub backlog: BacklogId,
    /// False for a marker, and for a subscription that the send may have missed.
    pub promised: bool,
    /// Whether nothing more is owed. A settled copy is still judged when it is delivered.
    pub settled: bool,
    pub browsed: bool,
    /// How often it may have been rejected, and how often it certainly was.
    pub rejections: u32,
    pub confirmed_rejections: u32,
    /// Whether a rejection may have made it a dead letter.
    pub condemned: bool,
    pub last: Option<Sighting>,
    pub state: State,
}

/// A delivery.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub consumer: ConsumerId,
    pub session: SessionId,
    pub line: Line,
    pub epoch: u32,
    pub first: bool,
}

#[derive(Clone, Copy)]
pub enum State {
    /// Not delivered yet.
    Waiting,
    /// With its last consumer, for as long as that consumer lasts.
    Held,
    /// Its ack was rolled back on this line. The broker may keep it with its consumer, or not.
    Loose(Line),
    /// Given back, and due again by this rule since this line.
    Returned(Rule, Line),
    /// Covered by an ack or a transaction with no outcome yet. Only a `firm` hold can be relied on.
    Claimed { work: WorkId, firm: bool },
    /// Not to come again, by this rule and since this line.
    Consumed(Rule, Line),
    /// Consumed by its delivery, in a mode that lets it come again after a failure.
    AutoConsumed { rule: Rule, only_last_repeats: bool },
    /// The history no longer tells who has it. One fault is blamed once.
    Untracked,
}

#[derive(Clone, Copy)]
pub struct CopyRef {
    pub message: MessageId,
    pub backlog: BacklogId,
}

impl Message {
    pub fn priority(&self) -> u8 {
        self.headers.as_ref().and_then(|headers| headers.priority).unwrap_or(DEFAULT_PRIORITY)
    }

    pub fn group(&self) -> Option<&str> {
        self.headers.as_ref()?.group.as_deref()
    }

    pub fn copy(&self, backlog: BacklogId) -> Option<&Copy> {
        self.copies.get(self.position(backlog).ok()?)
    }

    pub fn position(&self, backlog: BacklogId) -> Result<usize, usize> {
        self.copies.binary_search_by_key(&backlog, |copy| copy.backlog)
    }

    /// The send and what became of it, as proof.
    pub fn story(&self) -> Vec<Proof> {
        let Self { id, session, to, .. } = self;
        let mode = if self.persistent { "persistent" } else { "non-persistent" };
        let within = match self.stage {
            Stage::Plain | Stage::Void(Rule::MessageFailedSend, _) => "",
            _ => ", in a transaction",
        };
        let text = format!("session {session} sends {mode} message {id} to {to}{within}");
        let mut story = vec![Proof { line: self.sent, text }];
        let mut add = |line, text: &str| story.push(Proof { line, text: text.to_owned() });
        match (self.stage, self.confirmed) {
            (Stage::Plain, Some(line)) => add(line, "the send is confirmed"),
            (Stage::Committed(commit), confirmed) => {
                add(commit.asked, "the session commits");
                match confirmed {
                    Some(line) => add(line, "the commit is confirmed"),
                    None => add(commit.shown, "a message of the transaction arrives"),
                }
            }
            (Stage::Void(Rule::MessageFailedSend, line), _) => add(line, "the send fails"),
            (Stage::Void(Rule::TxRollbackDiscards, line), _) => add(line, "it is rolled back"),
            (Stage::Void(_, line), _) => add(line, "the session ends with no commit"),
            (Stage::Plain | Stage::Staged(_), _) => {}
        }
        story
    }
}

impl Sighting {
    pub fn proof(&self, message: MessageId) -> Proof {
        let Self { consumer, session, line, .. } = *self;
        let text = format!("consumer {consumer} of session {session} receives message {message}");
        Proof { line, text }
    }
}

impl Messages {
    pub fn get(&self, id: MessageId) -> Option<&Message> {
        self.known.get(&id).map(|message| &**message)
    }

    pub fn get_mut(&mut self, id: MessageId) -> Option<&mut Message> {
        self.known.get_mut(&id).map(|message| &mut **message)
    }

    pub fn copy_mut(&mut self, at: CopyRef) -> Option<&mut Copy> {
        let message = self.get_mut(at.message)?;
        let position = message.position(at.backlog).ok()?;
        message.copies.get_mut(position)
    }

    pub fn was_sent(&self, id: MessageId) -> bool {
        self.known.contains_key(&id) || self.forgotten.contains(&id.0)
    }

    pub fn insert(&mut self, message: Message) {
        self.known.insert(message.id, Box::new(message));
    }

    /// Starts to forget the message if no backlog is owed it, and no further one can be.
    pub fn retire_if_settled(&mut self, id: MessageId) {
        let Some(message) = self.get_mut(id) else { return };
        let complete = !message.to.is_topic()
            || message.confirmed.is_some()
            || matches!(message.stage, Stage::Void(..));
        if message.retired || message.unsettled_copies > 0 || !complete {
            return;
        }
        message.retired = true;
        if let Some(oldest) = self.settled.push(id) {
            self.known.remove(&oldest);
            self.forgotten.insert(oldest.0..=oldest.0);
        }
    }
}

impl Ledger {
    /// Gives a backlog a copy of the message, unless it has one.
    pub(super) fn add_copy(&mut self, at: CopyRef, promised: bool) {
        let Some(message) = self.messages.get_mut(at.message) else { return };
        let Err(position) = message.position(at.backlog) else { return };
        let backlog = self.backlogs.get_mut(at.backlog).filter(|_| !message.retired);
        let settled = backlog.is_none();
        if let Some(backlog) = backlog {
            backlog.unsettled.insert(at.message);
            backlog.copies_added += 1;
        }
        message.unsettled_copies += u32::from(!settled);
        let state = State::Waiting;
        let copy = Copy {
            backlog: at.backlog,
            promised,
            settled,
            browsed: false,
            rejections: 0,
            confirmed_rejections: 0,
            condemned: false,
            last: None,
            state,
        };
        message.copies.insert(position, copy);
    }

    /// Notes that nothing more is owed of this copy, and puts it in a new state if one is given.
    pub(super) fn settle(&mut self, at: CopyRef, state: Option<State>) {
        let Some(message) = self.messages.get_mut(at.message) else { return };
        let Ok(position) = message.position(at.backlog) else { return };
        let copy = &mut message.copies[position];
        copy.state = state.unwrap_or(copy.state);
        if !std::mem::replace(&mut copy.settled, true) {
            message.unsettled_copies -= 1;
            if let Some(backlog) = self.backlogs.get_mut(at.backlog) {
                backlog.unsettled.remove(&at.message);
            }
            self.messages.retire_if_settled(at.message);
        }
    }

    /// Settles a copy that may come again, or may not.
    pub(super) fn excuse(&mut self, at: CopyRef, state: Option<State>) {
        if let Some(backlog) = self.backlogs.get_mut(at.backlog) {
            backlog.settled_may_return = true;
        }
        self.settle(at, state);
    }
}
