//! Short conversations that put STOMP's framing to the test. They act and record; the rules judge.
//!
//! A frame that is refused is tried again after a plain one, since the rules blame only a refusal
//! that repeats.

mod conversation;

use std::time::Duration;

use refmq_oracle::Rule;
use refmq_terms::{ConnectionId, wire::Frame};

use self::conversation::{Answer, Conversation, Stalled, frame};
use super::StompTarget;
use crate::{Run, runner::HOPE};

/// A conversation, and the rules that it is written to exercise.
pub struct Probe {
    pub name: &'static str,
    pub rules: &'static [Rule],
    script: fn(&mut Conversation) -> Result<(), Stalled>,
}

pub const PROBES: &[Probe] = &[
    Probe {
        name: "frames-heart-beats",
        rules: &[Rule::StompHeartBeat, Rule::StompHeartBeatOnTime],
        script: heart_beats,
    },
    Probe {
        name: "frames-receipts",
        rules: &[Rule::StompReceipt, Rule::StompMessageHeaders, Rule::StompFrameSyntax],
        script: receipts,
    },
    Probe {
        name: "frames-connect",
        rules: &[Rule::StompVersion, Rule::StompConnectCommand],
        script: connect,
    },
    Probe {
        name: "frames-round-trip",
        rules: &[
            Rule::StompUserHeaders,
            Rule::StompHeaderEscapes,
            Rule::StompHeaderSpaces,
            Rule::StompRepeatedHeader,
            Rule::StompContentLength,
            Rule::StompCrlf,
        ],
        script: round_trips,
    },
    Probe {
        name: "frames-errors",
        rules: &[
            Rule::StompRejectsInvalid,
            Rule::StompUndefinedEscape,
            Rule::StompErrorCloses,
            Rule::StompErrorOrReceipt,
            Rule::StompErrorReceiptId,
        ],
        script: errors,
    },
];

impl Probe {
    pub fn run(&self, target: &StompTarget, space: &str, seed: u64) -> Run {
        let mut conversation = Conversation::new(target, space, seed);
        let outcome = (self.script)(&mut conversation);
        conversation.finish(outcome)
    }
}

/// The broker's words, if it refuses the plainest use of a queue twice. Nothing can be judged then,
/// and the cause is likelier a missing permission or a wrong profile than a fault.
pub fn refusal_of_plain_use(target: &StompTarget, space: &str) -> Option<String> {
    let mut talk = Conversation::new(target, space, 0);
    let mut attempt = || {
        let connection = talk.connect(&[]).ok()?;
        talk.send(talk.subscription(connection, "auto"), true);
        talk.send(talk.message(connection), true);
        talk.wait(HOPE, |talk| talk.is_answered(connection));
        let error = talk.error(connection);
        talk.next_message(connection);
        error
    };
    attempt().and_then(|_| attempt())
}

fn connect(talk: &mut Conversation) -> Result<(), Stalled> {
    let greetings = [
        ("STOMP", "1.2"),
        ("CONNECT", "1.1"),
        ("CONNECT", "1.0,1.1"),
        ("CONNECT", "1.0,1.1,1.2"),
        ("CONNECT", "1.1,1.2,9.9"),
        ("CONNECT", "9.9"),
    ];
    for (command, versions) in greetings {
        for _ in 0..2 {
            let plain = talk.connect(&[])?;
            talk.leave(plain);
            let (connection, answer) = talk.greet(command, versions, &[])?;
            talk.leave(connection);
            if answer == Answer::Accepted {
                break;
            }
        }
    }
    Ok(())
}

fn round_trips(talk: &mut Conversation) -> Result<(), Stalled> {
    let variants: [fn(&mut Frame); 6] = [
        |send| add(send, &["user-colour:red", "user-text:gr\u{fc}\u{df}e \u{4e16}\u{754c}"]),
        |send| {
            add(
                send,
                &[r"user-escapes:colon\c backslash\\ line\n return\r end", r"user-not-a-line:\\n"],
            )
        },
        |send| add(send, &["user-spaces:  padded "]),
        |send| add(send, &["user-repeated:first", "user-repeated:second"]),
        |send| send.body += "NUL \0 and more \0 bytes",
        |send| {
            send.crlf = true;
            add(send, &["user-last:value"]);
        },
    ];
    for variant in variants {
        for _ in 0..2 {
            let connection = talk.consumer("auto")?;
            let plain = talk.message(connection);
            talk.round_trip(plain)?;
            let mut send = talk.message(connection);
            variant(&mut send);
            let answer = talk.round_trip(send)?;
            talk.leave(connection);
            if answer == Answer::Accepted {
                break;
            }
        }
    }
    Ok(())
}

