//! The model's own paths replay on the broker.

use refmq_conform::DirectTarget;
use refmq_model::{Broker, cover, scopes};

use crate::operations::check;

/// One path in this many is replayed. `REFMQ_ALL_PATHS=1` replays them all.
const STRIDE: u64 = 41;

#[test]
fn paths_of_every_scope_replay_on_the_broker() {
    let stride = if std::env::var_os("REFMQ_ALL_PATHS").is_some() { 1 } else { STRIDE };
    for scope in scopes::all() {
        let (name, model) = (scope.name, Broker::new(scope));
        let (mut number, mut replayed) = (0, 0);
        cover(&model, usize::MAX, |path| {
            if number % stride == 0 {
                let passed = check(&DirectTarget, &model.scenario(name, path), number)
                    .unwrap_or_else(|findings| panic!("{name}, path {number}: {findings}"));
                assert!(passed.is_refined, "{name}, path {number} is outside the model");
                replayed += 1;
            }
            number += 1;
        });
        println!("{name}: {replayed} of {number} paths");
        assert!(replayed >= 100, "{name} has only {number} paths");
    }
}
