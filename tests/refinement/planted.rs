//! A planted defect is found, shrunk, and written as a file that shows it again.

use std::time::Duration;

use refmq_conform::{
    DirectTarget, Options, Suite, scenarios,
    target::{Capabilities, Link, Observation, Request, Target},
};
use refmq_oracle::{Rule, Verdict};
use refmq_terms::{ConsumerId, scenario::Step};

use crate::random::search;

/// The reference broker, but a crash makes it forget what it has delivered.
struct Forgetful;

struct ForgetfulLink<'a> {
    link: Box<dyn Link + 'a>,
    has_crashed: bool,
}

impl Target for Forgetful {
    fn interface(&self) -> &str {
        DirectTarget.interface()
    }

    fn capabilities(&self) -> Capabilities {
        DirectTarget.capabilities()
    }

    fn link(&self, space: &str, seed: u64) -> Box<dyn Link + '_> {
        Box::new(ForgetfulLink { link: DirectTarget.link(space, seed), has_crashed: false })
    }
}

impl Link for ForgetfulLink<'_> {
    fn perform(&mut self, request: Request) {
        self.has_crashed |= request == Request::Crash;
        self.link.perform(request);
    }

    fn poll(&mut self, wait: Duration, wanted: &[ConsumerId], out: &mut Vec<Observation>) {
        self.link.poll(wait, wanted, out);
        for observation in out {
            if let Observation::Message(received) = observation {
                received.redelivered &= !self.has_crashed;
            }
        }
    }

    fn now(&self) -> Duration {
        self.link.now()
    }
}

#[test]
fn a_defect_shrinks_to_a_file_that_shows_it() {
    let shrunk = search(&Forgetful, "planted.toml").unwrap_err();
    assert!(shrunk.findings.contains("the model does not allow"), "{}", shrunk.findings);

    let scenarios = scenarios::load(&shrunk.file).unwrap();
    let steps = &scenarios[0].steps;
    assert!(steps.len() <= 6 && steps.contains(&Step::Crash), "{steps:#?}");

    let options = Options { scenarios: Some(scenarios), ..Options::default() };
    let run = |target: &dyn Target| Suite::new(&[target], &options).unwrap().run(&mut ()).unwrap();
    let flags = [Rule::CrashRedeliveredFlag, Rule::RedeliveryFlag];
    assert!(flags.contains(&run(&Forgetful).violations[0].example.rule));
    assert_eq!(run(&DirectTarget).verdict, Verdict::Pass);
}
