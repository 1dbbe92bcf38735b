//! A disk that really fills: a small tmpfs, in a mount namespace of its own.

use std::{
    env,
    fs::{self, File},
    io::{self, BufRead, BufReader, ErrorKind},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use crate::{
    client::Client,
    serve::{Process, Serve},
};

const QUEUE: &str = "/queue/orders";
const BODY_BYTES: usize = 64 << 10;

struct SmallDisk {
    path: PathBuf,
    /// The mount lasts as long as this process, and is reached through its root.
    _holder: Process,
    _mount_point: TempDir,
}

impl SmallDisk {
    fn mount() -> Option<Self> {
        let mount_point = tempfile::tempdir().unwrap();
        let script = r#"mount -t tmpfs -o size=80m tmpfs "$0" && echo mounted && read -r _"#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(mount_point.path());
        let holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map(Process);
        let disk = holder.ok().and_then(|mut holder| {
            BufReader::new(holder.0.stdout.take()?).lines().next()?.ok()?;
            let path = format!("/proc/{}/root{}", holder.0.id(), mount_point.path().display());
            Some(Self { path: path.into(), _holder: holder, _mount_point: mount_point })
        });
        if disk.is_none() {
            let why = "no full disk was tested, since `unshare` cannot mount a tmpfs here";
            assert!(!env::var("CI").is_ok_and(|it| it == "true"), "{why}");
            // Written directly, since the test harness hides what a passing test prints.
            io::Write::write_all(&mut io::stderr(), format!("left out: {why}\n").as_bytes())
                .unwrap();
        }
        disk
    }

    /// Takes all the space that is left, as another program might.
    fn fill(&self, name: &str) {
        let mut file = File::create(self.path.join(name)).unwrap();
        let error = io::copy(&mut io::repeat(1), &mut file).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }
}

/// Sends until the broker stops, and returns the messages that it confirmed.
fn send_until_full(broker: Serve) -> Vec<u64> {
    let mut client = Client::connect(&broker);
    let confirmed: Vec<_> =
        (0..2000).take_while(|&at| client.send(QUEUE, at, BODY_BYTES)).collect();
    assert!((400..2000).contains(&confirmed.len()), "{} were confirmed", confirmed.len());
    drop(client);
    let log = broker.failure();
    assert!(log.contains("No space left on device") && log.contains("free some space"), "{log}");
    confirmed
}

fn serves_exactly(data: &Path, expected: &[u64]) {
    let broker = Serve::start(data).unwrap();
    assert_eq!(Client::connect(&broker).drain(QUEUE, BODY_BYTES), expected);
    assert!(Client::connect(&broker).send(QUEUE, 7, BODY_BYTES), "there is space again");
    drop(broker);
    assert_eq!(Client::connect(&Serve::start(data).unwrap()).drain(QUEUE, BODY_BYTES), [7]);
}

#[test]
fn after_space_is_freed_all_that_was_confirmed_is_served() {
    let Some(disk) = SmallDisk::mount() else { return };
    let data = disk.path.join("data");
    let broker = Serve::start(&data).unwrap();
    assert!(Client::connect(&broker).send("/queue/first", 0, 1));
    disk.fill("other");
    let confirmed = send_until_full(broker);
    fs::remove_file(disk.path.join("other")).unwrap();
    serves_exactly(&data, &confirmed);
}

#[test]
fn a_disk_with_no_byte_free_can_be_drained() {
    let Some(disk) = SmallDisk::mount() else { return };
    let data = disk.path.join("data");
    let confirmed = send_until_full(Serve::start(&data).unwrap());
    for name in ["other", "more"] {
        disk.fill(name);
        let broker = Serve::start(&data).unwrap();
        assert!(broker.log.contains("is full: messages can be consumed"), "{}", broker.log);
    }
    serves_exactly(&data, &confirmed);
}
