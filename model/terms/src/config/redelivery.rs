//! `redeliveryPlugin`: the broker sends a rejected queue message again, after a delay.

use std::time::Duration;

use super::DestinationMap;
use crate::Destination;

/// The settings of the plugin.
#[derive(Clone, Debug, PartialEq)]
pub struct Redelivery {
    /// `redeliveryPolicyEntries`.
    pub entries: DestinationMap<RedeliveryPolicy>,
    /// `defaultEntry`.
    pub default: Option<RedeliveryPolicy>,
    /// `fallbackToDeadLetter`. If false, a rejected message that has no policy is discarded.
    pub fallback_to_dead_letter: bool,
    /// `sendToDlqIfMaxRetriesExceeded`. If false, a message out of retries is discarded.
    pub dead_letter_when_exhausted: bool,
}

impl Redelivery {
    /// The policy of `destination`.
    pub fn get(&self, destination: &Destination) -> Option<&RedeliveryPolicy> {
        self.entries.get(destination).or(self.default.as_ref())
    }
}

impl Default for Redelivery {
    fn default() -> Self {
        Self {
            entries: DestinationMap::default(),
            default: None,
            fallback_to_dead_letter: true,
            dead_letter_when_exhausted: true,
        }
    }
}

/// A `redeliveryPolicy`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RedeliveryPolicy {
    /// `maximumRedeliveries`. `None` is no limit.
    pub redeliveries_max: Option<u32>,
    /// `initialRedeliveryDelay`: before the first redelivery.
    pub initial_delay: Duration,
    /// `redeliveryDelay`: before each later one, without back-off.
    pub delay: Duration,
    /// `backOffMultiplier`, under `useExponentialBackOff`.
    pub back_off: Option<f64>,
    /// `maximumRedeliveryDelay`: where back-off stops.
    pub delay_max: Option<Duration>,
}

impl RedeliveryPolicy {
    /// The wait for a message that has been redelivered `redeliveries` times already.
    pub fn delay_after(&self, redeliveries: u32) -> Duration {
        let Some(multiplier) = self.back_off.filter(|&factor| factor > 1.0 && redeliveries > 0)
        else {
            return if redeliveries == 0 { self.initial_delay } else { self.delay };
        };
        // A delay of zero cannot grow, so back-off then starts from the second delay.
        let (start, steps) = match self.initial_delay {
            Duration::ZERO => (self.delay, redeliveries - 1),
            initial => (initial, redeliveries),
        };
        let ceiling = self.delay_max.map_or(Self::DELAY_MAX, |ceiling| ceiling.max(self.delay));
        let growth = multiplier.powf(f64::from(steps)).min(f64::MAX);
        Duration::try_from_secs_f64(start.as_secs_f64() * growth).unwrap_or(ceiling).min(ceiling)
    }

    /// Where back-off stops if nothing else stops it: a century, which any clock can add.
    const DELAY_MAX: Duration = Duration::from_secs(100 * 365 * 86_400);
}

impl Default for RedeliveryPolicy {
    fn default() -> Self {
        Self {
            redeliveries_max: Some(6),
            initial_delay: Duration::from_secs(1),
            delay: Duration::from_secs(1),
            back_off: None,
            delay_max: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn back_off_grows_to_its_ceiling() {
        let delays = |policy: RedeliveryPolicy| {
            [0, 1, 2, 3, u32::MAX].map(|count| policy.delay_after(count).as_secs())
        };
        let plain = RedeliveryPolicy { delay: Duration::from_secs(3), ..Default::default() };
        assert_eq!(delays(plain), [1, 3, 3, 3, 3]);
        let delay_max = Some(Duration::from_secs(7));
        let growing = RedeliveryPolicy { back_off: Some(2.0), delay_max, ..plain };
        assert_eq!(delays(growing), [1, 2, 4, 7, 7]);
        let at_once = RedeliveryPolicy { initial_delay: Duration::ZERO, ..growing };
        assert_eq!(delays(at_once), [0, 3, 6, 7, 7]);
    }
}
