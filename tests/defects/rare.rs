//! Defects that strike one message in 500 at random, which a default run over STOMP must catch.

use refmq_oracle::Rule::*;

use crate::{
    Defect, Extent, blame, fault,
    frame::{DURABLE_NAME, END, Frame},
    proxy::{
        self, Fault, Proxy,
        Source::{self, Durable, Queue, Topic},
    },
};

const ODDS: u32 = 500;

#[rustfmt::skip]
const RARE: &[Defect<Fault>] = &[
    Defect(QueueNoLoss, "loses", fault!(p, f: f.plain("SEND") && sent(p, f, Queue) => f.ignore())),
    Defect(QueueNoLoss, "loses in automatic mode", fault!(p, f: f.is("MESSAGE") && p.mode(f) == "auto" && taken(p, f, Queue) => f.discard())),
    Defect(TopicNoLoss, "loses", fault!(p, f: f.plain("SEND") && sent(p, f, Topic) => f.ignore())),
    Defect(DurableNoLoss, "loses", fault!(p, f: f.plain("SEND") && sent(p, f, Durable) => f.ignore())),
    Defect(TxAtomicSend, "loses in a transaction", fault!(p, f: f.transacted("SEND") && sent(p, f, Queue) => f.ignore())),
    Defect(QueueNoDuplicate, "duplicates", fault!(p, f: f.is("MESSAGE") && taken(p, f, Queue) => p.pass(f))),
    Defect(QueueOneConsumer, "stores twice", fault!(p, f: f.plain("SEND") && sent(p, f, Queue) => p.pass(&f.unasked()))),
    Defect(TopicNoDuplicate, "duplicates", fault!(p, f: f.plain("SEND") && sent(p, f, Topic) => p.pass(&f.unasked()))),
    Defect(TopicNoDuplicate, "duplicates for a durable", fault!(p, f: f.is("MESSAGE") && taken(p, f, Durable) => p.pass(f))),
    Defect(MessageIntact, "damages on a queue", fault!(p, f: f.is("MESSAGE") && taken(p, f, Queue) => damage(f))),
    Defect(MessageIntact, "damages on a topic", fault!(p, f: f.is("MESSAGE") && taken(p, f, Topic) => damage(f))),
    Defect(MessageIntact, "damages for a durable", fault!(p, f: f.is("MESSAGE") && taken(p, f, Durable) => damage(f))),
    Defect(QueueOrder, "reorders", fault!(p, f: f.is("SEND") && sent(p, f, Queue) => p.swap(f))),
    Defect(TopicOrder, "reorders", fault!(p, f: f.is("SEND") && sent(p, f, Topic) => p.swap(f))),
    Defect(TopicOrder, "reorders for a durable", fault!(p, f: f.is("SEND") && sent(p, f, Durable) => p.swap(f))),
    Defect(RedeliveryFlag, "drops the flag", fault!(p, f: f.has("redelivered") && taken(p, f, Queue) => f.remove("redelivered"))),
    Defect(RedeliveryDurableFlag, "drops the flag", fault!(p, f: f.has("redelivered") && taken(p, f, Durable) => f.remove("redelivered"))),
    Defect(AckIndividual, "forgets an ack on a queue", fault!(p, f: f.plain("ACK") && taken(p, f, Queue) => f.ignore())),
    Defect(AckIndividual, "forgets an ack for a durable", fault!(p, f: f.plain("ACK") && taken(p, f, Durable) => f.ignore())),
    Defect(TxCommitConsumes, "forgets an ack in a transaction", fault!(p, f: f.transacted("ACK") && taken(p, f, Queue) => f.ignore())),
    Defect(TxRollbackReturns, "keeps an aborted ack", fault!(p, f: f.is("ABORT") => for it in p.staged(f, "ACK") { if taken(p, &it, Queue) { p.then(it.unasked()) } })),
    Defect(TxRollbackDiscards, "leaks an aborted send to a queue", fault!(p, f: f.is("ABORT") => leak(p, f, Queue))),
    Defect(TxRollbackDiscards, "leaks an aborted send to a topic", fault!(p, f: f.is("ABORT") => leak(p, f, Topic))),
    Defect(TxRollbackDiscards, "leaks an aborted send to a durable", fault!(p, f: f.is("ABORT") => leak(p, f, Durable))),
    Defect(TxAbandonDiscards, "leaks an abandoned send", fault!(p, f: f.is(END) => leak(p, f, Queue))),
];

/// Whether to strike this SEND, which must be bound for this kind of consumer.
fn sent(proxy: &mut Proxy, send: &Frame, target: Source) -> bool {
    let bound = match target {
        Queue => send.on_queue("SEND"),
        Topic | Durable => {
            let fits = |subscribe: &Frame| subscribe.has(DURABLE_NAME) == (target == Durable);
            send.on_topic("SEND") && proxy.subscribers(send).any(fits)
        }
    };
    bound && proxy.one_in(ODDS)
}

/// Whether to strike this MESSAGE or ACK, which must be of this kind of consumer.
fn taken(proxy: &mut Proxy, frame: &Frame, source: Source) -> bool {
    proxy.source(frame) == Some(source) && proxy.one_in(ODDS)
}

fn damage(message: &mut Frame) {
    message.body[0] ^= 1;
}

fn leak(proxy: &mut Proxy, end: &Frame, target: Source) {
    for send in proxy.staged(end, "SEND") {
        if sent(proxy, &send, target) {
            proxy.pass(&send.unasked());
        }
    }
}

#[test]
fn one_in_500() {
    insta::assert_snapshot!(blame(RARE, proxy::target, Extent::Whole));
}
