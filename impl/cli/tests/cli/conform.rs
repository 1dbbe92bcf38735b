//! `refmq conform`.

use std::{fs, net::TcpListener, thread};

use refmq_conform::{DirectTarget, history::Writer, run_scenario, scenarios, target::Target};
use refmq_oracle::Rule;
use refmq_server::Broker;

use crate::{peers, refmq};

/// `s3:cr3t` in a URL.
const PASSWORD: &str = "s3%3Acr3t";

#[test]
fn the_embedded_broker_keeps_every_rule() {
    let report = refmq(&["conform", "--json"]).expect(0).json();
    let rules = report["rules"].as_array().unwrap();
    let not_kept: Vec<_> = rules.iter().filter(|rule| rule["status"] != "pass").collect();
    assert_eq!((rules.len(), not_kept), (Rule::ALL.len(), vec![]));
    assert_eq!(report["verdict"], "pass");
}

#[test]
fn each_rule_is_exercised_when_it_is_the_only_one() {
    thread::scope(|scope| {
        for rules in Rule::ALL.chunks(18) {
            scope.spawn(move || {
                for rule in rules {
                    let report =
                        refmq(&["conform", "--json", "--only", rule.id()]).expect(0).json();
                    let [result] = &report["rules"].as_array().unwrap()[..] else {
                        panic!("{report}")
                    };
                    assert!(result["id"] == rule.id() && result["status"] == "pass", "{result}");
                }
            });
        }
    });
}

