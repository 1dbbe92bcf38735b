//! The same steps with selectors, priorities, groups, expiry and dead letters mixed in. The model
//! has no words for those, so the rules alone judge them. A fuzz target includes this by its path.

use refmq_terms::{
    Destination,
    options::{ConsumerOptions, Headers, Policy, Property},
    scenario::{Scenario, Step},
};

use crate::operations::{self, Choice, pick};

/// The scenario of these choices, with options. `setup` picks the queue's policy.
pub fn scenario(setup: u8, choices: &[Choice]) -> Scenario {
    let plain = operations::scenario(choices);
    let mut steps = vec![Step::Configure(Policy {
        destination: Destination::queue("q"),
        prioritized: setup & 1 == 1,
        forward_to: Vec::new(),
        dead_letters: (setup & 2 == 2).then(|| Destination::queue("dead")),
        redeliveries: pick(setup / 4, &[0, 1, 3]),
    })];
    for (mut step, &[_, who, a, b, c, d]) in plain.steps.into_iter().zip(choices) {
        // The digits that chose the step have bits to spare.
        let [who, a, b, c, d] = [who, a, b, c, d].map(|digit| digit / 12);
        match &mut step {
            Step::Send(send) => {
                let number = pick(a, &[None, Some(1), Some(2), Some(3)]);
                send.headers = Some(Box::new(Headers {
                    priority: pick(b, &[None, Some(0), Some(9)]),
                    ttl_ms: pick(c, &[None, None, None, Some(50), Some(3_600_000)]),
                    group: pick(d, &[None, None, Some("g"), Some("h")]).map(str::to_owned),
                    reply_to: None,
                    properties: number
                        .map(|it| ("n".to_owned(), Property::Number(it)))
                        .into_iter()
                        .collect(),
                }));
            }
            Step::Subscribe(subscribe) => {
                let queue = !subscribe.from.is_topic();
                let selector =
                    pick(a, &[None, None, Some("n = 1"), Some("n > 1"), Some("JMSPriority > 4")]);
                let browser = queue && who % 8 == 7;
                if browser {
                    subscribe.session = Some("browser".to_owned());
                }
                subscribe.options = Some(Box::new(ConsumerOptions {
                    selector: selector.map(str::to_owned),
                    no_local: !queue && b % 4 == 3,
                    exclusive: queue && !browser && c % 5 == 4,
                    priority: if queue { pick(d, &[0, 0, 0, 5]) } else { 0 },
                    browser,
                    ..ConsumerOptions::default()
                }));
            }
            Step::Await { .. } => step = Step::Sleep { ms: 1_100 },
            _ => {}
        }
        steps.push(step);
    }
    Scenario { steps, ..operations::scenario(&[]) }
}
