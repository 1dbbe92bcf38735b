//! What a core is told to do, with a configuration file or without one.

use std::time::Duration;

use refmq_terms::{
    config::{BrokerConfig, Cursor, Policy, StoreChoice, SystemUsage, WhenFull},
    wildcard::Pattern,
};

use crate::{Address, Limits};

/// What a core is told to do.
///
/// The default is for a broker with no configuration file. It is bounded, uses no temporary space,
/// and lets no client wait for ever. Made from a [`BrokerConfig`], it does just what that says.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Policies, usage, virtual destinations and security. The core reads no address or path, and
    /// spills only if `usage.temp_bytes` is not 0.
    pub config: BrokerConfig,
    /// The bounds that a configuration file has no words for.
    pub limits: Limits,
    /// A non-durable subscriber that publishers wait for is disconnected once it has made no
    /// progress for this long.
    pub subscriber_stall_max: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        let usage = SystemUsage {
            memory_bytes: Some(512 << 20),
            temp_bytes: Some(0),
            when_full: WhenFull::FailAfter(Duration::from_secs(30)),
            ..SystemUsage::default()
        };
        let mut config = BrokerConfig { usage, ..BrokerConfig::default() };
        let policy = &mut config.policies.default;
        policy.memory_limit_bytes = Some(128 << 20);
        (policy.prefetch.topic, policy.prefetch.durable) = (1000, 1000);
        let topics = Policy { memory_limit_bytes: Some(64 << 20), ..policy.clone() };
        config.policies.entries.entries.push((Pattern::topic(">"), topics));
        Self { subscriber_stall_max: Some(Duration::from_secs(5)), ..config.into() }
    }
}

impl From<BrokerConfig> for Settings {
    fn from(config: BrokerConfig) -> Self {
        Self { config, limits: Limits::default(), subscriber_stall_max: None }
    }
}

impl From<Limits> for Settings {
    fn from(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }
}

/// Which of a policy's three cursors applies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Queue,
    Durable,
    Subscriber,
}

/// How one backlog uses space, as its policy has it.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    /// Whether its persistent messages go to the store.
    pub(crate) stores: bool,
    /// Whether its messages may leave memory.
    pub(crate) pages: bool,
    /// Whether producers wait once it holds `limit_bytes`, wherever those are.
    pub(crate) paces: bool,
    pub(crate) flow_control: bool,
    pub(crate) limit_bytes: u64,
    /// Beyond this, messages leave memory if they may.
    pub(crate) high_water_bytes: u64,
    pub(crate) when_full: WhenFull,
}

impl Settings {
    pub(crate) fn policy(&self, address: Address<'_>) -> &Policy {
        if address.is_temporary() {
            self.config.policies.temporary(address.kind())
        } else {
            self.config.policies.get(&address.into())
        }
    }

    pub(crate) fn allowance(&self, policy: &Policy, role: Role, is_temporary: bool) -> Allowance {
        let cursor = match role {
            Role::Queue => policy.queue_cursor,
            Role::Durable => policy.durable_cursor,
            Role::Subscriber => policy.subscriber_cursor.unwrap_or(Cursor::File),
        };
        let flow_control = policy.producer_flow_control;
        let has_no_cursor = role == Role::Subscriber && policy.subscriber_cursor.is_none();
        let limit_bytes = policy.memory_limit_bytes.map_or(u64::MAX, |bytes| bytes.max(1));
        let percent = u64::from(policy.cursor_high_water_percent.min(100));
        Allowance {
            stores: self.config.store != StoreChoice::None
                && role != Role::Subscriber
                && !is_temporary,
            pages: cursor.pages() || !flow_control,
            paces: flow_control && (!cursor.pages() || has_no_cursor),
            flow_control,
            limit_bytes,
            high_water_bytes: limit_bytes / 100 * percent,
            when_full: policy.when_full(&self.config.usage),
        }
    }

    /// Whether `sendFailIfNoSpace` holds for any destination.
    pub(crate) fn ever_fails_at_once(&self) -> bool {
        let policies = &self.config.policies;
        let named = policies.entries.entries.iter().map(|(_, policy)| policy);
        (named
            .chain(&policies.temporary_queue)
            .chain(&policies.temporary_topic)
            .chain([&policies.default]))
        .any(|policy| policy.when_full(&self.config.usage) == WhenFull::Fail)
    }

    pub(crate) fn memory_bytes(&self) -> u64 {
        self.config.usage.memory_bytes.map_or(u64::MAX, |bytes| bytes.max(1))
    }

    pub(crate) fn store_bytes(&self) -> u64 {
        self.config.usage.store_bytes.map_or(u64::MAX, |bytes| bytes.max(1))
    }

    pub(crate) fn temp_bytes(&self) -> u64 {
        self.config.usage.temp_bytes.unwrap_or(u64::MAX)
    }

    /// The most memory for bodies that are also on disk.
    pub(crate) fn cache_bytes(&self) -> u64 {
        (self.limits.cache_max_bytes as u64).min(self.memory_bytes() / 4)
    }

    /// The most that may be on its way to the store.
    pub(crate) fn unsynced_bytes(&self) -> u64 {
        (self.limits.unsynced_max_bytes as u64).min(self.memory_bytes().div_ceil(4))
    }
}
