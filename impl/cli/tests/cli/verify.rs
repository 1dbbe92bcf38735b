//! `refmq verify`, on histories that a user's own harness might write.

use crate::{Outcome, refmq, refmq_reading};

/// Message 1 is confirmed, and missing from the drain.
const LOSS: &str = r#"{"refmq_history":1}
{"scenario":"orders"}
{"open":{"session":1}}
{"send":{"op":1,"session":1,"message":1,"to":"queue://orders","checksum":7,"persistent":true}}
{"ok":1}
{"subscribe":{"op":2,"session":1,"consumer":1,"from":"queue://orders","ack":"auto"}}
{"ok":2}
{"drained":[1]}
"#;
const DRAINED: &str = r#"{"drained":[1]}"#;

fn verify(history: impl AsRef<[u8]>) -> Outcome {
    refmq_reading(&["verify", "-", "--json"], history.as_ref())
}

fn proof_lines(outcome: &Outcome) -> Vec<u64> {
    let events = &outcome.json()["violations"][0]["events"];
    events.as_array().unwrap().iter().map(|event| event["line"].as_u64().unwrap()).collect()
}

#[test]
fn the_terminal_report_is_as_reviewed() {
    insta::assert_snapshot!(refmq_reading(&["verify", "-"], LOSS.as_bytes()).expect(1).stdout);
}

#[test]
fn the_json_report_is_as_reviewed() {
    let mut report = verify(LOSS).expect(1).json();
    report["rules"].as_array_mut().unwrap().retain(|rule| rule["status"] != "not_exercised");
    insta::assert_snapshot!(format!("{report:#}"));
}

#[test]
fn a_history_passes_only_with_nothing_owed() {
    let delivery = r#"{"deliver":{"consumer":1,"message":1,"checksum":7}}"#;
    assert_eq!(verify(LOSS.replace(DRAINED, delivery)).expect(0).json()["verdict"], "pass");
    assert_eq!(verify(LOSS.replace(DRAINED, "")).expect(3).json()["verdict"], "inconclusive");
}

#[test]
fn an_empty_history_is_no_pass() {
    for history in ["", "\n\n", r#"{"refmq_history":1}"#] {
        assert_eq!(verify(history).expect(3).json()["notes"][0], "no rule was exercised");
    }
}

#[test]
fn a_byte_order_mark_and_line_ends_change_nothing_but_line_numbers() {
    assert_eq!(proof_lines(&verify(LOSS)), [4, 5, 8]);
    assert_eq!(proof_lines(&verify(LOSS.trim_end())), [4, 5, 8]);
    let windows = format!("\u{feff}{}", LOSS.replace('\n', "\r\n \r\n"));
    assert_eq!(proof_lines(&verify(&windows)), [7, 9, 15]);
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(proof_lines(&verify(utf16)), [7, 9, 15]);
}

#[test]
fn a_bad_line_is_reported_with_its_number() {
    for (good, bad, words) in [
        (r#"{"refmq_history":1}"#, "", "line 2: a history must begin with"),
        (r#""refmq_history":1"#, r#""refmq_history":2"#, "line 1: this is a history of version 2"),
        (r#"{"ok":1}"#, r#"{"ok":1"#, "line 5: EOF while parsing"),
        (r#"{"ok":1}"#, r#"{"okay":1}"#, "line 5: unknown variant `okay`"),
        (r#"{"ok":2}"#, r#"{"ok":1}"#, "line 7: op 1 was never asked, or has its outcome already"),
        (r#""checksum":7,"#, "", "line 4: missing field `checksum`"),
        ("queue://orders", "orders", r#"line 4: "orders" is not a destination"#),
        ("[1]", "[9]", "line 8: consumer 9 was never opened"),
    ] {
        verify(LOSS.replace(good, bad)).could_not_run(words);
    }
    verify([LOSS.as_bytes(), b"\xff\n"].concat()).could_not_run("line 9: ");
}

#[test]
fn a_missing_file_is_one_sentence() {
    refmq(&["verify", "no-such-history.jsonl"]).could_not_run("cannot read no-such-history.jsonl");
}

#[test]
fn terminal_escapes_in_a_history_stay_text() {
    let report = refmq_reading(&["verify", "-"], LOSS.replace("orders", r"\u001b[2J").as_bytes());
    let error = verify(LOSS.replace("drained", r"\u001b[2J"));
    for text in [report.stdout, error.stderr] {
        assert!(text.contains(r"\u{1b}[2J") && !text.contains('\x1b'), "{text}");
    }
}

#[test]
fn a_rule_of_activemq_is_not_counted_as_one_of_jms() {
    let policy = r#"{"policy":{"destination":"queue://both","forward_to":["queue://orders"]}}"#;
    let history = LOSS.replace(r#"{"scenario":"orders"}"#, policy);
    let history = history.replace(r#""to":"queue://orders""#, r#""to":"queue://both""#);
    let report = refmq_reading(&["verify", "-"], history.as_bytes()).expect(1).stdout;
    assert!(report.contains("1 broken that only ActiveMQ documents"), "{report}");
    assert!(!report.contains("JMS requires"), "{report}");
}
