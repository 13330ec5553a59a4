//! Reads a queue's past from Cloud Monitoring or CloudWatch, a day at a time and newest first.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use forewarm_api::Source;

use crate::egress::EgressPolicy;
use crate::error::SourceError;
use crate::google::{Google, GoogleSettings};
use crate::queues::{PubSubPast, SqsPast};

const DAY: i64 = 1440;
/// The newest minutes may not have been published yet.
const UNSETTLED_MINUTES: i64 = 4;
/// The clouds sometimes lose a few minutes of samples.
const LONGEST_OUTAGE_MINUTES: usize = 10;
/// Beside a minute with this many messages, a minute with none is more likely a lost sample.
const BUSY_MESSAGES: f32 = 10.0;

/// One value for each minute of a range. It is `None` where the metric has no point.
pub(crate) type Points = Vec<Option<f32>>;

/// A day of a queue's past, or what has passed of today. Each list has one value for each minute, which is `None` where it is unknown.
#[derive(Default)]
pub struct PastDay {
    /// In minutes since 1970.
    pub first_minute: i64,
    pub arrivals: Vec<Option<f32>>,
    /// These two are empty unless the load was asked for.
    pub acknowledged: Vec<Option<f32>>,
    pub backlog: Vec<Option<f32>>,
}

pub struct Backfill {
    queue: Past,
    /// This is `None` for a person's own credentials, which need no limits.
    egress: Option<EgressPolicy>,
    google: Arc<Google>,
    with_load: bool,
    unread: Range<i64>,
    /// The end of the idle days that have been skipped, which begin at the end of `unread`.
    idle_until: i64,
    oldest_point: Option<i64>,
}

enum Past {
    PubSub(PubSubPast),
    Sqs(Box<SqsPast>),
}

impl Backfill {
    /// Reads the arrivals, the acknowledgements and the backlog, with the credentials of whoever runs the command.
    pub fn for_user(google: GoogleSettings, source: Source, from_minute: i64) -> Option<Self> {
        let backfill = Self::new(Arc::new(Google::new(google, Duration::from_secs(60))), None, source, from_minute)?;
        Some(Self { with_load: true, ..backfill })
    }

    /// Returns `None` for a source that keeps no past.
    pub(crate) fn new(
        google: Arc<Google>,
        egress: Option<EgressPolicy>,
        source: Source,
        from_minute: i64,
    ) -> Option<Self> {
        let queue = match source {
            Source::PubSub(spec) => Past::PubSub(PubSubPast::new(spec)),
            Source::Sqs(spec) => Past::Sqs(Box::new(SqsPast::new(*spec))),
            _ => return None,
        };
        // Reads begin on the hour, so that those of many queues can share a query.
        let unread = from_minute / 60 * 60..jiff::Timestamp::now().as_second() / 60 - UNSETTLED_MINUTES;
        Some(Self { queue, egress, google, with_load: false, idle_until: unread.end, unread, oldest_point: None })
    }

    /// The first minute that had a message, among the days read so far. The queue may not have existed before it, so
    /// the zeros of earlier minutes mean nothing.
    pub fn first_active_minute(&self) -> Option<i64> {
        self.oldest_point
    }

    /// Returns `None` when all has been read. After an error, the next call tries the same day again.
    ///
    /// An idle day counts only once an earlier day shows that the queue existed. So unless the load was asked for, idle
    /// days come as zeros at the end of that earlier day.
    pub async fn next_day(&mut self) -> Result<Option<PastDay>, SourceError> {
        while !self.unread.is_empty() {
            let midnight = (self.unread.end - 1) / DAY * DAY;
            let (start, egress) = (midnight.max(self.unread.start), self.egress.as_ref());
            let minutes = start..midnight + DAY;
            let mut day = match &mut self.queue {
                Past::PubSub(past) => Box::pin(past.read(&self.google, egress, minutes, self.with_load)).await?,
                Past::Sqs(past) => Box::pin(past.read(egress, minutes, self.with_load)).await?,
            };
            let length = (std::mem::replace(&mut self.unread.end, start) - start) as usize;
            for points in [&mut day.arrivals, &mut day.acknowledged, &mut day.backlog] {
                points.truncate(length);
            }
            match day.arrivals.iter().position(|point| point.is_some_and(|messages| messages > 0.0)) {
                Some(index) => self.oldest_point = Some(start + index as i64),
                None if self.with_load => {}
                None => continue,
            }
            day.arrivals.resize(length, None);
            fill_idle_minutes(&mut day.arrivals);
            day.arrivals.resize((std::mem::replace(&mut self.idle_until, start) - start) as usize, Some(0.0));
            return Ok(Some(day));
        }
        Ok(None)
    }
}

/// A minute without messages has no point, so most gaps mean 0. A short gap in busy traffic stays unknown.
fn fill_idle_minutes(points: &mut [Option<f32>]) {
    let mut start = 0;
    while start < points.len() {
        let end = start + points[start..].iter().take_while(|point| point.is_none()).count();
        let sides = [start.checked_sub(1), Some(end)].map(|index| *points.get(index?)?);
        if end - start > LONGEST_OUTAGE_MINUTES || sides.iter().flatten().any(|side| *side < BUSY_MESSAGES) {
            points[start..end].fill(Some(0.0));
        }
        start = end + 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_gap_in_busy_traffic_is_unknown_and_any_other_is_idle() {
        let (busy, quiet, idle) = (Some(500.0), Some(2.0), Some(0.0));
        let mut points = [&[None, busy, None, None, busy, None, quiet, busy][..], &[None; 11], &[busy]].concat();
        fill_idle_minutes(&mut points);
        assert_eq!(points, [&[None, busy, None, None, busy, idle, quiet, busy][..], &[idle; 11], &[busy]].concat());
    }
}
