//! Random workloads: long scenarios made from a seed.
//!
//! They keep clear of the requests on which well-known brokers go wrong only now and then (closing
//! a consumer under load, NACK, two subscriptions on a connection). Written scenarios cover those,
//! so that a broker's verdict does not depend on the seed.

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;
use refmq_terms::{
    AckMode, Destination, TxId,
    options::{ConsumerOptions, Headers, Property},
    scenario::{Ack, EndTransaction, Receive, Scenario, Send, Step, Subscribe},
};

use crate::target::{Capabilities, Extra};

/// How many messages a workload sends. Below the 1000 past which ActiveMQ's stock configuration
/// drops a slow subscriber's messages.
pub const MESSAGES: u32 = 900;

const PRODUCERS: usize = 3;
const CONSUMERS: usize = 3;
const TX: TxId = TxId(1);

/// A kind of workload.
#[derive(Clone, Copy, Debug)]
pub struct Mix {
    /// What reports call it.
    pub name: &'static str,
    /// Patterns for the rules that it exercises.
    pub rules: &'static [&'static str],
    /// How many of its kind a default run has.
    pub count: u32,
    style: Style,
    /// Whether sessions end and return along the way.
    churn: bool,
    /// How many consumers take turns. Only a queue's sole consumer sees two neighbours swapped.
    consumers: usize,
    /// Whether all consumers are presettled.
    presettled: bool,
    transactions: bool,
    crashes: bool,
    /// The options that its messages and consumers use.
    extras: &'static [Extra],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    Queue,
    Topic,
    Durable,
}

const PLAIN: Mix = Mix {
    name: "random-queue",
    rules: &["message.*", "queue.*", "ack.individual", "ack.cumulative"],
    count: 3,
    style: Style::Queue,
    churn: false,
    consumers: CONSUMERS,
    presettled: false,
    transactions: false,
    crashes: false,
    extras: &[],
};

/// Every kind of workload. Together they send enough to meet a fault in one message of hundreds.
pub const MIXES: &[Mix] = &[
    PLAIN,
    Mix {
        name: "random-queue-auto",
        rules: &["queue.*", "ack.auto"],
        consumers: 1,
        presettled: true,
        ..PLAIN
    },
    Mix {
        name: "random-churn",
        rules: &["queue.*", "ack.*", "redelivery.flag"],
        churn: true,
        ..PLAIN
    },
    Mix { name: "random-transactions", rules: &["tx.*"], churn: true, transactions: true, ..PLAIN },
    Mix {
        name: "random-topic",
        rules: &["topic.*"],
        count: 3,
        style: Style::Topic,
        churn: true,
        ..PLAIN
    },
    Mix {
        name: "random-durable",
        rules: &["durable.*", "redelivery.durable-flag"],
        count: 2,
        style: Style::Durable,
        churn: true,
        ..PLAIN
    },
    // Order can be judged only until a consumer leaves.
    Mix {
        name: "random-durable-steady",
        rules: &["durable.no-loss", "topic.order"],
        count: 2,
        style: Style::Durable,
        ..PLAIN
    },
    Mix {
        name: "random-selectors",
        rules: &["selector.*", "wildcard.*"],
        count: 2,
        style: Style::Durable,
        churn: true,
        extras: &[Extra::Selector, Extra::Wildcard],
        ..PLAIN
    },
    Mix {
        name: "random-groups",
        rules: &["dispatch.message-groups", "priority.kept"],
        count: 2,
        churn: true,
        extras: &[Extra::Groups, Extra::Priority],
        ..PLAIN
    },
    Mix {
        name: "random-crash-selectors",
        rules: &["crash.durable-kept", "selector.*"],
        count: 1,
        style: Style::Durable,
        churn: true,
        transactions: true,
        crashes: true,
        extras: &[Extra::Selector, Extra::Wildcard, Extra::Priority],
        ..PLAIN
    },
    Mix {
        name: "random-crash-queue",
        rules: &["crash.*"],
        churn: true,
        transactions: true,
        crashes: true,
        ..PLAIN
    },
    Mix {
        name: "random-crash-durable",
        rules: &["crash.*"],
        count: 2,
        style: Style::Durable,
        churn: true,
        transactions: true,
        crashes: true,
        ..PLAIN
    },
];

