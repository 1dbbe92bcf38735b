//! A full disk stops sends, and never the draining that cures it.

use refmq_store::{SimDisk, repair};
use refmq_terms::stored::StoreEvent;

use crate::records::{Writer, add, declare, flip, mark, messages, remove, segment, segments_of};

const SEGMENT_BYTES: u32 = 32 << 10;
static PAYLOAD: [u8; 200] = [7; 200];

fn open(disk: &SimDisk) -> Writer {
    Writer::open(disk.clone(), segments_of(SEGMENT_BYTES))
}

/// Sends until the journal stops, and then lets another program take all that is free.
/// Returns how many messages were confirmed.
fn fill(capacity_bytes: u64, payload: &'static [u8]) -> (SimDisk, u64) {
    let disk = SimDisk::default();
    disk.set_capacity(Some(capacity_bytes));
    let mut writer = open(&disk);
    writer.commit([declare(0)]);
    for confirmed in 0..capacity_bytes {
        writer.queue([add(confirmed, &[0], payload)]);
        if let [StoreEvent::Failed(why)] = &writer.events()[..] {
            assert!(why.starts_with("cannot preallocate") && why.contains("free some"), "{why}");
            disk.set_capacity(Some(disk.occupied_bytes()));
            return (disk, confirmed);
        }
    }
    panic!("the disk took more messages than it has bytes")
}

#[test]
fn a_full_disk_can_be_drained_and_then_takes_messages_again() {
    for capacity_bytes in (150_000..250_000).step_by(9_000) {
        for payload in [&PAYLOAD[..], &[]] {
            let (disk, confirmed) = fill(capacity_bytes, payload);
            assert!(confirmed > 200, "{confirmed}");
            open(&disk).close();
            let mut writer = open(&disk);
            for message in 0..confirmed {
                writer.commit([mark(0, message)]);
                writer.commit([remove(0, message)]);
            }
            writer.commit([add(confirmed, &[0], payload)]);
            assert_eq!(messages(disk), [[confirmed]]);
        }
    }
}

#[test]
fn compaction_waits_for_space() {
    for capacity_bytes in (300_000..340_000).step_by(4_000) {
        let (disk, confirmed) = fill(capacity_bytes, &PAYLOAD);
        let mut writer = open(&disk);
        let (kept, consumed): (Vec<_>, Vec<_>) = (0..confirmed).partition(|at| at % 4 == 0);
        consumed.into_iter().for_each(|message| writer.commit([remove(0, message)]));
        assert_eq!(messages(disk), [kept]);
    }
}

#[test]
fn a_repair_without_space_fails_and_loses_nothing() {
    let disk = SimDisk::default();
    let mut writer = open(&disk);
    writer.commit([declare(0), add(1, &[0], "damaged"), add(2, &[0], "whole")]);
    let mut files = disk.files();
    flip(&mut files, &segment(1), "damaged");
    let disk = SimDisk::with_files(files);
    disk.set_capacity(Some(100_000));
    let error = repair(disk.clone()).unwrap_err().to_string();
    assert!(error.contains("free some space"), "{error}");
    disk.set_capacity(None);
    repair(disk.clone()).unwrap();
    assert_eq!(messages(disk), [[2]]);
}
