//! Checks of the journal that take plain data and hold no tests, so that a fuzz target can
//! include this module by its path.

pub mod corruption;
pub mod workload;
