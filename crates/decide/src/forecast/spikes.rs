//! Finds the rises that comparable hours or days have in common.

use std::collections::BTreeMap;
use std::ops::Range;

use forewarm_api::Pattern;

use super::history::{DAY, Minute};
use super::past::{Past, WallMinute, baseline};
use super::tuning::{BASELINE, CLEARANCE, CLEARANCE_OF_TWO, CONFIRMING_SHARE, JITTER, PEAK_RISE, RISE};

/// A rise that is expected, going only by what was known before it. All counts are messages a minute.
#[derive(Clone, Debug)]
pub struct Spike {
    pub pattern: Pattern,
    pub start: WallMinute,
    /// One count for each minute from the start.
    pub counts: Vec<f32>,
    pub baseline: f32,
    /// The count that is expected in the minute after its last.
    pub after: f32,
    /// The messages that it usually brings beyond the baseline.
    pub surplus: f32,
}

impl Spike {
    pub fn minutes(&self) -> Range<WallMinute> {
        self.start..self.start + self.counts.len() as Minute
    }

    pub fn peak(&self) -> f32 {
        self.counts.iter().copied().fold(0.0, f32::max)
    }

    /// Whether it came. This is unknown for a spike that is still ahead, or that fell in a gap.
    fn came(&self, past: &Past) -> Option<bool> {
        Some(past.surplus(self.start, self.counts.len() as Minute)? >= CONFIRMING_SHARE * self.surplus)
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.start < other.minutes().end && other.start < self.minutes().end
    }
}

/// How the spikes that were expected in the past turned out.
#[derive(Default)]
pub struct Backtest {
    pub expected: i32,
    pub confirmed: i32,
    /// For each pattern, the extra messages of the spikes that came, less those of the spikes that did not.
    balance: BTreeMap<Pattern, f32>,
}

impl Backtest {
    pub fn of(spikes: &[Spike], past: &Past) -> Self {
        let mut test = Self::default();
        for (spike, came) in spikes.iter().filter_map(|spike| Some((spike, spike.came(past)?))) {
            *test.balance.entry(spike.pattern).or_default() += if came { spike.surplus } else { -spike.surplus };
            (test.expected, test.confirmed) = (test.expected + 1, test.confirmed + i32::from(came));
        }
        test
    }

    /// A pattern with no record yet is believed, or a weekly spike would take a third week to get its pods.
    pub fn trusts(&self, spike: &Spike) -> bool {
        self.balance.get(&spike.pattern).is_none_or(|balance| *balance >= 0.0)
    }
}

/// The spikes of all patterns within these minutes, in order of their starts.
pub fn find(past: &Past, minutes: Range<WallMinute>) -> Vec<Spike> {
    let mut all = of_pattern(past, Pattern::Daily, minutes.clone());
    // A daily spike is in the last two weeks too. As a weekly one, it would be expected for a week after it has ended.
    let is_only_weekly = |spike: &Spike| {
        let daily = spike.minutes().filter_map(|minute| past.expected(Pattern::Daily, minute - 7 * DAY));
        spike.peak() > PEAK_RISE * daily.fold(0.0, f32::max)
    };
    let weekly = of_pattern(past, Pattern::Weekly, minutes.clone()).into_iter().filter(is_only_weekly);
    // The days know how large an hourly spike is at each time of day, so the hours add only what the days lack.
    for spike in weekly.chain(of_pattern(past, Pattern::Hourly, minutes)) {
        let is_covered = |other: &Spike| {
            other.overlaps(&spike)
                && PEAK_RISE * other.peak() / other.baseline.max(1.0) > spike.peak() / spike.baseline.max(1.0)
        };
        if !all.iter().any(is_covered) {
            all.push(spike);
        }
    }
    all.sort_by_key(|spike| spike.start);
    all
}

fn of_pattern(past: &Past, pattern: Pattern, minutes: Range<WallMinute>) -> Vec<Spike> {
    let first = minutes.start.max(past.first_with_peers(pattern)) + BASELINE.start;
    let profile: Vec<Option<f32>> = (first..=minutes.end).map(|minute| past.expected(pattern, minute)).collect();
    let expected = |minute: WallMinute| *profile.get(usize::try_from(minute - first).ok()?)?;
    let is_raised = |minute: &WallMinute| {
        // Most minutes are above none of those before them, which is far quicker to see than their median.
        let is_above_any =
            |count: &f32| BASELINE.filter_map(|offset| expected(minute + offset)).any(|it| *count > RISE * it);
        let Some(count) = expected(*minute).filter(is_above_any) else { return false };
        let Some(before) = baseline(*minute, expected) else { return false };
        let clears = |deviation: f32| count > before + CLEARANCE * deviation;
        count > RISE * before && clears(before.max(1.0).sqrt()) && clears(past.noise(&past.peers(pattern, *minute)))
    };
    let raised: Vec<WallMinute> = (first - BASELINE.start..minutes.end).filter(is_raised).collect();
    let spike = |run: &[WallMinute]| {
        let (start, end) = (run[0], run[run.len() - 1] + 1);
        let (before, peers) = (baseline(start, expected)?, past.peers(pattern, start));
        let spike = Spike {
            pattern,
            start,
            counts: (start..end).map(|minute| expected(minute).unwrap_or(before)).collect(),
            baseline: before,
            after: expected(end).unwrap_or(before),
            surplus: peers.median(|peer| past.surplus(peer, end - start))?,
        };
        // The profile is pieced together from several days. Most of those days must have had the rise themselves.
        let is_shared = spike.surplus >= CONFIRMING_SHARE * (spike.peak() - before);
        let deviation = past.noise(&peers).max(before.sqrt());
        let is_clear = peers.iter().count() > 2 || spike.peak() > before + CLEARANCE_OF_TWO * deviation;
        (is_shared && is_clear && spike.peak() >= PEAK_RISE * before).then_some(spike)
    };
    raised.chunk_by(|a, b| b - a <= JITTER).filter_map(spike).collect()
}
