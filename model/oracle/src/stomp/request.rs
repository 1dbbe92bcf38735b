//! A client's frame: whether it is valid, and which part of STOMP it puts to the test.

use refmq_terms::wire::Frame;

use super::{Connection, describe};
use crate::{Line, Proof, Rule};

/// Headers under this prefix are the application's own, which a broker must pass on.
const USER_PREFIX: &str = "user-";

#[derive(Clone)]
pub struct Request {
    pub line: Line,
    pub sent_ms: u64,
    pub frame: Frame,
    /// The rule that forbids a receipt for it.
    pub invalid: Option<Rule>,
    /// Whether STOMP leaves it to the broker to accept it or not.
    dubious: bool,
    /// How many frames its connection had received when it was sent.
    pub frames_before: u64,
}

impl Request {
    pub(super) fn new(line: Line, sent_ms: u64, frame: &Frame, connection: &Connection) -> Self {
        let has = |name| frame.header(name).is_some();
        let subscribed = frame.header("id").map(|id| connection.subscriptions.contains_key(id));
        let (invalid, certain) = match frame.command.as_str() {
            "CONNECT" | "STOMP" => (None, true),
            _ if frame.headers.iter().any(|line| has_undefined_escape(line)) => {
                (Some(Rule::StompUndefinedEscape), true)
            }
            "SEND" if !has("destination") => (Some(Rule::StompRejectsInvalid), true),
            "SEND" => (None, !has("transaction")),
            "SUBSCRIBE" => (None, has("destination") && subscribed == Some(false)),
            "UNSUBSCRIBE" => (None, subscribed == Some(true)),
            _ => (None, false),
        };
        Self {
            line,
            sent_ms,
            frame: frame.clone(),
            invalid,
            dubious: !certain,
            frames_before: connection.frames,
        }
    }

    pub fn is_valid(&self) -> bool {
        self.invalid.is_none() && !self.dubious
    }

    /// Whether a RECEIPT or an ERROR is due. Work in a transaction may wait for its commit.
    pub fn is_owed_an_answer(&self) -> bool {
        match self.frame.command.as_str() {
            "SEND" | "ACK" | "NACK" if self.frame.header("transaction").is_some() => false,
            "DISCONNECT" => false,
            _ => self.invalid.is_none(),
        }
    }

    pub fn is_connect(&self) -> bool {
        matches!(self.frame.command.as_str(), "CONNECT" | "STOMP")
    }

    pub fn offered_versions(&self) -> Vec<&str> {
        self.frame.header("accept-version").unwrap_or("1.0").split(',').collect()
    }

    /// The rule that a broker must keep to accept it, unless it is as plain as a frame can be.
    pub fn needs(&self) -> Option<Rule> {
        let frame = &self.frame;
        if !self.is_valid() {
            None
        } else if frame.command == "STOMP" {
            Some(Rule::StompConnectCommand)
        } else if frame.crlf {
            Some(Rule::StompCrlf)
        } else if self.is_connect() {
            (self.offered_versions() != ["1.2"]).then_some(Rule::StompVersion)
        } else if frame.body.contains('\0') {
            Some(Rule::StompContentLength)
        } else {
            self.user_headers().map(|(_, _, rule)| rule).max()
        }
    }

    /// The application's headers, each with its first value and the rule that guards that value.
    pub fn user_headers(&self) -> impl Iterator<Item = (&str, &str, Rule)> {
        let pairs = || self.frame.headers.iter().filter_map(|line| line.split_once(':'));
        pairs().filter(|(name, _)| name.starts_with(USER_PREFIX)).filter_map(
            move |(name, value)| {
                let rule = if pairs().filter(|(other, _)| *other == name).count() > 1 {
                    Rule::StompRepeatedHeader
                } else if name.contains('\\') || value.contains('\\') {
                    Rule::StompHeaderEscapes
                } else if value.trim() != value {
                    Rule::StompHeaderSpaces
                } else {
                    Rule::StompUserHeaders
                };
                (self.frame.header(name) == Some(value)).then_some((name, value, rule))
            },
        )
    }

    pub fn proof(&self) -> Proof {
        let ends = if self.frame.crlf { ", with CR LF," } else { "" };
        describe(self.line, &format!("the client sends{ends}"), &self.frame)
    }
}

fn has_undefined_escape(line: &str) -> bool {
    let mut bytes = line.bytes();
    while bytes.any(|byte| byte == b'\\') {
        if !matches!(bytes.next(), Some(b'r' | b'n' | b'c' | b'\\')) {
            return true;
        }
    }
    false
}
