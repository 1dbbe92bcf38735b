//! Selectors against the specification, at their limits, and beside ActiveMQ's.

mod activemq;
mod limits;
mod random;
mod specification;
