//! What happened in a simulation, and its verdict.

use std::fmt::{self, Display, Formatter};

use refmq_conform::{Report, plain_text};
use serde::{Serialize, Serializer};

macro_rules! happenings {
    ($($name:ident $label:literal $meaning:literal;)*) => {
        /// Something that a simulation counts.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Happening {
            $(#[doc = $meaning] $name,)*
        }

        impl Happening {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Its name in a report.
            pub fn label(self) -> &'static str {
                match self { $(Self::$name => $label,)* }
            }
        }
    };
}

happenings! {
    Packet "packets" "Some bytes, or the end of a stream, reached the broker or a client.";
    DiskOperation "disk_operations" "The journal changed or synced a file or its directory.";
    Timer "timers" "A deadline of the broker's came.";
    Send "sends" "A client sent a message.";
    Delivery "deliveries" "A client received a message.";
    InputBackedUp "inputs_backed_up" "A packet had to wait, since the broker was not reading.";
    OutputBackedUp "outputs_backed_up" "The broker had output for which the network had no room.";
    Reset "resets" "The network broke a connection.";
    PowerCut "power_cuts" "The broker ended, and its disk kept only part of what was not synced.";
    Kill "kills" "The broker ended, and its disk kept all that was written.";
    CrashInDiskWork "crashes_in_disk_work" "The broker ended between two disk operations.";
    FullDisk "full_disks" "A write found no room.";
    FailedWrite "failed_writes" "A write failed half way.";
    FailedSync "failed_syncs" "A sync failed, and its writes never became durable.";
    TornWrite "torn_writes" "Recovery found a write that had not finished.";
    InterruptedRecovery "interrupted_recoveries" "A fault ended the broker while it recovered.";
}

/// How often each [`Happening`] happened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally([u64; Happening::ALL.len()]);

impl Tally {
    /// How often this happened.
    pub fn count(&self, happening: Happening) -> u64 {
        self.0[happening as usize]
    }

    /// The events of the simulated world: packets, disk operations and timers.
    pub fn steps(&self) -> u64 {
        [Happening::Packet, Happening::DiskOperation, Happening::Timer]
            .map(|it| self.count(it))
            .iter()
            .sum()
    }

    pub(crate) fn note(&mut self, happening: Happening) {
        self.add(happening, 1);
    }

    pub(crate) fn add(&mut self, happening: Happening, count: u64) {
        self.0[happening as usize] += count;
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        Happening::ALL.iter().for_each(|&it| self.add(it, other.count(it)));
    }
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Happening::ALL.iter().map(|&it| (it.label(), self.count(it))))
    }
}

/// Something that fails a run though it breaks no rule: a panic, a stall, a halt that no fault
/// caused, or a store that does not open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failure {
    /// What went wrong.
    pub summary: String,
    /// The scenario in which it did.
    pub scenario: String,
    /// A command that repeats it.
    pub replay: String,
}

/// The result of a simulation. Its `Display` form is the terminal report, with ANSI styles.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// How the rules judged it. A [`Failure`] makes the verdict `fail`.
    #[serde(flatten)]
    pub report: Report,
    /// The failure that ended it early.
    pub failure: Option<Failure>,
    /// How many seeds were run.
    pub seeds: u64,
    /// How many steps they took together.
    pub steps: u64,
    /// What happened in them.
    pub counts: Tally,
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for &happening in Happening::ALL {
            let label = happening.label().replace('_', " ");
            writeln!(f, "{:>12}  {label}", self.counts.count(happening))?;
        }
        write!(f, "\n{}", self.report)?;
        if let Some(Failure { summary, scenario, replay }) = &self.failure {
            summary.lines().try_for_each(|line| writeln!(f, "  {}", plain_text(line)))?;
            writeln!(f, "  scenario: {scenario}\n  replay:   {replay}")?;
        }
        Ok(())
    }
}
