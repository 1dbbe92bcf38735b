//! The runner does not blame the broker for connections that the link itself breaks.

use std::time::Duration;

use refmq_conform::{
    DirectTarget, run_scenario,
    target::{Breakage, Link, Observation, Request, Target},
};
use refmq_terms::{
    ConsumerId, Destination, SessionId,
    scenario::{Scenario, Send, Step},
};

/// Loses each new connection after a long silence, until the drain.
struct Resetting<'a> {
    link: Box<dyn Link + 'a>,
    owns_up: bool,
    is_calm: bool,
    doomed: Option<SessionId>,
    silence: Duration,
}

impl Link for Resetting<'_> {
    fn perform(&mut self, request: Request) {
        match request {
            Request::Open(open, _) if !self.is_calm => self.doomed = Some(open.session),
            request if self.is_calm => self.link.perform(request),
            _ => {}
        }
    }

    fn poll(&mut self, wait: Duration, wanted: &[ConsumerId], out: &mut Vec<Observation>) {
        let Some(session) = self.doomed.take() else { return self.link.poll(wait, wanted, out) };
        self.silence += Duration::from_secs(6);
        out.push(Observation::Broken(session, Breakage::Lost("reset".to_owned())));
    }

    fn now(&self) -> Duration {
        self.link.now() + self.silence
    }

    fn injects_faults(&self) -> bool {
        self.owns_up && !self.is_calm
    }

    fn end_faults(&mut self) {
        self.is_calm = true;
    }
}

#[test]
fn injected_resets_are_no_stall() {
    let steps = vec![Step::Send(Send::new("p", Destination::queue("q"))); 3];
    let scenario = Scenario { name: "resets".to_owned(), rules: Vec::new(), repeat: 1, steps };
    for owns_up in [true, false] {
        let link = DirectTarget.link("space", 0);
        let (is_calm, doomed, silence) = Default::default();
        let mut link = Resetting { link, owns_up, is_calm, doomed, silence };
        assert_eq!(run_scenario(&mut link, &scenario, "space", 0).gave_up, !owns_up);
    }
}