impl Mix {
    /// A workload of about this many messages, if the target can run this kind.
    pub fn generate(&self, can: Capabilities, messages: u32, seed: u64) -> Option<Scenario> {
        if (self.crashes && !can.crash)
            || (self.style == Style::Durable && !can.durable)
            || !self.extras.iter().all(|&extra| can.extras.has(extra))
        {
            return None;
        }
        let random = Pcg64Mcg::seed_from_u64(seed);
        // What a presettled consumer takes with it is lawfully lost, which would hide real loss.
        let mut modes = can.modes().to_vec();
        modes.retain(|&mode| mode != AckMode::Presettled || self.style == Style::Topic);
        if self.presettled {
            modes = vec![AckMode::Presettled];
        }
        let mut generator = Generator {
            mix: *self,
            random,
            modes,
            steps: Vec::new(),
            sent: 0,
            open_transactions: [false; PRODUCERS],
            consumers: [None; CONSUMERS],
        };
        // A queue starts with a backlog at times; a topic must have its subscribers.
        if self.style != Style::Queue || generator.chance(70) {
            for consumer in 0..self.consumers {
                generator.attach(consumer);
            }
        }
        while generator.sent < messages {
            generator.act();
        }
        let rules = self.rules.iter().map(|&rule| rule.to_owned()).collect();
        Some(Scenario { name: self.name.to_owned(), rules, repeat: 1, steps: generator.steps })
    }
}

