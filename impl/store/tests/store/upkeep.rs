//! What the journal costs in space, writes and reads. Counted, not timed.

use refmq_store::{Options, SimDisk, Store, inspect};
use refmq_terms::stored::{BatchId, Sequence, StoreEvent};

use crate::records::{Writer, add, declare, messages, remove, segment, segments_of};

const SEGMENT_BYTES: u32 = 256 << 10;
static PAYLOAD: [u8; 1000] = [7; 1000];

fn start(options: Options) -> (SimDisk, Writer) {
    let disk = SimDisk::default();
    let mut writer = Writer::open(disk.clone(), options);
    writer.commit([declare(0)]);
    (disk, writer)
}

fn send_hundred(writer: &mut Writer, hundred: u64) {
    writer.commit((hundred * 100..(hundred + 1) * 100).map(|at| add(at, &[0], &PAYLOAD[..])));
}

#[test]
fn stragglers_do_not_pin_the_disk() {
    let (disk, mut writer) = start(segments_of(SEGMENT_BYTES));
    for hundred in 0..200 {
        send_hundred(&mut writer, hundred);
        writer.commit((hundred * 100 + 1..(hundred + 1) * 100).map(|at| remove(0, at)));
        let live_bytes = hundred * 1000;
        assert!(disk.used_bytes() < 2 * live_bytes + 4 * u64::from(SEGMENT_BYTES));
    }
    assert!(disk.written_bytes() < 23_000_000, "{}", disk.written_bytes());
    assert_eq!(messages(disk), [(0..200).map(|at| at * 100).collect::<Vec<_>>()]);
}

#[test]
fn a_long_backlog_is_written_once_and_read_in_long_stretches() {
    let (disk, mut writer) = start(segments_of(SEGMENT_BYTES));
    (0..400).for_each(|hundred| send_hundred(&mut writer, hundred));
    let (filled, reads) = (disk.written_bytes(), disk.reads());
    assert!(filled < 45_000_000, "{filled}");
    let checkpoint_bytes = disk.files()["checkpoint-a"].len();
    assert!(checkpoint_bytes > 250_000, "the checkpoint lags: {checkpoint_bytes}");
    assert!(writer.store.usage_bytes().unwrap().abs_diff(disk.used_bytes()) < 500_000);
    assert_eq!(messages(disk.fork())[0].len(), 40_000);

    for hundred in 0..400 {
        let range = hundred * 100..(hundred + 1) * 100;
        range.clone().for_each(|at| writer.store.load(Sequence(at)));
        assert_eq!(writer.events().len(), 100);
        writer.commit(range.map(|at| remove(0, at)));
    }
    assert!(disk.reads() - reads < 3200, "{}", disk.reads() - reads);
    assert!(disk.written_bytes() - filled < 5_000_000, "{}", disk.written_bytes() - filled);
    assert!(disk.used_bytes() <= SEGMENT_BYTES.into(), "{}", disk.used_bytes());
}

#[test]
fn a_segment_that_is_mostly_live_is_never_copied() {
    let (disk, mut writer) = start(segments_of(SEGMENT_BYTES));
    for hundred in 0..40 {
        send_hundred(&mut writer, hundred);
        let kept = if hundred < 2 { 60 } else { 0 };
        writer.commit((hundred * 100 + kept..(hundred + 1) * 100).map(|at| remove(0, at)));
    }
    let segments = inspect(disk).unwrap().segments;
    assert_eq!((segments.len(), &segments[0].file), (2, &segment(1)));
}

#[test]
fn batches_that_are_flushed_together_share_a_sync() {
    let (disk, mut writer) = start(Options::default());
    let operations = disk.operations();
    (0..100).for_each(|at| writer.queue([add(at, &[0], &PAYLOAD[..])]));
    assert_eq!(writer.events(), [StoreEvent::Durable(BatchId(101))]);
    assert_eq!(disk.operations() - operations, 3, "the frame, its sync and the watermark");
    (100..5100).for_each(|at| writer.queue([add(at, &[0], &PAYLOAD[..])]));
    assert_eq!(writer.events().len(), 2, "a long run of batches is confirmed in parts");
}

#[test]
fn small_frames_overwrite_zeros_and_no_segment_outgrows_its_length() {
    let (disk, mut writer) = start(segments_of(SEGMENT_BYTES));
    let mut growths = 0;
    for at in 0..200 {
        let used = disk.used_bytes();
        writer.commit([add(at, &[0], &PAYLOAD[..])]);
        growths += u32::from(disk.used_bytes() > used);
    }
    assert!(growths < 10, "{growths}");
    (200..1000).for_each(|at| writer.queue([add(at, &[0], &PAYLOAD[..])]));
    writer.events();
    let lengths: Vec<_> =
        (1..4).map(|number| disk.files()[&segment(number)].len() as u32).collect();
    assert!(lengths.iter().all(|it| (SEGMENT_BYTES - 1100..=SEGMENT_BYTES).contains(it)));
}

#[test]
fn every_segment_reaches_the_archive_whenever_the_power_fails() {
    let options = Options { archive: Some("old".into()), ..segments_of(100) };
    for operations in 0..80 {
        let (disk, mut writer) = start(options.clone());
        disk.die_after(operations);
        for at in 0..4 {
            writer.queue([add(at, &[0], &PAYLOAD[..]), remove(0, at)]);
            writer.events();
        }
        disk.crash(operations);
        Writer::open(disk.clone(), options.clone()).close();
        let [newest] = &inspect(disk.clone()).unwrap().segments[..] else { panic!("one is left") };
        assert_eq!(newest.file, segment(disk.archived().len() as u32 + 1));
    }
}

#[test]
fn a_long_batch_takes_an_empty_segment_that_a_crash_left() {
    for operations in 0..16 {
        let (disk, mut writer) = start(segments_of(500));
        disk.die_after(operations);
        writer.queue([add(0, &[0], &PAYLOAD[..])]);
        writer.events();
        disk.heal();
        let stored = messages(disk.clone())[0].len() as u32;
        Writer::open(disk.clone(), segments_of(500)).commit([add(1, &[0], &PAYLOAD[..])]);
        assert_eq!(inspect(disk).unwrap().segments.pop().unwrap().file, segment(2 + stored));
    }
}
