//! Brokers that are odd and lawful. Each must pass, with no warning.

use std::time::Duration;

use refmq_oracle::Verdict;

use crate::{
    fault,
    frame::Frame,
    judge,
    messaging::ack,
    proxy::{self, Fault, Proxy, Source},
};

/// Marks a message that was put back, until it is delivered.
const AGAIN: &str = "requeued";
/// Holds the time at which a message expires, where the reference does not look.
const DEADLINE: &str = "deadline";
const HOUR_MS: i64 = 3_600_000;

#[rustfmt::skip]
const ODDITIES: &[(&str, Fault)] = &[
    ("is the reference", |_, _| {}),
    ("flags every delivery", fault!(p, f: f.is("MESSAGE") => f.set("redelivered", "true"))),
    ("says that a first delivery is none other", fault!(p, f: f.is("MESSAGE") && !f.has("redelivered") => f.set("redelivered", "false"))),
    ("requeues on ABORT", fault!(p, f:
        f.has(AGAIN) => f.set("redelivered", "true"),
        f.is("ABORT") => for ack in p.staged(f, "ACK") { if requeue(p, &ack) { p.then(ack.unasked()) } })),
    ("requeues on NACK", fault!(p, f:
        f.has(AGAIN) => f.set("redelivered", "true"),
        f.plain("NACK") && requeue(p, f) => f.command = "ACK".into())),
    ("takes 20 ms over each request", fault!(p, f: !f.is_from_broker() => p.now += Duration::from_millis(20))),
    ("pauses for 4 s now and then", fault!(p, f: !f.is_from_broker() && p.one_in(500) => p.now += Duration::from_secs(4))),
    ("confirms out of order", fault!(p, f: f.is("RECEIPT") => p.swap(f))),
    ("hangs up on one frame in 300", fault!(p, f: p.one_in(300) => p.hang_up(f.connection))),
    ("hangs up on one send in 60", fault!(p, f: f.is("SEND") && p.one_in(60) => p.hang_up(f.connection))),
    ("refuses one send in 60", fault!(p, f: f.is("SEND") && p.one_in(60) => f.refuse())),
    ("hangs up on DISCONNECT", fault!(p, f: f.is("DISCONNECT") => f.remove("receipt"))),
    ("speaks only STOMP 1.1", fault!(p, f: f.has("accept-version") => f.set("accept-version", "1.1"))),
    ("offers no heart-beats", fault!(p, f: f.is("CONNECT") => f.remove("heart-beat"))),
    ("has a prefetch limit only where a scenario judges it", fault!(p, f:
        f.is("SUBSCRIBE") && f.get("activemq.prefetchSize") != "3" => f.remove("activemq.prefetchSize"))),
    ("expires a message only when a consumer asks for it", fault!(p, f:
        f.is("SEND") && f.has("expires") => f.rewrite_headers(|line| line.replace("expires", DEADLINE)),
        f.is("MESSAGE") && f.get(DEADLINE).parse().is_ok_and(|ms| p.now > Duration::from_millis(ms)) => { p.then(ack(f, f)); f.discard() })),
    ("has a clock that is an hour ahead", fault!(p, f:
        f.is("SEND") => f.edit("expires", |it| shifted(it, -HOUR_MS)),
        f.is("MESSAGE") => f.edit("timestamp", |it| shifted(it, HOUR_MS)))),
    ("keeps its clock to itself", |_, f| f.remove("timestamp")),
    ("gives all groups to one consumer", |_, f| f.edit("JMSXGroupID", |_| "all".into())),
    ("gives a client id to its newest connection", fault!(p, f:
        f.is("CONNECT") => if let Some(holder) = p.holder(f) { p.hang_up(holder) })),
    ("browses out of order", fault!(p, f:
        p.is_browsed(f) && p.kept.is_empty() => { p.kept.push(f.clone()); f.discard() },
        f.get("browser") == "end" => for first in std::mem::take(&mut p.kept) { p.pass(&first) })),
];

fn shifted(time_ms: &str, by_ms: i64) -> String {
    (time_ms.parse::<i64>().unwrap() + by_ms).to_string()
}

/// Puts a copy of the message that an individual ack names at the back of its queue.
fn requeue(proxy: &mut Proxy, ack: &Frame) -> bool {
    let fits = proxy.mode(ack) == "client-individual" && proxy.source(ack) == Some(Source::Queue);
    let Some(message) = proxy.named(ack).filter(|_| fits) else { return false };
    let mut send = Frame { command: "SEND".into(), ..message.clone() }.with(AGAIN, "true");
    ["ack", "subscription", "message-id", "redelivered"].iter().for_each(|name| send.remove(name));
    proxy.then(send);
    true
}

#[test]
fn no_oddity_raises_an_alarm() {
    let mut alarms = String::new();
    for &(what, fault) in ODDITIES {
        let mut report = judge(&proxy::target(fault), &[]);
        if report.verdict != Verdict::Pass || !report.warnings.is_empty() {
            report.rules.clear();
            alarms += &format!("a broker that {what}:{report}\n");
        }
    }
    assert!(alarms.is_empty(), "{alarms}");
}