struct Generator {
    mix: Mix,
    random: Pcg64Mcg,
    modes: Vec<AckMode>,
    steps: Vec<Step>,
    sent: u32,
    open_transactions: [bool; PRODUCERS],
    /// The mode of each consumer that is attached.
    consumers: [Option<AckMode>; CONSUMERS],
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent, 100)
    }

    fn uses(&self, extra: Extra) -> bool {
        self.mix.extras.contains(&extra)
    }

    /// `branch` is the part of a topic's name that wildcards tell apart, where they are used.
    fn destination(&self, branch: &str) -> Destination {
        match self.mix.style {
            Style::Queue => Destination::queue("work"),
            _ if self.uses(Extra::Wildcard) => Destination::topic(&format!("news.{branch}")),
            Style::Topic | Style::Durable => Destination::topic("news"),
        }
    }

    fn headers(&mut self) -> Option<Box<Headers>> {
        if self.mix.extras.is_empty() {
            return None;
        }
        let mut draw = |extra, count| {
            self.mix.extras.contains(&extra).then(|| self.random.random_range(0..count))
        };
        let priority = draw(Extra::Priority, 10);
        let group = draw(Extra::Groups, 12).map(|group| format!("g{group}"));
        // One in thirteen has no number, so that selectors meet an absent property.
        let number = draw(Extra::Selector, 13).filter(|&number| number < 12);
        let properties =
            number.map(|it| ("n".to_owned(), Property::Number(it.into()))).into_iter().collect();
        Some(Box::new(Headers { priority, group, properties, ..Headers::default() }))
    }

    fn act(&mut self) {
        if self.mix.crashes && self.chance(4) {
            self.steps.push(Step::Crash);
            (self.open_transactions, self.consumers) = Default::default();
        } else if self.chance(50) {
            let producer = self.random.random_range(0..PRODUCERS);
            self.produce(producer);
        } else {
            let consumer = self.random.random_range(0..self.mix.consumers);
            self.consume(consumer);
        }
    }

    fn send(&mut self, session: &str, to: Destination, count: u32, tx: Option<TxId>) {
        self.sent += count;
        let send = Send {
            count,
            tx,
            persistent: self.chance(80),
            binary_bytes: if self.chance(40) { self.random.random_range(1..120) } else { 0 },
            wait: self.chance(15),
            headers: self.headers(),
            ..Send::new(session, to)
        };
        self.steps.push(Step::Send(send));
    }

    fn produce(&mut self, producer: usize) {
        let session = format!("p{producer}");
        let in_transaction =
            self.open_transactions[producer] || (self.mix.transactions && self.chance(80));
        let count = self.random.random_range(1..=if in_transaction { 12 } else { 30 });
        let branch = ["a", "b", "a.deep"][self.steps.len() % 3];
        self.send(&session, self.destination(branch), count, in_transaction.then_some(TX));
        self.open_transactions[producer] = in_transaction && self.chance(35);
        if in_transaction && !self.open_transactions[producer] {
            self.end_transaction(&session);
        }
        if self.mix.churn && self.chance(8) {
            self.end_session(session);
            self.open_transactions[producer] = false;
        }
    }

    fn end_transaction(&mut self, session: &str) {
        let end = EndTransaction { session: session.to_owned(), tx: TX, wait: self.chance(50) };
        let step = if self.chance(75) { Step::Commit(end) } else { Step::Rollback(end) };
        self.steps.push(step);
    }

    fn end_session(&mut self, session: String) {
        let step = if self.chance(60) { Step::Cut { session } } else { Step::Close { session } };
        self.steps.push(step);
    }

    fn attach(&mut self, consumer: usize) -> AckMode {
        let ack = *self.modes.choose(&mut self.random).expect("every target has an ack mode");
        let prefetch = match self.mix.style {
            Style::Topic => None,
            Style::Queue | Style::Durable => {
                [None, Some(5), Some(50), Some(100)][self.random.random_range(0..4)]
            }
        };
        self.steps.push(Step::Subscribe(Subscribe {
            consumer: format!("c{consumer}"),
            session: None,
            from: self.destination([">", "*", "a"][consumer]),
            ack,
            durable: (self.mix.style == Style::Durable).then(|| format!("d{consumer}")),
            prefetch,
            options: self.uses(Extra::Selector).then(|| {
                let selector = ["n > 3", "n BETWEEN 2 AND 10", "NOT (n = 5)"][consumer].to_owned();
                Box::new(ConsumerOptions { selector: Some(selector), ..ConsumerOptions::default() })
            }),
        }));
        *self.consumers[consumer].insert(ack)
    }

    fn consume(&mut self, consumer: usize) {
        let name = format!("c{consumer}");
        let mode = self.consumers[consumer].unwrap_or_else(|| self.attach(consumer));
        let count = self.random.random_range(1..=60);
        self.steps.push(Step::Receive(Receive { consumer: name.clone(), count, wait: false }));
        // Only a drain shows what a plain subscriber missed, so all but one of them stay.
        let may_leave = self.mix.churn && (self.mix.style != Style::Topic || consumer == 0);
        let leaves = may_leave && self.chance(25);
        let transacted = mode == AckMode::Transacted
            || (self.mix.transactions && matches!(mode, AckMode::Individual | AckMode::Cumulative));
        if !leaves || self.chance(50) {
            self.settle(&name, mode, transacted);
        }
        if transacted && (!leaves || self.chance(50)) {
            self.end_transaction(&name);
        }
        if leaves {
            self.end_session(name);
            self.consumers[consumer] = None;
        }
    }

    fn settle(&mut self, name: &str, mode: AckMode, transacted: bool) {
        let tx = transacted.then_some(TX);
        if mode == AckMode::Client && self.chance(15) {
            self.steps.push(Step::Recover { session: name.to_owned() });
        } else if !mode.is_automatic() && mode != AckMode::Transacted {
            let index = self.chance(20).then(|| self.random.random_range(0..5));
            let wait = self.chance(20);
            self.steps.push(Step::Ack(Ack { consumer: name.to_owned(), index, tx, wait }));
        }
        if transacted && self.mix.transactions && self.chance(50) {
            let count = self.random.random_range(1..=4);
            self.send(name, Destination::queue("replies"), count, tx);
        }
    }
}
