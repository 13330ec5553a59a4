//! How much one status differs from the one before it, which settles how soon it is written.

use forewarm_api::ConditionType::{ScalingEffective, ScalingLimited, WithinMaxAge};
use forewarm_api::{Condition, GateHint, SignalStatus, Status};

/// The order is from least to most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    None,
    /// Only readings differ, with the messages that quote them.
    Readings,
    /// Something else differs that nobody waits for, such as the reason.
    Details,
    /// A count differs, or a condition's status or reason, or something that a restart must not forget.
    Important,
    /// The status is about another generation of the spec.
    Generation,
}

impl Change {
    pub fn between(a: &Status, b: &Status) -> Self {
        if a == b {
            Self::None
        } else if a.observed_generation != b.observed_generation {
            Self::Generation
        } else if differs_importantly(a, b) {
            Self::Important
        } else if differs_in_details(a, b) {
            Self::Details
        } else {
            Self::Readings
        }
    }
}

fn differs_importantly(a: &Status, b: &Status) -> bool {
    let counts = |status: &Status| (status.current_replicas, status.desired_replicas, status.zeroed_by);
    counts(a) != counts(b)
        || differ(&a.conditions, &b.conditions, |condition| (condition.kind, condition.status, &condition.reason))
        || differ(&a.signals, &b.signals, |signal| (signal.unknown_since, &signal.seen_source))
}

fn differs_in_details(a: &Status, b: &Status) -> bool {
    details(a) != details(b)
        || differ(&a.conditions, &b.conditions, condition_details)
        || differ(&a.signals, &b.signals, signal_details)
        || differ(&a.gate_hints, &b.gate_hints, |hint| GateHint { depth: 0, handling_seconds: 0, ..hint.clone() })
}

fn differ<'a, Item, Part: PartialEq>(a: &'a [Item], b: &'a [Item], part: impl Fn(&'a Item) -> Part) -> bool {
    a.iter().map(&part).ne(b.iter().map(&part))
}

/// It names every field, so that a new one cannot be overlooked.
fn details(status: &Status) -> impl PartialEq {
    let Status {
        observed_generation: _,
        current_replicas: _,
        desired_replicas: _,
        zeroed_by: _,
        message: _,
        signals: _,
        conditions: _,
        gate_hints: _,
        bounds,
        pods,
        protected_pods,
        reason,
        last_scale_time,
        managed_by,
        contender,
        open_windows,
        next_window,
        warmup,
        rollout_warnings,
        lead,
        lead_warnings,
        history,
    } = status;
    (
        (bounds, pods, protected_pods, reason, last_scale_time, managed_by, contender),
        (open_windows, next_window, warmup, rollout_warnings, lead, lead_warnings, history),
    )
}

fn condition_details(condition: &Condition) -> impl PartialEq {
    let quotes_readings = [ScalingLimited, ScalingEffective, WithinMaxAge].contains(&condition.kind);
    (condition.last_transition_time, (!quotes_readings).then_some(&condition.message))
}

fn signal_details(signal: &SignalStatus) -> impl PartialEq {
    (&signal.name, signal.replicas, signal.forecast.as_deref().map(|forecast| forecast.clone().outline()))
}

#[cfg(test)]
mod tests {
    use forewarm_api::ConditionReason::{AgeUnknown, OnTime};
    use forewarm_api::ConditionStatus::True;

    use super::*;

    #[test]
    fn a_change_is_as_urgent_as_its_most_urgent_part() {
        let conditions = vec![Condition::new(WithinMaxAge, True, OnTime, "It waits 1s.")];
        let before = Status { conditions, signals: vec![SignalStatus::default()], ..Status::default() };
        let mut after = before.clone();
        let mut change = |edit: fn(&mut Status)| {
            edit(&mut after);
            Change::between(&before, &after)
        };
        assert_eq!(change(|_| ()), Change::None);
        assert_eq!(change(|status| status.signals[0].value = Some(7.0)), Change::Readings);
        assert_eq!(change(|status| status.conditions[0].message = "It waits 2s.".into()), Change::Readings);
        assert_eq!(change(|status| status.signals[0].replicas = Some(2)), Change::Details);
        assert_eq!(change(|status| status.conditions[0].reason = AgeUnknown), Change::Important);
        assert_eq!(change(|status| status.observed_generation = Some(2)), Change::Generation);
    }
}
