//! Random paths through casts too large to search, with every mode and verb at once.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_pcg::Pcg64;
use refmq_model::{
    Action, Broker, ConsumerSpec, Leftovers, MessageSpec, Move, Request, Scope, Source, Verb,
};
use refmq_terms::{AckMode, DestinationKind, TxId, history::Event};
use stateright::{Expectation, Model};

use crate::assert_allowed;

const SEEDS: u64 = 2_000;
const SESSIONS: usize = 5;

/// The modes that can share a session: one JMS mode, or STOMP's three.
const FAMILIES: &[&[AckMode]] = &[
    &[AckMode::Auto],
    &[AckMode::DupsOk],
    &[AckMode::Client],
    &[AckMode::Transacted],
    &[AckMode::Individual, AckMode::Cumulative, AckMode::Presettled],
];

fn cast(rng: &mut Pcg64) -> Scope {
    let families: Vec<_> = (0..SESSIONS).map(|_| *FAMILIES.choose(rng).unwrap()).collect();
    let consumer = |rng: &mut Pcg64| {
        let session = rng.random_range(0..SESSIONS);
        let sources = [Source::Queue, Source::Queue, Source::Topic, Source::Durable];
        let (source, mode) =
            (*sources.choose(rng).unwrap(), *families[session].choose(rng).unwrap());
        ConsumerSpec { session, source, mode, prefetch: rng.random_range(1..5) }
    };
    let message = |rng: &mut Pcg64| {
        let session = rng.random_range(0..SESSIONS);
        let is_in_tx = match families[session] {
            [AckMode::Transacted] => true,
            [_] => false,
            _ => rng.random(),
        };
        MessageSpec {
            session,
            to: if rng.random() { DestinationKind::Queue } else { DestinationKind::Topic },
            persistent: rng.random_bool(0.8),
            tx: is_in_tx.then_some(TxId(1)),
            marker: rng.random_bool(0.05),
        }
    };
    use Verb::*;
    Scope {
        name: "walk",
        sessions: SESSIONS,
        consumers: (0..7).map(|_| consumer(rng)).collect(),
        messages: (0..24).map(|_| message(rng)).collect(),
        verbs: vec![
            Nack,
            AckInTransaction,
            Recover,
            CloseConsumer,
            Close,
            Unsubscribe,
            Lose,
            Crash,
            Doubt,
        ],
        faults: 3,
    }
}

/// Endings are rare, so that much happens before them.
fn weight(next: Move) -> u32 {
    match next {
        Move::InDoubt { .. } => 1,
        Move::Do(Action::Fail(_) | Action::Ask(Request::Close(_) | Request::CloseConsumer(_))) => 8,
        Move::Do(Action::Ask(Request::Settle(_))) => 30,
        Move::Do(_) => 150,
    }
}

/// Lets answers fall behind the requests and deliveries of other sessions, as on a real network.
fn delay_answers(history: &mut [Event], rng: &mut Pcg64) {
    let sessions: BTreeMap<_, _> = (history.iter())
        .filter_map(|event| match event {
            Event::Subscribe(it) => Some((it.consumer, it.session)),
            _ => None,
        })
        .collect();
    let session_of = |event: &Event| match event {
        Event::Subscribe(it) => Some(it.session),
        Event::Send(it) => Some(it.session),
        Event::Deliver(it) => Some(sessions[&it.consumer]),
        Event::Ack(it) | Event::Nack(it) => Some(sessions[&it.consumer]),
        Event::Commit(it) | Event::Rollback(it) => Some(it.session),
        Event::Recover(it) | Event::Close(it) => Some(it.session),
        Event::CloseConsumer(it) => Some(sessions[&it.consumer]),
        Event::Unsubscribe(it) => Some(it.session),
        _ => None,
    };
    for answer in (1..history.len()).rev() {
        let Event::Ok(_) = history[answer] else { continue };
        let asker = session_of(&history[answer - 1]);
        let may_pass = |event: &&Event| match event {
            Event::Ok(_) | Event::Open(_) => true,
            _ => session_of(event).is_some_and(|session| Some(session) != asker),
        };
        let later = history[answer + 1..].iter().take(rng.random_range(0..8));
        let delay = later.take_while(may_pass).count();
        history[answer..=answer + delay].rotate_left(1);
    }
}

#[test]
fn random_paths_keep_the_properties_and_pass_the_rules_and_refinement() {
    for seed in 0..SEEDS {
        let rng = &mut Pcg64::seed_from_u64(seed);
        let broker = Broker::new(cast(rng));
        let mut invariants = broker.properties();
        invariants.retain(|it| it.expectation == Expectation::Always);
        let (mut node, mut path) = (broker.init_states().remove(0), Vec::new());
        for _ in 0..200 {
            let mut moves = Vec::new();
            broker.actions(&node, &mut moves);
            let Ok(&next) = moves.choose_weighted(rng, |&it| weight(it)) else { break };
            let Some(reached) = broker.next_state(&node, next) else { continue };
            node = reached;
            path.push(next);
            for invariant in &invariants {
                assert!((invariant.condition)(&broker, &node), "seed {seed}: {}", invariant.name);
            }
        }
        for leftovers in [Leftovers::Delivered, Leftovers::Dropped] {
            let mut history = broker.history(&path, leftovers);
            assert_allowed(&history);
            delay_answers(&mut history, rng);
            assert_allowed(&history);
        }
    }
}
