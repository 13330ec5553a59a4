//! The history on the policy's wall clock, and what comparable hours or days had at a given minute.

use forewarm_api::Pattern;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::history::{ArrivalHistory, DAY, Minute};
use super::tuning::{BASELINE, COMPARED, COMPARED_WEEKEND_DAYS, FEWEST_HOURS, JITTER};

/// A minute as the policy's clock shows it: the minute in UTC, plus the zone's offset.
pub type WallMinute = i64;

const HOUR: Minute = 60;
/// Clocks change only on a quarter of an hour.
const QUARTER_HOUR: Minute = 15;

pub struct Past {
    pub first: WallMinute,
    /// Messages in each minute. An unknown minute is NaN, which `f32::max` passes over.
    counts: Vec<f32>,
    /// The highest count within `JITTER` of each minute.
    nearby: Vec<f32>,
    pub known_minutes: usize,
}

/// The earlier minutes that one minute is compared with, newest first.
#[derive(Default)]
pub struct Peers {
    minutes: [WallMinute; COMPARED],
    count: usize,
}

pub fn to_wall(minute: Minute, zone: &TimeZone) -> WallMinute {
    let offset = Timestamp::from_second(minute * 60).map_or(0, |time| zone.to_offset(time).seconds());
    minute + Minute::from(offset / 60)
}

/// The lower one where there are two.
pub fn median(values: &mut [f32]) -> Option<f32> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}

/// The mean of the known ones among the `span` minutes that end with `minute`, which must be known itself.
pub fn trailing_mean(minute: Minute, span: Minute, get: impl Fn(Minute) -> Option<f32>) -> Option<f32> {
    let earlier = (minute + 1 - span..minute).filter_map(&get);
    let (sum, count) = earlier.fold((get(minute)?, 1.0), |(sum, count), messages| (sum + messages, count + 1.0));
    Some(sum / count)
}

/// The median of the known ones among the minutes before `minute` that make up its baseline.
pub fn baseline(minute: Minute, get: impl Fn(Minute) -> Option<f32>) -> Option<f32> {
    let (mut values, mut count) = ([0.0; (BASELINE.end - BASELINE.start) as usize], 0);
    for value in BASELINE.filter_map(|offset| get(minute + offset)) {
        values[count] = value;
        count += 1;
    }
    median(&mut values[..count])
}

impl Past {
    /// Takes the minutes before `now`, each averaged with the minutes before it over `smoothing`. An hour that the
    /// clock skips is unknown, and an hour that it repeats has the higher of its two counts.
    pub fn new(history: &ArrivalHistory, zone: &TimeZone, now: Minute, smoothing: Minute) -> Self {
        let kept = now - (ArrivalHistory::DAYS + 1) * DAY..now;
        let mut minutes = history.minutes().filter(|(minute, _)| kept.contains(minute)).peekable();
        let first = to_wall(minutes.peek().map_or(now, |(minute, _)| *minute), zone) - HOUR;
        let mut counts = vec![f32::NAN; (to_wall(now, zone) + HOUR - first).max(0) as usize];
        let (mut known_minutes, mut offset) = (0, (Minute::MIN, 0));
        for (minute, messages) in minutes {
            if minute >= offset.0 + QUARTER_HOUR {
                offset = (minute - minute.rem_euclid(QUARTER_HOUR), to_wall(minute, zone) - minute);
            }
            if let Some(count) = counts.get_mut((minute + offset.1 - first) as usize) {
                *count = count.max(messages);
                known_minutes += 1;
            }
        }
        let mut past = Self { first, counts, nearby: Vec::new(), known_minutes };
        let all = first..first + past.counts.len() as Minute;
        if smoothing > 1 {
            let smooth = |minute| trailing_mean(minute, smoothing, |minute| past.get(minute)).unwrap_or(f32::NAN);
            past.counts = all.clone().map(smooth).collect();
        }
        let around = |minute| (minute - JITTER..=minute + JITTER).filter_map(|it| past.get(it)).fold(0.0, f32::max);
        past.nearby = all.map(around).collect();
        past
    }

    pub fn get(&self, minute: WallMinute) -> Option<f32> {
        self.counts.get(usize::try_from(minute - self.first).ok()?).copied().filter(|count| !count.is_nan())
    }

