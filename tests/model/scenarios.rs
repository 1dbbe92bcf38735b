//! Paths as scenarios.

use refmq_model::{
    Action::{self, Ask},
    Broker, Fault, Move,
    Request::{Commit, Send, Settle, Subscribe},
    cover, scopes,
};
use refmq_terms::{TxId, scenario::Scenario};

fn take(consumer: usize, message: usize) -> [Action; 2] {
    [
        Action::Dispatch { consumer, message },
        Action::Receive { consumer, message, redelivered: false },
    ]
}

fn text(broker: &Broker, actions: &[&[Action]], last: Option<Move>) -> String {
    let path: Vec<_> = actions.concat().into_iter().map(Move::Do).chain(last).collect();
    toml::to_string(&broker.scenario("example", &path)).unwrap()
}

#[test]
fn a_commit_in_doubt_is_not_waited_for() {
    let ack = refmq_model::Settle { consumer: 0, message: 1, tx: Some(TxId(1)), reject: false };
    let start = [Subscribe(0), Send(0), Send(1)].map(Ask);
    let actions: [&[_]; 4] = [&start, &take(0, 0), &take(0, 1), &[Ask(Settle(ack)), Ask(Send(2))]];
    let last = Move::InDoubt { request: Commit(1, TxId(1)), applied: true, fault: Fault::Lose(1) };
    insta::assert_snapshot!(text(&Broker::new(scopes::stomp_tx()), &actions, Some(last)));
}

#[test]
fn a_message_that_a_rival_may_get_is_not_waited_for() {
    let start = [Subscribe(0), Subscribe(1), Send(0)].map(Ask);
    insta::assert_snapshot!(text(&Broker::new(scopes::competing()), &[&start, &take(1, 0)], None));
}

#[test]
fn scenarios_survive_their_file_format() {
    let broker = Broker::new(scopes::durable());
    let mut paths = 0..;
    cover(&broker, usize::MAX, |path| {
        if paths.next().unwrap() % 50 == 0 {
            let scenario = broker.scenario("durable", path);
            let text = toml::to_string(&scenario).unwrap();
            assert_eq!(toml::from_str::<Scenario>(&text).unwrap(), scenario);
        }
    });
}
