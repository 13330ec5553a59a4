//! Composes a policy's status.

use forewarm_api::ConditionReason::{AgeUnknown, InvalidSpec, Valid};
use forewarm_api::ConditionStatus::{False, True, Unknown};
use forewarm_api::ConditionType::{Ready, ScalingActive, WithinMaxAge};
use forewarm_api::{BoundsStatus, Condition, Policy, SignalStatus, Status};
use forewarm_decide::Decision;
use jiff::{SignedDuration, Timestamp};

use crate::error::ReconcileError;

/// While reconciles fail, the last known waits stand for this long, so that one failure changes no condition.
const WAIT_STANDS: SignedDuration = SignedDuration::from_mins(1);

fn this_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

/// The status after a decision. With `None` for the warnings, the earlier ones stay.
pub fn decided(
    before: &Status,
    policy: &Policy,
    replicas: i32,
    decision: &Decision,
    rollout_warnings: Option<Vec<String>>,
) -> Status {
    let warnings: String = policy.warnings.iter().map(|warning| format!(" Warning: {warning}.")).collect();
    let mut signals = decision.signals.clone();
    let ready = match &policy.problems {
        None => Condition::new(Ready, True, Valid, format!("The spec is valid and the target exists.{warnings}")),
        Some(problems) => {
            // A queue that was left out as invalid must not lose what was learned about it.
            let is_left_out = |signal: &SignalStatus| decision.signals.iter().all(|other| other.name != signal.name);
            signals.extend(remembered(before).signals.into_iter().filter(is_left_out));
            Condition::new(Ready, False, InvalidSpec, problems.while_stored())
        }
    };
    let mut history = before.history.clone();
    history.see_count(decision.time, replicas, &decision.message);
    Status {
        observed_generation: None,
        current_replicas: Some(replicas),
        desired_replicas: Some(decision.desired_replicas),
        bounds: Some(BoundsStatus { min_replicas: decision.bounds.0, max_replicas: decision.bounds.1 }),
        pods: decision.pods,
        protected_pods: None,
        reason: decision.reason.to_string(),
        message: decision.message.clone(),
        last_scale_time: before.last_scale_time,
        zeroed_by: decision.zeroed_by,
        managed_by: None,
        contender: None,
        signals,
        open_windows: decision.open_windows.clone(),
        next_window: decision.next_window.clone(),
        warmup: decision.warmup,
        gate_hints: Vec::new(),
        rollout_warnings: rollout_warnings.unwrap_or_else(|| before.rollout_warnings.clone()),
        lead: decision.lead.clone(),
        lead_warnings: decision.lead_warnings.clone(),
        conditions: [ready].into_iter().chain(decision.conditions.iter().cloned()).collect(),
        history,
    }
}

pub fn scaled(status: &mut Status, decision: &Decision) {
    let (replicas, now) = (decision.desired_replicas, this_second());
    (status.current_replicas, status.last_scale_time) = (Some(replicas), Some(now));
    status.history.add_scale(now, replicas, &decision.reason.to_string(), &decision.message);
}

/// The status after a reconcile that failed.
pub fn failed(before: &Status, error: &ReconcileError) -> Status {
    let (reason, message) = (&error.reason, format!("{}.", error.message));
    let (ready, kept) = match before.condition(Ready) {
        _ if error.is_permanent => (Condition::new(Ready, False, reason.clone(), &message), remembered(before)),
        Some(ready) if ready.status == True => (ready.clone(), before.clone()),
        _ => (Condition::new(Ready, True, Valid, "The spec is valid."), before.clone()),
    };
    let others = kept.conditions.iter().filter(|condition| ![Ready, ScalingActive].contains(&condition.kind)).cloned();
    let conditions =
        [ready, Condition::new(ScalingActive, False, reason.clone(), &message)].into_iter().chain(others).collect();
    let mut status = Status { reason: reason.to_string(), message, conditions, ..kept };
    let failing_since = before.condition(ScalingActive).filter(|active| active.reason == *reason);
    if failing_since
        .and_then(|active| active.last_transition_time)
        .is_some_and(|since| this_second().duration_since(since) > WAIT_STANDS)
    {
        forget_waits(&mut status);
    }
    status
}

