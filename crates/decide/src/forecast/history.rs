//! A queue's arrivals by the minute, at one byte a minute.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Whole minutes since 1970.
pub type Minute = i64;

pub const DAY: Minute = 1440;
const SLOTS: usize = DAY as usize;
const VERSION: &str = "v1:";
/// A stored day has its number in four bytes and its offset in two, and then its codes.
const STORED_DAY_BYTES: usize = 6 + SLOTS;

const UNKNOWN: u8 = 0;
const NO_MESSAGES: u8 = 1;
const LOWEST_CODE: u8 = 2;
/// Each code stands for 4.4% more messages than the one before, so a count is kept to within 2.2%.
const CODES_PER_DOUBLING: f32 = 16.0;
/// With this offset, the lowest code is half a message.
const LOWEST_OFFSET: i16 = -18;
/// This offset allows for a trillion messages a minute.
const HIGHEST_OFFSET: i16 = 385;

/// The days are shared between copies, because the operator copies its state for every decision.
#[derive(Clone, Default, PartialEq)]
pub struct ArrivalHistory {
    /// Oldest first.
    days: Vec<Arc<Day>>,
}

/// One day in UTC.
#[derive(Clone, PartialEq)]
struct Day {
    number: i32,
    /// It is added to each code, and rises until the day's busiest minute fits in a byte.
    offset: i16,
    /// The codes run from the first hour that has a known minute, which begins here, to the last such hour.
    first_slot: u16,
    codes: Box<[u8]>,
}

impl ArrivalHistory {
    /// The whole days that are kept, besides today. They hold every weekday twice, and CloudWatch keeps no more.
    pub const DAYS: i64 = 15;

    pub fn minute_of(time: Timestamp) -> Minute {
        time.as_second().div_euclid(60)
    }

    pub fn is_empty(&self) -> bool {
        self.days.is_empty()
    }

    /// The messages of one minute, if they are known.
    pub fn get(&self, minute: Minute) -> Option<f32> {
        self.days[self.find(minute).ok()?].get(slot(minute))
    }

    /// A count that is negative or not a number is ignored.
    pub fn record(&mut self, minute: Minute, messages: f64) {
        let Ok(number) = i32::try_from(minute.div_euclid(DAY)) else { return };
        if messages >= 0.0 {
            let index = self.find(minute).unwrap_or_else(|index| {
                self.days.insert(index, Arc::new(Day::new(number, LOWEST_OFFSET, &[])));
                index
            });
            Arc::make_mut(&mut self.days[index]).set(slot(minute), messages as f32);
            self.drop_oldest();
        }
    }

    /// Where both know a minute, `other` wins.
    pub fn merge(&mut self, other: &Self) {
        for day in &other.days {
            match self.find(day.first_minute()) {
                Ok(index) if self.days[index] == *day => {}
                Ok(index) => {
                    let own = Arc::make_mut(&mut self.days[index]);
                    (0..SLOTS).filter_map(|slot| Some((slot, day.get(slot)?))).for_each(|(slot, it)| own.set(slot, it));
                }
                Err(index) => self.days.insert(index, day.clone()),
            }
        }
        self.drop_oldest();
    }

    pub fn forget_before(&mut self, minute: Minute) {
        self.days.retain(|day| day.first_minute() + DAY > minute);
        if let Ok(index) = self.find(minute) {
            let (day, mut codes) = (&self.days[index], self.days[index].all_codes());
            codes[..slot(minute)].fill(UNKNOWN);
            self.days[index] = Arc::new(Day::new(day.number, day.offset, &codes));
        }
    }

    /// The known minutes and their messages, oldest first.
    pub fn minutes(&self) -> impl DoubleEndedIterator<Item = (Minute, f32)> {
        self.days.iter().flat_map(|day| {
            (0..SLOTS).filter_map(move |slot| Some((day.first_minute() + slot as Minute, day.get(slot)?)))
        })
    }

    fn find(&self, minute: Minute) -> Result<usize, usize> {
        self.days.binary_search_by_key(&minute.div_euclid(DAY), |day| day.number.into())
    }

    /// Days are counted and not dated, so that a clock which is wrong for a moment cannot erase them all.
    fn drop_oldest(&mut self) {
        self.days.drain(..self.days.len().saturating_sub(Self::DAYS as usize + 1));
    }
}

fn slot(minute: Minute) -> usize {
    minute.rem_euclid(DAY) as usize
}

impl Day {
    /// `codes` begins at midnight.
    fn new(number: i32, offset: i16, codes: &[u8]) -> Self {
        let is_known = |hour: &[u8]| *hour != [UNKNOWN; 60];
        let first = codes.chunks(60).position(is_known).map_or(0, |hour| hour * 60);
        let end = codes.chunks(60).rposition(is_known).map_or(0, |hour| (hour + 1) * 60);
        Self { number, offset, first_slot: first as u16, codes: codes[first..end].into() }
    }

    fn all_codes(&self) -> [u8; SLOTS] {
        let mut all = [UNKNOWN; SLOTS];
        all[self.first_slot.into()..][..self.codes.len()].copy_from_slice(&self.codes);
        all
    }

    fn put(&mut self, slot: usize, code: u8) {
        let index = slot.checked_sub(self.first_slot.into());
        if let Some(kept) = index.and_then(|index| self.codes.get_mut(index)) {
            *kept = code;
        } else {
            let mut codes = self.all_codes();
            codes[slot] = code;
            *self = Self::new(self.number, self.offset, &codes);
        }
    }

    fn first_minute(&self) -> Minute {
        Minute::from(self.number) * DAY
    }

