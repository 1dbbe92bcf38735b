//! The simulated disk must be as treacherous as it claims, or the crash tests prove little.

use std::collections::BTreeSet;

use refmq_store::{Disk, SimDisk};

use crate::records::Files;

fn with_file(bytes: &[u8]) -> SimDisk {
    SimDisk::with_files([("a".to_owned(), bytes.to_vec())].into())
}

fn outcomes(disk: &SimDisk) -> BTreeSet<Files> {
    let crashed = |seed| {
        let disk = disk.fork();
        disk.crash(seed);
        disk.files()
    };
    (0..200).map(crashed).collect()
}

#[test]
fn a_crash_keeps_any_set_of_unsynced_sectors() {
    let mut disk = with_file(&[1; 1536]);
    disk.write("a", 500, &[2; 600]).unwrap();
    let found = outcomes(&disk);
    assert_eq!(found.len(), 8);
    let is_whole = |sector: &[u8]| sector.iter().all(|&byte| byte == sector[0]);
    assert!(found.iter().all(|files| is_whole(&files["a"][512..1024])));
    disk.sync("a").unwrap();
    assert_eq!(outcomes(&disk), [disk.files()].into());
}

#[test]
fn a_crash_keeps_any_set_of_unsynced_names_and_lengths() {
    let mut disk = with_file(b"text");
    disk.create("new").unwrap();
    disk.truncate("a", 1).unwrap();
    disk.rename("a", "b").unwrap();
    assert_eq!(outcomes(&disk).len(), 8);
    disk.sync_directory().unwrap();
    assert_eq!(outcomes(&disk).len(), 2);
}

#[test]
fn after_a_failed_sync_a_write_is_readable_but_never_durable() {
    let mut disk = with_file(b"old");
    disk.write("a", 0, b"new").unwrap();
    disk.fail_next_sync();
    disk.sync("a").unwrap_err();
    disk.sync("a").unwrap();
    assert_eq!(disk.files()["a"], b"new");
    assert_eq!(outcomes(&disk), [with_file(b"old").files()].into());
}

#[test]
fn a_write_that_fails_or_does_not_fit_is_stored_in_part() {
    let mut disk = with_file(b"......");
    disk.fail_next_write();
    disk.write("a", 0, b"abcdef").unwrap_err();
    disk.set_capacity(Some(8));
    disk.write("a", 5, b"xyz").unwrap();
    disk.write("a", 7, b"12").unwrap_err();
    assert_eq!(disk.files()["a"], b"abc..xy1");
    disk.read("a", 7, &mut [0; 2]).unwrap_err();
    disk.read("a", 6, &mut [0; 2]).unwrap();
    assert_eq!((disk.operations(), disk.reads(), disk.written_bytes()), (3, 2, 7));
}

#[test]
fn reserved_space_belongs_to_its_file_until_that_is_cut() {
    let mut disk = with_file(b"text");
    disk.set_capacity(Some(10));
    disk.create("b").unwrap();
    disk.reserve("a", 11).unwrap_err();
    disk.reserve("a", 10).unwrap();
    assert_eq!((disk.used_bytes(), disk.occupied_bytes()), (4, 10));
    disk.write("b", 0, b"1").unwrap_err();
    disk.write("a", 4, b"56").unwrap();
    disk.truncate("a", 6).unwrap();
    disk.write("b", 0, b"1234").unwrap();
}
