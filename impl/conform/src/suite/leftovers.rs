//! Deleting the durable subscriptions that scenarios leave behind.
//!
//! They go all at once, when nothing else is running. For each deletion ActiveMQ writes a record for
//! every topic that it has, and holds up its other clients meanwhile. Deletions that run together
//! share those syncs.

use std::thread;

use refmq_terms::{
    Destination, OpId, SessionId,
    history::{Open, Unsubscribe},
};

use super::setbacks::first_answer;
use crate::target::{Request, Target};

/// How many go at once, each on a connection of its own.
const TOGETHER_MAX: usize = 48;

pub struct Leftover<'a> {
    pub target: &'a dyn Target,
    pub space: String,
    pub durable: String,
    pub topic: Destination,
}

pub fn delete(leftovers: &[Leftover]) {
    for together in leftovers.chunks(TOGETHER_MAX) {
        thread::scope(|scope| {
            for leftover in together {
                scope.spawn(|| leftover.delete());
            }
        });
    }
}

impl Leftover<'_> {
    /// Whether deleting works is judged by a scenario, so any answer will do here.
    fn delete(&self) {
        let (session, durable) = (SessionId(1), self.durable.clone());
        let mut link = self.target.link(&self.space, 0);
        link.perform(Request::Open(Open { session, ..Open::default() }, Some(durable.clone())));
        let unsubscribe = Unsubscribe { op: OpId(1), session, durable };
        link.perform(Request::Unsubscribe(unsubscribe, self.topic.clone()));
        first_answer(&mut *link, session);
    }
}
