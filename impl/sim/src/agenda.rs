//! The simulated clock, and what is due on it.

use std::{cmp::Reverse, collections::BinaryHeap, time::Duration};

use refmq_conform::stomp::Socket;

/// Something that is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Due {
    /// A packet reaches the broker.
    Inbound(Socket),
    /// A packet reaches a client.
    Outbound(Socket),
    /// The journal does a round of its work.
    Disk,
    /// The clients learn that the broker has died.
    Obituary,
}

#[derive(Default)]
pub(crate) struct Agenda {
    now: Duration,
    entries: BinaryHeap<Reverse<(Duration, Due)>>,
}

impl Agenda {
    pub fn now(&self) -> Duration {
        self.now
    }

    pub fn add(&mut self, delay: Duration, due: Due) {
        self.entries.push(Reverse((self.now + delay, due)));
    }

    /// Moves the clock to the next entry and takes it, or to `limit` if that comes first.
    pub fn advance(&mut self, limit: Duration) -> Option<Due> {
        let next = self.entries.peek().map(|entry| entry.0).filter(|&(at, _)| at <= limit);
        self.now = self.now.max(next.map_or(limit, |(at, _)| at));
        next.and_then(|_| self.entries.pop()).map(|Reverse((_, due))| due)
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
