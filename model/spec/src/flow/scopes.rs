//! The scopes of flow control. Unless one says otherwise, a queue has room for one message in
//! memory, and its consumer is on connection 0.

use super::{Message, Producer, Queue, Scope, WhenFull};

const VM: Queue = Queue { pages: false, connection: 0, acks_with: None };
const PAGING: Queue = Queue { pages: true, ..VM };

const SYNCHRONOUS: Producer = Producer { connection: 0, window: Some(1), transacted: false };
const WINDOWED: Producer = Producer { window: Some(2), ..SYNCHRONOUS };
const ONE_WAY: Producer = Producer { window: None, ..SYNCHRONOUS };
const TRANSACTED: Producer = Producer { transacted: true, ..WINDOWED };

/// The producer, on connection 1.
fn apart(producer: Producer) -> Producer {
    Producer { connection: 1, ..producer }
}

/// Each producer comes with the queues of its messages.
fn scope(name: &'static str, queues: &[Queue], producers: &[(Producer, &[usize])]) -> Scope {
    let messages = producers.iter().enumerate().flat_map(|(producer, (_, queues))| {
        queues.iter().map(move |&queue| Message { producer, queue })
    });
    Scope {
        name,
        queues: queues.to_vec(),
        flow_control: true,
        queue_limit: 1,
        memory_limit: 3,
        disk_limit: 1,
        parked_max: 4,
        when_full: WhenFull::Wait,
        producers: producers.iter().map(|it| it.0).collect(),
        messages: messages.collect(),
    }
}

/// A synchronous and a windowed producer share the consumer's connection.
pub fn shared_connection() -> Scope {
    scope("shared-connection", &[VM], &[(SYNCHRONOUS, &[0; 3]), (WINDOWED, &[0; 3])])
}

/// One-way producers fill their buffers, on the consumer's connection and on another.
pub fn one_way() -> Scope {
    let producers = [(ONE_WAY, &[0; 4][..]), (apart(ONE_WAY), &[0; 3])];
    Scope { parked_max: 2, ..scope("one-way", &[VM], &producers) }
}

/// A queue in memory can fill the broker, and so hold up one that pages.
pub fn broker_limit() -> Scope {
    let producers = [(WINDOWED, &[0; 3][..]), (apart(SYNCHRONOUS), &[1; 3])];
    Scope { queue_limit: 2, memory_limit: 2, ..scope("broker-limit", &[VM, PAGING], &producers) }
}

/// With flow control off, a memory cursor pages, and only the disk holds producers up.
pub fn flow_control_off() -> Scope {
    let producers = [(WINDOWED, &[0; 4][..]), (apart(TRANSACTED), &[0; 2])];
    Scope { flow_control: false, disk_limit: 2, ..scope("flow-control-off", &[VM], &producers) }
}

/// `sendFailIfNoSpace`, with a transaction that is larger than the queue's limit.
pub fn send_fail() -> Scope {
    let producers = [(WINDOWED, &[0; 3][..]), (apart(TRANSACTED), &[0; 2])];
    Scope { when_full: WhenFull::Fail, ..scope("send-fail", &[VM], &producers) }
}

/// `sendFailIfNoSpaceAfterTimeout`, with a one-way producer on the consumer's connection.
pub fn send_timeout() -> Scope {
    let producers = [(ONE_WAY, &[0; 3][..]), (apart(TRANSACTED), &[0; 2])];
    Scope {
        when_full: WhenFull::FailLater,
        parked_max: 2,
        ..scope("send-timeout", &[VM], &producers)
    }
}

/// One transaction is larger than the queue's limit, and another than the broker's.
pub fn large_transactions() -> Scope {
    let producers = [(TRANSACTED, &[0; 2][..]), (apart(TRANSACTED), &[0; 3])];
    Scope { memory_limit: 2, ..scope("large-transactions", &[VM], &producers) }
}

/// A transaction acknowledges the very messages that fill the queue to which it sends.
pub fn own_room() -> Scope {
    let queue = Queue { acks_with: Some(0), ..VM };
    let producers = [(TRANSACTED, &[0; 2][..]), (apart(SYNCHRONOUS), &[0; 2])];
    Scope { queue_limit: 2, ..scope("own-room", &[queue], &producers) }
}
