//! The six workloads.

/// A load, which is the same for every broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    /// Its name, for `--only` and the report.
    pub name: &'static str,
    /// What it does.
    pub description: &'static str,
    pub(crate) producers: usize,
    /// One takes from a queue. Several subscribe to a topic.
    pub(crate) consumers: usize,
    pub(crate) body_bytes: usize,
    pub(crate) delivery: Delivery,
    /// How many messages may be sent and not yet delivered to everyone.
    pub(crate) lag_max: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    /// No receipts, and automatic acknowledgement.
    NonPersistent,
    /// Persistent, with up to this many receipts awaited by each producer.
    Receipted(usize),
    /// Persistent, in transactions of this many. The next starts when the COMMIT and the last
    /// SEND have their receipts. On RabbitMQ that of the COMMIT proves nothing, and a receipt for
    /// every SEND would cost ActiveMQ the gain of a transaction.
    Transacted(usize),
}

impl Workload {
    pub(crate) fn is_persistent(&self) -> bool {
        self.delivery != Delivery::NonPersistent
    }

    pub(crate) fn is_topic(&self) -> bool {
        self.consumers > 1
    }
}

const WAITING: Workload = Workload {
    name: "waiting-1",
    description: "persistent 1 KiB, 1 waiting producer",
    producers: 1,
    consumers: 1,
    body_bytes: 1024,
    delivery: Delivery::Receipted(1),
    lag_max: 4096,
};

const NON_PERSISTENT: Workload = Workload {
    name: "non-persistent",
    description: "non-persistent 100 B",
    body_bytes: 100,
    delivery: Delivery::NonPersistent,
    ..WAITING
};

/// Every workload.
pub const WORKLOADS: &[Workload] = &[
    WAITING,
    Workload {
        name: "waiting-16",
        description: "persistent 1 KiB, 16 waiting producers",
        producers: 16,
        ..WAITING
    },
    Workload {
        name: "pipelined",
        description: "persistent 1 KiB, 256 receipts in flight",
        delivery: Delivery::Receipted(256),
        ..WAITING
    },
    Workload {
        name: "transactions",
        description: "persistent 1 KiB, transactions of 100",
        delivery: Delivery::Transacted(100),
        ..WAITING
    },
    NON_PERSISTENT,
    Workload {
        name: "topic",
        description: "non-persistent 100 B, 8 subscribers",
        consumers: 8,
        // ActiveMQ's stock configuration drops the messages of a subscriber that is further behind.
        lag_max: 1000,
        ..NON_PERSISTENT
    },
];
