//! What a setback means: a broker that has gone, one that lacks a feature, or bad luck.

use std::time::Duration;

use refmq_terms::{
    AckMode, ConsumerId, Destination, OpId, SessionId,
    history::{Event, Feature, Open, Subscribe},
    scenario::{Scenario, Step},
};

use crate::{
    runner::PATIENCE,
    target::{Breakage, Link, Observation, Request},
};

/// How many runs in a row must meet the same refusal before it counts. A bad network ends
/// connections too, but not every time.
const REPEATS: usize = 20;
/// How many are enough, once they have taken this long.
const SLOW_REPEATS: (usize, Duration) = (3, Duration::from_secs(20));
/// In a longer scenario, bad luck may strike every run.
const SHORT_MESSAGES_MAX: u64 = 50;

/// Whether a refusal that repeats in this scenario shows more than bad luck.
pub fn is_short(scenario: &Scenario) -> bool {
    let messages = |step: &Step| match step {
        Step::Send(send) => u64::from(send.count),
        _ => 0,
    };
    scenario.steps.iter().map(messages).sum::<u64>() <= SHORT_MESSAGES_MAX
}

/// The refusals that one scenario has met, one in each of its runs.
#[derive(Default)]
pub struct Refusals {
    features: Vec<Feature>,
    time: Duration,
}

impl Refusals {
    pub fn count(&self) -> u64 {
        self.features.len() as u64
    }

    /// Adds that of a run with this history. Returns whether it has now come too often for chance.
    pub fn confirm(&mut self, feature: Feature, events: &[Event]) -> bool {
        let clock = |event: &Event| match event {
            Event::Clock(ms) => Some(Duration::from_millis(*ms)),
            _ => None,
        };
        self.time += events.iter().rev().find_map(clock).unwrap_or_default();
        self.features.push(feature);
        let alike = self.features.iter().filter(|&&it| it == feature).count();
        alike >= REPEATS || (alike >= SLOW_REPEATS.0 && self.time >= SLOW_REPEATS.1)
    }
}

/// Whether the broker still lets a client in, and takes or refuses its first request.
pub fn is_alive(link: &mut dyn Link) -> bool {
    let session = SessionId(1);
    link.perform(Request::Open(Open { session, ..Open::default() }, None));
    link.perform(Request::Subscribe(Subscribe {
        op: OpId(1),
        session,
        consumer: ConsumerId(1),
        from: Destination::topic("alive"),
        ack: AckMode::Presettled,
        durable: None,
        prefetch: None,
        options: None,
    }));
    !matches!(first_answer(link, session)[..], [] | [Observation::Broken(_, Breakage::Lost(_)), ..])
}

/// Waits for the broker to say anything, and then cuts the session.
pub fn first_answer(link: &mut dyn Link, session: SessionId) -> Vec<Observation> {
    const POLL_MAX: Duration = Duration::from_millis(20);
    let (deadline, mut heard) = (link.now() + PATIENCE, Vec::new());
    while heard.is_empty() && link.now() < deadline {
        link.poll(POLL_MAX, &[], &mut heard);
    }
    link.perform(Request::Cut(session));
    heard
}
