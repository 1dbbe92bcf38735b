//! A message that may be dead is on its queue or on its dead-letter queue.

use refmq_oracle::Rule;
use refmq_terms::{
    AckMode::{Individual, Presettled},
    SessionId,
    history::Event,
};

use crate::{QUEUE, builder::History};

const DEAD: &str = "queue://dead";
const POLICY: &str = "destination = 'queue://a'\ndead_letters = 'queue://dead'\nredeliveries = 1";

/// Consumer 1 is on the queue, 2 is on the dead-letter queue, and message 1 is sent.
fn sent(persistent: bool) -> History {
    let history = History::default().try_policy(POLICY).unwrap().subscribe(1, QUEUE, Individual);
    history.subscribe(2, DEAD, Individual).send(8, QUEUE, 1, persistent)
}

/// Then consumer 1 loses its connection, and consumer 3 takes its place.
fn dropped(persistent: bool) -> History {
    sent(persistent).event(Event::Lost(SessionId(1))).subscribe(3, QUEUE, Individual)
}

#[test]
fn after_a_lost_connection_a_message_may_be_on_either_queue() {
    dropped(true).deliver(2, 1).ack(2, 1, None).drained(&[2, 3]).breaks(&[]);
    dropped(true).deliver(3, 1).ack(3, 1, None).drained(&[2, 3]).breaks(&[]);
    dropped(true).drained(&[3]).deliver(2, 1).ack(2, 1, None).drained(&[2]).breaks(&[]);
}

#[test]
fn only_a_non_persistent_message_may_be_on_neither() {
    dropped(true).drained(&[2, 3]).breaks(&[Rule::QueueNoLoss]);
    dropped(true).drained(&[3]).drained(&[2]).breaks(&[Rule::DeadLetterArrives]);
    dropped(false).drained(&[2, 3]).breaks(&[]);
}

#[test]
fn a_message_may_not_be_on_both() {
    let dead = dropped(true).deliver(2, 1).subscribe(4, QUEUE, Individual);
    dead.deliver(4, 1).breaks(&[Rule::DeadLetterOnlyDead]);
    dropped(true).deliver(3, 1).ack(3, 1, None).deliver(2, 1).breaks(&[Rule::DeadLetterOnlyDead]);
}

#[test]
fn a_dead_letter_is_blamed_only_if_its_consumer_was_still_connected() {
    sent(true).deliver(2, 1).close(1).breaks(&[Rule::DeadLetterOnlyDead]);
    sent(true).deliver(2, 1).event(Event::Lost(SessionId(1))).breaks(&[]);
}

#[test]
fn a_rejection_with_an_uncertain_count_excuses_no_loss() {
    dropped(true)
        .deliver(3, 1)
        .nack(3, 1, None)
        .drained(&[2, 3])
        .breaks(&[Rule::DeadLetterArrives]);
}

#[test]
fn a_message_that_may_have_expired_is_on_one_of_the_queues() {
    let history = History::default().try_policy(POLICY).unwrap();
    let history = history.send_with(QUEUE, 1, "ttl_ms = 500").event(Event::Clock(600));
    history.drain(1, QUEUE).drain(2, DEAD).breaks(&[Rule::DeadLetterArrives]);
}

#[test]
fn the_limit_of_a_queue_does_not_hold_on_its_dead_letter_queue() {
    let dead = dropped(true).deliver(2, 1).nack(2, 1, None);
    dead.drained(&[2, 3]).breaks(&[]);
}

#[test]
fn policies_that_pass_a_message_on_twice_are_refused() {
    let composite = "destination = 'queue://both'\nforward_to = ['queue://a']";
    for (first, second) in [(POLICY, composite), (composite, POLICY)] {
        assert!(History::default().try_policy(first).unwrap().try_policy(second).is_err());
    }
}

#[test]
fn a_dead_letter_may_go_unseen_with_a_presettled_consumer() {
    dropped(true).subscribe(4, DEAD, Presettled).close(4).drained(&[2, 3]).breaks(&[]);
}

#[test]
fn a_message_that_comes_back_after_a_drain_is_no_dead_letter() {
    let delayed = dropped(true).deliver(3, 1).nack(3, 1, None).drained(&[3]).redeliver(3, 1);
    delayed.ack(3, 1, None).drained(&[2, 3]).breaks(&[]);
}

#[test]
fn a_rejection_that_was_rolled_back_does_not_count() {
    let again =
        |history: History| history.nack(1, 1, None).redeliver(1, 1).ack(1, 1, None).close(1);
    let rolled_back = sent(true).deliver(1, 1).nack(1, 1, Some(1)).rollback(1, 1);
    again(rolled_back).breaks(&[]);
    let rejected = sent(true).deliver(1, 1).nack(1, 1, None).redeliver(1, 1);
    again(rejected).breaks(&[Rule::DeadLetterRedeliveryLimit]);
}
