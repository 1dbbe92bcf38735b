//! Scenarios from plain data, and their verdict. It holds no tests, so that a fuzz target can
//! include it by its path.

use refmq_conform::{run_scenario, target::Target};
use refmq_model::{RefinementError, refines};
use refmq_oracle::{Judgement, Oracle};
use refmq_terms::{
    AckMode::{self, Auto, Client, Cumulative, DupsOk, Individual, Presettled, Transacted},
    Destination, TxId,
    scenario::{Ack, EndTransaction, Receive, Scenario, Send, Step, Subscribe},
};

/// The digits of one step: its kind, who takes it, and four details. Any values will do, and
/// zeros give the plainest step.
pub type Choice = [u8; 6];

const SESSIONS: u8 = 3;
/// Two for each session, and one that has a session of its own and the durable subscription.
const CONSUMERS: u8 = 2 * SESSIONS + 1;
const DURABLE: &str = "d";
/// A JMS session has one transaction at a time.
const TX: TxId = TxId(1);
const SHOWN_EVENTS_MAX: usize = 100;

/// A scenario on the one queue, topic and durable subscription that the model has.
pub fn scenario(choices: &[Choice]) -> Scenario {
    let mut cast = Cast::default();
    let steps = choices.iter().map(|&choice| cast.step(choice)).collect();
    Scenario { name: "operations".to_owned(), rules: Vec::new(), repeat: 1, steps }
}

/// Remembers enough to make most steps apply, and to keep to what a client could ask.
#[derive(Default)]
struct Cast {
    /// The consumers that were asked for, and not ended by a fault.
    consumers: Vec<u8>,
    /// The mode of each session's first consumer.
    modes: [Option<AckMode>; SESSIONS as usize + 1],
    /// The session whose commit was the last step, and was not waited for.
    committing: Option<u8>,
}

pub fn pick<T: Copy>(digit: u8, choices: &[T]) -> T {
    choices[usize::from(digit) % choices.len()]
}

impl Cast {
    fn step(&mut self, [kind, who, a, b, c, d]: Choice) -> Step {
        // A commit in doubt is the hardest case, and too rare by chance.
        match (self.committing.take(), kind % 3) {
            (Some(session), 1) => return Step::Cut { session: self.end(session) },
            (Some(_), 2) => return self.crash(),
            _ => {}
        }
        let known = if self.consumers.is_empty() { 0 } else { pick(who, &self.consumers) };
        let (consumer, session) = (format!("c{known}"), format!("s{}", known / 2));
        let sender = format!("s{}", who % SESSIONS);
        let wait = pick(a, &[true, true, false]);
        let tx = pick(b, &[None, None, Some(TX)]);
        let index = pick(c, &[None, Some(0), Some(1)]);
        // A JMS session in CLIENT mode has neither transactions nor nacks.
        let is_client = self.modes[usize::from(known / 2)] == Some(Client);
        let ack = Ack { consumer: consumer.clone(), index, tx: tx.filter(|_| !is_client), wait };
        let ender = pick(b, &[known / 2, who % SESSIONS]);
        let end = EndTransaction { session: format!("s{ender}"), tx: TX, wait };
        match kind % 32 {
            0..=6 => {
                let to = if c % 3 == 2 { Destination::topic("t") } else { Destination::queue("q") };
                let (count, persistent) = pick(d, &[(1, true), (2, true), (1, false), (3, true)]);
                Step::Send(Send { count, tx, persistent, wait, ..Send::new(&sender, to) })
            }
            7..=11 => self.subscribe(who % CONSUMERS, [a, b, c, d]),
            12..=18 => Step::Receive(Receive { consumer, count: pick(b, &[1, 2, 3]), wait: false }),
            22 if !is_client => Step::Nack(ack),
            19..=22 => Step::Ack(ack),
            23 | 24 => {
                self.committing = (!wait).then_some(ender);
                Step::Commit(end)
            }
            25 => Step::Rollback(end),
            26 => Step::Recover { session },
            27 => Step::CloseConsumer { consumer },
            28 if c % 2 == 1 => Step::Unsubscribe { durable: DURABLE.to_owned() },
            28 => Step::Close { session: self.end(known / 2) },
            29 => Step::Cut { session: self.end(ender) },
            30 => Step::Await { session: sender },
            _ => self.crash(),
        }
    }

    fn crash(&mut self) -> Step {
        *self = Self::default();
        Step::Crash
    }

    fn subscribe(&mut self, consumer: u8, [a, b, c, d]: [u8; 4]) -> Step {
        let session = consumer / 2;
        let wanted =
            pick(a, &[Individual, Transacted, Client, Cumulative, Auto, DupsOk, Presettled]);
        // A JMS session has one mode, and a STOMP connection any of its three.
        let ack = match *self.modes[usize::from(session)].get_or_insert(wanted) {
            Individual | Cumulative | Presettled if wanted == Presettled => wanted,
            Individual | Cumulative | Presettled => pick(d, &[Individual, Cumulative]),
            mode => mode,
        };
        let is_durable = session == SESSIONS;
        let is_topic = is_durable || b % 4 == 3;
        self.consumers.push(consumer);
        Step::Subscribe(Subscribe {
            consumer: format!("c{consumer}"),
            session: Some(format!("s{session}")),
            from: if is_topic { Destination::topic("t") } else { Destination::queue("q") },
            ack,
            durable: is_durable.then(|| DURABLE.to_owned()),
            prefetch: pick(c, &[None, Some(1), Some(2)]),
            options: None,
        })
    }

    fn end(&mut self, session: u8) -> String {
        self.consumers.retain(|consumer| consumer / 2 != session);
        self.modes[usize::from(session)] = None;
        format!("s{session}")
    }
}

/// A run in which nothing was found.
pub struct Passed {
    /// Whether the model allows it. If not, it was too much for the model to decide.
    pub is_refined: bool,
    pub judgement: Judgement,
}

/// Runs a scenario, and has the model and the rules judge it. The error says what each found.
pub fn check(target: &dyn Target, scenario: &Scenario, seed: u64) -> Result<Passed, String> {
    let events = run_scenario(&mut *target.link("space", seed), scenario, "space", seed).events;
    let mut oracle = Oracle::new();
    let mut findings: Vec<_> =
        events.iter().filter_map(|it| Some(oracle.observe(it).err()?.to_string())).collect();
    let judgement = oracle.finish();
    findings.extend(judgement.violations().map(|it| format!("{}: {}", it.rule, it.summary)));
    findings.extend_from_slice(judgement.open_questions());
    let refinement = refines(&events);
    if let Err(error @ RefinementError::NotAllowed { .. }) = &refinement {
        findings.push(error.to_string());
    }
    if findings.is_empty() {
        return Ok(Passed { is_refined: refinement.is_ok(), judgement });
    }
    let numbered = events.iter().enumerate().map(|(index, it)| format!("{index:5} {it:?}"));
    findings.extend(numbered.take(SHOWN_EVENTS_MAX));
    Err(findings.join("\n"))
}
