//! Long histories. A check that is quadratic takes minutes on each.

use refmq_oracle::Rule;
use refmq_terms::{
    AckMode,
    history::Event,
    wire::{Frame, Wire},
};

use crate::{QUEUE, builder::History};

const COUNT: u64 = 50_000;

fn frame(way: fn(Frame) -> Wire, command: &str, header: String) -> Event {
    let headers = vec![header, "destination:a".into()];
    Event::Wire(Box::new(way(Frame { command: command.into(), headers, ..Frame::default() })))
}

#[test]
fn two_large_transactions_acknowledge_side_by_side() {
    let mut history = History::default().subscribe(1, QUEUE, AckMode::Cumulative);
    for id in 1..=COUNT {
        history = history.send(8, QUEUE, id, true).deliver(1, id).ack(1, id, Some(id % 2));
    }
    // Each ack but the last may have been overtaken by one of the other transaction.
    history.close(1).drain(2, QUEUE).breaks(&[Rule::TxAbandonReturns]);
}

#[test]
fn receipts_come_in_any_order_and_only_once() {
    let receipt = |id| frame(Wire::Received, "RECEIPT", format!("receipt-id:{id}"));
    let sends = (0..COUNT).map(|id| frame(Wire::Sent, "SEND", format!("receipt:{id}")));
    let events = sends.chain((0..COUNT).rev().map(receipt));
    let answered = || events.clone().fold(History::default(), History::event);
    answered().breaks(&[]);
    answered().event(receipt(7)).breaks(&[Rule::StompReceipt]);
}
