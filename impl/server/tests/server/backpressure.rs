//! Clients that send too much or read too little.

use refmq_core::Settings;
use refmq_server::Limits;
use refmq_terms::config::WhenFull;

use crate::harness::Harness;

fn small() -> Harness {
    let mut limits = Limits {
        output_window_bytes: 4000,
        receipts_max_bytes: 1000,
        input_max_bytes: 20_000,
        ..Limits::default()
    };
    limits.core.parked_max_bytes = 1000;
    let mut settings = Settings::default();
    let policies = &mut settings.config.policies;
    policies.default.memory_limit_bytes = Some(64_000);
    policies.entries.entries[0].1.memory_limit_bytes = Some(8000);
    Harness::configured(limits, settings)
}

/// Connects a client that subscribes and then reads nothing.
fn deaf_subscriber(harness: &mut Harness, headers: &str) -> refmq_terms::ConnectionId {
    harness.run("open deaf");
    harness.run(&format!("deaf> SUBSCRIBE|id:1|{headers}"));
    let id = harness.id("deaf");
    harness.deaf.push(id);
    id
}

/// The numbers in the bodies of the messages that a client heard.
fn numbers(heard: &[String], name: &str) -> Vec<usize> {
    let messages = heard.iter().filter(|line| line.starts_with(&format!("{name} <- MESSAGE")));
    messages.map(|line| line.rsplit('|').next().unwrap()[..500].trim().parse().unwrap()).collect()
}

fn send(harness: &mut Harness, headers: &str, number: usize) -> Vec<String> {
    harness.run(&format!("producer> SEND|{headers}||{number:500}^"))
}

#[test]
fn a_queue_passes_over_a_consumer_that_does_not_read() {
    let mut harness = small();
    let deaf = deaf_subscriber(&mut harness, "destination:/queue/q|ack:client");
    harness.run("open producer");
    harness.run("open keen");
    harness.run("keen> SUBSCRIBE|id:1|destination:/queue/q");
    let mut heard = Vec::new();
    (0..300).for_each(|n| heard.extend(send(&mut harness, "destination:q|persistent:true", n)));
    assert!(harness.node.output(deaf).len() < 5000);
    assert_eq!(numbers(&heard, "keen").len(), 300 - 7);
    assert_eq!(numbers(&harness.run("lose deaf"), "keen"), [0, 2, 4, 6, 8, 10, 12]);
}

#[test]
fn a_topic_subscriber_that_does_not_read_gets_an_error_and_no_gap() {
    let mut harness = small();
    let deaf = deaf_subscriber(&mut harness, "destination:/topic/t");
    harness.run("open producer");
    harness.run("open keen");
    harness.run("keen> SUBSCRIBE|id:1|destination:/topic/t");
    let mut heard = Vec::new();
    (0..30).for_each(|number| heard.extend(send(&mut harness, "destination:/topic/t", number)));
    let producer = harness.id("producer");
    assert!(!harness.node.wants_input(producer));

    heard.extend(harness.run("wait 5250"));
    assert!(harness.node.wants_input(producer));
    assert_eq!(numbers(&heard, "keen"), Vec::from_iter(0..30));
    harness.read(deaf);
    let heard = harness.run("wait 0");
    assert_eq!(numbers(&heard, "deaf"), Vec::from_iter(0..7));
    assert!(heard[7].starts_with("deaf <- ERROR|message:the subscriber to the topic \"t\""));
    assert_eq!(heard[8..], ["deaf finished"]);
}

#[test]
fn a_slow_topic_subscriber_loses_nothing() {
    let mut harness = small();
    let slow = deaf_subscriber(&mut harness, "destination:/topic/t");
    harness.run("open producer 1.2 heart-beat:1000,0");
    let (producer, mut heard) = (harness.id("producer"), Vec::new());
    for number in 0..200 {
        heard.extend(send(&mut harness, "destination:/topic/t", number));
        if !harness.node.wants_input(producer) {
            heard.extend(harness.run("wait 4000"));
            harness.read(slow);
        }
    }
    harness.read(slow);
    heard.extend(harness.run("wait 0"));
    assert_eq!(numbers(&heard, "deaf"), Vec::from_iter(0..200));
    assert_eq!(heard.len(), 200);
}

#[test]
fn a_client_that_reads_no_receipts_is_not_read_either() {
    let mut harness = small();
    let deaf = deaf_subscriber(&mut harness, "destination:/queue/idle");
    harness.run(&format!("deaf> {}", "SEND|destination:/topic/t|receipt:r||^".repeat(400)));
    assert!(!harness.node.wants_input(deaf));
    assert!(harness.node.output(deaf).len() < 1100);
    harness.read(deaf);
    assert_eq!(harness.run("wait 0").len(), 400);
    assert!(harness.node.wants_input(deaf));
}

