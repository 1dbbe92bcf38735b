//! Selectors, browsers, prefetch and contested durable subscriptions.

use refmq_oracle::Rule;
use refmq_terms::{
    OpId,
    history::{Event, Open, Subscribe},
};

use crate::{
    QUEUE, TOPIC,
    builder::{History, consumer},
};

fn durable(n: u64, options: &str) -> Subscribe {
    Subscribe { durable: Some("d".into()), ..consumer(n, TOPIC, options) }
}

#[test]
fn a_change_of_selector_that_is_not_confirmed_may_keep_the_backlog() {
    let resumed = |outcome| {
        let history = History::default().ask(durable(1, ""), Event::Ok).close(1);
        let history =
            history.send(8, TOPIC, 1, true).ask(durable(2, "selector = 'n > 1'"), outcome);
        history.close(2).ask(durable(3, ""), Event::Ok).deliver(3, 1)
    };
    resumed(Event::Failed).breaks(&[]);
    resumed(Event::Unknown).breaks(&[]);
    resumed(Event::Ok).breaks(&[Rule::TopicNoLate]);
}

#[test]
fn of_two_durable_subscribers_that_race_the_second_may_win() {
    let first = Subscribe { op: OpId(2), ..durable(1, "") };
    let history =
        History::default().event(Event::Open(Open { session: first.session, ..Open::default() }));
    let history = history.event(Event::Subscribe(first)).ask(durable(2, ""), Event::Ok);
    history.event(Event::Failed(OpId(2))).breaks(&[]);
}

#[test]
fn a_message_may_wait_behind_the_selector_of_a_consumer_that_owns_it() {
    let undelivered = |options: &str, headers| {
        let picky = consumer(1, QUEUE, &format!("selector = 'n > 1'\n{options}"));
        let history =
            History::default().ask(picky, Event::Ok).ask(consumer(2, QUEUE, ""), Event::Ok);
        history.send_with(QUEUE, 1, headers).drained(&[1, 2]).close(1)
    };
    undelivered("exclusive = true", "").deliver(2, 1).breaks(&[]);
    undelivered("", "group = 'g'").deliver(2, 1).breaks(&[]);
    undelivered("", "").breaks(&[Rule::QueueNoLoss]);
}

#[test]
fn the_ack_of_a_browser_consumes_nothing() {
    let history = History::default().send(8, QUEUE, 1, true);
    let history = history.ask(consumer(1, QUEUE, "browser = true"), Event::Ok).deliver(1, 1);
    let history = history.ack(1, 1, None).drained(&[1]).close(1);
    history.drain(2, QUEUE).breaks(&[Rule::BrowseConsumesNothing]);
}

#[test]
fn a_prefetch_bounds_neither_a_consumer_that_pulls_nor_a_browser() {
    let two_held = |prefetch, options| {
        let subscribe = Subscribe { prefetch: Some(prefetch), ..consumer(1, QUEUE, options) };
        let history = History::default().send(8, QUEUE, 1, true).send(8, QUEUE, 2, true);
        let history = history.ask(subscribe, Event::Ok).deliver(1, 1).deliver(1, 2);
        history.ack(1, 1, None).ack(1, 2, None)
    };
    two_held(1, "bounded = true").breaks(&[Rule::DispatchPrefetch]);
    two_held(0, "bounded = true").breaks(&[]);
    let browsed =
        two_held(1, "bounded = true\nbrowser = true").ask(consumer(2, QUEUE, ""), Event::Ok);
    browsed.deliver(2, 1).deliver(2, 2).breaks(&[]);
}