/// A policy that cannot decide must not go on saying that its queues are on time.
fn forget_waits(status: &mut Status) {
    status.signals.iter_mut().for_each(|signal| signal.wait_seconds = None);
    if let Some(within) = status.conditions.iter_mut().find(|condition| condition.kind == WithinMaxAge) {
        let message = "The policy cannot decide, so its waits are not known. See ScalingActive.";
        *within = Condition::new(WithinMaxAge, Unknown, AgeUnknown, message);
    }
}

pub fn warn_of_restoring(status: &mut Status) {
    if let Some(active) = status.conditions.iter_mut().find(|condition| condition.kind == ScalingActive) {
        active.message += " Before you delete the ScaledObject, set its advanced.restoreToOriginalReplicaCount to false, \
                           or KEDA resets the count as it goes.";
    }
}

/// The parts of a status that must outlive a restart, however long the policy is broken.
fn remembered(before: &Status) -> Status {
    let has_memory = |signal: &&SignalStatus| signal.learned.is_some() || signal.seen_source.is_some();
    let learned = before.signals.iter().filter(has_memory).map(|signal| SignalStatus {
        name: signal.name.clone(),
        seen_source: signal.seen_source.clone(),
        learned: signal.learned.clone(),
        ..SignalStatus::default()
    });
    Status {
        last_scale_time: before.last_scale_time,
        zeroed_by: before.zeroed_by,
        lead: before.lead.clone(),
        gate_hints: before.gate_hints.clone(),
        signals: learned.collect(),
        history: before.history.clone(),
        ..Status::default()
    }
}

/// Adds what deploy tools read: the generation, and when each condition last changed. It also updates the history.
pub fn stamp(status: &mut Status, before: &Status, generation: Option<i64>) {
    status.observed_generation = generation;
    for condition in &mut status.conditions {
        // A new problem must not seem as old as the one that it follows. A queue stays late when the cause changes.
        let is_same = |earlier: &&Condition| {
            let goes_by_reason = condition.is_problem() && condition.kind != WithinMaxAge;
            earlier.status == condition.status && (earlier.reason == condition.reason || !goes_by_reason)
        };
        let unchanged = before.condition(condition.kind).filter(is_same);
        condition.last_transition_time =
            unchanged.and_then(|earlier| earlier.last_transition_time).or(Some(this_second()));
        condition.observed_generation = generation;
    }
    status.shorten_messages();
    // The status is kept until the next decision, and a list that has grown has room to spare.
    status.conditions.shrink_to_fit();
    status.history.scales.shrink_to_fit();
    status.history.see_conditions(this_second(), &status.conditions);
    status.history.trim(this_second());
}

#[cfg(test)]
mod tests {
    use forewarm_api::ConditionReason::{InvalidPin, OnTime, Pinned, TargetUnreadable};

    use super::*;

    #[test]
    fn a_lasting_failure_makes_the_waits_unknown_and_a_brief_one_does_not() {
        let error = ReconcileError::transient(TargetUnreadable, "the API server is down");
        let on_time = Status { conditions: vec![Condition::new(WithinMaxAge, True, OnTime, "")], ..Status::default() };
        for (seconds, expected) in [(5, True), (600, Unknown)] {
            let mut before = failed(&on_time, &error);
            before.conditions[1].last_transition_time = Some(this_second() - SignedDuration::from_secs(seconds));
            assert_eq!(failed(&before, &error).condition(WithinMaxAge).unwrap().status, expected);
        }
    }

    #[test]
    fn a_problem_is_dated_from_when_its_reason_began() {
        let status =
            |reason| Status { conditions: vec![Condition::new(ScalingActive, False, reason, "")], ..Status::default() };
        let mut before = status(Pinned);
        before.conditions[0].last_transition_time = Some(Timestamp::UNIX_EPOCH);
        for (reason, is_old) in [(Pinned, true), (InvalidPin, false)] {
            let mut after = status(reason);
            stamp(&mut after, &before, None);
            assert_eq!(after.conditions[0].last_transition_time == Some(Timestamp::UNIX_EPOCH), is_old);
        }
    }
}
