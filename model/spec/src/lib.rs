//! The model of a JMS broker: what it may do, with every legal choice left open.
//!
//! [`step`] is the whole description. A [`Scope`] gives it a small cast of clients, and [`Broker`]
//! makes the two a stateright model with [`PROPERTIES`], which a [`Checker`] searches. A path of
//! the model can be told as a story, a history or a scenario, and [`refines`] decides whether the
//! model allows the history of a real run.
//!
//! [`flow`] and [`delivery`] are smaller models beside it. A [`Study`] readies one of their scopes
//! for the same checker.
//!
//! ```
//! use refmq_model::{Broker, Checker, Verdict, scopes};
//!
//! let report = Checker::default().check(&Broker::new(scopes::auto_ack()));
//! assert_eq!(report.verdict, Verdict::Holds);
//! ```

mod action;
mod broker;
mod checker;
mod cover;
pub mod delivery;
pub mod flow;
mod history;
mod ledger;
mod properties;
mod refinement;
mod scenario;
mod scope;
pub mod scopes;
mod set;
mod state;
mod step;
mod story;
mod study;

pub use action::{Action, Fault, Move, Request, Settle};
pub use broker::{Broker, Node, StepFn};
pub use checker::{Checker, Counterexample, Report, Verdict};
pub use cover::{Coverage, cover};
pub use history::Leftovers;
pub use properties::{PROPERTIES, Property};
pub use refinement::{RefinementError, refines};
pub use scope::{ConsumerSpec, MessageSpec, Scope, Source, Verb};
pub use set::Set;
pub use state::{Consumer, Life, State, Subscription};
pub use step::step;
pub use study::{Invariant, Point, Step, Study, Subject};
