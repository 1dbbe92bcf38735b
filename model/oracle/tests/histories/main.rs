//! Short histories at the edge between a violation and lawful behaviour.

mod builder;
mod dead_letters;
mod long;
mod options;

use builder::History;
use refmq_oracle::Rule;
use refmq_terms::{AckMode, SessionId, history::Event};

const QUEUE: &str = "queue://a";
const TOPIC: &str = "topic://a";

/// Subscriber 1 is present while session 8 publishes message 1.
fn published() -> History {
    History::default().subscribe(1, TOPIC, AckMode::Auto).send(8, TOPIC, 1, true)
}

#[test]
fn a_gap_is_a_loss_when_the_subscriber_leaves_with_no_drain() {
    let gap = || published().send(8, TOPIC, 2, true).deliver(1, 2);
    gap().close(1).breaks(&[Rule::TopicNoLoss]);
    gap().event(Event::Lost(SessionId(1))).breaks(&[Rule::TopicNoLoss]);
}

#[test]
fn a_subscriber_may_leave_before_the_newest_messages_arrive() {
    published().send(8, TOPIC, 2, true).deliver(1, 1).close(1).breaks(&[]);
}

#[test]
fn another_sender_or_delivery_mode_shows_no_gap() {
    published().send(9, TOPIC, 2, true).deliver(1, 2).close(1).breaks(&[]);
    published().send(8, TOPIC, 2, false).deliver(1, 2).close(1).breaks(&[]);
}

#[test]
fn a_cumulative_ack_after_a_rollback_may_name_a_message_that_is_blamed_already() {
    let history = History::default().subscribe(1, QUEUE, AckMode::Cumulative);
    let history = history.send(8, QUEUE, 1, true).deliver(1, 1).deliver(1, 7);
    let history = history.ack(1, 7, Some(1)).rollback(1, 1).ack(1, 7, None);
    history.close(1).drain(2, QUEUE).breaks(&[Rule::MessageNotInvented]);
}

#[test]
fn a_second_consumer_is_blamed_only_if_the_first_was_still_connected() {
    let twice = || {
        let history = History::default().subscribe(1, QUEUE, AckMode::Individual);
        let history = history.subscribe(2, QUEUE, AckMode::Individual).send(8, QUEUE, 1, true);
        history.deliver(1, 1).deliver(2, 1).ack(2, 1, None)
    };
    twice().close(1).breaks(&[Rule::QueueOneConsumer]);
    twice().event(Event::Lost(SessionId(1))).breaks(&[]);
}

#[test]
fn an_ack_that_was_rolled_back_is_not_blamed_for_the_loss_of_an_earlier_message() {
    let history = History::default().subscribe(1, QUEUE, AckMode::Individual);
    let history = history.send(8, QUEUE, 1, true).send(8, QUEUE, 2, true);
    let history = history.deliver(1, 1).deliver(1, 2).ack(1, 1, Some(1)).ack(1, 2, Some(1));
    history.rollback(1, 1).close(1).drain(2, QUEUE).breaks(&[Rule::TxRollbackReturns]);
}

#[test]
fn an_ack_of_the_whole_session_may_cover_what_an_open_transaction_has_acknowledged() {
    let history = History::default().subscribe(1, QUEUE, AckMode::Client);
    let history = history.send(8, QUEUE, 1, true).send(8, QUEUE, 2, true);
    let history = history.deliver(1, 1).ack(1, 1, Some(1)).deliver(1, 2).ack(1, 2, None);
    history.close(1).drain(2, QUEUE).breaks(&[]);
}
