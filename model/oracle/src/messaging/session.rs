//! Sessions and consumers, and how they end.

use std::collections::{BTreeMap, BTreeSet};

use refmq_terms::{
    AckMode, BrokerId, ConnectionId, ConsumerId, Destination, MessageId, SessionId, TxId,
    history::{CloseConsumer, Open},
    options::ConsumerOptions,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Ledger, Subject,
    backlog::{BacklogId, Kind},
    message::Sighting,
    order::Newest,
    selection::Filter,
    suspicion::Doubts,
    transaction::WorkId,
};
use crate::{Judgement, Line, Malformed, Proof, Rule, recent::Named};

#[derive(Default)]
pub struct Session {
    broker: BrokerId,
    pub connection: ConnectionId,
    /// The epoch in which it opened.
    pub epoch: u32,
    pub ending: Option<(Ending, Line)>,
    /// The broker still had this session after this line: it answered a request made there.
    pub alive_after: Line,
    pub doubts: Doubts,
    /// Its consumers that are open, or still hold messages.
    pub consumers: BTreeSet<ConsumerId>,
    /// The backlogs on which it has ended a consumer.
    left: FxHashSet<BacklogId>,
    pub transactions: BTreeMap<TxId, WorkId>,
    /// What its transacted consumers have received since the last commit or rollback.
    pub received: Option<WorkId>,
    pub last_delivery: Line,
    pub last_recover: Line,
    /// The newest delivery that one of its cumulative acks named.
    pub cumulative_ack: Option<(ConsumerId, AckMade)>,
}

/// An ack, and the delivery that it named.
#[derive(Clone, Copy)]
pub struct AckMade {
    pub line: Line,
    pub message: MessageId,
    pub delivered: Line,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Closing,
    Closed,
    /// Its broker is being killed. It may work a little longer.
    Crashed,
    Lost,
}

pub struct Consumer {
    pub session: SessionId,
    pub from: Destination,
    pub backlog: BacklogId,
    pub mode: AckMode,
    pub prefetch: Option<u32>,
    pub options: ConsumerOptions,
    pub filter: Filter,
    pub subscribed: Line,
    pub subscribed_ms: Option<u64>,
    pub confirmed: Option<Line>,
    /// The consumer that had its durable subscription when it asked.
    pub contends_with: Option<ConsumerId>,
    /// Whether it has begun to end, so that the broker may have taken its messages back.
    pub ending: bool,
    pub closed: Option<Line>,
    pub hand: Hand,
    /// The newest delivery that one of its acks named.
    pub newest_ack: Option<AckMade>,
    pub newest: Newest,
    /// The last of the messages that were waiting when it came, with its priority.
    pub last_priority: Option<(u8, MessageId, Sighting)>,
}

/// The deliveries that a consumer's next ack can cover.
#[derive(Default)]
pub struct Hand {
    by_line: BTreeMap<Line, MessageId>,
    by_message: FxHashMap<MessageId, Line>,
}

impl Hand {
    /// Adds a delivery. Of two deliveries of one message, the later is kept.
    pub fn insert(&mut self, line: Line, message: MessageId) {
        if self.line_of(message) > Some(line) {
            return;
        }
        if let Some(earlier) = self.by_message.insert(message, line) {
            self.by_line.remove(&earlier);
        }
        self.by_line.insert(line, message);
    }

    pub fn len(&self) -> usize {
        self.by_line.len()
    }

    pub fn line_of(&self, message: MessageId) -> Option<Line> {
        self.by_message.get(&message).copied()
    }

    /// Takes out the oldest delivery between these lines, both included.
    pub fn take(&mut self, from: Line, to: Line) -> Option<(Line, MessageId)> {
        let (&line, &message) = self.by_line.range(from..=to).next()?;
        self.by_line.remove(&line);
        self.by_message.remove(&message);
        Some((line, message))
    }
}

impl Named for Session {
    const NOUN: &str = "session";
}

impl Named for Consumer {
    const NOUN: &str = "consumer";
}

impl Session {
    /// Whether it ended in a way that may have left the broker unaware of what it did last.
    pub fn failed(&self) -> bool {
        matches!(self.ending, Some((Ending::Crashed | Ending::Lost, _)))
    }

    pub fn ending_proof(&self, id: SessionId) -> Option<Proof> {
        let (ending, line) = self.ending?;
        let text = match ending {
            Ending::Closing | Ending::Closed => format!("session {id} closes"),
            Ending::Crashed => "the broker is killed".to_owned(),
            Ending::Lost => format!("session {id} loses its connection"),
        };
        Some(Proof { line, text })
    }
}

impl Ledger {
    pub(super) fn open(&mut self, open: &Open) -> Result<(), Malformed> {
        // A session that names no connection shares one with no other.
        let connection =
            Some(open.connection).filter(|id| id.0 != 0).unwrap_or(ConnectionId(!self.now));
        let session =
            Session { broker: open.broker, connection, epoch: self.epoch, ..Session::default() };
        self.sessions.introduce(open.session, session)
    }

