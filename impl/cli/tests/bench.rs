//! `refmq bench`, through the binary.

use std::process::Command;

use refmq_server::Broker;
use serde_json::Value;

#[test]
fn it_compares_the_reference_with_a_peer_and_leaves_nothing_on_the_disk() {
    let (peer, data) = (Broker::start().unwrap(), tempfile::tempdir().unwrap());
    let output = Command::new(env!("CARGO_BIN_EXE_refmq"))
        .args(["bench", &format!("stomp://{}", peer.stomp_address()), "--json"])
        .args(["--only", "topic", "--only", "waiting-1", "--duration", "5ms", "--data"])
        .arg(data.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["disk_syncs_per_second"]["appending"].is_f64(), "{report}");
    let rows = report["workloads"].as_array().unwrap();
    assert_eq!(rows.iter().map(|row| &row["name"]).collect::<Vec<_>>(), ["waiting-1", "topic"]);
    for row in rows {
        assert!(row["ratio_to_best_peer"].is_f64(), "{row}");
        assert_eq!(row["figures"][1]["samples"].as_array().unwrap().len(), 3);
    }
    assert_eq!(data.path().read_dir().unwrap().count(), 0);
}
