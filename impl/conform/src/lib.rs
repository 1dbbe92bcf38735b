//! Runs scenarios and random workloads on a message broker, for refmq's rules to judge.
//!
//! This crate only acts and records. Every verdict comes from [`refmq_oracle`].
//!
//! ```
//! use refmq_conform::{DirectTarget, Options, Suite};
//!
//! let options = Options { only: vec!["tx.*".to_owned()], ..Options::default() };
//! let report = Suite::new(&[&DirectTarget], &options)?.run(&mut ())?;
//! assert_eq!(report.verdict, refmq_oracle::Verdict::Pass);
//! # Ok::<(), refmq_conform::Error>(())
//! ```

mod capabilities;
mod direct;
mod error;
pub mod history;
mod label;
mod report;
mod runner;
pub mod scenarios;
pub mod stomp;
mod suite;
pub mod target;
mod terminal;
mod text_file;
pub mod workload;

pub use direct::DirectTarget;
pub use error::Error;
pub use report::{Finding, Report, RuleResult, Status};
pub use runner::{Run, run_scenario};
pub use suite::{Observer, Options, Suite, matching};
pub use terminal::plain_text;
