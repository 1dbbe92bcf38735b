//! The conditions of one scenario. Each scenario draws its own, since a fault that is always on
//! hides the bugs that need its absence.

use std::time::Duration;

use rand::{Rng, seq::IndexedRandom};
use rand_pcg::Pcg64Mcg;

/// Something that is done to the broker without warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Reset,
    Disk(DiskFault),
}

/// Something that ends the broker at a later disk operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DiskFault {
    Crash,
    Full,
    Write,
    Sync,
}

impl DiskFault {
    pub const ALL: [Self; 4] = [Self::Crash, Self::Full, Self::Write, Self::Sync];
}

/// One of these, each as likely as another.
pub(crate) fn one_of<T: Copy>(random: &mut Pcg64Mcg, choices: &[T]) -> T {
    *choices.choose(random).expect("there is a choice")
}

pub(crate) struct Weather {
    packet_max_bytes: u32,
    /// How much the network takes from the broker before a client has read it.
    pub buffer_bytes: usize,
    latency_max_us: u32,
    sync_max_us: u32,
    faults: Vec<Fault>,
    /// The mean number of steps between two faults.
    fault_interval: u32,
}

impl Weather {
    /// One packet in this many is held up for far longer than the others.
    const HOLD_UP_INTERVAL: u32 = 500;
    const HOLD_UP_MAX_US: u32 = 50_000;

    pub fn draw(random: &mut Pcg64Mcg) -> Self {
        let faults = DiskFault::ALL.map(Fault::Disk).into_iter().chain([Fault::Reset]);
        Self {
            faults: faults.filter(|_| random.random()).collect(),
            fault_interval: one_of(random, &[100, 500, 2500]),
            packet_max_bytes: one_of(random, &[16, 128, 1460]),
            buffer_bytes: one_of(random, &[64, 1 << 10, 64 << 10]),
            latency_max_us: one_of(random, &[5, 50, 500]),
            sync_max_us: one_of(random, &[20, 300, 5000]),
        }
    }

    /// Ends the faults. The network stays as slow as it was.
    pub fn calm(&mut self) {
        self.faults.clear();
    }

    pub fn is_calm(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn packet_bytes(&self, random: &mut Pcg64Mcg) -> usize {
        random.random_range(1..=self.packet_max_bytes) as usize
    }

    pub fn latency(&self, random: &mut Pcg64Mcg) -> Duration {
        let is_held_up = random.random_ratio(1, Self::HOLD_UP_INTERVAL);
        up_to(random, if is_held_up { Self::HOLD_UP_MAX_US } else { self.latency_max_us })
    }

    pub fn sync_time(&self, random: &mut Pcg64Mcg) -> Duration {
        up_to(random, self.sync_max_us)
    }

    /// The fault that strikes at this step, if any.
    pub fn fault(&self, random: &mut Pcg64Mcg) -> Option<Fault> {
        let strikes = !self.is_calm() && random.random_ratio(1, self.fault_interval);
        strikes.then(|| one_of(random, &self.faults))
    }
}

fn up_to(random: &mut Pcg64Mcg, max_us: u32) -> Duration {
    Duration::from_micros(random.random_range(1..=max_us).into())
}
