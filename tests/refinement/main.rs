//! The real core and journal against the model, in both directions.

mod operations;
mod options;
mod paths;
mod planted;
mod random;
mod scenario_files;
