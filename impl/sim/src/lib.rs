//! Runs the real broker on a simulated clock, network and disk, for the rules to judge.
//!
//! The STOMP sessions, the core and the journal are the shipped code, and the clients are those of
//! `refmq conform`. Everything else follows from a seed.
//!
//! ```
//! use refmq_sim::Simulation;
//!
//! let summary = Simulation { seed: 7, ..Simulation::default() }.run(&mut ())?;
//! assert_eq!(summary.report.verdict, refmq_oracle::Verdict::Pass);
//! # Ok::<(), refmq_conform::Error>(())
//! ```

mod agenda;
mod clients;
mod connection;
mod machine;
mod simulation;
mod store;
mod summary;
mod weather;
mod world;

pub use simulation::Simulation;
pub use store::{OpenStore, SteppedStore, open_journal};
pub use summary::{Failure, Happening, Summary, Tally};