fn add(frame: &mut Frame, headers: &[&str]) {
    frame.headers.extend(headers.iter().map(|&header| header.to_owned()));
}

/// Asks for a receipt for each kind of frame. A broker may refuse acks or transactions, and so end
/// a connection, which is why each has one of its own.
fn receipts(talk: &mut Conversation) -> Result<(), Stalled> {
    let transactions = [("BEGIN", "a"), ("COMMIT", "a"), ("BEGIN", "b"), ("ABORT", "b")];
    for (ack_receipts, requests) in [(false, &[][..]), (true, &[]), (false, &transactions)] {
        let connection = talk.connect(&[])?;
        talk.send(talk.subscription(connection, "client-individual"), true);
        for (command, name) in requests {
            talk.send(frame(connection, command, &[&format!("transaction:{name}")]), true);
        }
        keep_flowing(talk, connection, ack_receipts);
        talk.disconnect(connection);
    }
    Ok(())
}

/// Keeps messages flowing while a receipt is missing, to tell a missing one from a slow broker.
fn keep_flowing(talk: &mut Conversation, connection: ConnectionId, ack_receipts: bool) {
    const PAUSE: Duration = Duration::from_millis(100);
    for round in 0..HOPE.as_millis() / PAUSE.as_millis() {
        talk.send(talk.message(connection), round < 2);
        let Some(message) = talk.next_message(connection) else { return };
        if let Some(id) = message.header("ack") {
            talk.send(frame(connection, "ACK", &[&format!("id:{id}")]), ack_receipts && round < 2);
        }
        if talk.wait(PAUSE, |talk| talk.is_answered(connection)) && round >= 1 {
            return;
        }
    }
}

fn errors(talk: &mut Conversation) -> Result<(), Stalled> {
    let mistakes: [fn(&mut Conversation, ConnectionId) -> Frame; 4] = [
        |_, connection| frame(connection, "SEND", &[]),
        // Not a SEND, whose header a lax broker would pass on in a MESSAGE that cannot be read.
        |talk, connection| {
            let mut subscribe = talk.subscription(connection, "auto");
            r"id:undefined\tescape".clone_into(&mut subscribe.headers[0]);
            subscribe
        },
        |talk, connection| talk.subscription(connection, "auto"),
        |_, connection| frame(connection, "COMMIT", &["transaction:never-begun"]),
    ];
    for mistake in mistakes {
        let connection = talk.consumer("auto")?;
        let mistake = mistake(talk, connection);
        talk.send(mistake, true);
        talk.wait(HOPE, |talk| talk.is_answered(connection));
        // An answer to this shows that the connection outlived an ERROR.
        let receipt = talk.send(frame(connection, "BEGIN", &["transaction:after"]), true);
        talk.wait(HOPE, |talk| {
            talk.is_closed(connection) || talk.has_receipt(connection, &receipt)
        });
        talk.leave(connection);
    }
    Ok(())
}

/// Listens for beats while a second connection shows, all along, that the broker is awake.
fn heart_beats(talk: &mut Conversation) -> Result<(), Stalled> {
    const PAUSE: Duration = Duration::from_millis(50);
    const INTERVAL_MS: u64 = 1000;
    /// A broker that offers no faster beat than this is not waited for.
    const INTERVAL_MAX_MS: u64 = 3000;
    const INTERVALS_MAX: u64 = 8;
    let control = talk.connect(&[])?;
    let silent = talk.connect(&[&format!("heart-beat:0,{INTERVAL_MS}")])?;
    if let Some(offered_ms @ 1..=INTERVAL_MAX_MS) = talk.offered_heart_beat_ms(silent) {
        let rounds = offered_ms.max(INTERVAL_MS) * INTERVALS_MAX / PAUSE.as_millis() as u64;
        for round in 0..rounds {
            let command = ["BEGIN", "ABORT"][usize::from(round % 2 == 1)];
            let name = format!("transaction:awake-{}", round / 2);
            if talk.request(frame(control, command, &[&name]))? == Answer::Refused
                || talk.wait(PAUSE, |talk| talk.heart_beats(silent) >= 2 || talk.is_closed(silent))
            {
                break;
            }
        }
    }
    talk.leave(silent);
    talk.leave(control);
    Ok(())
}
