//! Damage to a stored journal gives the right contents or a refusal, and a repair owns up to all
//! that it loses.

#![no_main]

#[expect(dead_code, reason = "the store's own tests use the rest")]
#[path = "../../impl/store/tests/support/mod.rs"]
mod support;

use std::{array, sync::LazyLock};

use libfuzzer_sys::fuzz_target;
use support::corruption::{Damage, Stored};

/// The fields of a [`Damage`].
type Injury = (u8, u8, u16, u8, u16);

const INJURIES_MAX: usize = 6;

/// Journals of every age, stopped and killed. Writing one costs more than checking it.
static JOURNALS: LazyLock<[Stored; 64]> =
    LazyLock::new(|| array::from_fn(|n| Stored::new(n as u64, (n * n / 40) as u8, n % 3 == 0)));

fuzz_target!(|input: (u8, Vec<Injury>)| {
    let (journal, injuries) = input;
    let damage = |(kind, file, offset, other_file, other_offset)| Damage {
        kind,
        file,
        offset,
        other_file,
        other_offset,
    };
    let damage: Vec<_> = injuries.into_iter().take(INJURIES_MAX).map(damage).collect();
    JOURNALS[usize::from(journal) % JOURNALS.len()].check(&damage);
});
