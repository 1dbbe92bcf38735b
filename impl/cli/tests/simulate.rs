//! `refmq simulate` and `refmq conform --scenario`, through the binary.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};

/// Runs refmq in a directory, and returns its exit code and what it printed as JSON.
fn refmq(directory: &Path, arguments: &str) -> (Option<i32>, Value) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_refmq"));
    let output = command.current_dir(directory).args(arguments.split(' ')).output().unwrap();
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap_or_default())
}

#[test]
fn a_seed_gives_the_same_bytes_in_two_processes() {
    let directory = tempfile::tempdir().unwrap();
    let run = |seed: u64, file: &str| {
        let arguments = format!("simulate --seed {seed} --steps 100000 --json --history {file}");
        let (code, report) = refmq(directory.path(), &arguments);
        assert_eq!((code, &report["verdict"]), (Some(0), &json!("pass")), "{report}");
        assert_eq!(report["violations"], json!([]));
        assert!(report["steps"].as_u64().unwrap() >= 100_000);
        (report, fs::read(directory.path().join(file)).unwrap())
    };
    let first = run(7, "a.jsonl");
    assert!(first == run(7, "b.jsonl"));
    assert!(first.0["counts"] != run(8, "c.jsonl").0["counts"]);

    let (code, verified) = refmq(directory.path(), "verify a.jsonl --json");
    assert_eq!((code, &verified["rules"]), (Some(0), &first.0["rules"]));
}

#[test]
fn a_simulation_that_cannot_run_exits_2() {
    let directory = tempfile::tempdir().unwrap();
    for arguments in ["simulate --seeds 0", "simulate --steps many", "simulate --history no/file"] {
        assert_eq!(refmq(directory.path(), arguments).0, Some(2), "{arguments}");
    }
}

#[test]
fn a_scenario_file_runs_in_place_of_the_built_in_ones() {
    let directory = tempfile::tempdir().unwrap();
    let steps = "[{ do = 'send', session = 'p', to = 'queue://q' }, { do = 'crash' }]";
    let text = format!("version = 1\n[[scenario]]\nname = 'mine'\nsteps = {steps}");
    fs::write(directory.path().join("mine.toml"), text).unwrap();

    let (code, report) = refmq(directory.path(), "conform --scenario mine.toml --json");
    assert_eq!(code, Some(0), "{report}");
    let rules = report["rules"].as_array().unwrap();
    let status = |id: &str| &rules.iter().find(|rule| rule["id"] == id).unwrap()["status"];
    assert_eq!(status("crash.queue-kept"), "pass");
    assert_eq!(status("topic.order"), "not_exercised");
    assert_eq!(refmq(directory.path(), "conform --scenario missing.toml").0, Some(2));
}
