//! `refmq check`.

use std::fs;

use crate::{Outcome, refmq};

const START: &str = r#"<broker xmlns="http://activemq.apache.org/schema/core" persistent="false""#;

/// Checks a file with this text, and hides the name of its directory.
fn check(text: &str, options: &[&str]) -> Outcome {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("activemq.xml");
    fs::write(&path, text).unwrap();
    let outcome = refmq(&[&["check", path.to_str().unwrap()], options].concat());
    let stdout = outcome.stdout.replace(&format!("{}/", directory.path().display()), "");
    Outcome { stdout, ..outcome }
}

#[test]
fn findings_look_like_a_compilers() {
    let text = format!(
        r#"{START}>
  <destinationPolicy>
    <policyMap>
      <policyEntries>
        <policyEntry queue=">" enableAdit="false"/>
        <policyEntry queue=">" queuePrefetch="1"/>
      </policyEntries>
    </policyMap>
  </destinationPolicy>
  <networkConnectors>
    <networkConnector uri="static:(tcp://peer:61616)" password="hunter2" duplex="both"/>
  </networkConnectors>
</broker>"#
    );
    insta::assert_snapshot!(check(&text, &[]).expect(1).stdout);
    let json = check(&text, &["--json"]).expect(1);
    assert_eq!(json.violations(), ["config.unknown-name", "config.bad-value"]);
    assert_eq!(json.json()["violations"][0]["line"], 5);
    assert!(!json.stdout.contains("hunter2"));
}

#[test]
fn the_exit_code_follows_the_verdict() {
    for (rest, code, verdict) in [
        ("/>", 0, "pass"),
        (r#" useJmx="perhaps"/>"#, 1, "fail"),
        (">", 2, "inconclusive"),
        (
            r#" schedulerSupport="${UNSET_}"><plugins><redeliveryPlugin/></plugins></broker>"#,
            3,
            "inconclusive",
        ),
    ] {
        let outcome = check(&format!("{START}{rest}"), &["--json"]).expect(code);
        assert_eq!(outcome.json()["verdict"], verdict);
    }
    refmq(&["check", "no-such.xml"]).could_not_run("cannot read no-such.xml");
    check(&" ".repeat(refmq_config::FILE_SIZE_MAX_BYTES + 1), &[]).could_not_run("larger than");
}

#[test]
fn data_is_the_value_of_its_placeholder() {
    let text = format!(r#"{START} brokerName="${{activemq.data}}"/>"#);
    assert_eq!(check(&text, &["--json", "--data", "here"]).expect(0).json()["brokers"][0], "here");
}

#[test]
fn text_from_a_file_cannot_steer_the_terminal() {
    for name in ["\u{1b}[2J", "\u{9b}2J\u{202e}&#10;"] {
        let rest = "<networkConnectors><networkConnector/></networkConnectors></broker>";
        let Outcome { stdout, stderr, .. } =
            check(&format!(r#"{START} brokerName="{name}">{rest}"#), &[]);
        assert!(
            stdout.contains("2J") && !(stdout + &stderr).contains(['\u{1b}', '\u{9b}', '\u{202e}'])
        );
    }
}
