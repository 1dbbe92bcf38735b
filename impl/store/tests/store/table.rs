//! Each row of the decision table in `specs/recovery.md`, by its label.

use std::collections::BTreeSet;

use refmq_store::{Error, Options, Row, SimDisk, SteppedJournal, Store, repair, verify};
use refmq_terms::stored::{Sequence, StoreEvent};

use crate::records::{Files, Writer, add, declare, flip, messages, remove, segment, segments_of};

/// A killed journal with three frames in one segment, and its watermark after each of them.
struct Subject {
    files: Files,
    watermarks: Vec<Vec<u8>>,
}

impl Subject {
    fn new(seed: u64, backlog: u64) -> Self {
        let disk = SimDisk::new(seed);
        let mut writer = Writer::open(disk.clone(), Options::default());
        let records = [declare(backlog), add(1, &[backlog], "first"), add(2, &[backlog], "last")];
        let watermarks = records.map(|record| {
            writer.commit([record]);
            disk.files()["watermark"].clone()
        });
        Self { files: disk.files(), watermarks: watermarks.into() }
    }

    fn log(&mut self) -> &mut Vec<u8> {
        self.files.get_mut(&segment(1)).unwrap()
    }

    fn flip(&mut self, text: &str) {
        flip(&mut self.files, &segment(1), text);
    }

    fn remove(&mut self, name: &str) {
        self.files.remove(name).unwrap();
    }

    /// As after a power cut, when the watermark had reached the disk only this far.
    fn lag(&mut self, frames: usize) {
        self.files.insert("watermark".into(), self.watermarks[frames - 1].clone());
    }

    fn take_from(&mut self, other: &Self, name: &str) {
        self.files.insert(name.into(), other.files[name].clone());
    }
}

/// A label, an injury, and the messages that are left once the journal opens, repaired if need be.
type Case = (&'static str, fn(&mut Subject), &'static [u64]);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("fresh", |it| it.files.clear(), &[]),
    ("leftover", |it| _ = it.files.insert("checkpoint-a.tmp".into(), vec![1]), &[1, 2]),
    ("checkpoint-copy", |it| it.remove("checkpoint-a"), &[1, 2]),
    ("checkpoint-copy", |it| flip(&mut it.files, "checkpoint-b", "refmq"), &[1, 2]),
    ("whole-tail", |it| it.lag(2), &[1, 2]),
    ("torn-tail", |it| { it.lag(2); it.flip("last") }, &[1]),
    ("checkpoints-lost", |it| { it.remove("checkpoint-a"); it.remove("checkpoint-b") }, &[1, 2]),
    ("watermark-lost", |it| it.remove("watermark"), &[1, 2]),
    ("watermark-lost", |it| it.take_from(&Subject::new(9, 0), "watermark"), &[1, 2]),
    ("segment-missing", |it| it.remove(&segment(1)), &[]),
    ("segment-header", |it| it.flip("refmq"), &[1, 2]),
    ("segment-header", |it| it.take_from(&Subject::new(9, 0), &segment(1)), &[]),
    ("segment-short", |it| it.log().truncate(170), &[1]),
    ("frame-damaged", |it| it.log()[161..].fill(0), &[1]),
    ("frame-overtaken", |it| { it.lag(1); it.log()[126] ^= 1 }, &[2]),
    ("payload-damaged", |it| it.flip("last"), &[1]),
    ("payload-damaged", |it| { it.lag(1); it.flip("first") }, &[2]),
    ("inconsistent", |it| it.log()[..126].copy_from_slice(&Subject::new(0, 1).log()[..126]), &[]),
];

#[test]
fn each_case_takes_its_row() {
    for &(label, injure, left) in CASES {
        let mut subject = Subject::new(0, 0);
        injure(&mut subject);
        let disk = SimDisk::with_files(subject.files);
        let (report, refused) = match SteppedJournal::open(disk.clone(), Options::default()) {
            Ok(opened) => (opened.report, false),
            Err(Error::Damaged { report, .. }) => (report, true),
            Err(other) => panic!("{label}: {other}"),
        };
        let row = report.findings[0].row;
        assert_eq!((row.label(), row.is_damage()), (label, refused), "{report}");
        assert_eq!(repair(disk.clone()).unwrap().originals.is_empty(), !refused, "{label}");
        let again = SteppedJournal::open(disk.clone(), Options::default()).unwrap();
        assert_eq!(again.report.findings, [], "{label}");
        assert_eq!(messages(disk).concat(), left, "{label}");
    }
}

#[test]
fn the_specification_the_code_and_the_cases_have_the_same_rows() {
    let specified: Vec<_> = include_str!("../../../../specs/recovery.md")
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split_once('`'))
        .map(|(label, rest)| (label, rest.contains("Refuse")))
        .collect();
    let coded = Row::ALL.iter().map(|row| (row.label(), row.is_damage()));
    let before_any_row = [("locked", true), ("foreign-file", true), ("other-version", true)];
    assert_eq!(specified, before_any_row.into_iter().chain(coded).collect::<Vec<_>>());
    let tested: BTreeSet<_> = CASES.iter().map(|case| case.0).collect();
    assert_eq!(tested, Row::ALL.iter().map(|row| row.label()).collect());
}

#[test]
fn other_version() {
    let mut subject = Subject::new(0, 0);
    let header = &mut subject.log()[..96];
    header[8] = 2;
    let checksum = crc32c::crc32c(&header[..92]);
    header[92..].copy_from_slice(&checksum.to_le_bytes());
    let error = repair(SimDisk::with_files(subject.files)).unwrap_err();
    assert!(matches!(error, Error::Version { version: 2, .. }), "{error}");
}

