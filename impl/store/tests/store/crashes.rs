//! A crash at every operation of a workload, and again at every operation of the recovery.

use memchr::memmem;
use refmq_store::{Disk, Options, SimDisk, SteppedJournal, Store};
use refmq_terms::stored::{Batch, BatchId};

use crate::support::workload::{Contents, recover, run, small};

const SEEDS: [u64; 3] = [1, 2, 3];
const ROUNDS: u32 = 160;

/// A journal's life from its creation to a clean stop, or as much of it as the disk allows.
fn live(disk: impl Disk, seed: u64) -> Vec<Contents> {
    let Ok(mut opened) = SteppedJournal::open(disk, small()) else {
        return vec![Contents::default()];
    };
    let allowed = run(&mut opened.store, Contents::default(), seed, ROUNDS);
    let _ = Box::new(opened.store).close();
    allowed
}

/// Stops the workload at each of its operations in turn, and checks what is left.
pub fn stop_everywhere<D: Disk>(
    seed: u64,
    wrap: impl Fn(SimDisk) -> D,
    check: impl Fn(&SimDisk, &[Contents], u64) -> Result<(), String>,
) -> Result<(), String> {
    for operations in 0.. {
        let disk = SimDisk::new(seed);
        disk.die_after(operations);
        let allowed = live(wrap(disk.clone()), seed);
        check(&disk, &allowed, operations)
            .map_err(|why| format!("seed {seed}, stopped after {operations} operations: {why}"))?;
        if disk.operations() < operations {
            break;
        }
    }
    Ok(())
}

pub fn survives_power_cuts(disk: &SimDisk, allowed: &[Contents], seed: u64) -> Result<(), String> {
    (0..6).try_for_each(|cut| {
        let disk = disk.fork();
        disk.crash(seed * 6 + cut);
        recover(disk, allowed).map(drop)
    })
}

#[test]
fn the_workload_rolls_compacts_and_retires() {
    for seed in SEEDS {
        let disk = SimDisk::new(seed);
        let options = Options { archive: Some("old".into()), ..small() };
        let mut store = SteppedJournal::open(disk.clone(), options).unwrap().store;
        let contents = run(&mut store, Contents::default(), seed, ROUNDS).remove(0);
        let (retired, kept) = (disk.archived(), disk.files());
        assert!(retired.len() > 5, "seed {seed}");

        let segments: Vec<_> = retired.into_values().chain(kept.into_values()).collect();
        let copies =
            |payload| segments.iter().filter(|it| memmem::find(it, payload).is_some()).count();
        let entries = contents.backlogs.values().flat_map(|(_, entries)| entries.values());
        let moved = entries.filter(|(payload, _)| payload.len() > 16 && copies(payload) > 1);
        assert!(moved.count() > 2, "seed {seed}");
    }
}

#[test]
fn a_power_cut_at_every_operation_loses_nothing_confirmed() {
    for seed in SEEDS {
        stop_everywhere(seed, |disk| disk, survives_power_cuts).unwrap();
    }
}

#[test]
fn nor_does_a_second_at_every_operation_of_recovery() {
    let crash_in_recovery = |disk: &SimDisk, allowed: &[Contents], seed: u64| {
        for operations in 0.. {
            let disk = disk.fork();
            // A kill leaves unsynced writes for recovery to see, and for the power cut to take.
            if (seed + operations).is_multiple_of(2) {
                disk.heal()
            } else {
                disk.crash(seed)
            }
            disk.die_after(operations);
            let first = recover(disk.clone(), allowed);
            disk.crash(seed * 31 + operations);
            // What a recovery has shown may have been delivered, so it must stay.
            if let Ok((_, shown)) = first {
                return recover(disk, &[shown]).map(drop);
            }
            recover(disk, allowed)?;
        }
        Ok(())
    };
    stop_everywhere(1, |disk| disk, crash_in_recovery).unwrap();
}

#[test]
fn a_failed_write_or_sync_or_a_full_disk_stops_all_confirmations() {
    for seed in 0..40 {
        let disk = SimDisk::new(seed);
        let mut allowed = vec![Contents::default()];
        for life in seed * 12..(seed + 1) * 12 {
            let (mut store, contents) = recover(disk.clone(), &allowed).unwrap();
            allowed = run(&mut store, contents, life, life as u32 % 7);
            drop(store);
            let (mut store, contents) = recover(disk.clone(), &allowed).unwrap();
            match life % 3 {
                0 => disk.fail_next_write(),
                1 => disk.fail_next_sync(),
                _ => disk.set_capacity(Some(disk.used_bytes() + 100)),
            }
            allowed = run(&mut store, contents, !life, 1000);
            disk.set_capacity(None);

            let operations = disk.operations();
            store.append(Batch { id: BatchId(u64::MAX), records: Vec::new() });
            store.flush();
            store.step();
            assert_eq!(store.poll(), None, "life {life}");
            let error = Box::new(store).close().unwrap_err().to_string();
            assert_eq!(error.contains("free some space"), life % 3 == 2, "{error}");
            assert_eq!(disk.operations(), operations, "a failed journal leaves the disk alone");

            if life % 2 == 0 {
                allowed = vec![recover(disk.clone(), &allowed).unwrap().1];
            }
            disk.crash(life);
        }
    }
}

#[test]
fn one_seed_gives_the_same_bytes() {
    let files = |seed| {
        let disk = SimDisk::new(seed);
        disk.die_after(200);
        live(disk.clone(), 1);
        disk.crash(7);
        disk.files()
    };
    assert_eq!(files(1), files(1));
    assert_ne!(files(1), files(2));
}