    fn get(&self, slot: usize) -> Option<f32> {
        match *self.codes.get(slot.checked_sub(self.first_slot.into())?)? {
            UNKNOWN => None,
            NO_MESSAGES => Some(0.0),
            code => Some((f32::from(i16::from(code) + self.offset) / CODES_PER_DOUBLING).exp2()),
        }
    }

    fn set(&mut self, slot: usize, messages: f32) {
        if messages < 0.5 {
            return self.put(slot, NO_MESSAGES);
        }
        let highest_code = i16::from(u8::MAX);
        let level = ((messages.log2() * CODES_PER_DOUBLING).round() as i16).min(HIGHEST_OFFSET + highest_code);
        let code = |level: i16, offset: i16| (level - offset).max(LOWEST_CODE.into()) as u8;
        let offset = self.offset.max(level - highest_code);
        if offset > self.offset {
            for earlier in self.codes.iter_mut().filter(|code| **code >= LOWEST_CODE) {
                *earlier = code(i16::from(*earlier) + self.offset, offset);
            }
        }
        self.offset = offset;
        self.put(slot, code(level, offset));
    }
}

/// The stored form: the version, and then the days in Base64.
impl fmt::Display for ArrivalHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stored =
            |day: &Arc<Day>| [&day.number.to_le_bytes()[..], &day.offset.to_le_bytes(), &day.all_codes()].concat();
        write!(f, "{VERSION}{}", BASE64_STANDARD.encode(self.days.iter().flat_map(stored).collect::<Vec<_>>()))
    }
}

impl FromStr for ArrivalHistory {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const DAMAGED: &str = "the history is damaged; remove it";
        let encoded =
            text.strip_prefix(VERSION).ok_or("the history is not in format v1; use the release that wrote it")?;
        let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| DAMAGED)?;
        let (days, rest) = bytes.as_chunks::<STORED_DAY_BYTES>();
        let day = |&[a, b, c, d, e, f, codes @ ..]: &[u8; STORED_DAY_BYTES]| {
            Arc::new(Day::new(i32::from_le_bytes([a, b, c, d]), i16::from_le_bytes([e, f]), &codes))
        };
        let mut history = Self { days: days.iter().map(day).collect() };
        let is_valid = rest.is_empty()
            && history.days.is_sorted_by(|a, b| a.number < b.number)
            && history.days.iter().all(|day| (LOWEST_OFFSET..=HIGHEST_OFFSET).contains(&day.offset));
        history.drop_oldest();
        if is_valid { Ok(history) } else { Err(DAMAGED) }
    }
}

impl fmt::Debug for ArrivalHistory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ArrivalHistory({} days)", self.days.len())
    }
}

impl Serialize for ArrivalHistory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ArrivalHistory {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(minutes: impl IntoIterator<Item = (Minute, f64)>) -> ArrivalHistory {
        let mut history = ArrivalHistory::default();
        minutes.into_iter().for_each(|(minute, messages)| history.record(minute, messages));
        history
    }

    #[test]
    fn counts_are_kept_to_within_a_few_percent_and_unknown_is_not_zero() {
        let counts = [(0, 700.0), (1, 0.0), (3, 30_000_000.0), (4, 12_345.0), (DAY, 1.0)];
        let kept = history(counts.into_iter().chain([(5, f64::NAN), (6, -1.0)]));
        assert_eq!(kept.minutes().count(), counts.len());
        for (minute, messages) in counts {
            assert!((f64::from(kept.get(minute).unwrap()) - messages).abs() <= 0.022 * messages, "{minute}");
        }
        assert!(history([(0, f64::INFINITY)]).get(0).unwrap().is_finite());
    }

    #[test]
    fn only_the_newest_days_are_kept_and_they_are_stored_in_31_kilobytes() {
        let full = history((0..20 * DAY).map(|minute| (minute, minute as f64)));
        assert_eq!(full.minutes().next().unwrap().0, 4 * DAY);
        assert!(full.to_string().len() < 31_000);
        assert_eq!(full.to_string().parse(), Ok(full));
    }

    #[test]
    fn the_stored_form_stays_the_same_and_any_other_is_refused() {
        let stored = history([(DAY, 1.0), (DAY + 1, 0.0), (DAY + 2, 1024.0)]).to_string();
        assert_eq!(stored, format!("v1:AQAAAO7/EgGy{}", "A".repeat(1916)));
        for bad in [&stored[..99], &stored.replace("v1", "v2"), &stored.replace("O7/", "P9/"), "v1:?", ""] {
            assert!(bad.parse::<ArrivalHistory>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_day_keeps_only_the_hours_that_it_needs_in_whatever_order_they_came() {
        let minutes = [(700, 8.0), (185, 0.0), (719, 64.0)];
        let (forwards, backwards) = (history(minutes), history(minutes.into_iter().rev()));
        assert_eq!(forwards.minutes().collect::<Vec<_>>(), [(185, 0.0), (700, 8.0), (719, 64.0)]);
        assert_eq!((forwards.days[0].codes.len(), forwards.get(179), forwards.get(720)), (9 * 60, None, None));
        assert_eq!(forwards, backwards);
    }

    #[test]
    fn a_merge_keeps_what_only_one_side_knows() {
        let mut merged = history([(0, 8.0), (1, 8.0), (2, 8.0)]);
        merged.merge(&history([(2, 64.0), (DAY, 2.0)]));
        merged.forget_before(1);
        assert_eq!(merged.minutes().collect::<Vec<_>>(), [(1, 8.0), (2, 64.0), (DAY, 2.0)]);
    }
}
