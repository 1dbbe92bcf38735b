//! Pulls: a consumer asks for one message, and may give up after a time.

use std::{mem, time::Duration};

use refmq_terms::{ConnectionId, ConsumerId, stored::BatchId};

use crate::{Core, Event, Refusal, line::Standing};

/// An unanswered pull.
#[derive(Clone, Copy)]
pub(crate) struct Pull {
    deadline: Option<Duration>,
}

impl Core {
    pub(crate) fn pull(
        &mut self,
        connection: ConnectionId,
        id: ConsumerId,
        timeout: Option<Duration>,
    ) -> Result<(), Refusal> {
        self.open_consumer(connection, id)?;
        self.end_pull(id);
        let deadline = timeout.map(|timeout| self.now.saturating_add(timeout));
        self.consumer_mut(id).pull = Some(Pull { deadline });
        self.pull_deadlines.extend(deadline.map(|deadline| (deadline, id)));
        self.wake(id);
        self.expire_pulls();
        Ok(())
    }

    pub(crate) fn end_pull(&mut self, id: ConsumerId) {
        if let Some(Pull { deadline: Some(deadline) }) = self.consumer_mut(id).pull.take() {
            self.pull_deadlines.remove(&(deadline, id));
            self.expired_pulls.retain(|&other| other != id);
        }
    }

    pub(crate) fn expire_pulls(&mut self) {
        while let Some(&(_, id)) = self.pull_deadlines.first().filter(|(at, _)| *at <= self.now) {
            self.pull_deadlines.pop_first();
            self.expired_pulls.push(id);
        }
    }

    /// Ends the expired pulls and the browses that have nothing to get. A message that is still
    /// loading is waited for, so that "nothing" is always true.
    pub(crate) fn answer_expired_pulls(&mut self) {
        while let Some(id) = self.empty_browses.pop() {
            self.end_browse(id);
        }
        if self.expired_pulls.is_empty() {
            return;
        }
        for id in mem::take(&mut self.expired_pulls) {
            let consumer = &self.consumers[&id];
            let has_nothing = consumer.taps.iter().map(|&key| &self.backlogs[key]).all(|backlog| {
                (backlog.entries.is_empty() && !consumer.is_browser)
                    || matches!(backlog.line.standing(id), Standing::CaughtUp | Standing::Standby)
            });
            if has_nothing {
                self.post(consumer.session.0, BatchId(0), Event::NoMessage(id));
                self.end_pull(id);
            } else {
                self.expired_pulls.push(id);
            }
        }
    }
}
