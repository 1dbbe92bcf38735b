//! Ends a run whose broker is never silent for long, and yet gets nowhere.

use std::time::Duration;

use refmq_terms::SessionId;

use super::{HOPE, Stall};
use crate::target::{Breakage, Observation};

/// How many deliveries each send may cause. Fan-out and redelivery stay far below it.
const DELIVERIES_PER_SEND_MAX: u64 = 100;
const DELIVERIES_SPARE: u64 = 5_000;

#[derive(Default)]
pub(super) struct Watchdog {
    sends: u64,
    deliveries: u64,
    newest_session: SessionId,
    /// The first loss of a connection since the broker last spoke, and the newest session then.
    first_loss: Option<(Duration, SessionId)>,
    stall: Option<Stall>,
}

impl Watchdog {
    pub fn note_open(&mut self, session: SessionId) {
        self.newest_session = session;
    }

    pub fn note_send(&mut self) {
        self.sends += 1;
    }

    pub fn sends(&self) -> u64 {
        self.sends
    }

    pub fn observe(&mut self, observation: &Observation, now: Duration) {
        if let Observation::Broken(id, Breakage::Lost(_) | Breakage::Refused(_)) = observation {
            let (since, newest) = *self.first_loss.get_or_insert((now, self.newest_session));
            if *id > newest && now > since + HOPE {
                self.stall = Some(Stall("a connection"));
            }
            return;
        }
        self.first_loss = None;
        self.deliveries += u64::from(matches!(observation, Observation::Message(_)));
        if self.deliveries > self.sends * DELIVERIES_PER_SEND_MAX + DELIVERIES_SPARE {
            self.stall = Some(Stall("the end of a flood of messages"));
        }
    }

    /// Whether the run may go on. Once it may not, it never may.
    pub fn check(&self) -> Result<(), Stall> {
        self.stall.map_or(Ok(()), Err)
    }
}
