//! The broker's machine: its disk, what goes wrong with that, and starting the broker on it.

use std::{io::ErrorKind, time::Duration};

use rand::Rng;
use rand_pcg::Pcg64Mcg;
use refmq_server::{Limits, node::Node};
use refmq_store::{Opened, Options, Row, SimDisk};

use crate::{
    Happening, OpenStore, Tally,
    store::SharedStore,
    weather::{DiskFault, one_of},
};

/// The broker, between two crashes.
pub(crate) struct Process {
    pub node: Node,
    pub store: SharedStore,
}

pub(crate) struct Machine {
    pub disk: SimDisk,
    open: OpenStore,
}

impl Machine {
    /// More than a round of the journal or a recovery commonly takes.
    const COUNTDOWN_MAX: u64 = 24;

    pub fn new(open: OpenStore, random: &mut Pcg64Mcg) -> Self {
        Self { disk: SimDisk::new(random.random()), open }
    }

    pub fn arm(&self, fault: DiskFault, random: &mut Pcg64Mcg) {
        match fault {
            DiskFault::Crash => self.disk.die_after(random.random_range(0..Self::COUNTDOWN_MAX)),
            DiskFault::Full => {
                self.disk
                    .set_capacity(Some(self.disk.occupied_bytes() + random.random_range(0..2000)));
            }
            DiskFault::Write => self.disk.fail_next_write(),
            DiskFault::Sync => self.disk.fail_next_sync(),
        }
    }

    pub fn disarm(&self) {
        self.disk.heal();
        self.disk.set_capacity(None);
    }

    /// Ends what ran on it, by cutting the power or by killing only the process.
    pub fn stop(&self, random: &mut Pcg64Mcg, tally: &mut Tally) {
        if random.random_ratio(2, 3) {
            self.disk.crash(random.random());
            tally.note(Happening::PowerCut);
        } else {
            tally.note(Happening::Kill);
        }
        self.disarm();
    }

    /// Starts the broker, as often as it takes if faults may strike its recovery.
    ///
    /// # Errors
    /// If it does not start, and no fault is to blame.
    pub fn start(
        &self,
        with_faults: bool,
        random: &mut Pcg64Mcg,
        tally: &mut Tally,
    ) -> Result<Process, String> {
        loop {
            if with_faults && random.random_ratio(1, 3) {
                self.arm(one_of(random, &DiskFault::ALL), random);
            }
            match (self.open)(self.disk.clone(), draw_options(random)) {
                Ok(Opened { store, recovered, report }) => {
                    if report.has(Row::TornTail) {
                        tally.note(Happening::TornWrite);
                    }
                    let store = SharedStore::new(store);
                    return Node::new(Box::new(store.clone()), recovered, draw_limits(random))
                        .map(|node| Process { node, store })
                        .map_err(|error| format!("the broker cannot read its store: {error}"));
                }
                Err(error) => {
                    let fault = blame(&error.to_string());
                    tally.note(fault.ok_or_else(|| format!("the store does not open: {error}"))?);
                    tally.note(Happening::InterruptedRecovery);
                    self.stop(random, tally);
                }
            }
        }
    }
}

/// The injected fault that an error quotes. Any other error is the broker's own.
pub(crate) fn blame(error: &str) -> Option<Happening> {
    let signs = [
        ("the simulated disk is dead", Happening::CrashInDiskWork),
        ("a simulated write error", Happening::FailedWrite),
        ("a simulated sync error", Happening::FailedSync),
        (&ErrorKind::StorageFull.to_string(), Happening::FullDisk),
    ];
    signs.iter().find_map(|&(sign, fault)| error.contains(sign).then_some(fault))
}

/// Segments so small that a short run rolls, compacts and checkpoints.
fn draw_options(random: &mut Pcg64Mcg) -> Options {
    Options { segment_bytes: one_of(random, &[2 << 10, 8 << 10, 32 << 10]), ..Options::default() }
}

/// Limits that make the broker wait or page, and none that makes it refuse.
fn draw_limits(random: &mut Pcg64Mcg) -> Limits {
    let mut limits = Limits::default();
    for limit in [
        &mut limits.output_window_bytes,
        &mut limits.receipts_max_bytes,
        &mut limits.core.cache_max_bytes,
        &mut limits.core.unsynced_max_bytes,
    ] {
        *limit = one_of(random, &[200, 4000, *limit]);
    }
    limits.linger_max = one_of(random, &[Duration::from_micros(50), limits.linger_max]);
    limits
}
