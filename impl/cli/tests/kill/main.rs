//! The real binary on a real disk: killed, starved of space, and given a damaged journal.

mod client;
mod crashes;
mod full_disk;
mod journal;
mod serve;
