//! The rule catalogue, scenarios and broker profiles of refmq, as data.
