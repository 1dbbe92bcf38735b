//! The scopes that are checked. Each has a subject of its own, and requests in doubt.

use refmq_terms::{
    AckMode::{self, Auto, Client, Cumulative, DupsOk, Individual, Presettled, Transacted},
    DestinationKind,
};

use crate::{
    ConsumerSpec, MessageSpec, Scope,
    Source::{self, Durable, Queue, Topic},
    Verb::{self, AckInTransaction, Close, CloseConsumer, Crash, Lose, Nack, Recover, Unsubscribe},
    scope::TX,
};

/// Every scope.
pub fn all() -> Vec<Scope> {
    vec![
        competing(),
        auto_ack(),
        lazy_ack(),
        client_ack(),
        stomp_ack(),
        stomp_tx(),
        producer_tx(),
        consumer_tx(),
        receive_and_send(),
        topic(),
        durable(),
        persistence(),
    ]
}

/// Two consumers share a stream, and return what they have prefetched.
pub fn competing() -> Scope {
    let consumers = [consumer(1, Queue, Individual, 2), consumer(2, Queue, Individual, 1)];
    scope("competing", &[to_queue(0); 4], &consumers, &[CloseConsumer, Lose], 1)
}

/// A session acknowledges automatically on two consumers, and only its last message is in doubt.
pub fn auto_ack() -> Scope {
    let consumers =
        [consumer(1, Queue, Auto, 2), consumer(1, Topic, Auto, 1), consumer(2, Queue, Auto, 1)];
    let messages = [to_queue(0), to_queue(0), to_topic(0)];
    scope("auto-ack", &messages, &consumers, &[CloseConsumer, Close, Lose, Crash], 1)
}

/// The mode that may repeat messages meets the mode that may lose them.
pub fn lazy_ack() -> Scope {
    let consumers = [consumer(1, Queue, DupsOk, 1), consumer(2, Queue, Presettled, 2)];
    scope("lazy-ack", &[to_queue(0); 3], &consumers, &[CloseConsumer, Close, Lose, Crash], 2)
}

/// One ack covers two consumers of a session, open or closed, and recovery restarts both.
pub fn client_ack() -> Scope {
    let consumers = [consumer(1, Queue, Client, 2), consumer(1, Topic, Client, 1)];
    let messages = [to_queue(0), to_queue(0), to_topic(0), to_topic(0)];
    scope("client-ack", &messages, &consumers, &[Recover, CloseConsumer, Close, Lose, Crash], 1)
}

/// Cumulative and individual acks and nacks share a connection.
pub fn stomp_ack() -> Scope {
    let consumers = [consumer(1, Queue, Cumulative, 1), consumer(1, Queue, Individual, 1)];
    scope("stomp-ack", &[to_queue(0); 3], &consumers, &[Nack, Lose], 1)
}

/// Acks, nacks and a send in a STOMP transaction, whose abort leaves messages with the consumer.
pub fn stomp_tx() -> Scope {
    let messages = [to_queue(0), to_queue(0), in_tx(to_queue(1))];
    let verbs = [AckInTransaction, Nack, CloseConsumer, Lose, Crash];
    scope("stomp-tx", &messages, &[consumer(1, Queue, Cumulative, 1)], &verbs, 1)
}

/// A transaction over both destinations, with a send outside it and a subscriber that may be late.
pub fn producer_tx() -> Scope {
    let messages = [in_tx(to_queue(0)), to_queue(0), in_tx(to_topic(0)), in_tx(to_queue(0))];
    let consumers = [consumer(1, Queue, Auto, 1), consumer(2, Durable, Auto, 1)];
    scope("producer-tx", &messages, &consumers, &[Lose, Crash], 1)
}

/// A transacted session beside a rival, with its consumer closed before the outcome.
pub fn consumer_tx() -> Scope {
    let consumers = [consumer(1, Queue, Transacted, 2), consumer(2, Queue, Transacted, 1)];
    scope("consumer-tx", &[to_queue(0); 2], &consumers, &[CloseConsumer, Close, Lose, Crash], 1)
}

/// A transacted session takes from the queue and publishes to the topic.
pub fn receive_and_send() -> Scope {
    let messages = [to_queue(0), to_queue(0), in_tx(to_topic(1))];
    let consumers = [consumer(1, Queue, Transacted, 1), consumer(2, Durable, Auto, 1)];
    scope("receive-and-send", &messages, &consumers, &[CloseConsumer, Close, Lose, Crash], 1)
}

/// Two subscribers come and go.
pub fn topic() -> Scope {
    let consumers = [consumer(1, Topic, Transacted, 2), consumer(2, Topic, Presettled, 1)];
    scope("topic", &[to_topic(0); 3], &consumers, &[CloseConsumer, Lose], 1)
}

/// A durable subscription is left, resumed, deleted and made again.
pub fn durable() -> Scope {
    let consumers = [consumer(1, Durable, Client, 2), consumer(2, Durable, Auto, 1)];
    let verbs = [CloseConsumer, Close, Unsubscribe, Lose, Crash];
    scope("durable", &[to_topic(0); 3], &consumers, &verbs, 2)
}

/// Both delivery modes through two crashes, with a producer and a consumer that may come after one.
pub fn persistence() -> Scope {
    let volatile = MessageSpec { persistent: false, ..to_queue(0) };
    let consumers = [consumer(1, Queue, Individual, 1), consumer(2, Queue, Auto, 1)];
    scope("persistence", &[volatile, to_queue(0), volatile, to_queue(3)], &consumers, &[Crash], 2)
}

fn scope(
    name: &'static str,
    messages: &[MessageSpec],
    consumers: &[ConsumerSpec],
    verbs: &[Verb],
    faults: u8,
) -> Scope {
    let used = messages.iter().map(|it| it.session).chain(consumers.iter().map(|it| it.session));
    Scope {
        name,
        sessions: used.max().map_or(0, |last| last + 1),
        consumers: consumers.to_vec(),
        messages: messages.to_vec(),
        verbs: [verbs, &[Verb::Doubt]].concat(),
        faults,
    }
}

fn consumer(session: usize, source: Source, mode: AckMode, prefetch: u32) -> ConsumerSpec {
    ConsumerSpec { session, source, mode, prefetch }
}

fn to_queue(session: usize) -> MessageSpec {
    MessageSpec { session, to: DestinationKind::Queue, persistent: true, tx: None, marker: false }
}

fn to_topic(session: usize) -> MessageSpec {
    MessageSpec { to: DestinationKind::Topic, ..to_queue(session) }
}

fn in_tx(message: MessageSpec) -> MessageSpec {
    MessageSpec { tx: Some(TX), ..message }
}
