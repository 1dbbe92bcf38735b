//! The real core and journal against the model, in both directions.

mod operations;
mod paths;
mod planted;
mod random;
mod scenario_files;
