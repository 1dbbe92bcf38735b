//! Pulls: a consumer asks for one message, and may give up after a time.

use std::time::Duration;

use refmq_terms::{ConnectionId, ConsumerId, stored::BatchId};

use crate::{Core, Event, Refusal, backlog::BacklogKey};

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
        let consumer = self.consumer_mut(id);
        if let Some(Pull { deadline: Some(deadline) }) = consumer.pull.take() {
            let key = consumer.backlog;
            self.pull_deadlines.remove(&(deadline, id));
            self.backlogs[key].expired_pulls.retain(|&other| other != id);
        }
    }

    pub(crate) fn expire_pulls(&mut self) {
        while let Some(&(_, id)) = self.pull_deadlines.first().filter(|(at, _)| *at <= self.now) {
            self.pull_deadlines.pop_first();
            let key = self.consumers[&id].backlog;
            self.backlogs[key].expired_pulls.push(id);
            self.touch(key);
        }
    }

    /// Ends the expired pulls of an empty backlog. A message that is still loading is waited for,
    /// so that "nothing" is always true.
    pub(crate) fn answer_expired_pulls(&mut self, key: BacklogKey) {
        if self.backlogs[key].entries.is_empty() {
            for id in std::mem::take(&mut self.backlogs[key].expired_pulls) {
                self.end_pull(id);
                self.post(self.consumers[&id].session.0, BatchId(0), Event::NoMessage(id));
            }
        }
    }
}
