//! The readers of stored and written things: message payloads, histories, scenarios and profiles.
//! None panics, and what one accepts survives being written and read again.

#![no_main]

mod events;

use arbitrary::Arbitrary;
use bytes::Bytes;
use libfuzzer_sys::fuzz_target;
use refmq_conform::{
    Error, Report,
    history::{Writer, judge},
    scenarios,
    stomp::Profile,
};
use refmq_core::{Message, MessageBuilder};
use refmq_oracle::{Oracle, Rule};
use refmq_terms::history::Event;

use crate::events::{Cast, Draw};

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    /// Events, and then bytes that may be anything.
    History(Vec<Draw>, &'a [u8]),
    Payload(&'a [u8]),
    /// Text to put in place of a part of a valid file.
    Toml {
        file: u8,
        from: u16,
        length: u8,
        text: &'a str,
    },
}

fuzz_target!(|input: Input<'_>| match input {
    Input::History(draws, tail) => {
        let mut cast = Cast::default();
        history(&draws.into_iter().map(|draw| cast.event(draw)).collect::<Vec<_>>(), tail);
    }
    Input::Payload(bytes) => payload(bytes),
    Input::Toml { file, from, length, text } => {
        let mut files = refmq_specs::PROFILES.iter().chain(refmq_specs::SCENARIOS).cycle();
        let file = files.nth(file.into()).unwrap();
        let (before, rest) = file.split_at(file.floor_char_boundary(from.into()));
        toml(&[before, text, &rest[rest.floor_char_boundary(length.into())..]].concat());
    }
});

/// A history's file gets the judgement that its events get.
fn history(events: &[Event], tail: &[u8]) {
    let mut file = Vec::new();
    Writer::new(&mut file).unwrap().write(events).unwrap();
    let mut oracle = Oracle::new();
    oracle.skip_line();
    let malformed = events.iter().position(|event| oracle.observe(event).is_err());
    match (judge(&file[..]), malformed) {
        (Ok(judgement), None) => {
            assert_eq!(judgement, oracle.finish());
            let report = Report::new(&judgement, Rule::ALL, None);
            let last_line = events.len() as u64 + 1;
            for proof in judgement.violations().flat_map(|it| &it.events) {
                assert!(proof.line <= last_line, "a proof cites no line of the file:\n{report}");
            }
        }
        (Err(Error::History { line, .. }), Some(index)) => assert_eq!(line, index as u64 + 2),
        other => panic!("the file and its events disagree: {other:?}"),
    }
    if !tail.is_empty() {
        file.extend_from_slice(tail);
        drop((judge(&file[..]), judge(tail)));
    }
}

fn payload(bytes: &[u8]) {
    let Ok(message) = Message::decode(Bytes::copy_from_slice(bytes)) else { return };
    let rebuild = |message: &Message| {
        let (head, fields, body) = message.parts();
        fields.fold(&mut MessageBuilder::default(), MessageBuilder::field).build(&head, body)
    };
    let again = Message::decode(rebuild(&message).payload().clone()).unwrap();
    assert_eq!((again.head(), again.body()), (message.head(), message.body()));
    assert_eq!(again.fields().count(), message.fields().count());
    assert_eq!(rebuild(&again), again);
}

fn toml(text: &str) {
    drop(Profile::parse("fuzz", text));
    for scenario in scenarios::parse("fuzz", text).unwrap_or_default() {
        if scenario.repeat > 0 {
            assert_eq!(
                scenarios::parse("fuzz", &scenarios::to_text(&scenario)).unwrap(),
                [scenario]
            );
        }
    }
}
