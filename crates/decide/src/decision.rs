//! What was decided, and why. This is the line format that `replay` prints.

use std::time::Duration;

use forewarm_api::{Condition, LeadStatus, PodCounts, SignalStatus, WarmupStatus, WindowStatus, ZeroedBy};
use jiff::Timestamp;
use serde::Serialize;

use super::waits::QueueWait;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub time: Timestamp,
    pub desired_replicas: i32,
    pub reason: Reason,
    pub message: String,
    pub signals: Vec<SignalStatus>,
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub open_windows: Vec<WindowStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_window: Option<WindowStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zeroed_by: Option<ZeroedBy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warmup: Option<WarmupStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead: Option<LeadStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lead_warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<PodCounts>,
    /// The floor and the ceiling in force.
    #[serde(skip)]
    pub bounds: (i32, i32),
    /// Whether the count is to be written, or only reported.
    #[serde(skip)]
    pub steering: bool,
    /// One for each queue with `maxAge`.
    #[serde(skip)]
    pub waits: Vec<QueueWait>,
    /// When a window next changes the bounds, or the pin expires.
    #[serde(skip)]
    pub next_edge: Option<Timestamp>,
    /// Whether gates' readings were used, which change within seconds.
    #[serde(skip)]
    pub is_live: bool,
}

impl Decision {
    /// The usual time between decisions. A jump of the clock is noticed at the next one.
    pub const TICK: Duration = Duration::from_secs(10);
    /// Gates are read every 3 s, so what one measures is acted on within 10.
    const LIVE_TICK: Duration = Duration::from_secs(5);
    /// The time between decisions while nothing is under way, and a poll would tell of any change before then.
    const TICK_AT_REST: Duration = Duration::from_secs(20);

    /// How long the next decision can wait.
    pub fn lasts(&self, now: Timestamp) -> Duration {
        self.until_edge(if self.is_live { Self::LIVE_TICK } else { Self::TICK }, now)
    }

    /// The same for a caller that polls CPU at this interval, and decides again whenever a reading has moved.
    pub fn lasts_with_polls(&self, interval: Option<Duration>, now: Timestamp) -> Duration {
        let can_wait = interval.is_some_and(|interval| interval < Self::TICK_AT_REST) && self.is_at_rest();
        if can_wait { self.until_edge(Self::TICK_AT_REST, now) } else { self.lasts(now) }
    }

    fn until_edge(&self, tick: Duration, now: Timestamp) -> Duration {
        self.next_edge.map_or(tick, |edge| tick.min(edge.duration_since(now).try_into().unwrap_or_default()))
    }

    /// Whether all pods serve, all is well, and no timer is about to change the count.
    fn is_at_rest(&self) -> bool {
        use Reason::{SignalUnknown, Stabilizing, StepLimit, WorkInProgress};
        let mut spikes = self.signals.iter().filter_map(|signal| signal.forecast.as_ref()?.next_spike);
        let is_far = |lead_at: Timestamp| lead_at.duration_since(self.time).try_into().ok() > Some(Self::TICK_AT_REST);
        self.pods == Some(PodCounts { serving: self.desired_replicas, ..PodCounts::default() })
            && !self.is_live
            && !matches!(self.reason, SignalUnknown | Stabilizing | StepLimit | WorkInProgress)
            && !self.conditions.iter().any(Condition::is_problem)
            && spikes.all(|spike| is_far(spike.lead_at))
    }
}

/// These names are public: they appear in the status, in `replay` and as a metric label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Reason {
    Cpu,
    Memory,
    Backlog,
    MaxAge,
    SignalUnknown,
    Stabilizing,
    WorkInProgress,
    StepLimit,
    Restored,
    MinReplicas,
    MaxReplicas,
    WindowLead,
    WindowFloor,
    WindowCeiling,
    Fallback,
    Pinned,
    InvalidPin,
    InvalidSpec,
    ZeroedByOther,
    HandOver,
    Forecast,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

/// A count with its cause. Each step of the decision passes one on, or replaces it.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub replicas: i32,
    pub reason: Reason,
    pub message: String,
}

impl Choice {
    pub fn new(replicas: i32, reason: Reason, message: impl Into<String>) -> Self {
        Self { replicas, reason, message: message.into() }
    }
}