    pub(super) fn close_consumer(&mut self, close: &CloseConsumer) -> Result<(), Malformed> {
        let session = self.consumers.find(close.consumer)?.session;
        self.end_consumer(close.consumer);
        self.expect_outcome(close.op, session, None, Subject::CloseConsumer(close.consumer))
    }

    pub(super) fn consumer_closed(&mut self, id: ConsumerId) {
        let Some(consumer) = self.consumers.get_mut(id) else { return };
        consumer.closed.get_or_insert(self.now);
        if consumer.hand.by_line.is_empty()
            && let Some(session) = self.sessions.get_mut(consumer.session)
            && session.consumers.remove(&id)
        {
            self.consumers.retire(id);
        }
    }

    pub(super) fn end_consumer(&mut self, id: ConsumerId) {
        let Some(consumer) = self.consumers.get_mut(id) else { return };
        consumer.ending = true;
        let newest = std::mem::take(&mut consumer.newest);
        let Some(backlog) = self.backlogs.get_mut(consumer.backlog) else { return };
        if backlog.consumers.remove(&id).is_none() {
            return;
        }
        if backlog.kind == Kind::Subscription {
            let backlog = consumer.backlog;
            self.gaps.extend(self.gaps(backlog, &newest));
            return self.delete_backlog(backlog);
        }
        backlog.attached = None;
        backlog.departures.presettled |= consumer.mode == AckMode::Presettled;
        backlog.departures.lingering.insert(consumer.session);
        backlog.settled_may_return |= consumer.mode.is_automatic();
        if let Some(session) = self.sessions.get_mut(consumer.session) {
            session.left.insert(consumer.backlog);
        }
    }

    pub(super) fn crash(&mut self, broker: BrokerId) -> Result<(), Malformed> {
        self.epoch += 1;
        self.last_crash = self.now;
        let running =
            |session: &Session| matches!(session.ending, None | Some((Ending::Closing, _)));
        let mut doomed: Vec<_> = (self.sessions.iter())
            .filter(|(_, session)| session.broker == broker && running(session))
            .map(|(id, _)| id)
            .collect();
        doomed.sort_unstable();
        doomed.into_iter().try_for_each(|id| self.end_session(id, Ending::Crashed))
    }

    pub(super) fn end_session(&mut self, id: SessionId, ending: Ending) -> Result<(), Malformed> {
        let session = self.sessions.find(id)?;
        let before = session.ending.map(|(ending, _)| ending);
        match before {
            None | Some(Ending::Closing) => session.ending = Some((ending, self.now)),
            Some(Ending::Crashed) => {}
            Some(Ending::Closed | Ending::Lost) => return Ok(()),
        }
        for consumer in session.consumers.clone() {
            self.end_consumer(consumer);
        }
        // A crash is written before the kill, so a commit may still follow it and succeed.
        if ending != Ending::Crashed {
            let crashed = before == Some(Ending::Crashed);
            let sends = if crashed { Rule::CrashTxDiscarded } else { Rule::TxAbandonDiscards };
            self.abandon_transactions(id, sends);
        }
        if ending != Ending::Closing && before != Some(Ending::Crashed) {
            self.acquit(id);
            self.finish_session(id, None);
        }
        Ok(())
    }

    pub(super) fn session_closed(&mut self, id: SessionId, found: &mut Judgement) {
        if let Some(Session { ending: Some((ending @ Ending::Closing, _)), alive_after, .. }) =
            self.sessions.get_mut(id)
        {
            (*ending, *alive_after) = (Ending::Closed, Line::MAX);
            self.dispel_doubts(id, found);
            self.finish_session(id, Some(self.now));
        }
    }

    fn finish_session(&mut self, id: SessionId, closed: Option<Line>) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        for backlog in std::mem::take(&mut session.left) {
            if let Some(backlog) = self.backlogs.get_mut(backlog) {
                backlog.departures.lingering.remove(&id);
                backlog.departures.unbounded |= closed.is_none();
                backlog.departures.last_close = closed.or(backlog.departures.last_close);
            }
        }
        for &consumer in &session.consumers {
            self.consumers.retire(consumer);
        }
        self.sessions.retire(id);
    }

    /// Notes that the broker answered a request that the session made on this line.
    pub(super) fn note_alive(
        &mut self,
        id: SessionId,
        asked: Line,
        found: &mut Judgement,
    ) -> Result<(), Malformed> {
        let Some(session) = self.sessions.get_mut(id) else { return Ok(()) };
        if let Some((Ending::Lost, lost)) = session.ending
            && lost < asked
        {
            return Err(Malformed(format!(
                "the request on line {asked} cannot succeed: its session was lost on line {lost}"
            )));
        }
        session.alive_after = session.alive_after.max(asked);
        self.dispel_doubts(id, found);
        Ok(())
    }
}
