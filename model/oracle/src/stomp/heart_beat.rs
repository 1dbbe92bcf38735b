//! Heart-beats. Time counts only while the broker is seen to answer on another connection, so that
//! a pause of the broker, the network or the client is never taken for a missed beat.

use refmq_terms::wire::Frame;

use crate::{Judgement, Line, Proof, Rule, judgement::Case};

/// The silence, in half intervals, that breaks each rule.
const LIMITS: [(Rule, u64); 2] = [(Rule::StompHeartBeatOnTime, 3), (Rule::StompHeartBeat, 12)];

/// The time since the broker last wrote to a connection on which it promised heart-beats.
pub struct Silence {
    agreement: Proof,
    interval_ms: u64,
    witnessed_ms: u64,
    last_witness_ms: u64,
}

impl Silence {
    /// The silence that begins with CONNECTED, if the two sides agreed on beats from the broker.
    pub fn agreed(connect: &Frame, connected: &Frame, proof: Proof, now_ms: u64) -> Option<Self> {
        let interval = |text: &str| text.parse::<u32>().ok().filter(|&ms| ms > 0);
        let wanted = interval(connect.header("heart-beat")?.split_once(',')?.1)?;
        let offered = interval(connected.header("heart-beat")?.split_once(',')?.0)?;
        let interval_ms = wanted.max(offered).into();
        Some(Self { agreement: proof, interval_ms, witnessed_ms: 0, last_witness_ms: now_ms })
    }

    /// Notes that the broker wrote to this connection.
    pub fn end(&mut self, now_ms: u64) {
        (self.witnessed_ms, self.last_witness_ms) = (0, now_ms);
    }

    /// Notes that the broker wrote to another connection.
    pub fn witness(&mut self, line: Line, now_ms: u64, found: &mut Judgement) {
        let before = self.witnessed_ms;
        self.witnessed_ms += now_ms.saturating_sub(self.last_witness_ms).min(self.interval_ms / 4);
        self.last_witness_ms = now_ms;
        let Self { interval_ms, witnessed_ms, .. } = *self;
        for (rule, half_intervals) in LIMITS {
            if (before..witnessed_ms).contains(&(interval_ms * half_intervals / 2)) {
                found.violate(rule, || {
                    let summary = format!(
                        "A beat was due every {interval_ms} ms, and none came in {witnessed_ms} ms."
                    );
                    let text = "the broker has kept answering on another connection";
                    Case::new(summary).citing([self.agreement.clone()]).at(line, text)
                });
            }
        }
    }
}
