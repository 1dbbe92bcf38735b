//! The bytes on disk. A change to them needs a new format version, and a new stored journal.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use refmq_store::{Options, SimDisk, SteppedJournal};

use crate::records::{Files, Writer, add, declare, drop_backlog, mark, remove, segments_of};
use crate::support::workload::Contents;

/// A killed journal with every kind of record, before and after its checkpoint.
pub fn sample() -> Files {
    let disk = SimDisk::new(1);
    let mut writer = Writer::open(disk.clone(), segments_of(400));
    writer.commit([declare(0), declare(1), add(1, &[0, 1], "shared"), add(2, &[0], "acked")]);
    writer.commit([mark(1, 1), remove(0, 2), add(3, &[0], "three"), add(4, &[0], "four")]);
    writer.close();
    let mut writer = Writer::open(disk.clone(), segments_of(400));
    writer.commit([declare(2), add(300, &[1, 2], "later"), mark(0, 3), drop_backlog(2)]);
    writer.commit([add(301, &[0], "last"), remove(0, 1)]);
    disk.files()
}

#[test]
fn the_bytes_are_as_reviewed() {
    let mut dump = String::new();
    for (name, bytes) in sample() {
        writeln!(dump, "{name}, {} bytes", bytes.len()).unwrap();
        for (row, bytes) in bytes.chunks(24).enumerate().filter(|(_, it)| it.iter().any(|&b| b > 0))
        {
            let hex: String = bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
            let text = bytes.iter().map(|&it| if it.is_ascii_graphic() { it as char } else { '.' });
            writeln!(dump, "{:5}  {hex:<72} {}", row * 24, text.collect::<String>()).unwrap();
        }
    }
    insta::assert_snapshot!(dump);
}

#[test]
fn a_stored_journal_of_format_1_opens() {
    let stored =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1")).unwrap();
    let files = stored
        .map(Result::unwrap)
        .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()));
    let disk = SimDisk::with_files(files.collect());
    let mut opened = SteppedJournal::open(disk, Options::default()).unwrap();
    assert_eq!((opened.recovered.incarnation, opened.report.findings.len()), (3, 0));
    let Contents { backlogs, next_sequence, next_backlog } = Contents::read(&mut opened).unwrap();
    assert_eq!((next_sequence, next_backlog), (302, 3));
    let mut listing = String::new();
    for (definition, entries) in backlogs.values() {
        for (message, (payload, marked)) in entries {
            writeln!(listing, "{definition:?} {message} {payload:?} marked: {marked}").unwrap();
        }
    }
    insta::assert_snapshot!(listing);
}
