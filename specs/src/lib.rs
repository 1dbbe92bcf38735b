//! The rule catalogue, scenarios and broker profiles of refmq, as data.

/// The rule catalogue, in TOML.
pub const RULES: &str = include_str!("../rules.toml");