/// ActiveMQ's AMQ-2832 and AMQ-6083.
#[test]
fn a_missing_segment_that_held_only_acknowledgements_is_noticed() {
    let disk = SimDisk::new(0);
    let mut writer = Writer::open(disk.clone(), segments_of(100));
    writer.commit([declare(0)].into_iter().chain((0..20).map(|at| add(at, &[0], ""))));
    (0..3).for_each(|message| writer.commit([remove(0, message)]));
    let mut files = disk.files();
    files.remove(&segment(2)).unwrap();
    files.remove(&segment(3)).unwrap();
    let error = SteppedJournal::open(SimDisk::with_files(files), Options::default()).unwrap_err();
    insta::assert_snapshot!(error);
}

#[test]
fn a_torn_payload_that_holds_real_frames_is_still_a_torn_tail() {
    let mut subject = Subject::new(0, 0);
    let disk = SimDisk::with_files(subject.files.clone());
    let mut writer = Writer::open(disk.clone(), Options::default());
    let watermark = disk.files()["watermark"].clone();
    writer.commit([add(3, &[0], subject.log().clone())]);
    subject.files = disk.files();
    subject.files.insert("watermark".into(), watermark);
    subject.log()[195..205].fill(0);
    let disk = SimDisk::with_files(subject.files);
    let report = SteppedJournal::open(disk.clone(), Options::default()).unwrap().report;
    assert!(report.has(Row::TornTail) && !report.has(Row::WholeTail), "{report}");
    assert_eq!(messages(disk), [[1, 2]]);
}

#[test]
fn damage_beyond_the_audit_fails_the_load() {
    let disk = SimDisk::new(0);
    let mut writer = Writer::open(disk.clone(), segments_of(100));
    writer.commit([declare(0), add(1, &[0], "first")]);
    writer.commit([add(2, &[0], "second")]);
    writer.commit([add(3, &[0], "third")]);
    writer.close();
    let mut files = disk.files();
    flip(&mut files, &segment(2), "second");
    let open = |audit_bytes| {
        (SimDisk::with_files(files.clone()), Options { audit_bytes, ..segments_of(100) })
    };
    let first_bytes = files[&segment(1)].len() as u64;

    let (disk, options) = open(first_bytes + 1);
    SteppedJournal::open(disk, options).unwrap_err();
    let (disk, options) = open(first_bytes);
    let mut writer = Writer::open(disk, options);
    writer.store.load(Sequence(2));
    let [StoreEvent::Failed(why)] = &writer.events()[..] else { panic!("the load must fail") };
    assert!(
        why.contains("segment-0000000002.log, offset 116") && why.contains("message 2"),
        "{why}"
    );
}

#[test]
fn the_loss_of_the_newest_segment_is_noticed_after_a_power_cut_too() {
    for seed in 0..20 {
        let disk = SimDisk::new(0);
        let mut writer = Writer::open(disk.clone(), segments_of(100));
        writer.commit([declare(0), add(1, &[0], "first")]);
        writer.commit([add(2, &[0], "second")]);
        disk.crash(seed);
        let mut files = disk.files();
        files.remove(&segment(2)).unwrap();
        let report = verify(SimDisk::with_files(files)).unwrap().report;
        assert!(report.has(Row::SegmentMissing), "{report}");
    }
}

#[test]
fn a_segment_of_another_store_is_not_deleted_as_a_leftover() {
    let disk = SimDisk::new(0);
    let mut writer = Writer::open(disk.clone(), segments_of(100));
    writer.commit([declare(0)]);
    writer.commit([add(1, &[0], "kept")]);
    writer.close();
    let (mut files, theirs) = (disk.files(), Subject::new(9, 0).log().clone());
    assert_eq!(files.insert(segment(1), theirs.clone()), None);
    let disk = SimDisk::with_files(files);
    SteppedJournal::open(disk.clone(), Options::default()).unwrap_err();
    let found = repair(disk.clone()).unwrap().report.findings;
    assert_eq!(found.iter().map(|it| it.row).collect::<Vec<_>>(), [Row::SegmentHeader]);
    assert_eq!(disk.files()[&format!("before-repair-1.{}", segment(1))], theirs);
    assert_eq!(messages(disk), [[1]]);
}

#[test]
fn a_repair_that_a_power_cut_interrupts_can_be_run_again() {
    let entries = |disk: SimDisk| {
        repair(disk.clone()).unwrap();
        let backlogs = SteppedJournal::open(disk, Options::default()).unwrap().recovered.backlogs;
        backlogs.into_iter().flat_map(|backlog| backlog.entries).collect::<Vec<_>>()
    };
    for &(label, injure, _) in CASES.iter().filter(|case| case.0 != "fresh") {
        let mut subject = Subject::new(0, 0);
        injure(&mut subject);
        let expected = entries(SimDisk::with_files(subject.files.clone()));
        for operations in 0.. {
            let disk = SimDisk::with_files(subject.files.clone());
            disk.die_after(operations);
            let is_done = repair(disk.clone()).is_ok();
            disk.crash(operations);
            assert_eq!(entries(disk), expected, "{label}, after {operations} operations");
            if is_done {
                break;
            }
        }
    }
}

#[test]
fn a_damaged_header_leaves_a_gap_at_the_end_of_the_segment_before() {
    let disk = SimDisk::new(0);
    let mut writer = Writer::open(disk.clone(), segments_of(100));
    writer.commit([declare(0), add(1, &[0], "first")]);
    writer.commit([add(2, &[0], "second")]);
    let mut files = disk.files();
    flip(&mut files, &segment(2), "refmq");
    let end = files[&segment(1)].len() as u64;
    let [gap] = &repair(SimDisk::with_files(files)).unwrap().gaps[..] else { panic!("one gap") };
    assert_eq!((&gap.file, gap.offset), (&segment(1), end));
}
