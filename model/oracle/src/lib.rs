//! Streaming checks of a message broker's history against refmq's rules.
//!
//! The same code judges the model, the reference broker and any other broker. It does no I/O, takes
//! time linear in the history, and keeps memory in step with the messages that are still unsettled.
//!
//! ```
//! use refmq_oracle::{Oracle, Rule, Verdict};
//! use refmq_terms::{history::*, *};
//!
//! let (session, consumer) = (SessionId(1), ConsumerId(1));
//! let mut oracle = Oracle::new();
//! for event in [
//!     Event::Open(Open { session, ..Open::default() }),
//!     Event::Subscribe(Subscribe {
//!         op: OpId(1),
//!         session,
//!         consumer,
//!         from: Destination::queue("orders"),
//!         ack: AckMode::Auto,
//!         durable: None,
//!         prefetch: None,
//!         options: None,
//!     }),
//!     Event::Deliver(Deliver { consumer, message: MessageId(7), ..Deliver::default() }),
//! ] {
//!     oracle.observe(&event)?;
//! }
//! let judgement = oracle.finish();
//! assert_eq!(judgement.verdict(), Verdict::Fail);
//! assert_eq!(judgement.broken().collect::<Vec<_>>(), [Rule::MessageNotInvented]);
//! # Ok::<(), refmq_oracle::Malformed>(())
//! ```

mod judgement;
mod messaging;
mod recent;
mod rule;
mod stomp;

use refmq_terms::{ConsumerId, history::Event};

pub use judgement::{Judgement, Proof, Tally, Verdict, Violation};
pub use rule::{Entry, Level, Rule};

use crate::{messaging::Ledger, stomp::Monitor};

/// The position of an event in its history, from 1.
pub type Line = u64;

/// An event that cannot follow those before it: a fault of the history, and not of the broker.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

/// Judges a history, one event at a time.
#[derive(Default)]
pub struct Oracle {
    line: Line,
    ledger: Ledger,
    monitor: Monitor,
    judgement: Judgement,
}

impl Oracle {
    /// An oracle that has seen nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next event.
    ///
    /// # Errors
    /// If the event names something that the history has not introduced, or introduces it twice.
    pub fn observe(&mut self, event: &Event) -> Result<(), Malformed> {
        self.line += 1;
        match event {
            Event::Scenario(name) => {
                self.end_scenario();
                self.judgement.scenario = Some(name.clone());
            }
            Event::Clock(now_ms) => {
                self.monitor.set_clock(*now_ms);
                self.ledger.set_clock(*now_ms);
            }
            Event::GaveUp(reason) => self.judgement.leave_open(reason),
            Event::Wire(wire) => self.monitor.observe(self.line, wire, &mut self.judgement),
            _ => self.ledger.observe(self.line, event, &mut self.judgement)?,
        }
        Ok(())
    }

    /// Counts a line of the history's file that holds no event, so that proofs cite true lines.
    pub fn skip_line(&mut self) {
        self.line += 1;
    }

    /// Whether a drain that ended now on these consumers would leave nothing missing.
    ///
    /// A harness asks this to learn whether it must keep draining.
    pub fn is_drained(&self, consumers: &[ConsumerId]) -> bool {
        self.ledger.is_drained(consumers)
    }

    /// Ends the history.
    #[must_use]
    pub fn finish(mut self) -> Judgement {
        self.end_scenario();
        self.judgement
    }

    fn end_scenario(&mut self) {
        std::mem::take(&mut self.ledger).finish(&mut self.judgement);
        self.monitor = Monitor::default();
    }
}
