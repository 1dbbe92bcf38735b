//! The rule catalogue, scenarios and broker profiles of refmq, as data.

/// The rule catalogue, in TOML.
pub const RULES: &str = include_str!("../rules.toml");

/// The written scenarios, as TOML files.
pub const SCENARIOS: &[&str] = &[
    include_str!("../scenarios/queue.toml"),
    include_str!("../scenarios/topic.toml"),
    include_str!("../scenarios/ack.toml"),
    include_str!("../scenarios/transaction.toml"),
    include_str!("../scenarios/selection.toml"),
    include_str!("../scenarios/dispatch.toml"),
    include_str!("../scenarios/expiry.toml"),
    include_str!("../scenarios/crash.toml"),
    include_str!("../scenarios/volume.toml"),
];

/// The broker profiles, as TOML files. The generic one is first.
pub const PROFILES: &[&str] = &[
    include_str!("../profiles/generic.toml"),
    include_str!("../profiles/refmq.toml"),
    include_str!("../profiles/activemq.toml"),
    include_str!("../profiles/rabbitmq.toml"),
];

/// The names that an activemq.xml may use, in TOML.
pub const VOCABULARY: &str = include_str!("../configs/vocabulary.toml");
