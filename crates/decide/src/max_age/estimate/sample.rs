//! One set of a source's readings, on the decision's clock. Any of the four may be missing.

use super::present::LARGEST_READING;
use crate::clock::{Clock, Seconds};
use crate::max_age::context::{MINUTE, chance, is_balanced};
use crate::observation::{QueueReadings, Reading};
use crate::tuning::SHORTEST_QUEUEING;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub at: Seconds,
    pub backlog: Option<f64>,
    /// When it was sampled, and the age.
    pub oldest: Option<(Seconds, f64)>,
    /// The end of its minute, and the rate.
    pub arrivals: Option<(Seconds, f64)>,
    pub done: Option<(Seconds, f64)>,
}

impl Sample {
    pub fn read(readings: &QueueReadings, clock: &Clock) -> Option<Self> {
        let dated = |reading: Reading| (clock.at(reading.at), reading.value.min(LARGEST_READING));
        Some(Self {
            at: clock.at(readings.backlog.or(readings.oldest_age_seconds)?.at),
            backlog: readings.backlog.map(|backlog| dated(backlog).1),
            oldest: readings.oldest_age_seconds.map(dated),
            arrivals: readings.in_per_second.or(readings.out_per_second).map(dated),
            done: readings.out_per_second.map(dated),
        })
    }

    /// Whether arrivals and acknowledgements differ by more than chance, and the backlog is large enough to show it.
    pub fn is_unbalanced(&self) -> bool {
        let (Some((_, arrivals)), Some((_, done))) = (self.arrivals, self.done) else { return false };
        let messages = (arrivals - done).abs() * MINUTE;
        !is_balanced(arrivals * MINUTE, done * MINUTE) && self.backlog.is_some_and(|backlog| backlog >= messages / 2.0)
    }

    /// Arrivals and acknowledgements are read apart, so a poll can find a new minute of one and not of the other. This
    /// returns such a minute's arrivals, if the backlog after it shows that they were all handled.
    pub fn handled_arrivals(&self) -> Option<(Seconds, f64)> {
        let ((until, arrivals), (done_until, _)) = self.arrivals.zip(self.done)?;
        let is_handled = until <= self.at && self.backlog? <= chance(arrivals * MINUTE);
        (is_handled && (until - done_until).abs() >= MINUTE / 2.0).then_some((until, arrivals))
    }

    /// Whether the age is as recent as the backlog. SQS gives the backlog at once, and the age minutes later.
    pub fn has_fresh_age(&self) -> bool {
        self.oldest.is_some_and(|(at, _)| self.at - at < SHORTEST_QUEUEING)
    }
}
