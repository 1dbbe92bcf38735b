//! Looking for more work before going to sleep, while that pays.
//!
//! With a core to spare, yielding in a loop saves the cost of a wake-up. With none, a yield gives
//! away a whole time slice, where a sleeping thread would have been run at once.

use std::time::{Duration, Instant};

/// A spin that takes this many times its limit was kept off the processor.
const OVERRUN: u32 = 8;

/// How many spins are skipped after that.
const REST_ROUNDS: u32 = 500;

pub(super) struct Spinner {
    limit: Duration,
    resting: u32,
}

impl Spinner {
    pub fn new(limit: Duration) -> Self {
        Self { limit, resting: 0 }
    }

    /// Returns when `ready` holds, or sooner if waiting longer does not pay.
    pub fn spin(&mut self, ready: impl Fn() -> bool) {
        let start = Instant::now();
        self.spin_by(|| start.elapsed(), ready);
    }

    fn spin_by(&mut self, elapsed: impl Fn() -> Duration, ready: impl Fn() -> bool) {
        if let Some(left) = self.resting.checked_sub(1) {
            self.resting = left;
            return;
        }
        while elapsed() < self.limit && !ready() {
            std::thread::yield_now();
        }
        if elapsed() / OVERRUN >= self.limit {
            self.resting = REST_ROUNDS;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// How often one spin looks for work, if each look takes this long and the nth finds some.
    fn looks(spinner: &mut Spinner, micros: u64, nth: u64) -> u64 {
        let looks = Cell::new(0);
        let elapsed = || Duration::from_micros(looks.get() * micros);
        spinner.spin_by(elapsed, || looks.replace(looks.get() + 1) + 1 == nth);
        looks.get()
    }

    #[test]
    fn a_spin_ends_with_work_or_at_its_limit_and_rests_after_an_overrun() {
        let spinner = &mut Spinner::new(Duration::from_micros(100));
        assert_eq!([looks(spinner, 10, 3), looks(spinner, 10, 99)], [3, 10]);
        assert_eq!(looks(spinner, 3000, 99), 1);
        assert!((0..REST_ROUNDS).all(|_| looks(spinner, 10, 3) == 0));
        assert_eq!(looks(spinner, 10, 3), 3);
    }
}
