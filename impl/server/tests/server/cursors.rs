//! Each cursor against each limit: it is reached, blocks or spills, and releases with nothing lost.
//!
//! The limits are `memoryUsage` 20 mb, `storeUsage` 1 gb, `tempUsage` 100 mb and `memoryLimit` 1mb
//! on `>`, divided by 256 unless `REFMQ_FULL_SIZE` is set.

use refmq_core::Usage;
use refmq_server::Limits;
use refmq_terms::{
    config::{BrokerConfig, Cursor, Policy, SystemUsage, WhenFull},
    wildcard::Pattern,
};

use crate::harness::Harness;

/// Bodies and limits, in bytes.
#[derive(Clone, Copy)]
struct Sizes {
    body: u64,
    destination: u64,
    memory: u64,
    temp: u64,
    store: u64,
}

fn sizes() -> Sizes {
    let (unit, body) = if std::env::var_os("REFMQ_FULL_SIZE").is_some() {
        (1 << 20, 60_000)
    } else {
        (1 << 12, 1000)
    };
    Sizes { body, destination: unit, memory: 20 * unit, temp: 100 * unit, store: 1024 * unit }
}

struct Run {
    harness: Harness,
    sent: u64,
    heard: Vec<String>,
}

impl Run {
    fn new(cursor: Cursor, producer_flow_control: bool) -> Self {
        let Sizes { destination, memory, temp, store, .. } = sizes();
        let policy = Policy {
            producer_flow_control,
            memory_limit_bytes: Some(destination),
            queue_cursor: cursor,
            subscriber_cursor: Some(cursor),
            durable_cursor: cursor,
            ..Policy::default()
        };
        let usage = SystemUsage {
            memory_bytes: Some(memory),
            store_bytes: Some(store),
            temp_bytes: Some(temp),
            when_full: WhenFull::Wait,
        };
        let mut config = BrokerConfig { usage, ..BrokerConfig::default() };
        config.policies.entries.entries =
            vec![(Pattern::queue(">"), policy.clone()), (Pattern::topic(">"), policy)];
        let mut harness = Harness::configured(Limits::default(), config.into());
        harness.run("open producer");
        harness.run("open consumer 1.2 client-id:c");
        Self { harness, sent: 0, heard: Vec::new() }
    }

    fn subscribe(&mut self, headers: &str) {
        self.harness
            .run(&format!("consumer> SUBSCRIBE|id:1|ack:client|activemq.prefetchSize:1|{headers}"));
    }

    /// Sends one message, and says whether it was confirmed.
    fn send(&mut self, headers: &str) -> bool {
        let body = format!("{:10}{}", self.sent, "x".repeat(sizes().body as usize));
        let heard = self.harness.run(&format!("producer> SEND|receipt:r|{headers}||{body}^"));
        self.sent += 1;
        self.check_memory();
        let is_confirmed = heard.iter().any(|line| line.starts_with("producer <- RECEIPT"));
        self.heard.extend(heard.into_iter().filter(|line| line.starts_with("consumer")));
        is_confirmed
    }

    fn check_memory(&self) {
        assert!(self.harness.node.usage().memory_bytes < sizes().memory + footprint());
    }

    /// Acknowledges all, and returns the numbers of the messages.
    fn drain(&mut self) -> Vec<u64> {
        assert_eq!(self.harness.run("wait 100000"), [""; 0], "the producer waits on");
        let (mut numbers, mut receipts) = (Vec::new(), 0);
        while let Some(line) = self.heard.pop() {
            let Some(id) = line.split('|').find_map(|header| header.strip_prefix("ack:")) else {
                assert!(line.starts_with("producer <- RECEIPT"), "{line}");
                receipts += 1;
                continue;
            };
            numbers.push(line.rsplit_once("||").unwrap().1[..10].trim().parse().unwrap());
            self.heard.extend(self.harness.run(&format!("consumer> ACK|id:{id}")));
            self.check_memory();
        }
        assert_eq!((receipts, self.harness.node.usage()), (1, Usage::default()));
        assert_eq!(self.harness.temp.used_bytes(), 0);
        numbers
    }
}

/// A little more than a message counts for.
fn footprint() -> u64 {
    sizes().body + 200
}

fn check_cursor(cursor: Cursor, flow_control: bool, to: &str, durable: &str) {
    let Sizes { destination, temp, store, .. } = sizes();
    for persistent in [false, true] {
        let mut run = Run::new(cursor, flow_control);
        run.subscribe(&format!("destination:{to}{durable}"));
        while run.send(&format!("destination:{to}|persistent:{persistent}")) {}
        let usage = run.harness.node.usage();
        let is_stored = persistent && (to.starts_with("/queue/") || !durable.is_empty());
        let (used, limit) = match cursor {
            Cursor::Memory if flow_control => (usage.memory_bytes, destination),
            _ if is_stored => (usage.store_bytes, store),
            _ => (usage.temp_bytes, temp),
        };
        assert!(
            (limit..limit + footprint()).contains(&used),
            "persistent: {persistent}, {usage:?}"
        );
        assert!(usage.memory_bytes < destination + 2 * footprint(), "{usage:?}");
        assert!(run.harness.temp.used_bytes() <= usage.temp_bytes);
        assert_eq!(run.drain(), Vec::from_iter(0..run.sent));
    }
}

macro_rules! cursors {
    ($($name:ident: $cursor:ident, $flow_control:expr, $to:expr, $durable:expr;)*) => {$(
        #[test]
        fn $name() {
            check_cursor(Cursor::$cursor, $flow_control, $to, $durable);
        }
    )*};
}

const DURABLE: &str = "|activemq.subscriptionName:d";

cursors! {
    vm_queue_cursor: Memory, true, "/queue/q", "";
    vm_queue_cursor_without_flow_control: Memory, false, "/queue/q", "";
    file_queue_cursor: File, true, "/queue/q", "";
    store_cursor: Store, true, "/queue/q", "";
    vm_cursor: Memory, true, "/topic/t", "";
    file_cursor: File, true, "/topic/t", "";
    vm_durable_cursor: Memory, true, "/topic/t", DURABLE;
    file_durable_subscriber_cursor: File, true, "/topic/t", DURABLE;
    store_durable_subscriber_cursor: Store, true, "/topic/t", DURABLE;
}

#[test]
fn many_queues_fill_memory_under_a_vm_cursor_and_spill_under_another() {
    for cursor in [Cursor::Memory, Cursor::Store] {
        let mut run = Run::new(cursor, true);
        run.subscribe("destination:/queue/q.*");
        while run.send(&format!("destination:q.{}", run.sent % 200)) {}
        let (usage, Sizes { memory, temp, .. }) = (run.harness.node.usage(), sizes());
        let is_full = (usage.memory_bytes >= memory, usage.temp_bytes >= temp);
        assert_eq!(is_full, (cursor == Cursor::Memory, cursor == Cursor::Store));
        let mut numbers = run.drain();
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..run.sent));
    }
}
