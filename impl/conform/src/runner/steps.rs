//! What each step of a scenario asks of the broker.

use std::time::Duration;

use refmq_terms::{
    AckMode, ConsumerId, MessageId, SessionId, TxId, history,
    scenario::{self, Step},
};

use super::{Consumer, HOPE, Held, Runner, Source, Stall, next};
use crate::target::Request;

/// How long a step that does not wait looks for a message.
pub(super) const GLANCE: Duration = Duration::from_millis(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Consume,
    Reject,
}

impl Runner<'_> {
    pub(super) fn step(&mut self, step: &Step) -> Result<(), Stall> {
        match step {
            Step::Configure(policy) => {
                self.configure(policy);
                Ok(())
            }
            Step::Contend { durable } => self.contend(durable),
            Step::Sleep { ms } => {
                self.wait(Duration::from_millis((*ms).into()), &[], |_| false);
                Ok(())
            }
            Step::Subscribe(subscribe) => self.subscribe_step(subscribe),
            Step::Send(send) => self.send_step(send),
            Step::Receive(receive) => {
                self.receive_step(receive);
                Ok(())
            }
            Step::Ack(ack) => self.ack_step(ack, Verdict::Consume),
            Step::Nack(nack) => self.ack_step(nack, Verdict::Reject),
            Step::Commit(commit) => self.end_transaction(commit, true),
            Step::Rollback(rollback) => self.end_transaction(rollback, false),
            Step::Recover { session } => self.on_session(session, |runner, session| {
                let op = runner.new_op(session);
                runner.perform(Request::Recover(history::SessionRequest { op, session }));
                runner.empty_hands(session, |mode| mode != AckMode::Transacted);
                runner.await_answers(session, 0)
            }),
            Step::CloseConsumer { consumer } => self.close_consumer(consumer),
            Step::Unsubscribe { durable } => self.unsubscribe(durable),
            Step::Close { session } => self.on_session(session, |runner, id| runner.close(&[id])),
            Step::Cut { session } => self.on_session(session, |runner, id| {
                runner.cut(id);
                Ok(())
            }),
            Step::Await { session } => {
                self.on_session(session, |runner, id| runner.await_answers(id, 0))
            }
            Step::Flush { session, consumer } => self.flush(session, consumer),
            Step::Crash => {
                self.crash();
                Ok(())
            }
        }
    }

    fn on_session(
        &mut self,
        name: &str,
        action: impl FnOnce(&mut Self, SessionId) -> Result<(), Stall>,
    ) -> Result<(), Stall> {
        self.live_session(name).map_or(Ok(()), |id| action(self, id))
    }

    pub(super) fn consumer(&self, name: &str) -> Option<(ConsumerId, &Consumer)> {
        let id = *self.consumer_names.get(name)?;
        Some((id, self.consumers.get(&id)?))
    }

    fn subscribe_step(&mut self, step: &scenario::Subscribe) -> Result<(), Stall> {
        let name = step.session.as_ref().unwrap_or(&step.consumer);
        let busy = self.consumer(&step.consumer).is_some_and(|(_, consumer)| consumer.open);
        let durable_free = step.durable.as_ref().is_none_or(|durable| {
            let session = self.live_session(name);
            let attached =
                |c: &Consumer| Some(c.session) == session && c.source.durable.is_some() && c.open;
            step.from.is_topic()
                && self.owner(durable) == session
                && !self.consumers.values().any(attached)
        });
        if busy || !durable_free {
            return Ok(());
        }
        let session = self.session(name, step.durable.as_deref());
        let (durable, options) = (step.durable.clone(), step.options.clone());
        let mut source = Source { from: step.from.clone(), durable, options };
        self.prepare(session, &mut source);
        let browser = source.has(|options| options.browser);
        let id = self.subscribe(session, source, step.ack, step.prefetch);
        self.consumer_names.insert(step.consumer.clone(), id);
        self.await_answers(session, 0)?;
        if browser { self.browse(session, id) } else { Ok(()) }
    }

    pub(super) fn subscribe(
        &mut self,
        session: SessionId,
        source: Source,
        ack: AckMode,
        prefetch: Option<u32>,
    ) -> ConsumerId {
        let consumer = ConsumerId(next(&mut self.ids.consumer));
        let Source { from, durable, options } = source.clone();
        self.destinations.entry(from.clone()).or_default();
        self.durables.extend(durable.clone().map(|name| (name, source.clone())));
        let (held, markers) = Default::default();
        self.consumers
            .insert(consumer, Consumer { session, source, mode: ack, open: true, held, markers });
        let op = self.new_op(session);
        let subscribe =
            history::Subscribe { op, session, consumer, from, ack, durable, prefetch, options };
        self.perform(Request::Subscribe(subscribe));
        consumer
    }

    fn receive_step(&mut self, step: &scenario::Receive) {
        let Some((id, _)) = self.consumer(&step.consumer).filter(|(_, c)| c.open) else { return };
        let mut left = step.count as usize;
        self.wait(if step.wait { HOPE } else { GLANCE }, &[id], |runner| {
            let Some(consumer) = runner.consumers.get_mut(&id) else { return true };
            let new = consumer.held.iter_mut().filter(|held| !held.taken && !held.marker);
            left -= new.take(left).map(|held| held.taken = true).count();
            if consumer.mode.is_automatic() {
                consumer.held.retain(|held| !held.taken);
            }
            left == 0
        });
    }

    fn ack_step(&mut self, step: &scenario::Ack, verdict: Verdict) -> Result<(), Stall> {
        let Some((id, consumer)) = self.consumer(&step.consumer) else { return Ok(()) };
        let session = consumer.session;
        let hand = consumer.held.iter().filter(|held| held.taken).map(|held| held.message);
        let mut named: Vec<_> = match step.index {
            Some(index) => hand.skip(index as usize).take(1).collect(),
            None => hand.collect(),
        };
        if consumer.mode != AckMode::Individual {
            named.drain(..named.len().saturating_sub(1));
        }
        named.into_iter().for_each(|message| self.settle(id, message, step.tx, verdict));
        self.await_answers(session, if step.wait { 0 } else { usize::MAX })
    }

    /// Acknowledges or rejects a held message, and drops all that this covers from the hand.
    pub(super) fn settle(
        &mut self,
        id: ConsumerId,
        message: MessageId,
        tx: Option<TxId>,
        verdict: Verdict,
    ) {
        let Some(consumer) = self.consumers.get_mut(&id) else { return };
        let Some(at) = consumer.held.iter().position(|held| held.message == message) else {
            return;
        };
        let (session, mode, tag) = (consumer.session, consumer.mode, consumer.held[at].tag.clone());
        let covered: Vec<Held> = match mode {
            AckMode::Individual => consumer.held.drain(at..=at).collect(),
            AckMode::Cumulative => consumer.held.drain(..=at).collect(),
            AckMode::Client => Vec::new(),
            AckMode::Auto | AckMode::DupsOk | AckMode::Transacted | AckMode::Presettled => return,
        };
        self.empty_hands(session, |other| other == AckMode::Client && mode == other);
        if covered.iter().any(|held| held.rolled_back) {
            self.allow_break(session);
        }
        // A commit answers for its acks. Whether a rejection is taken in one is a rule of its own.
        let op = (tx.is_none() || verdict == Verdict::Reject).then(|| self.new_op(session));
        if let (Some(tx), Some(session)) = (tx, self.sessions.get_mut(&session)) {
            session.acked.entry(tx).or_default().extend(covered.into_iter().map(|held| (id, held)));
        }
        let request = if verdict == Verdict::Reject { Request::Nack } else { Request::Ack };
        self.perform(request(history::Ack { op, consumer: id, message, tx }, tag));
    }

    fn end_transaction(
        &mut self,
        step: &scenario::EndTransaction,
        commit: bool,
    ) -> Result<(), Stall> {
        self.on_session(&step.session, |runner, session| {
            let end = history::EndTransaction { op: runner.new_op(session), session, tx: step.tx };
            runner.perform(if commit { Request::Commit(end) } else { Request::Rollback(end) });
            runner.empty_hands(session, |mode| mode == AckMode::Transacted);
            let acked = runner.sessions.get_mut(&session).and_then(|s| s.acked.remove(&step.tx));
            for (id, held) in acked.filter(|_| !commit).unwrap_or_default() {
                if let Some(consumer) = runner.consumers.get_mut(&id) {
                    let at = consumer.held.partition_point(|other| other.position < held.position);
                    consumer.held.insert(at, Held { rolled_back: true, ..held });
                }
            }
            runner.await_answers(session, if step.wait { 0 } else { usize::MAX })
        })
    }

    fn close_consumer(&mut self, name: &str) -> Result<(), Stall> {
        let Some((id, consumer)) = self.consumer(name).filter(|(_, c)| c.open) else {
            return Ok(());
        };
        let session = consumer.session;
        self.consumers.entry(id).and_modify(|consumer| consumer.open = false);
        // Some brokers turn each message that was on its way into an error.
        self.allow_break(session);
        let op = self.new_op(session);
        self.perform(Request::CloseConsumer(history::CloseConsumer { op, consumer: id }));
        self.await_answers(session, 0)
    }

    fn unsubscribe(&mut self, durable: &str) -> Result<(), Stall> {
        let Some(Source { from: topic, .. }) = self.durables.remove(durable) else { return Ok(()) };
        self.close(self.owner(durable).as_slice())?;
        let session = self.open(Some(durable));
        let unsubscribe =
            history::Unsubscribe { op: self.new_op(session), session, durable: durable.to_owned() };
        self.perform(Request::Unsubscribe(unsubscribe, topic));
        self.close(&[session])
    }

    fn empty_hands(&mut self, session: SessionId, modes: impl Fn(AckMode) -> bool) {
        let consumers = self.consumers.values_mut().filter(|consumer| consumer.session == session);
        consumers
            .filter(|consumer| modes(consumer.mode))
            .for_each(|consumer| consumer.held.clear());
    }

    pub(super) fn allow_break(&mut self, session: SessionId) {
        self.sessions.entry(session).and_modify(|session| session.may_break = true);
    }
}
