//! A defect for each rule of messaging that STOMP can reach.

use refmq_oracle::Rule::*;

use crate::{
    Defect, Extent, blame, fault,
    frame::{DURABLE_NAME, END, Frame},
    proxy::{self, Fault, Proxy, Source},
};

#[rustfmt::skip]
pub const DELIVERY: &[Defect<Fault>] = &[
    Defect(MessageNotInvented, "greets each consumer of a queue with a message", fault!(p, f:
        f.on_queue("SUBSCRIBE") => p.then(Frame::new(f.connection, "SEND").with("destination", f.get("destination"))))),
    Defect(MessageIntact, "clears the top bit of each byte", fault!(p, f:
        f.is("MESSAGE") => f.body.iter_mut().for_each(|byte| *byte &= 0x7f))),
    Defect(MessageDestination, "copies a queue's messages to the topic of that name", fault!(p, f:
        f.on_queue("SEND") => p.pass(&f.unasked().with("destination", &f.get("destination").replace("queue", "topic"))))),
    Defect(MessageFailedSend, "stores a message before it checks the transaction", fault!(p, f:
        f.transacted("SEND") && p.staged(f, "BEGIN").is_empty() => p.pass(&f.unasked()))),
    Defect(QueueAccepted, "refuses bodies over 64 KiB", fault!(p, f:
        f.is("SEND") && f.body.len() > 1 << 16 => f.refuse())),
    Defect(QueueAccepted, "hangs up on bodies over 64 KiB", fault!(p, f:
        f.is("SEND") && f.body.len() > 1 << 16 => p.hang_up(f.connection))),
    Defect(QueueNoLoss, "truncates a backlog of large messages", fault!(p, f:
        f.on_queue("SEND") && f.body.len() > 200 => f.ignore())),
    Defect(QueueNoDuplicate, "writes a message twice to an automatic consumer", fault!(p, f:
        f.on_queue("MESSAGE") && p.mode(f) == "auto" => p.pass(f))),
    Defect(QueueOneConsumer, "gives a message to every automatic consumer", fault!(p, f:
        f.on_queue("MESSAGE") && p.mode(f) == "auto" => broadcast(p, f))),
    Defect(QueueOrder, "swaps a queue's sends", fault!(p, f:
        f.on_queue("SEND") => p.swap(f))),
    Defect(TopicAccepted, "refuses plain subscriptions", fault!(p, f:
        f.on_topic("SUBSCRIBE") && !f.has(DURABLE_NAME) => f.refuse())),
    Defect(TopicNoLoss, "skips a subscriber now and then", fault!(p, f:
        f.is("MESSAGE") && p.source(f) == Some(Source::Topic) && p.one_in(20) => f.discard())),
    Defect(TopicNoDuplicate, "writes a message twice to an automatic subscriber", fault!(p, f:
        f.on_topic("MESSAGE") && p.mode(f) == "auto" => p.pass(f))),
    Defect(TopicNoLate, "retains a topic's last message for new subscribers", fault!(p, f:
        f.on_topic("MESSAGE") => p.kept = vec![f.clone()],
        f.on_topic("SUBSCRIBE") && f.get("ack") == "auto" => for it in p.kept.clone() { p.pass(&readdressed(&it, f)) })),
    Defect(TopicOrder, "swaps a topic's sends", fault!(p, f:
        f.on_topic("SEND") => p.swap(f))),
    Defect(DurableAccepted, "refuses durable subscriptions", fault!(p, f:
        f.has(DURABLE_NAME) => f.refuse())),
    Defect(DurableNoLoss, "drops what is published while no subscriber is connected", fault!(p, f:
        f.on_topic("SEND") && p.subscribers(f).next().is_none() => f.ignore())),
    Defect(DurableUnsubscribe, "never deletes a durable subscription", fault!(p, f:
        f.is("UNSUBSCRIBE") && f.has(DURABLE_NAME) => f.ignore())),
    Defect(ConsumerCloseStops, "confirms UNSUBSCRIBE ahead of messages on their way", fault!(p, f:
        f.is("UNSUBSCRIBE") && !f.has(DURABLE_NAME) => { p.answer(f, "RECEIPT"); f.remove("receipt") })),
    Defect(RedeliveryFlag, "never flags a queue's message", fault!(p, f:
        f.on_queue("MESSAGE") => f.remove("redelivered"))),
    Defect(RedeliveryDurableFlag, "never flags a topic's message", fault!(p, f:
        f.on_topic("MESSAGE") => f.remove("redelivered"))),
];

