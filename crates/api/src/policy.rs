//! A policy that has also passed the checks that CEL cannot make. This is the form that the decision takes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::advice::advice;
use super::problem::{Problem, Problems, closest};
use super::queue::ONE_SOURCE;
use super::schedule::{Schedule, find_zone};
use super::schema::MAX_REPLICAS;
use super::spec::Spec;
use super::window::Window;

pub const PIN_ANNOTATION: &str = "forewarm.dev/pin";

#[derive(Clone, Debug)]
pub struct Policy {
    pub spec: Spec,
    /// The pin as it is written. It may have expired, so a decision goes by `pin_at`.
    pub pin: Option<Pin>,
    pub pin_expires: Option<Timestamp>,
    /// Settings that are allowed, but are probably mistakes.
    pub warnings: Vec<Problem>,
    /// What was wrong with a stored spec. If there is anything, `spec` holds only the parts that are valid.
    pub problems: Option<Problems>,
    schedules: Vec<Schedule>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pin {
    Count(i32),
    Current,
    /// A bad pin does not make the policy invalid, so that a typo made in an emergency does not stop all scaling.
    Unreadable(Problem),
}

impl Policy {
    pub fn new(spec: &Value, annotations: &BTreeMap<String, String>) -> Result<Self, Problems> {
        let spec: Spec = serde_path_to_error::deserialize(spec)
            .map_err(|error| Problem::new(format!("spec.{}", error.path()), error.inner().to_string()))?;
        let (mut problems, mut warnings, mut schedules) =
            (Vec::new(), advice(&spec), Vec::with_capacity(spec.windows.len()));
        let zone = find_zone(&spec.time_zone).unwrap_or_else(|problem| {
            problems.push(Problem::new("spec.timeZone", problem.message));
            TimeZone::UTC
        });
        for (index, window) in spec.windows.iter().enumerate() {
            let located =
                |found: Problem| Problem::new(format!("spec.windows[{index}].{}", found.field), found.message);
            let mut window_warnings = Vec::new();
            match Schedule::new(window, &zone, &mut window_warnings) {
                Ok(schedule) => schedules.push(schedule),
                Err(problem) => problems.push(located(problem)),
            }
            warnings.extend(window_warnings.into_iter().map(located));
        }
        for (index, queue) in spec.queues.iter().enumerate() {
            let field = format!("spec.queues[{index}]");
            let located = |found: Problem| Problem::new(format!("{field}.{}", found.field), found.message);
            match queue.source() {
                Some(source) => {
                    problems.extend(source.problem().map(located));
                    warnings.extend(source.warning().map(located));
                }
                None => problems.push(Problem::new(field, ONE_SOURCE)),
            }
        }
        problems.extend(spec.warmup.cpu_boost.and_then(|boost| boost.problem()));
        if !problems.is_empty() {
            return Err(Problems(problems));
        }
        warnings.extend(Pin::misspellings(annotations));
        let mut policy = Self { spec, pin: None, pin_expires: None, warnings, problems: None, schedules };
        policy.set_pin(annotations.get(PIN_ANNOTATION).map(String::as_str));
        Ok(policy)
    }

    /// Takes the value of the pin's annotation.
    pub fn set_pin(&mut self, text: Option<&str>) {
        let (pin, expires) = text.map(Pin::parse).unzip();
        (self.pin, self.pin_expires) = (pin, expires.flatten());
    }

    pub fn pin_at(&self, now: Timestamp) -> Option<&Pin> {
        self.pin.as_ref().filter(|_| self.pin_expires.is_none_or(|expires| now < expires))
    }

    /// Reads a policy that the API server has stored. A typo in one window must not stop the others, so invalid
    /// parts are left out. It fails only if the target, the bounds or the mode cannot be read.
    pub fn from_stored(spec: &Value, annotations: &BTreeMap<String, String>) -> Result<Self, Problems> {
        Self::new(spec, annotations).or_else(|problems| {
            let (mut rest, mut remaining) = (spec.clone(), problems.clone());
            while remaining.0.first().and_then(|problem| remove_part(&mut rest, &problem.field)).is_some() {
                match Self::new(&rest, annotations) {
                    Ok(policy) => return Ok(Self { problems: Some(problems), ..policy }),
                    Err(found) => remaining = found,
                }
            }
            Err(problems)
        })
    }

