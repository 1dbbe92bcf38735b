//! One connection's bytes and timers, from its acceptance to its close.

use std::time::Duration;

use refmq_terms::ConnectionId;
use refmq_wire::stomp::Decoder;

use super::output::Output;
use crate::{Limits, stomp::Session};

/// A client is dead after this many of its heart-beat intervals in silence.
const MISSED_BEATS_MAX: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Talking,
    /// The last frame is in the output. Input is read and dropped, because closing a socket with
    /// unread input resets it, and a reset may take that frame with it.
    Flushing,
    /// All is written, and the client has yet to close its end.
    Lingering,
}

/// What a link does when its time comes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Alarm {
    ConnectOverdue,
    Silent,
    Beat,
    Close,
}

pub(super) struct Link {
    pub(super) stage: Stage,
    pub(super) session: Session,
    pub(super) decoder: Decoder,
    pub(super) output: Output,
    /// Whether the core has a request of it waiting.
    pub(super) paused: bool,
    /// Whether the client has closed its end.
    pub(super) input_ended: bool,
    /// At least as much of the output as is receipts.
    pub(super) unwritten_receipt_bytes: usize,
    /// Its part of the node's undecoded input.
    pub(super) counted_input_bytes: usize,
    /// Its entry among the node's timers, which may be earlier than its next alarm.
    pub(super) timer: Option<Duration>,
    accepted_at: Duration,
    pub(super) heard_at: Duration,
    pub(super) wrote_at: Duration,
}

impl Link {
    pub(super) fn new(id: ConnectionId, limits: &Limits, now: Duration) -> Self {
        Self {
            stage: Stage::Talking,
            session: Session::new(id),
            decoder: Decoder::new(limits.frames),
            output: Output::default(),
            paused: false,
            input_ended: false,
            unwritten_receipt_bytes: 0,
            counted_input_bytes: 0,
            timer: None,
            accepted_at: now,
            heard_at: now,
            wrote_at: now,
        }
    }

    /// Whether its frames must wait: for the core, or for the client to read its receipts.
    pub(super) fn is_blocked(&self, limits: &Limits) -> bool {
        let owed_bytes = self.session.pending_bytes + self.unwritten_receipt_bytes;
        !self.session.is_ending() && (self.paused || owed_bytes >= limits.receipts_max_bytes)
    }

    pub(super) fn next_alarm(&self, limits: &Limits) -> Option<(Duration, Alarm)> {
        let after = |start: Duration, wait, alarm| (start.saturating_add(wait), alarm);
        match self.stage {
            Stage::Talking if self.session.awaits_connect() => {
                Some(after(self.accepted_at, limits.connect_wait_max, Alarm::ConnectOverdue))
            }
            Stage::Talking => {
                // Twice as often as promised, so that no delay makes a beat late.
                let beat = self.session.send_interval();
                let beat = beat.map(|interval| after(self.wrote_at, interval / 2, Alarm::Beat));
                let silence = self.session.receive_interval().filter(|_| !self.session.is_ending());
                let silence = silence.map(|interval| {
                    after(self.heard_at, interval.saturating_mul(MISSED_BEATS_MAX), Alarm::Silent)
                });
                beat.into_iter().chain(silence).min()
            }
            Stage::Flushing => Some(after(self.wrote_at, limits.flush_wait_max, Alarm::Close)),
            Stage::Lingering => Some(after(self.wrote_at, limits.linger_max, Alarm::Close)),
        }
    }
}
