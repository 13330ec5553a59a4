//! Times the polls of a project's subscriptions. They all poll together, so that they can share their queries, and they
//! poll just after Cloud Monitoring publishes a sample. One poll a minute then finds each sample as soon as two would.
//!
//! The delay before a sample is published is found by bisection. Suppose that the newest sample is 150 s old. The delay
//! is then at most 150 s, and it is over 90 s, or the next sample would be there. So the next poll is timed for 120 s
//! after the next sample is taken. Whether or not it finds that sample, it halves the range.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

/// The seconds between two samples.
const PERIOD: f64 = 60.0;
/// A range that is this many seconds wide is not halved again.
const PRECISION: f64 = 4.0;
/// Times that are fewer seconds apart than this count as the same.
const MARGIN: f64 = 2.0;
/// The range's lower end drops by this many seconds at each poll, so that a delay that has shortened is found again.
const DRIFT: f64 = 0.1;

/// Tells all the subscriptions of one project when to poll.
#[derive(Default)]
pub struct PollSchedule {
    due: Notify,
    samples: Mutex<Vec<SeenSample>>,
}

impl PollSchedule {
    pub fn start(interval: Duration) -> Arc<Self> {
        let schedule = Arc::default();
        tokio::spawn(run(Arc::downgrade(&schedule), interval));
        schedule
    }

    pub async fn next(&self) {
        self.due.notified().await;
    }

    pub fn record_sample(&self, sampled: Timestamp, seen: Timestamp) {
        self.samples.lock().unwrap_or_else(PoisonError::into_inner).push(SeenSample { sampled, seen });
    }
}

/// Polls are `interval` apart. A poll is put off by up to about one more interval if it then comes just as samples
/// appear. The task ends when no subscription uses the schedule.
async fn run(schedule: Weak<PollSchedule>, interval: Duration) -> Option<()> {
    let mut estimate = DelayEstimate::default();
    loop {
        let (began, wall_time) = (Instant::now(), Timestamp::now());
        sleep_until(began + interval).await;
        let samples = std::mem::take(&mut *schedule.upgrade()?.samples.lock().unwrap_or_else(PoisonError::into_inner));
        let wait = estimate.next_poll(&samples).and_then(|next| next.duration_since(wall_time).try_into().ok());
        if let Some(wait) = wait.filter(|wait| *wait <= interval.mul_f64(2.1)) {
            sleep_until(began + wait).await;
        }
        schedule.upgrade()?.due.notify_waiters();
    }
}

/// The newest sample that one subscription's poll found.
#[derive(Clone, Copy)]
struct SeenSample {
    sampled: Timestamp,
    /// When the query that found it was sent.
    seen: Timestamp,
}

#[derive(Default)]
struct DelayEstimate {
    /// The delay in seconds is more than the first number, and at most the second.
    delay: Option<(f64, f64)>,
}

impl DelayEstimate {
    /// Returns when the next samples should appear, or `None` if the subscriptions are sampled at different times.
    fn next_poll(&mut self, samples: &[SeenSample]) -> Option<Timestamp> {
        let newest = samples.iter().map(|one| one.sampled).max()?;
        let behind = |one: &SeenSample| newest.duration_since(one.sampled).as_secs_f64();
        let age_at = |one: &SeenSample| one.seen.duration_since(newest).as_secs_f64();
        let age = samples.iter().filter(|one| behind(one) < MARGIN).map(age_at).reduce(f64::min)?;
        let mut least = age - PERIOD;
        // A subscription that is two periods behind or more has a gap in its samples, and is ignored.
        for one in samples.iter().filter(|one| (MARGIN..2.0 * PERIOD).contains(&behind(one))) {
            // A large fleet's poll takes seconds, so the samples can appear between two of its queries.
            let was_too_early = (behind(one) - PERIOD).abs() < MARGIN && age_at(one) < age;
            least = least.max(was_too_early.then(|| age_at(one))?);
        }
        let narrowed = self.delay.map(|(low, high)| ((low - DRIFT).max(least), high.min(age)));
        let (low, high) = *self.delay.insert(narrowed.filter(|(low, high)| low < high).unwrap_or((least, age)));
        let aim = if high - low > PRECISION { low.midpoint(high) } else { high + MARGIN };
        newest.checked_add(SignedDuration::try_from_secs_f64(PERIOD + aim).ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Polls for half an hour, 30 s apart at least, with one query a second. Returns how long after its appearance the
    /// first query found each sample, and the number of polls.
    fn lateness(estimate: &mut DelayEstimate, start: i64, delay: i64, queries: i64) -> (Vec<i64>, usize) {
        let (mut now, mut last, mut late, mut polls) = (start, 0, Vec::new(), 0);
        let newest = |now: i64| (now - delay) / 60 * 60;
        while now < start + 1800 {
            if std::mem::replace(&mut last, newest(now)) != last {
                late.push(now - last - delay);
            }
            let seen = (now..now + queries).map(|now| SeenSample { sampled: at(newest(now)), seen: at(now) });
            let next = estimate.next_poll(&Vec::from_iter(seen)).unwrap().as_second();
            (now, polls) = (if (30..=63).contains(&(next - now)) { next } else { now + 30 }, polls + 1);
        }
        (late, polls)
    }

    #[test]
    fn about_one_poll_a_minute_comes_within_seconds_of_each_sample_also_after_the_delay_has_changed() {
        for (start, queries) in (6000..6060).step_by(7).flat_map(|start| [(start, 1), (start, 8)]) {
            let mut estimate = DelayEstimate::default();
            for (start, delay) in [(start, 120), (start + 1800, 157)] {
                let (late, polls) = lateness(&mut estimate, start, delay, queries);
                let slow = late.iter().skip(10).filter(|late| **late > 6).count();
                assert!(polls <= 37 && slow <= 2 && late.iter().skip(1).all(|late| *late <= 32), "{polls} {late:?}");
            }
        }
    }

    #[test]
    fn subscriptions_that_are_sampled_at_different_times_are_not_aligned_but_a_gap_does_not_count() {
        let seen = |sampled: [i64; 2]| sampled.map(|sampled| SeenSample { sampled: at(sampled), seen: at(750) });
        assert_eq!(DelayEstimate::default().next_poll(&seen([600, 580])), None);
        assert_eq!(DelayEstimate::default().next_poll(&seen([600, 540])), None);
        assert_eq!(DelayEstimate::default().next_poll(&seen([600, 420])), Some(at(780)));
    }
}
