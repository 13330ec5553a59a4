//! When to write a status that differs from the stored one only in its readings.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use forewarm_api::{SignalStatus, Status};
use forewarm_sources::jitter::jittered;
use jiff::{SignedDuration, Timestamp};

const SHORTEST: Duration = Duration::from_secs(30);
/// The period grows by this for each policy, so changing readings cause about four writes a second in all.
const FOR_EACH_POLICY: Duration = Duration::from_millis(250);
/// `explain` takes a sample of 8 minutes for a sign that the operator is down.
const OLDEST_SAMPLE: SignedDuration = SignedDuration::from_secs(450);
/// Statuses that were written together drift apart by up to half of this each time.
const SPREAD: Duration = Duration::from_secs(60);
const NOTABLE_SHARE: f64 = 0.1;

type Figures = [Option<f64>; 5];

/// How long after a write the status is written again.
pub struct Refresh {
    /// Each signal's figures as they were written.
    written: Box<[Figures]>,
    has_samples: bool,
    /// The period while a reading has changed notably.
    moved: Duration,
    /// The period while the readings are steady.
    steady: Duration,
}

impl Refresh {
    pub fn after(written: &Status, policies: usize, now: Timestamp) -> Self {
        let oldest = written
            .signals
            .iter()
            .filter(|signal| signal.replicas.is_some())
            .filter_map(|signal| signal.sampled_at)
            .min();
        let left = OLDEST_SAMPLE - oldest.map_or(SignedDuration::ZERO, |at| now.duration_since(at).abs());
        let early = jittered(SPREAD) - SPREAD / 2;
        let steady = Duration::try_from(left).unwrap_or_default().saturating_sub(early).max(SHORTEST);
        let moved = FOR_EACH_POLICY.saturating_mul(policies.try_into().unwrap_or(u32::MAX)).saturating_sub(early);
        Self {
            written: written.signals.iter().map(figures).collect(),
            has_samples: written.signals.iter().any(|signal| signal.sampled_at.is_some()),
            moved: moved.clamp(SHORTEST, steady),
            steady,
        }
    }

    /// How long a stored status may stand before `explain` would take the operator for being down.
    pub fn longest(&self) -> Duration {
        self.steady
    }

    /// Refreshes fall on whole seconds, so that a fleet's writes wake the process once a second and not once each.
    pub fn due(&self, written_at: Instant, latest: &Status) -> Instant {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        *ORIGIN + Duration::from_secs((written_at + self.period(latest) - *ORIGIN).as_secs() + 1)
    }

    fn period(&self, latest: &Status) -> Duration {
        let has_moved = self.written.iter().zip(&latest.signals).any(|(a, b)| has_moved(*a, figures(b)));
        if has_moved || !self.has_samples { self.moved } else { self.steady }
    }
}

fn figures(signal: &SignalStatus) -> Figures {
    [signal.value, signal.oldest_age_seconds, signal.wait_seconds, signal.in_per_second, signal.out_per_second]
}

fn has_moved(a: Figures, b: Figures) -> bool {
    a.into_iter().zip(b).any(|pair| match pair {
        (Some(a), Some(b)) => (a - b).abs() > NOTABLE_SHARE * a.max(b),
        (a, b) => a != b,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn level_readings_wait_until_their_sample_is_old_and_moving_ones_for_their_share_of_the_writes() {
        let now = Timestamp::from_second(1000).unwrap();
        let status = |value: f64| {
            let sampled_at = Some(now - SignedDuration::from_secs(150));
            let signal = SignalStatus { replicas: Some(1), value: Some(value), sampled_at, ..SignalStatus::default() };
            Status { signals: vec![signal], ..Status::default() }
        };
        for (policies, value, seconds) in
            [(1, 105.0, 270..=300), (1, 120.0, 30..=30), (600, 120.0, 120..=150), (10_000, 120.0, 270..=300)]
        {
            let period = Refresh::after(&status(100.0), policies, now).period(&status(value));
            assert!(seconds.contains(&period.as_secs()), "{policies} {value} {period:?}");
        }
    }
}
