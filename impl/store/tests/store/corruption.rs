//! Seeded damage to stored journals.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use refmq_store::{SimDisk, repair};

use crate::support::corruption::{Damage, Outcome, Stored};
use crate::support::workload::recover;

#[test]
fn damage_gives_the_right_contents_or_a_refusal() {
    let mut outcomes = BTreeMap::new();
    for seed in 0..100 {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let stored = Stored::new(seed, rng.random_range(0..80), seed % 3 == 0);
        for _ in 0..60 {
            let damage: Vec<_> = (0..rng.random_range(1..4))
                .map(|_| rng.random())
                .map(|(kind, file, offset, other_file, other_offset)| Damage {
                    kind,
                    file,
                    offset,
                    other_file,
                    other_offset,
                })
                .collect();
            let outcome = std::panic::catch_unwind(|| stored.check(&damage));
            let outcome = outcome.unwrap_or_else(|_| panic!("seed {seed}, {damage:?}"));
            *outcomes.entry(outcome).or_insert(0) += 1;
        }
    }
    assert!(outcomes.len() == 3 && outcomes.values().all(|&count| count > 300), "{outcomes:?}");
}

#[test]
fn a_repair_owns_up_to_a_missing_segment_whose_length_is_lost_too() {
    let removal = Damage { kind: 6, file: 185, offset: 0, other_file: 0, other_offset: 0 };
    let flip_in_next_header = Damage { kind: 0, ..removal };
    let outcome = Stored::new(59, 87, false).check(&[removal, flip_in_next_header]);
    assert_eq!(outcome, Outcome::RepairedWithGaps);
}

#[test]
fn a_repair_can_crash_anywhere_and_be_run_again() {
    let Stored { mut files, contents } = Stored::new(3, 60, false);
    files.iter_mut().find(|(name, _)| name.starts_with("segment")).unwrap().1[20] ^= 1;
    for operations in 0.. {
        let disk = SimDisk::with_files(files.clone());
        disk.die_after(operations);
        let finished = repair(disk.clone()).is_ok();
        disk.crash(operations);
        assert_eq!(repair(disk.clone()).unwrap().lost, []);
        recover(disk, std::slice::from_ref(&contents)).unwrap();
        if finished {
            break;
        }
    }
}
