//! What every store does alike, and what the journal makes of records that break the contract.

use std::sync::mpsc::channel;
use std::time::Duration;

use refmq_store::{Journal, MemoryStore, Options, SimDisk, SteppedJournal, Store};
use refmq_terms::stored::{Batch, BatchId, Sequence, StoreEvent};

use crate::records::{Writer, add, declare, drop_backlog, mark, messages, remove};

/// Turns a store that never answers into a failure.
const PATIENCE: Duration = Duration::from_secs(30);

/// `wait` returns when the store has called back, or has been given its turn.
fn meets_the_contract<S: Store>(mut store: S, mut wait: impl FnMut(&mut S)) {
    let mut next = |store: &mut S| loop {
        match store.poll() {
            Some(event) => break event,
            None => wait(store),
        }
    };
    let adds = [add(1, &[0, 1], "both"), add(2, &[0], "acked"), add(3, &[1], "dropped")];
    let records = [declare(0), declare(1)].into_iter().chain(adds).collect();
    store.append(Batch { id: BatchId(1), records });
    let records = vec![mark(0, 1), remove(0, 2), drop_backlog(1), add(4, &[0], vec![0; 1000])];
    store.append(Batch { id: BatchId(2), records });
    assert_eq!(store.poll(), None, "nothing starts before the flush");
    store.flush();
    assert_eq!(next(&mut store), StoreEvent::Durable(BatchId(2)));

    [2, 3, 1].into_iter().for_each(|message| store.load(Sequence(message)));
    store.flush();
    assert_eq!(
        next(&mut store),
        StoreEvent::Loaded { message: Sequence(1), payload: "both".into() }
    );
    assert_eq!(store.poll(), None);
    assert!((1004..1500).contains(&store.usage_bytes().unwrap()));

    store.append(Batch { id: BatchId(3), records: vec![remove(0, 4)] });
    Box::new(store).close().unwrap();
}

#[test]
fn in_memory() {
    let (wake, woken) = channel();
    let opened = MemoryStore::open(move || wake.send(()).unwrap());
    assert_eq!(opened.recovered.incarnation, 1);
    assert_ne!(opened.recovered.store, MemoryStore::open(|| {}).recovered.store);
    meets_the_contract(opened.store, |_| panic!("a flush is enough"));
    assert_eq!(woken.iter().count(), 2);
}

#[test]
fn stepped() {
    let disk = SimDisk::default();
    let mut store = SteppedJournal::open(disk.clone(), Options::default()).unwrap().store;
    assert!(!store.step());
    meets_the_contract(store, |store| assert!(store.has_work() && store.step()));
    assert_eq!(messages(disk), [[1]]);
}

#[test]
fn threaded() {
    let (disk, (wake, woken)) = (SimDisk::default(), channel());
    let opened = Journal::open_on(disk.clone(), Options::default(), move || _ = wake.send(()));
    meets_the_contract(opened.unwrap().store, |_| woken.recv_timeout(PATIENCE).unwrap());
    assert_eq!(messages(disk), [[1]]);
}

#[test]
fn a_threaded_journal_wakes_the_loop_only_with_news() {
    let (wake, woken) = channel();
    let opened =
        Journal::open_on(SimDisk::default(), Options::default(), move || _ = wake.send(()));
    let mut store = opened.unwrap().store;
    store.append(Batch { id: BatchId(1), records: vec![declare(0)] });
    Box::new(store).close().unwrap();
    assert_eq!(woken.iter().count(), 1);
}

#[test]
fn closing_a_threaded_journal_reports_a_failure() {
    let disk = SimDisk::default();
    let store = Journal::open_on(disk.clone(), Options::default(), || {}).unwrap().store;
    disk.fail_next_sync();
    assert!(Box::new(store).close().unwrap_err().to_string().contains("check the path"));
}

#[test]
fn the_identity_stays_and_the_incarnation_rises() {
    let disk = SimDisk::default();
    let [first, second] = [1, 2].map(|seed| {
        disk.crash(seed);
        SteppedJournal::open(disk.clone(), Options::default()).unwrap().recovered
    });
    assert_eq!((first.store, first.incarnation, second.incarnation), (second.store, 1, 2));
}

#[test]
fn a_batch_that_breaks_the_contract_is_not_stored() {
    let homeless = [add(6, &[], ""), add(6, &[0, 1], "")];
    let out_of_order = [declare(0), declare(u64::MAX), add(5, &[0], ""), add(u64::MAX, &[0], "")];
    for record in homeless.into_iter().chain(out_of_order) {
        let disk = SimDisk::default();
        let mut writer = Writer::open(disk.clone(), Options::default());
        writer.commit([declare(0), add(5, &[0], "")]);
        writer.queue([remove(0, 5), record]);
        assert!(matches!(writer.events()[..], [StoreEvent::Failed(_)]));
        assert_eq!(messages(disk), [[5]]);
    }
}

#[test]
fn a_batch_too_long_for_the_format_is_refused() {
    let mut writer = Writer::open(SimDisk::default(), Options::default());
    let mebibyte = bytes::Bytes::from(vec![0; 1 << 20]);
    writer.queue((0..1024).map(|at| add(at, &[0], mebibyte.clone())));
    let [StoreEvent::Failed(why)] = &writer.events()[..] else { panic!("it must fail") };
    assert!(why.contains("longer than 1 GiB"), "{why}");
}

#[test]
fn a_change_to_an_entry_that_is_not_there_has_no_effect() {
    let disk = SimDisk::default();
    let mut writer = Writer::open(disk.clone(), Options::default());
    writer.commit([declare(0), declare(1), declare(2), add(1, &[0, 0], ""), add(2, &[0, 1], "")]);
    writer.commit([mark(2, 1), mark(2, 2), remove(2, 1), remove(2, 2), remove(0, 9)]);
    writer.commit([drop_backlog(7), remove(0, 1 + (1 << 16))]);
    let recovered = SteppedJournal::open(disk.clone(), Options::default()).unwrap().recovered;
    assert!(recovered.backlogs.iter().flat_map(|it| &it.entries).all(|entry| !entry.marked));
    assert_eq!(messages(disk), [vec![1, 2], vec![2], vec![]]);
}

#[test]
fn many_backlogs_and_far_apart_sequences_are_kept_apart() {
    let disk = SimDisk::default();
    let mut writer = Writer::open(disk.clone(), Options::default());
    writer.commit((0..700).map(declare));
    let sequence = |backlog: u64| backlog + (backlog / 600 * backlog) * 30_000;
    writer.commit([add(0, &[0], "")]);
    for backlog in 1..700 {
        writer.commit([
            add(sequence(backlog), &[backlog], ""),
            remove(backlog - 1, (backlog - 1) % 300),
        ]);
    }
    writer.close();
    let expected = (0..700).map(|it| if it < 300 { vec![] } else { vec![sequence(it)] });
    assert_eq!(messages(disk), expected.collect::<Vec<_>>());
}