    /// No earlier minute has enough peers to show this pattern.
    pub fn first_with_peers(&self, pattern: Pattern) -> WallMinute {
        match pattern {
            Pattern::Hourly => self.first + FEWEST_HOURS as Minute * HOUR,
            Pattern::Daily => self.first + 2 * DAY,
            Pattern::Weekly => self.first + 2 * 7 * DAY,
        }
    }

    /// Unknown minutes are passed over for older ones. The result is empty if there are too few to show a pattern.
    pub fn peers(&self, pattern: Pattern, minute: WallMinute) -> Peers {
        let back = |step: Minute, most: Minute| {
            let earlier = (1..=most).map(move |count| minute - count * step);
            earlier.take_while(|it| *it >= self.first).filter(|it| self.get(*it).is_some())
        };
        let (peers, fewest) = match pattern {
            Pattern::Hourly => (Peers::from_iter(back(HOUR, 2 * COMPARED as Minute)), FEWEST_HOURS),
            Pattern::Weekly => (back(7 * DAY, 3).take(2).collect(), 2),
            Pattern::Daily => {
                let days =
                    |is_alike| back(DAY, 22).filter(move |it| (is_weekend(*it) == is_weekend(minute)) == is_alike);
                let wanted = if is_weekend(minute) { COMPARED_WEEKEND_DAYS } else { COMPARED };
                let alike: Peers = days(true).take(wanted).collect();
                // Until two days of this kind are known, the others stand in. A single such day can still say no.
                match alike.count {
                    0 => (days(false).collect(), 2),
                    1 => (alike.iter().chain(days(false).take(1)).collect(), 2),
                    _ => (alike, 2),
                }
            }
        };
        if peers.count >= fewest { peers } else { Peers::default() }
    }

    /// What most peers reached within `JITTER` of this minute, as far as any of them had it at this very minute. So a
    /// spike that wanders is expected for all the minutes that it has come in, and a punctual one only for its own.
    pub fn expected(&self, pattern: Pattern, minute: WallMinute) -> Option<f32> {
        let peers = self.peers(pattern, minute);
        let reached = peers.median(|peer| Some(self.nearby[(peer - self.first) as usize]))?;
        Some(reached.min(peers.iter().filter_map(|peer| self.get(peer)).fold(0.0, f32::max)))
    }

    /// The standard deviation of a minute's count, over the baselines of these minutes.
    pub fn noise(&self, peers: &Peers) -> f32 {
        let minutes = peers.iter().flat_map(|peer| BASELINE.map(move |offset| peer + offset));
        let steps = minutes.filter_map(|minute| Some((self.get(minute)? - self.get(minute - 1)?).abs()));
        median(&mut steps.collect::<Vec<_>>()).unwrap_or(0.0)
    }

    /// The messages beyond the baseline in `length` minutes from `start`. It is unknown if any of those minutes is.
    pub fn surplus(&self, start: WallMinute, length: Minute) -> Option<f32> {
        let before = baseline(start, |minute| self.get(minute))?;
        (start..start + length).map(|minute| Some(self.get(minute)? - before)).sum()
    }
}

impl Peers {
    pub fn iter(&self) -> impl Iterator<Item = WallMinute> {
        self.minutes[..self.count].iter().copied()
    }

    /// The median of the values that are known.
    pub fn median(&self, value: impl Fn(WallMinute) -> Option<f32>) -> Option<f32> {
        let (mut values, mut count) = ([0.0; COMPARED], 0);
        for value in self.iter().filter_map(value) {
            values[count] = value;
            count += 1;
        }
        median(&mut values[..count])
    }
}

impl FromIterator<WallMinute> for Peers {
    fn from_iter<All: IntoIterator<Item = WallMinute>>(all: All) -> Self {
        let mut peers = Self::default();
        for minute in all.into_iter().take(COMPARED) {
            peers.minutes[peers.count] = minute;
            peers.count += 1;
        }
        peers
    }
}

fn is_weekend(minute: WallMinute) -> bool {
    // The first day of 1970 was a Thursday.
    matches!(minute.div_euclid(DAY).rem_euclid(7), 2 | 3)
}
