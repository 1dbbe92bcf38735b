//! Any steps on the core and its journal, crashes included, keep the rules and refine the model.

#![no_main]

#[expect(dead_code, reason = "the refinement tests use the rest")]
#[path = "../../tests/refinement/operations.rs"]
mod operations;
#[path = "../../tests/refinement/options.rs"]
mod options;

use libfuzzer_sys::fuzz_target;
use operations::{Choice, check};
use refmq_conform::{DirectTarget, scenarios};

const STEPS_MAX: usize = 60;

fuzz_target!(|input: (u16, &[u8])| {
    let (seed, bytes) = input;
    let choices: &[Choice] = bytes.as_chunks().0;
    let choices = &choices[..choices.len().min(STEPS_MAX)];
    let scenario = match seed.to_le_bytes() {
        [setup, 128..=255] => options::scenario(setup, choices),
        _ => operations::scenario(choices),
    };
    if let Err(findings) = check(&DirectTarget, &scenario, seed.into()) {
        panic!("{findings}\n\n{}", scenarios::to_text(&scenario));
    }
});