#[test]
fn a_pattern_that_matches_nothing_is_no_pass() {
    refmq(&["conform", "--only", "tx.*", "--only", "txx.*"])
        .could_not_run(r#""txx.*" matches no rule"#);
}

#[test]
fn a_pattern_that_matches_only_unsupported_rules_is_inconclusive() {
    let broker = Broker::start().unwrap();
    let url = format!("stomp://{}", broker.stomp_address());
    let report = refmq(&["conform", &url, "--json", "--only", "crash.ack-kept"]).expect(3).json();
    assert_eq!(report["rules"][0]["status"], "unsupported");
}

#[test]
fn a_refused_connection_is_one_sentence() {
    // A port that is taken by a connection, and so by no listener.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let address = client.local_addr().unwrap();
    refmq(&["conform", &format!("stomp://{address}")])
        .could_not_run(&format!("{address} cannot be reached"));
}

#[test]
fn a_wrong_password_is_one_sentence_that_does_not_hold_it() {
    let echoes: [fn(&str) -> String; 2] = [
        |connect| format!("ERROR\nmessage:bad login\n\n{}\0", connect.replace(['\n', '\0'], " ")),
        |connect| format!("ERROR\n\n{}\0", connect.replace(['\n', '\0'], " ").replace(':', r"\c")),
    ];
    for echo in echoes {
        let url = format!("stomp://user:{PASSWORD}@{}", peers::answering(echo));
        let error = refmq(&["conform", &url]).could_not_run("refused the login").stderr;
        assert!(error.contains("***") && !error.contains("cr3t"), "{error}");
    }
}

#[test]
fn a_bad_url_is_not_echoed() {
    for url in ["amqp://user:cr3t@127.0.0.1", "stomp://user:cr3t@", "stomp://user:cr3t/x@127.0.0.1"]
    {
        let error = refmq(&["conform", url]).could_not_run("write stomp://").stderr;
        assert!(!error.contains("cr3t"), "{error}");
    }
}

#[test]
fn a_port_that_speaks_something_else_is_one_sentence() {
    let http = peers::answering(|_| "HTTP/1.1 400 Bad Request\r\nno header\r\n\r\n".into());
    refmq(&["conform", &format!("stomp://{http}")]).could_not_run("does not answer in STOMP");
    let old = peers::answering(|_| "CONNECTED\n\n\0".into());
    refmq(&["conform", &format!("stomp://{old}")]).could_not_run("neither STOMP 1.1 nor 1.2");
}

#[test]
fn a_silent_port_is_one_sentence() {
    let silent = peers::answering(|_| String::new());
    refmq(&["conform", &format!("stomp://{silent}")]).could_not_run("does not answer a CONNECT");
}

#[test]
fn a_refused_feature_fails_its_rule_and_the_history_says_the_same() {
    let (broker, directory) = (Broker::start().unwrap(), tempfile::tempdir().unwrap());
    let proxy =
        peers::spoiling_nacks(&broker, "ERROR\nmessage:no \x1b]0;title\x07 for s3\\ccr3t\n\n\0");
    let (url, history) = (format!("stomp://user:{PASSWORD}@{proxy}"), directory.path().join("run"));
    let history = history.to_str().unwrap();
    let arguments = ["conform", &url, "--only", "nack.*", "--only", "tx.isolation"];

    let run = refmq(&[&arguments[..], &["--json", "--history", history]].concat()).expect(1);
    assert_eq!(run.violations(), ["nack.accepted"]);
    let (mut live, again) = (run.json(), refmq(&["verify", history, "--json"]).expect(1).json());
    assert_eq!(live["rules"][0]["status"], "pass", "the run goes on");
    let replay = live["violations"][0].as_object_mut().unwrap().remove("replay").unwrap();
    assert!(replay.as_str().unwrap().ends_with("--seed 1 --only nack-individual"), "{replay}");
    assert_eq!(live["violations"], again["violations"]);
    let line = live["violations"][0]["events"][0]["line"].as_u64().unwrap();
    let history = fs::read_to_string(history).unwrap();
    assert!(history.lines().nth(line as usize - 1).unwrap().starts_with(r#"{"refused""#));

    let terminal = refmq(&arguments).expect(1).stdout;
    assert!(terminal.contains(r"no \u{1b}]0;title\u{7} for ***"), "{terminal}");
    for text in [&terminal, &run.stdout, &run.stderr, &history] {
        assert!(!text.contains("cr3t") && !text.contains(['\x1b', '\x07']), "{text}");
    }
}

#[test]
fn a_garbled_answer_fails_the_rule_of_syntax_and_the_run_goes_on() {
    let broker = Broker::start().unwrap();
    let url = format!("stomp://{}", peers::spoiling_nacks(&broker, "RECEIPT\nno colon\n\n\0"));
    let run =
        refmq(&["conform", &url, "--json", "--only", "nack-*", "--only", "tx-commit"]).expect(1);
    assert_eq!(run.violations(), ["stomp.frame-syntax"]);
    assert_eq!(run.json()["rules"][Rule::TxIsolation as usize]["status"], "pass");
}

#[test]
fn the_transcript_of_a_scenario_is_as_reviewed() {
    let scenario =
        scenarios::written().into_iter().find(|it| it.name == "tx-ack-rollback").unwrap();
    let run = run_scenario(&mut *DirectTarget.link("space", 1), &scenario, "space", 1);
    let mut history = Vec::new();
    Writer::new(&mut history).unwrap().write(&run.events).unwrap();
    insta::assert_snapshot!(String::from_utf8(history).unwrap());
}

#[test]
fn a_time_to_live_of_zero_and_a_blank_selector_ask_for_nothing() {
    const SCENARIO: &str = r#"version = 1
[[scenario]]
name = "nothing"
steps = [
    { do = "subscribe", consumer = "clock", from = "queue://b", ack = "individual" },
    { do = "flush", session = "p", consumer = "clock" },
    { do = "send", session = "p", to = "queue://a", headers = { ttl_ms = 0 } },
    { do = "sleep", ms = 20 },
    { do = "subscribe", consumer = "a", from = "queue://a", ack = "individual", options = { selector = " " } },
]"#;
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("nothing.toml");
    fs::write(&file, SCENARIO).unwrap();
    let run = refmq(&["conform", "--json", "--scenario", file.to_str().unwrap()]).expect(0);
    let invalid = &run.json()["rules"][Rule::SelectorRejectsInvalid as usize];
    assert_eq!(invalid["status"], "not_exercised");
}