    pub fn windows(&self) -> impl Iterator<Item = (&Window, &Schedule)> {
        self.spec.windows.iter().zip(&self.schedules)
    }
}

/// Removes the part of the spec that holds `field`, such as the window of `spec.windows[2].start`.
/// Returns `None` for a part that no policy can do without.
fn remove_part(spec: &mut Value, field: &str) -> Option<()> {
    let (spec, mut path) = (spec.as_object_mut()?, field.strip_prefix("spec.")?.split(['.', '[', ']']));
    let (part, index) = (path.next()?, path.next().and_then(|index| index.parse::<usize>().ok()));
    match (part, index) {
        ("windows" | "queues", Some(index)) => {
            let items = spec.get_mut(part)?.as_array_mut()?;
            (index < items.len()).then(|| drop(items.remove(index)))
        }
        ("windows" | "queues" | "cpu" | "memory" | "warmup" | "fallback" | "behavior", _) => {
            spec.remove(part).map(drop)
        }
        ("timeZone", _) => {
            // In another zone, these windows would open at the wrong hours.
            if let Some(windows) = spec.get_mut("windows").and_then(Value::as_array_mut) {
                windows.retain(|window| window.get("start").is_none() || window.get("timeZone").is_some());
            }
            spec.remove(part).map(drop)
        }
        _ => None,
    }
}

impl Pin {
    /// Warns about annotations that look like a misspelled pin. The API server accepts any annotation without a word.
    pub fn misspellings(annotations: &BTreeMap<String, String>) -> impl Iterator<Item = Problem> {
        let is_near = |key: &&String| key.starts_with("forewarm.dev/") || closest(key, [PIN_ANNOTATION]).is_some();
        annotations.keys().filter(|key| *key != PIN_ANNOTATION).filter(is_near).map(|key| {
            let message = format!("Forewarm ignores this annotation; to pin the count, write {PIN_ANNOTATION}");
            Problem::new(format!("metadata.annotations[{key}]"), message)
        })
    }

    /// Reads `25`, `current`, or either with an expiry, as in `25 until 2027-02-11T09:00:00+09:00`.
    ///
    /// The expiry is part of the value. In an annotation of its own, it would outlive its pin and end the next one.
    pub fn parse(text: &str) -> (Self, Option<Timestamp>) {
        let unreadable = |cure: &str| {
            let field = format!("metadata.annotations[{PIN_ANNOTATION}]");
            (Self::Unreadable(Problem::new(field, format!("{text:?} is not a pin; {cure}"))), None)
        };
        let (count, until) = text.split_once(" until ").map_or((text, None), |(count, until)| (count, Some(until)));
        let Ok(expires) = until.map(|until| until.trim().parse()).transpose() else {
            return unreadable("write its end with an offset, such as 25 until 2027-02-11T09:00:00+09:00");
        };
        match count.trim().parse() {
            Ok(count @ 0..=MAX_REPLICAS) => (Self::Count(count), expires),
            _ if count.trim().eq_ignore_ascii_case("current") => (Self::Current, expires),
            _ => unreadable(&format!("write a count from 0 to {MAX_REPLICAS}, or current")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored(changes: Value) -> Result<Policy, Problems> {
        let mut spec = json!({
            "scaleTargetRef": {"name": "worker"},
            "maxReplicas": 9,
            "cpu": {"targetUtilization": 60},
            "windows": [
                {"name": "typo", "start": "0 25 * * *", "duration": "1h", "minReplicas": 2},
                {"name": "daily", "start": "0 8 * * *", "duration": "1h", "minReplicas": 2},
                {"name": "zone", "start": "0 8 * * *", "duration": "1h", "minReplicas": 2, "timeZone": "Tokio"},
                {"name": "once", "from": "2027-01-01T00:00:00Z", "duration": "1h", "minReplicas": 2},
            ],
        });
        json_patch::merge(&mut spec, &changes);
        Policy::from_stored(&spec, &BTreeMap::new())
    }

    #[test]
    fn a_stored_policy_keeps_the_parts_that_are_valid() {
        for (changes, windows, has_cpu) in [
            (json!({}), &["daily", "once"][..], true),
            (json!({"timeZone": "Mars/Olympus"}), &["once"], true),
            (json!({"cpu": {"targetUtilization": "most"}}), &["daily", "once"], false),
            (json!({"windows": {"a": 1}, "queues": [{"name": "no-source"}]}), &[], true),
        ] {
            let policy = stored(changes.clone()).unwrap();
            let names: Vec<_> = policy.windows().map(|(window, _)| window.name.as_str()).collect();
            assert_eq!((&names[..], policy.spec.cpu.is_some()), (windows, has_cpu), "{changes}");
            assert!(policy.problems.is_some() && policy.spec.queues.is_empty());
        }
    }

    #[test]
    fn the_target_the_bounds_and_the_mode_are_never_guessed() {
        for changes in [json!({"scaleTargetRef": 7}), json!({"minReplicas": "few"}), json!({"mode": "Careful"})] {
            assert!(stored(changes).is_err());
        }
    }
}
