//! What overrules the signals and the bounds: a pin, a target that someone else scaled to 0, and an invalid spec.

use forewarm_api::{Pin, Policy, ZeroedBy};

use super::decision::{Choice, Reason};
use super::observation::Observation;

/// Who scaled the target to 0, if it is at 0.
pub fn zero_owner(
    policy: &Policy,
    observation: &Observation,
    known: Option<ZeroedBy>,
    first_seen_under_floor_of_zero: bool,
) -> Option<ZeroedBy> {
    match known {
        _ if observation.replicas > 0 => None,
        _ if policy.spec.min_replicas == 0 || observation.may_end_zero => Some(ZeroedBy::Forewarm),
        Some(owner) => Some(owner),
        None if first_seen_under_floor_of_zero => Some(ZeroedBy::Forewarm),
        None => Some(ZeroedBy::Other),
    }
}

/// An HPA leaves a target at 0 for ever. So a policy that scaled it to 0 starts one pod before it gives way.
pub fn hand_over(policy: &Policy, observation: &Observation, zeroed_by: Option<ZeroedBy>) -> Option<Choice> {
    let hpa = observation.other_autoscaler.as_ref().filter(|other| other.starts_with("HorizontalPodAutoscaler/"))?;
    let is_own_zero =
        observation.replicas == 0 && zeroed_by == Some(ZeroedBy::Forewarm) && policy.pin_at(observation.time).is_none();
    is_own_zero.then(|| Choice::new(1, Reason::HandOver, format!("One pod is started, because {hpa} would leave 0")))
}

pub fn pinned_count(pin: Option<&Pin>, seen: i32) -> Option<i32> {
    match pin? {
        Pin::Count(count) => Some(*count),
        Pin::Current => Some(seen),
        Pin::Unreadable(_) => None,
    }
}

pub fn apply(policy: &Policy, observation: &Observation, zero_owner: Option<ZeroedBy>, choice: Choice) -> Choice {
    let seen = observation.replicas;
    let until = policy.pin_expires.map(|expires| format!(" until {expires:.0}")).unwrap_or_default();
    match policy.pin_at(observation.time) {
        Some(Pin::Count(count)) => {
            Choice::new(*count, Reason::Pinned, format!("The count is pinned at {count}{until}"))
        }
        Some(Pin::Current) => {
            Choice::new(seen, Reason::Pinned, format!("The count is pinned where it is, at {seen}{until}"))
        }
        _ if zero_owner == Some(ZeroedBy::Other) => Choice::new(
            0,
            Reason::ZeroedByOther,
            "Someone else scaled the target to 0, so it stays there. Scale it to 1 or more to resume",
        ),
        Some(Pin::Unreadable(_)) if choice.replicas < seen => {
            Choice::new(seen, Reason::InvalidPin, format!("The pin cannot be read, so the count holds at {seen}"))
        }
        _ if policy.problems.is_some() && choice.replicas < seen => {
            Choice::new(seen, Reason::InvalidSpec, format!("Part of the spec is invalid, so the count holds at {seen}"))
        }
        _ => choice,
    }
}
