//! Sending messages, and the markers that show when all before them has arrived.

use rand::RngCore;
use refmq_terms::{Destination, MessageId, SessionId, history, scenario};

use super::{Consumer, HOPE, Runner, Stall, next};
use crate::{
    label,
    target::{Content, Request},
};

/// How many of a session's sends may await their answers.
const WINDOW: usize = 200;

impl Runner<'_> {
    pub(super) fn send_step(&mut self, step: &scenario::Send) -> Result<(), Stall> {
        if self.unannounced.contains_key(&step.to) {
            return Ok(());
        }
        let session = self.session(&step.session, None);
        self.destinations.entry(step.to.clone()).or_default()[usize::from(step.persistent)] = true;
        for _ in 0..step.count {
            self.await_answers(session, WINDOW)?;
            if !self.sessions.contains_key(&session) {
                break;
            }
            self.send(session, step, false);
        }
        self.await_answers(session, if step.wait { 0 } else { usize::MAX })
    }

    fn send(&mut self, session: SessionId, step: &scenario::Send, marker: bool) -> MessageId {
        let &scenario::Send { persistent, invalid, .. } = step;
        let message = MessageId(next(&mut self.ids.message));
        self.watchdog.note_send();
        let label = label::write(self.space, message);
        let mut body = format!("{label}\n").into_bytes();
        let text_bytes = body.len();
        body.resize(text_bytes + step.binary_bytes as usize, 0);
        self.random.fill_bytes(&mut body[text_bytes..]);
        // A broker need not answer a transaction's sends before its commit.
        let tx = step.tx.filter(|_| !invalid);
        let op = tx.is_none().then(|| self.new_op(session));
        if invalid {
            self.pending.entry(op.unwrap_or_default()).and_modify(|pending| pending.invalid = true);
            self.allow_break(session);
        }
        let (to, checksum) = (step.to.clone(), label::checksum(&body));
        let headers = step.headers.clone();
        let reply_to = headers.as_ref().and_then(|it| it.reply_to.as_ref());
        if let Some(requests) = reply_to.and_then(|queue| self.unannounced.get_mut(queue)) {
            requests.insert(message);
        }
        self.uses_priority |= headers.as_ref().is_some_and(|it| it.priority.is_some());
        let send =
            history::Send { op, session, message, to, checksum, persistent, tx, marker, headers };
        self.perform(Request::Send(send, Content { label, body, invalid }));
        message
    }

    /// Sends a marker behind each delivery mode in use, since a broker may keep the two apart.
    pub(super) fn send_markers(&mut self, session: SessionId, to: &Destination) -> Markers {
        let used = match self.destinations.get(to) {
            Some(&used) if used.contains(&true) => used,
            _ => [false, true],
        };
        Markers([false, true].map(|persistent| {
            used[usize::from(persistent)].then(|| {
                let (to, headers) = self.marker_route(to);
                let step = scenario::Send { persistent, headers, ..scenario::Send::new("", to) };
                let marker = self.send(session, &step, true);
                self.markers.insert(marker, persistent);
                marker
            })
        }))
    }

    pub(super) fn flush(&mut self, session: &str, consumer: &str) -> Result<(), Stall> {
        let Some((id, consumer)) = self.consumer(consumer).filter(|(_, c)| c.open) else {
            return Ok(());
        };
        let to = consumer.source.from.clone();
        let session = self.session(session, None);
        let markers = self.send_markers(session, &to);
        self.wait(HOPE, &[id], |runner| {
            runner.consumers.get(&id).is_none_or(|consumer| markers.reached([consumer]))
                || !runner.sessions.contains_key(&session)
        });
        self.await_answers(session, 0)
    }
}

/// Markers that were sent together: non-persistent, persistent.
pub(super) struct Markers([Option<MessageId>; 2]);

impl Markers {
    /// Whether each of them, or a later one like it, has reached one of these consumers.
    pub fn reached<'a>(&self, consumers: impl IntoIterator<Item = &'a Consumer>) -> bool {
        let mut newest = [None; 2];
        for consumer in consumers {
            newest = [0, 1].map(|mode| newest[mode].max(consumer.markers[mode]));
        }
        newest.iter().zip(&self.0).all(|(newest, sent)| newest >= sent)
    }
}
