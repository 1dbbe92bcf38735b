//! A stopped store in a user's hands: `refmq journal`, and a start after damage to any file.

use std::{fs, path::Path};

use tempfile::TempDir;

use crate::{
    client::Client,
    serve::{Serve, refmq},
};

const QUEUE: &str = "/queue/orders";
const SEGMENT: &str = "segment-0000000001.log";
const BODY_BYTES: usize = 300;

/// A killed store with messages on both sides of its checkpoint, and some that are consumed.
fn store() -> TempDir {
    let data = tempfile::tempdir().unwrap();
    let broker = Serve::start(data.path()).unwrap();
    let mut client = Client::connect(&broker);
    assert!(client.send(QUEUE, 9, BODY_BYTES));
    assert_eq!(client.drain(QUEUE, BODY_BYTES), [9]);
    drop(broker);
    for numbers in [1..3, 3..5] {
        let broker = Serve::start(data.path()).unwrap();
        let mut client = Client::connect(&broker);
        let durable = "SUBSCRIBE\nid:1\ndestination:/topic/news\nactivemq.subscriptionName:ré\x1b";
        assert!(client.request(durable, ""));
        assert!(numbers.into_iter().all(|number| client.send(QUEUE, number, BODY_BYTES)));
    }
    data
}

fn copy(from: &Path) -> TempDir {
    let to = tempfile::tempdir().unwrap();
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), to.path().join(file.file_name())).unwrap();
    }
    to
}

/// Checks a command's exit code, and that its output has each of these parts.
fn journal(action: &str, data: &Path, code: i32, parts: &[&str]) {
    let output = refmq().args(["journal", action]).arg(data).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[test]
fn inspect_names_queues_and_subscriptions() {
    let subscription = r"subscription ré\u{1b} of client shop to topic news";
    journal("inspect", store().path(), 0, &[SEGMENT, "queue orders", subscription, "is sound"]);
}

#[test]
fn verify_finds_damage_and_repair_gives_up_only_that_message() {
    let store = store();
    let data = store.path();
    journal("verify", data, 0, &["is sound"]);
    journal("repair", data, 0, &["nothing was changed"]);
    let mut bytes = fs::read(data.join(SEGMENT)).unwrap();
    let at = bytes.windows(9).position(|it| it == b"222222222").unwrap();
    bytes[at] ^= 1;
    fs::write(data.join(SEGMENT), &bytes).unwrap();

    for action in ["verify", "inspect"] {
        journal(action, data, 1, &[SEGMENT, "[payload-damaged]", "refmq journal repair"]);
    }
    journal("repair", data, 0, &["1 in all"]);
    assert_eq!(fs::read(data.join(format!("before-repair-1.{SEGMENT}"))).unwrap(), bytes);
    journal("verify", data, 0, &["is sound"]);
    assert_eq!(Client::connect(&Serve::start(data).unwrap()).drain(QUEUE, BODY_BYTES), [1, 3, 4]);
}

#[test]
fn no_tool_runs_without_a_stopped_journal() {
    let data = tempfile::tempdir().unwrap();
    let actions = ["inspect", "verify", "repair"];
    for action in actions {
        journal(action, data.path(), 2, &["holds no journal"]);
        journal(action, &data.path().join("absent"), 2, &["cannot open"]);
    }
    let _broker = Serve::start(data.path()).unwrap();
    actions.iter().for_each(|action| journal(action, data.path(), 2, &["is in use"]));
}

#[test]
fn damage_to_any_file_gives_the_right_state_or_a_refusal() {
    let store = store();
    let (mut served, mut refused) = (0, 0);
    for name in ["checkpoint-a", "checkpoint-b", "watermark", SEGMENT] {
        let whole = fs::read(store.path().join(name)).unwrap();
        let written = whole.iter().rposition(|&byte| byte != 0).unwrap();
        let places = (0..=6).map(|sixths| written * sixths / 6).chain([whole.len() - 1]);
        let injured = places.flat_map(|at| {
            let mut flipped = whole.clone();
            flipped[at] ^= 0x10;
            [Some(flipped), Some(whole[..at].to_vec())]
        });
        for (case, bytes) in injured.chain([None]).enumerate() {
            let data = copy(store.path());
            let path = data.path().join(name);
            bytes.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
            match Serve::start(data.path()) {
                Ok(broker) => {
                    let found = Client::connect(&broker).drain(QUEUE, BODY_BYTES);
                    assert_eq!(found, [1, 2, 3, 4], "{name}, case {case}");
                    served += 1;
                }
                Err(log) => {
                    assert!(log.contains(&format!("{name}, offset ")), "case {case}: {log}");
                    assert!(log.contains("run `refmq journal repair"), "case {case}: {log}");
                    refused += 1;
                }
            }
        }
    }
    assert_eq!((served, refused), (36, 32));
}
