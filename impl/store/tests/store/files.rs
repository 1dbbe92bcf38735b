//! The journal on the real file system.

use std::fs;

use refmq_store::{Error, FileDisk, Journal, Options, Store, verify};
use refmq_terms::stored::{Batch, BatchId};

use crate::records::{Writer, add, declare, messages, remove, segment, segments_of};

#[test]
fn locked() {
    let parent = tempfile::tempdir().unwrap();
    let path = parent.path().join("not/yet/there");
    let mut first = Journal::open(&path, Options::default(), || {}).unwrap();
    let error = Journal::open(&path, Options::default(), || {}).unwrap_err();
    assert!(matches!(error, Error::Locked(_)), "{error}");
    first.store.append(Batch { id: BatchId(1), records: vec![declare(0), add(1, &[0], "kept")] });
    drop(first);
    assert_eq!(messages(FileDisk::lock(&path).unwrap()), [[1]]);
}

#[test]
fn foreign_file() {
    for name in ["db-1.log", "db.data", "kahadb"].into_iter().chain([
        "segment-1.log",
        "segment-0000000000.log",
        "segment-0000000001.log.gz",
        "Checkpoint-A",
        "watermark.bak",
    ]) {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join(name), "theirs").unwrap();
        let error = Journal::open(directory.path(), Options::default(), || {}).unwrap_err();
        assert!(matches!(&error, Error::Foreign(path) if path.ends_with(name)), "{error}");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }
}

#[test]
fn other_files_are_left_alone() {
    let directory = tempfile::tempdir().unwrap();
    let names = ["activemq.xml", "refmq.log", "archive.tmp", "db-1.txt", "segment-notes", "lock"];
    names.iter().for_each(|name| fs::write(directory.path().join(name), "theirs").unwrap());
    for _ in 0..2 {
        Journal::open(directory.path(), Options::default(), || {}).unwrap();
    }
    assert!(names.iter().all(|name| fs::read(directory.path().join(name)).unwrap() == b"theirs"));
}

#[test]
#[cfg(target_os = "linux")]
fn only_the_newest_segment_holds_more_space_than_its_length() {
    use std::os::unix::fs::MetadataExt;
    let directory = tempfile::tempdir().unwrap();
    let mut writer = Writer::open(FileDisk::lock(directory.path()).unwrap(), segments_of(1 << 20));
    writer.commit([declare(0), add(1, &[0], vec![1; 600_000])]);
    writer.commit([add(2, &[0], vec![2; 600_000])]);
    let held = |number| directory.path().join(segment(number)).metadata().unwrap().blocks() * 512;
    assert!(held(1) < 700_000 && held(2) > 1 << 20, "{} and {}", held(1), held(2));
}

#[test]
fn a_long_log_needs_few_descriptors() {
    let directory = tempfile::tempdir().unwrap();
    let disk = || FileDisk::lock(directory.path()).unwrap();
    let mut writer = Writer::open(disk(), segments_of(100));
    writer.commit([declare(0)]);
    (0..80).for_each(|at| writer.commit([add(at, &[0], "")]));
    let handles = format!("{:?}", writer.store).matches("File {").count();
    assert!((2..=65).contains(&handles), "{handles}");
    writer.close();
    assert_eq!(messages(disk())[0].len(), 80);
}

/// Only a power cut could show that a sync works. That it is asked for shows where it is refused.
#[test]
#[cfg(target_os = "linux")]
fn syncs_reach_the_kernel_and_their_failures_come_back() {
    use refmq_store::Disk;
    let mut disk = FileDisk::create_and_lock("/proc/self").unwrap();
    for outcome in [disk.sync("comm"), disk.sync_directory()] {
        assert_eq!(outcome.unwrap_err().kind(), std::io::ErrorKind::InvalidInput);
    }
}

#[test]
fn a_tool_creates_nothing() {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("lost+found")).unwrap();
    let error = verify(FileDisk::lock(directory.path()).unwrap()).unwrap_err();
    assert!(matches!(error, Error::NoJournal(_)), "{error}");
    let error = FileDisk::lock(directory.path().join("absent")).unwrap_err();
    assert!(error.to_string().starts_with("cannot open"), "{error}");
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn consumed_segments_move_to_an_archive_inside_the_directory() {
    let directory = tempfile::tempdir().unwrap();
    let archive = directory.path().join("old/segments");
    let options = Options { archive: Some(archive.clone()), ..segments_of(100) };
    let open = || Writer::open(FileDisk::lock(directory.path()).unwrap(), options.clone());
    let mut writer = open();
    writer.commit([declare(0), add(1, &[0], "consumed")]);
    let first = directory.path().join(segment(1));
    let bytes = fs::read(&first).unwrap();
    writer.commit([remove(0, 1)]);
    writer.close();
    let archived = fs::read_dir(&archive).unwrap().next().unwrap().unwrap().path();
    assert!(!first.exists() && fs::read(&archived).unwrap() == bytes);

    // As after a crash between the link and the removal.
    fs::hard_link(&archived, &first).unwrap();
    open().close();
    assert!(!first.exists() && fs::read(&archived).unwrap() == bytes);
}

#[test]
fn a_torn_tail_is_cut_from_the_file() {
    let directory = tempfile::tempdir().unwrap();
    let disk = || FileDisk::lock(directory.path()).unwrap();
    Writer::open(disk(), Options::default()).commit([declare(0)]);
    let path = directory.path().join(segment(1));
    let mut bytes = fs::read(&path).unwrap();
    bytes.push(1);
    fs::write(&path, bytes).unwrap();
    Writer::open(disk(), Options::default()).close();
    assert_eq!(fs::read(&path).unwrap().len(), 126);
}
