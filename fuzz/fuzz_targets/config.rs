//! The selector parser and the configuration reader, on any text and on edits of a real file.

#![no_main]

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use refmq_config::{Level, Options, Source};
use refmq_selector::{Mode, Selector, Value};

const EXAMPLE: &str = include_str!("../../specs/configs/orders.xml");
/// Pieces that random bytes would seldom spell.
const PIECES: [&str; 32] = [
    "“",
    "”",
    "\u{3000}",
    "</",
    "/>",
    "\"",
    "&",
    "${",
    "${a:",
    "}",
    "#",
    "<!--",
    "-->",
    ">",
    "*",
    ".",
    "a",
    "1",
    "'",
    "(",
    ")",
    " NOT ",
    " AND ",
    " OR ",
    " LIKE ",
    " ESCAPE ",
    " IN ",
    " BETWEEN ",
    " IS NULL",
    "=",
    "-",
    "%",
];

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Selector {
        text: Vec<Piece<'a>>,
        value: &'a str,
        number: i64,
    },
    Bytes(&'a [u8]),
    /// Each edit is a place in the example, a number of bytes to remove, and what goes there.
    Edits(Vec<(u16, u8, Piece<'a>)>),
}

#[derive(Arbitrary, Debug)]
enum Piece<'a> {
    Known(u8),
    Text(&'a str),
    /// A part of the example.
    Copy(u16, u8),
}

impl Piece<'_> {
    fn text(&self) -> &str {
        match *self {
            Self::Known(index) => PIECES[usize::from(index) % PIECES.len()],
            Self::Text(text) => text,
            Self::Copy(start, length) => {
                let rest = &EXAMPLE[usize::from(start) % EXAMPLE.len()..];
                &rest[..rest.len().min(length.into())]
            }
        }
    }
}

fuzz_target!(|input: Input<'_>| match input {
    Input::Selector { text, value, number } => {
        selector(&text.iter().map(Piece::text).collect::<String>(), value, number);
    }
    Input::Bytes(bytes) => configuration(bytes),
    Input::Edits(edits) => {
        let mut bytes = EXAMPLE.as_bytes().to_vec();
        for (place, removed, piece) in edits {
            let start = usize::from(place) % (bytes.len() + 1);
            let end = bytes.len().min(start + usize::from(removed % 16));
            bytes.splice(start..end, piece.text().bytes());
        }
        configuration(&bytes);
    }
});

fn selector(text: &str, value: &str, number: i64) {
    let lookup = |name: &str| match name.len() {
        1 => Some(Value::Text(value)),
        2 => Some(Value::Long(number)),
        _ => None,
    };
    match Selector::parse_in(Mode::ConvertText, text) {
        Err(error) => assert!(error.position <= text.chars().count() + 1),
        Ok(selector) => {
            if let Ok(negation) = Selector::parse_in(Mode::ConvertText, &format!("NOT ({text})")) {
                assert_eq!(negation.evaluate(lookup), selector.evaluate(lookup).map(|it| !it));
            }
        }
    }
}

/// What `check` finds invalid, `load` refuses. No property file is read.
fn configuration(bytes: &[u8]) {
    let environment = [("ORDERS_PASSWORD".to_owned(), "open sesame".to_owned())].into();
    let options = Options { environment, ..Options::default() };
    let sources = [Source::new("a.xml", bytes)];
    let report = refmq_config::check(&sources, &options);
    match refmq_config::load(&sources[0], &options) {
        Ok(_) => assert!(report.findings().all(|finding| finding.level > Level::Violation)),
        Err(refusal) => assert!(!refusal.0.is_empty()),
    }
}
