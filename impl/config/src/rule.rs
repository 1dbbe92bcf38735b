//! The kinds of finding. Their ids are stable.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::Level;

macro_rules! rules {
    ($($name:ident $id:literal $level:ident $consequence:literal)*) => {
        /// A kind of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = concat!("`", $id, "`: ", $consequence, ".")] $name,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The stable id.
            pub fn id(self) -> &'static str {
                match self { $(Self::$name => $id,)* }
            }

            /// The level of a finding that is certain.
            pub fn level(self) -> Level {
                match self { $(Self::$name => Level::$level,)* }
            }

            /// What follows from it.
            pub fn consequence(self) -> &'static str {
                match self { $(Self::$name => $consequence,)* }
            }
        }
    };
}

rules! {
    Encoding "xml.encoding" Unreadable "the file cannot be read"
    Malformed "xml.malformed" Unreadable "the file is not XML, and the broker does not start"
    Entity "xml.entity" Unreadable "refmq expands no entity, so it cannot read the file"
    TooDeep "xml.too-deep" Unreadable "the file is beyond what refmq reads"

    NoBroker "config.no-broker" Violation "the file starts no broker"
    UnknownName "config.unknown-name" Violation "the broker does not start"
    Misplaced "config.misplaced" Violation "the broker does not start"
    BadValue "config.bad-value" Violation "the broker does not start"
    Missing "config.missing" Violation "the broker does not start"
    StrayText "config.stray-text" Violation "the schema allows no text here, so the broker does not start"
    DanglingReference "config.dangling-reference" Violation "the broker does not start"
    PortClash "config.port-clash" Violation "the second connector cannot listen, so the broker does not start"
    NeedsScheduler "config.needs-scheduler" Violation "the broker does not start"
    Removed "config.removed" Warning "a later ActiveMQ does not start with this file"
    Repeated "config.repeated" Warning "only the last one counts, and the other is dropped in silence"
    SizeWraps "config.size-wraps" Warning "the value is kept in 32 bits, and silently becomes another"
    Unresolved "config.unresolved" Warning "the broker does not start unless it is set there, and checks that need the value are left out"
    PropertyFile "config.property-file" Warning "placeholders that it defines have no value here"

    SendHangs "flow.send-hangs" Warning "send() blocks for as long as a limit is reached, and a consumer on the same connection can deadlock"
    LimitsExceedMemory "flow.limits-exceed-memory" Warning "the broker's memory fills before these limits do, and then sends to other destinations can block"
    SharedMemory "flow.shared-memory" Warning "memoryLimit is for each destination and all share memoryUsage, so a few full ones can block the rest"
    UnboundedMemory "flow.unbounded-memory" Warning "nothing holds producers back and nothing pages, so a backlog can exhaust the heap"
    DiskLimitTooSmall "flow.disk-limit-too-small" Warning "one journal file fills the limit, which then stays full after every message is consumed"
    DiskLimitFixed "flow.disk-limit-fixed" Warning "the broker does not start on a disk with less free space than its limits"

    Tie "policy.tie" Warning "ActiveMQ picks one of the two at random on each start, and drops the other whole"
    Shadowed "policy.shadowed" Warning "exactly one entry applies to a destination, and it inherits nothing"
    NoEffect "policy.no-effect" Warning "the setting is silently ignored"
    LiteralWildcard "policy.literal-wildcard" Warning "the entry matches only a destination with exactly that character in its name"
    NeverPurged "policy.never-purged" Warning "idle destinations are never removed"
    NotCompared "policy.not-compared" Undecided "ties and shadowed entries may have been missed"

    DeadLettersStay "disk.dead-letters-stay" Warning "expired and rejected persistent messages pile up, and each keeps its whole journal file on disk"
    OfflineSubscribers "disk.offline-subscribers" Warning "an abandoned durable subscription collects messages until the store is full"

    NotPersistent "loss.not-persistent" Warning "a restart loses every message, even those sent as persistent"
    DeletedOnStart "loss.deleted-on-start" Warning "a restart loses every message"
    Unsynced "loss.unsynced" Warning "a power failure loses messages that the broker has confirmed"
    SlowSubscriber "loss.slow-subscriber" Warning "a non-durable subscriber that falls behind silently loses its oldest messages"
    Discarded "loss.discarded" Warning "a message that runs out of redeliveries is gone, with no dead letter"

    NoLock "failover.no-lock" Warning "two brokers can be master of one store, and lose or duplicate messages"
    NoReplica "failover.no-replica" Warning "there is one copy of each message, and no broker to take over"

    NoAuthentication "security.no-authentication" Warning "no client has an identity, so each is refused whatever it asks for"
    NoAdvisoryRights "security.no-advisory-rights" Warning "a Java client is refused as it connects, because it subscribes to advisory topics"

    Unsupported "serve.unsupported" Violation "refmq would not behave as the file says, so it does not start"
    ForeignStore "serve.foreign-store" Violation "refmq cannot read ActiveMQ's store, so it leaves it untouched and does not start"
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.id())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}
