//! A subscription's StreamingPull calls, and how they get a higher limit.
//!
//! A stream's limit is fixed by its first request, so a change needs a new stream, and a message in transit when the
//! old one is cut would wait out its deadline. So the gate cuts only a stream that Pub/Sub has filled, and delays
//! acknowledgements meanwhile to keep it full. A limit that does not bind does no harm, and waits until it does.

use std::collections::BTreeMap;

use super::ramp::binds;
use crate::clock::Seconds;
use crate::meter::{Held, StreamId};

/// A stream that has delivered its whole limit has no more on the way, unless Pub/Sub keeps limits very loosely.
const QUIET_WHEN_FULL: Seconds = 0.03;
/// Where messages of earlier streams make up the limit, only silence shows that Pub/Sub counts them too.
const QUIET_WHEN_PERHAPS_FULL: Seconds = 0.5;
const LONGEST_ACK_DELAY: Seconds = 1.0;
const RETRY_AFTER: Seconds = 3.0;
const LONGEST_REOPENING: Seconds = 2.0;
/// After this long with no traffic, a delivery at the very moment of the cut is too unlikely to wait for.
const IDLE: Seconds = 30.0;

pub const UNLIMITED: u64 = u64::MAX;

#[derive(Default)]
pub struct Streams {
    open: BTreeMap<StreamId, Stream>,
    /// How many there were at the last cut, so that the first to come back does not get the whole limit.
    expected: usize,
    change: Change,
}

struct Stream {
    own_limit: u64,
    /// What Pub/Sub was asked for. 0 while the stream is held, and has no upstream.
    granted: u64,
    is_cut: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Change {
    #[default]
    None,
    Postponed {
        until: Seconds,
    },
    Filling {
        since: Seconds,
    },
    Cutting {
        since: Seconds,
    },
    Reopening {
        since: Seconds,
    },
}

/// What the pod holds, and how long ago a delivery, or an acknowledgement that may cause one, last passed.
pub struct Traffic<'a> {
    pub held: &'a Held,
    pub peak_outstanding: u64,
    pub quiet_for: Seconds,
}

impl Streams {
    /// Returns the stream's share of `limit`, which is 0 while the pod is held.
    pub fn open(&mut self, id: StreamId, own_limit: u64, limit: u64) -> u64 {
        let granted = share(limit, self.expected.max(self.open.len() + 1)).min(own_limit);
        self.open.insert(id, Stream { own_limit, granted, is_cut: false });
        granted
    }

    pub fn close(&mut self, id: StreamId) {
        self.open.remove(&id);
    }

    pub fn is_cut(&self, id: StreamId) -> bool {
        self.open.get(&id).is_none_or(|stream| stream.is_cut)
    }

    pub fn own_limit(&self) -> Option<u64> {
        self.open.values().map(|stream| stream.own_limit).reduce(u64::saturating_add)
    }

    pub fn delays_acks(&self, now: Seconds) -> bool {
        matches!(self.change, Change::Filling { since } | Change::Cutting { since } if now - since < LONGEST_ACK_DELAY)
    }

    pub fn is_changing(&self) -> bool {
        !matches!(self.change, Change::None | Change::Postponed { .. })
    }

    pub fn lag_behind(&self, limit: u64) -> bool {
        let share = share(limit, self.open.len());
        self.open.values().any(|stream| stream.granted < share.min(stream.own_limit))
    }

    pub fn tick(&mut self, limit: u64, traffic: &Traffic, now: Seconds) {
        let granted = self.open.values().map(|stream| stream.granted).fold(0, u64::saturating_add);
        self.change = match self.change {
            Change::None if !self.lag_behind(limit) => Change::None,
            Change::None if granted == 0 || traffic.quiet_for >= IDLE => self.cut(limit, now),
            Change::None if binds(traffic.peak_outstanding, granted) => Change::Filling { since: now },
            Change::Filling { .. } if traffic.quiet_for >= self.quiet_needed(traffic.held, granted) => {
                self.cut(limit, now)
            }
            Change::Filling { since } if now - since >= LONGEST_ACK_DELAY => {
                Change::Postponed { until: now + RETRY_AFTER }
            }
            Change::Postponed { until } if now >= until => Change::None,
            Change::Cutting { .. } if self.open.values().all(|stream| !stream.is_cut) => {
                Change::Reopening { since: now }
            }
            Change::Reopening { since } if self.open.len() >= self.expected || now - since >= LONGEST_REOPENING => {
                Change::None
            }
            unchanged => unchanged,
        };
    }

    fn quiet_needed(&self, held: &Held, granted: u64) -> Seconds {
        if self.open.iter().all(|(id, stream)| held.count_from(*id) >= stream.granted) {
            QUIET_WHEN_FULL
        } else if held.count() >= granted {
            QUIET_WHEN_PERHAPS_FULL
        } else {
            // Pub/Sub may take a stream for full sooner than the gate does.
            LONGEST_ACK_DELAY
        }
    }

    fn cut(&mut self, limit: u64, now: Seconds) -> Change {
        self.expected = self.open.len();
        for stream in self.open.values_mut() {
            stream.is_cut = stream.granted < share(limit, self.expected).min(stream.own_limit);
        }
        Change::Cutting { since: now }
    }
}

fn share(limit: u64, streams: usize) -> u64 {
    if limit == UNLIMITED { limit } else { limit.div_ceil(streams.max(1) as u64) }
}