#[test]
fn a_closing_connection_that_never_reads_is_dropped() {
    let mut harness = small();
    deaf_subscriber(&mut harness, "destination:/queue/idle");
    harness.run("deaf> NONSENSE");
    assert!(harness.run("wait 119999").is_empty() && !harness.node.is_flushed());
    assert_eq!(harness.run("wait 1"), ["deaf closed"]);
}

#[test]
fn a_producer_that_fills_a_queue_waits_and_is_then_refused() {
    let mut harness = small();
    harness.run("open producer");
    let confirmed =
        |n: &usize| !send(&mut harness, &format!("destination:q|receipt:{n}"), *n).is_empty();
    assert_eq!((0..200).take_while(confirmed).count(), 101);
    let heard = harness.run("wait 30000");
    assert!(
        heard[0].contains("ERROR|message:there is no room") && heard[0].ends_with("receipt-id:101")
    );
    harness.run("open late");
    assert_eq!(numbers(&harness.run("late> SUBSCRIBE|id:1|destination:q"), "late").len(), 101);
}

#[test]
fn an_ack_and_its_receipt_pass_a_blocked_send() {
    let mut harness = small();
    harness.run("open producer");
    harness.run("producer> SUBSCRIBE|id:1|destination:q|ack:client|activemq.prefetchSize:1");
    let confirmed = |n: &usize| !send(&mut harness, "destination:q|receipt:send", *n).is_empty();
    assert_eq!((0..200).take_while(confirmed).count(), 101);
    let heard = harness.run("producer> ACK|id:1-32|receipt:ack");
    let receipts = heard.iter().filter_map(|line| line.split_once("receipt-id:"));
    assert_eq!(receipts.map(|(_, id)| id).collect::<Vec<_>>(), ["ack||^", "send||^"]);
}

/// Has a client fill `q` and hang up while it is not being read, in a broker whose producers wait.
fn hang_up_while_blocked(first_frame: &str) -> Harness {
    let mut settings = Settings::default();
    settings.config.usage.when_full = WhenFull::Wait;
    settings.config.usage.temp_bytes = Some(0);
    settings.config.policies.default.memory_limit_bytes = Some(1);
    let mut limits = Limits::default();
    limits.core.parked_max_bytes = 0;
    let mut harness = Harness::configured(limits, settings);
    harness.run("open producer");
    harness.run(&format!("producer> {first_frame}"));
    (0..3).for_each(|number| drop(send(&mut harness, "destination:q", number)));
    let producer = harness.id("producer");
    assert!(!harness.node.wants_input(producer));
    harness.run("eof producer");
    harness.run("open next");
    harness
}

#[test]
fn a_blocked_client_that_hangs_up_gives_back_what_it_holds() {
    let mut harness = hang_up_while_blocked("SUBSCRIBE|id:1|destination:q|ack:client");
    harness.run("next> SUBSCRIBE|id:1|destination:q");
    assert!(harness.run("wait 29999").is_empty());
    let heard = harness.run("wait 1");
    assert!(heard.contains(&"producer closed".into()));
    assert_eq!(numbers(&heard, "next"), [0]);
}

#[test]
fn a_blocked_client_that_hangs_up_and_holds_nothing_loses_no_sends() {
    let mut harness = hang_up_while_blocked("SEND|destination:other");
    assert!(harness.run("wait 100000").is_empty());
    assert_eq!(numbers(&harness.run("next> SUBSCRIBE|id:1|destination:q"), "next"), [0, 1, 2]);
}

#[test]
fn unfinished_frames_are_limited_together() {
    let mut harness = small();
    let unfinished =
        |name: &str, bytes| format!("{name}> SEND|destination:q||{}|", "x".repeat(bytes));
    ["a", "b", "c"].iter().for_each(|name| drop(harness.run(&format!("open {name}"))));
    assert!(harness.run(&unfinished("a", 19_000)).is_empty());
    assert!(harness.run(&unfinished("b", 2000)).is_empty(), "it is within its share");
    assert!(harness.run(&unfinished("c", 9000))[0].contains("input_max_bytes (20000)"));
    harness.run("lose a");
    assert!(harness.run(&unfinished("b", 15_000)).is_empty());
}

#[test]
fn oversized_frames_are_refused() {
    let mut harness = Harness::new(Limits::default());
    for (frame, complaint) in [
        (format!("SEND{}", "|a:b".repeat(1001)), "limit of 1000 headers"),
        (format!("SEND|a:{}", "b".repeat(16 << 10)), "limit of 16384 bytes"),
        (format!("SEND|destination:{}", "q".repeat(1025)), "name_size_max_bytes"),
        (format!("BEGIN|transaction:{}", "t".repeat(1025)), "1024 bytes at most"),
    ] {
        let heard = harness.run(&format!("each {frame}"));
        assert!(heard[0].contains(complaint), "{heard:?}");
    }
}