#[rustfmt::skip]
pub const TRANSACTIONS: &[Defect<Fault>] = &[
    Defect(TxAccepted, "has no transactions", fault!(p, f:
        f.is("BEGIN") => f.refuse())),
    Defect(TxIsolation, "sends at once", fault!(p, f:
        f.transacted("SEND") && !p.staged(f, "BEGIN").is_empty() => f.remove("transaction"))),
    Defect(TxCommitDelivers, "rolls back a commit of sends alone", fault!(p, f:
        f.is("COMMIT") && p.staged(f, "ACK").is_empty() => commit_only(p, f, &[]))),
    Defect(TxAtomicSend, "loses the third send of a transaction", fault!(p, f:
        f.transacted("SEND") && p.staged(f, "SEND").len() == 2 => f.ignore())),
    Defect(TxRollbackDiscards, "sends on ABORT", fault!(p, f:
        f.is("ABORT") => for it in p.staged(f, "SEND") { p.pass(&it.unasked()) })),
    Defect(TxAbandonDiscards, "sends when the connection ends", fault!(p, f:
        f.is(END) || f.is("DISCONNECT") => for it in p.staged(f, "SEND") { p.pass(&it.unasked()) })),
    Defect(TxCommitConsumes, "rolls back a commit of acks alone", fault!(p, f:
        f.is("COMMIT") && p.staged(f, "SEND").is_empty() => commit_only(p, f, &[]))),
    Defect(TxRollbackReturns, "acknowledges on ABORT", fault!(p, f:
        f.is("ABORT") => for it in p.staged(f, "ACK") { p.then(it.unasked()) })),
    Defect(TxAbandonReturns, "commits acks when the connection ends", fault!(p, f:
        f.is(END) && p.staged(f, "SEND").is_empty() => for it in p.staged(f, "BEGIN") { p.pass(&Frame { command: "COMMIT".into(), ..it }) })),
    Defect(TxAtomicAck, "stops after one ack if the connection ends during a commit", fault!(p, f:
        f.is("COMMIT") && p.is_last(f) && p.staged(f, "SEND").is_empty() => {
            let acks = p.staged(f, "ACK");
            f.remove("receipt");
            commit_only(p, f, &acks[..acks.len().min(1)])
        })),
    Defect(TxAtomicReceiveSend, "commits the sends and not the acks beside them", fault!(p, f:
        f.is("COMMIT") && !p.staged(f, "SEND").is_empty() && !p.staged(f, "ACK").is_empty() => commit_only(p, f, &p.staged(f, "SEND")))),
    Defect(TxAtomicAfterClose, "forgets the acks of a consumer that closes", fault!(p, f:
        f.is("UNSUBSCRIBE") => p.kept.push(f.clone()),
        f.is("COMMIT") && !p.kept.is_empty() => commit_only(p, f, &p.staged(f, "SEND")))),
    Defect(TxAckAfterRollback, "takes a second ack for a repeat of the first", fault!(p, f:
        f.is("ABORT") => p.kept = p.staged(f, "ACK"),
        f.plain("ACK") && p.kept.iter().any(|it| it.get("id") == f.get("id")) => f.ignore())),
];

#[rustfmt::skip]
pub const ACKS: &[Defect<Fault>] = &[
    Defect(AckAccepted, "refuses cumulative acks", fault!(p, f:
        f.plain("ACK") && p.mode(f) == "client" => f.refuse())),
    Defect(AckAuto, "waits for acks in automatic mode", fault!(p, f:
        f.on_queue("SUBSCRIBE") && f.get("ack") == "auto" => f.set("ack", "client"))),
    Defect(AckCumulative, "takes client mode for individual", fault!(p, f:
        f.get("ack") == "client" => f.set("ack", "client-individual"))),
    Defect(AckIndividual, "forgets individual acks of large messages", fault!(p, f:
        f.plain("ACK") && p.mode(f) == "client-individual" && p.named(f).is_some_and(|it| it.body.len() > 100) => f.ignore())),
    Defect(AckIndividualOnly, "takes individual mode for client", fault!(p, f:
        f.get("ack") == "client-individual" => f.set("ack", "client"))),
    Defect(AckOwnSubscription, "acknowledges across a connection's subscriptions", fault!(p, f:
        f.plain("ACK") && p.mode(f) == "client" => ack_neighbour(p, f))),
    Defect(AckUnackedReturns, "consumes the last delivery when a connection breaks", fault!(p, f:
        f.is("MESSAGE") && f.has("ack") => p.kept = vec![f.clone()],
        f.is(END) => for it in p.kept.clone() { p.pass(&ack(f, &it)) })),
    Defect(NackAccepted, "refuses a NACK outside a transaction", fault!(p, f:
        f.plain("NACK") => f.refuse())),
    Defect(NackInTransaction, "refuses a NACK in a transaction", fault!(p, f:
        f.transacted("NACK") => f.refuse())),
    Defect(NackCumulative, "rejects only the oldest message in client mode", fault!(p, f:
        f.is("NACK") && p.mode(f) == "client" => { let oldest = p.delivered(f).next().unwrap(); f.set("id", oldest.get("ack")) })),
];

/// The MESSAGE, for the consumer that this SUBSCRIBE makes.
fn readdressed(message: &Frame, subscribe: &Frame) -> Frame {
    let copy = Frame { connection: subscribe.connection, ..message.clone() };
    copy.with("subscription", subscribe.get("id"))
}

fn broadcast(proxy: &mut Proxy, message: &Frame) {
    let others = proxy.subscribers(message).filter(|it| it.connection != message.connection);
    let copies: Vec<_> = others.map(|subscribe| readdressed(message, subscribe)).collect();
    copies.iter().for_each(|copy| proxy.pass(copy));
}

/// Turns a COMMIT into an ABORT, and then carries out these requests.
fn commit_only(proxy: &mut Proxy, commit: &mut Frame, requests: &[Frame]) {
    "ABORT".clone_into(&mut commit.command);
    requests.iter().for_each(|request| proxy.then(request.unasked()));
}

/// An ACK of the message, on the connection of `beside`.
pub fn ack(beside: &Frame, message: &Frame) -> Frame {
    Frame::new(beside.connection, "ACK").with("id", message.get("ack"))
}

fn ack_neighbour(proxy: &mut Proxy, own: &Frame) {
    let subscription = proxy.named(own).unwrap().get("subscription");
    let neighbour = proxy.delivered(own).find(|it| it.get("subscription") != subscription);
    neighbour.map(|message| ack(own, message)).into_iter().for_each(|ack| proxy.then(ack));
}

#[test]
fn delivery() {
    insta::assert_snapshot!(blame(DELIVERY, proxy::target, Extent::OwnScenarios));
}

#[test]
fn transactions() {
    insta::assert_snapshot!(blame(TRANSACTIONS, proxy::target, Extent::Whole));
}

#[test]
fn acks() {
    insta::assert_snapshot!(blame(ACKS, proxy::target, Extent::Whole));
}
