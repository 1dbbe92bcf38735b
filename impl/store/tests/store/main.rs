//! The stores, through their public interface.

mod contract;
mod corruption;
mod crashes;
mod files;
mod format;
mod planted;
mod records;
mod sim_disk;
mod space;
#[path = "../support/mod.rs"]
mod support;
mod table;
mod tools;
mod upkeep;
