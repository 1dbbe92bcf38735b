//! What an operator reads.

use refmq_store::{Options, SimDisk, inspect, repair, verify};

use crate::format::sample;
use crate::records::{Files, Writer, add, declare, drop_backlog, flip, remove, segment};

/// What each tool says in turn, and then an inspection.
fn transcript(injure: impl Fn(&mut Files)) -> String {
    let mut files = sample();
    injure(&mut files);
    let disk = SimDisk::with_files(files);
    let verification = verify(disk.clone()).unwrap();
    assert_eq!(disk.operations(), 0);
    let repair = repair(disk.clone()).unwrap();
    let account = disk.files().remove("before-repair-1.account.txt");
    assert_eq!(account, (!verification.is_sound()).then(|| repair.to_string().into_bytes()));
    let inspection = inspect(disk).unwrap();
    format!("$ verify\n{verification}\n$ repair\n{repair}\n$ inspect\n{inspection}")
}

#[test]
fn a_sound_journal() {
    insta::assert_snapshot!(transcript(|_| {}));
}

#[test]
fn damaged_payloads() {
    insta::assert_snapshot!(transcript(|files| {
        ["shared", "three", "four"].iter().for_each(|text| flip(files, &segment(1), text));
    }));
}

#[test]
fn a_damaged_frame() {
    insta::assert_snapshot!(transcript(|files| flip(files, &segment(1), "queue 2")));
}

#[test]
fn nothing_left_but_the_log() {
    insta::assert_snapshot!(
        transcript(|files| files.retain(|name, _| name.starts_with("segment")))
    );
}

#[test]
fn a_second_repair_keeps_the_originals_of_the_first() {
    let mut files = sample();
    for number in 1..3 {
        files.remove("watermark");
        let disk = SimDisk::with_files(files);
        let originals = repair(disk.clone()).unwrap().originals;
        assert!(originals.iter().all(|name| name.starts_with(&format!("before-repair-{number}."))));
        files = disk.files();
    }
    assert!(files.contains_key("before-repair-1.checkpoint-a"));
}

#[test]
fn a_lost_declaration_takes_the_messages_that_still_waited_for_it() {
    let disk = SimDisk::default();
    let mut writer = Writer::open(disk.clone(), Options::default());
    writer.commit([declare(0)]);
    let lagging = disk.files()["watermark"].clone();
    writer.commit([declare(1), declare(2)]);
    writer.commit([add(0, &[0, 1], "shared"), add(1, &[1], "acked"), add(2, &[1, 2], "orphan")]);
    writer.commit([remove(1, 1), drop_backlog(2), declare(3)]);
    writer.commit([declare(4), add(3, &[0], "unseen")]);
    writer.commit([remove(0, 9)]);
    insta::assert_snapshot!(transcript(|files| {
        *files = disk.files();
        files.insert("watermark".into(), lagging.clone());
        ["queue 1", "queue 4"].iter().for_each(|text| flip(files, &segment(1), text));
    }));
}
