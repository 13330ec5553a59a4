//! `explain --at` and `--since`: a past count and its cause, from the status's history or from a recording.

use anyhow::{Context, Result, bail, ensure};
use forewarm_api::{History, MergedScales, PastProblem, PastScale, Status};
use forewarm_decide::Decision;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Serialize;

use super::Arguments;
use crate::cli::cluster::{TIMEOUT, run_with_timeout};
use crate::cli::layout::{between, heading, section};
use crate::cli::policies;
use crate::cli::times::{self, local};

/// The operator decides every 10 s, so an older decision in a recording is not about the time that was asked for.
const OLDEST_DECISION: SignedDuration = SignedDuration::from_mins(2);

/// This is also the format of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Past {
    policy: String,
    time: Timestamp,
    /// Absent where the history has merged the changes of that time. `merged` then has the range.
    #[serde(skip_serializing_if = "Option::is_none")]
    replicas: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged: Option<MergedScales>,
    /// The last change up to that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<PastScale>,
    /// What the policy decided at that time. Only a recording tells that.
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<PastDecision>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<PastScale>,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    /// The changes from `since` on.
    scales: Vec<PastScale>,
    /// The problems at that time, or at any time from `since` on.
    problems: Vec<PastProblem>,
    known_since: Timestamp,
    #[serde(skip)]
    is_recorded: bool,
    #[serde(skip)]
    zone: TimeZone,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct PastDecision {
    time: Timestamp,
    desired_replicas: i32,
    reason: String,
    message: String,
}

/// All that is known of one policy's past.
struct Known {
    policy: String,
    zone: TimeZone,
    history: History,
    decisions: Vec<PastDecision>,
    /// The present, or the end of the recording.
    until: Timestamp,
}

pub fn find(arguments: &Arguments) -> Result<Past> {
    let is_recorded = arguments.recording.is_given();
    let Known { policy, zone, history, decisions, until } =
        if is_recorded { from_recording(arguments)? } else { from_status(arguments)? };
    let time = arguments.at.map_or(Ok(until), |at| at.resolve(&zone, until))?;
    let known_since = history.scales.first().map(PastScale::begins).or(history.problems.first().map(|it| it.since));
    let known_since = known_since.with_context(|| {
        format!("{policy} has no history yet; if the operator is running, check the CRD with `forewarm doctor`")
    })?;
    let [asked, first, last] = [time, known_since, until].map(|time| local(time, &zone));
    match (time.as_second() > until.as_second(), time < known_since, is_recorded) {
        (true, _, false) => {
            bail!("{asked} is in the future; `forewarm validate --at` shows the windows of such a time")
        }
        (_, true, false) => bail!("the history of {policy} begins at {first}, after {asked}; give --recording"),
        (true, ..) | (_, true, _) => bail!("the recording of {policy} runs from {first} to {last}, and lacks {asked}"),
        _ => {}
    }

    let since = arguments.since.map(|period| time.checked_sub(period)).transpose()?;
    let (before, after) = history.scales.split_at(history.scales.partition_point(|scale| scale.time <= time));
    let merged = after.first().and_then(|next| next.earlier).filter(|merged| merged.since <= time);
    let from = since.unwrap_or(time);
    let lasted = |problem: &&PastProblem| problem.since <= time && problem.until.is_none_or(|until| until > from);
    let decision = decisions.into_iter().rfind(|decision| decision.time.as_second() <= time.as_second());
    Ok(Past {
        replicas: before.last().map(|scale| scale.to).filter(|_| merged.is_none()),
        cause: before.last().filter(|_| merged.is_none()).cloned(),
        decision: decision.filter(|decision| time.duration_since(decision.time) <= OLDEST_DECISION),
        next: after.first().cloned(),
        scales: before.iter().filter(|scale| since.is_some_and(|since| scale.time >= since)).cloned().collect(),
        problems: history.problems.iter().filter(lasted).cloned().collect(),
        policy,
        time,
        merged,
        since,
        known_since,
        is_recorded,
        zone,
    })
}

fn from_status(arguments: &Arguments) -> Result<Known> {
    let object: DynamicObject = run_with_timeout(TIMEOUT, async {
        policies::get(&arguments.cluster.connect().await?, &arguments.policy).await
    })?;
    Ok(Known {
        policy: format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any()),
        zone: times::zone(object.data["spec"]["timeZone"].as_str().unwrap_or_default()).unwrap_or(TimeZone::UTC),
        history: Status::from_stored(object.data["status"].clone()).history,
        decisions: Vec::new(),
        until: Timestamp::now(),
    })
}

fn from_recording(arguments: &Arguments) -> Result<Known> {
    let (mut known, mut last) = (None::<Known>, None::<Decision>);
    arguments.recording.replay(&arguments.cluster, Some(&arguments.policy), |step| {
        let (time, replicas, decision) = (step.decision.time, step.replicas, step.decision);
        let known = known.get_or_insert_with(|| Known {
            policy: step.name.to_owned(),
            zone: times::zone(&step.policy.spec.time_zone).unwrap_or(TimeZone::UTC),
            history: History::default(),
            decisions: Vec::new(),
            until: time,
        });
        ensure!(known.policy == step.name, "both {} and {} were recorded; choose one with -n", known.policy, step.name);
        // A change is put down to a decision only if the recording shows that the target took its count.
        let has_changed = known.history.scales.last().is_some_and(|scale| scale.to != replicas);
        match last.take().filter(|last| has_changed && last.steering && last.desired_replicas == replicas) {
            Some(last) => known.history.add_scale(last.time, replicas, &last.reason.to_string(), &last.message),
            None => known.history.see_count(time, replicas, &decision.message),
        }
        known.history.see_conditions(time, &decision.conditions);
        let (desired_replicas, reason) = (decision.desired_replicas, decision.reason.to_string());
        known.decisions.push(PastDecision { time, desired_replicas, reason, message: decision.message.clone() });
        (known.until, last) = (known.until.max(time), Some(decision));
        Ok(())
    })?;
    known.context("the recording is empty")
}

pub fn render(past: &Past) -> String {
    let local = |time| local(time, &past.zone);
    let count = match (past.replicas, past.merged) {
        (Some(1), _) => "1 replica".to_owned(),
        (Some(replicas), _) => format!("{replicas} replicas"),
        (_, Some(merged)) if merged.lowest == merged.highest => format!("{} replicas", merged.lowest),
        (_, Some(merged)) => format!("{} to {} replicas", merged.lowest, merged.highest),
        _ => "an unknown count".to_owned(),
    };
    let scale = |scale: &PastScale| {
        let from = scale.from.map(|from| format!("{from} to ")).unwrap_or_default();
        format!("{}, {from}{}, {}: {}", local(scale.time), scale.to, scale.reason, scale.message)
    };
    let merged = |MergedScales { since, changes, lowest, highest }: MergedScales| {
        format!(
            "{}, {lowest} to {highest}: smaller changes, {changes} in all. Only a recording has their causes.",
            local(since)
        )
    };
    let problem = |problem: &PastProblem| {
        let lasted =
            problem.until.map_or("not over".to_owned(), |until| format!("for {}", between(problem.since, until)));
        let (condition, reason) = (problem.condition, &problem.reason);
        format!("{}, {lasted}, {reason} in {condition:?}: {}", local(problem.since), problem.message)
    };
    let decision = match &past.decision {
        Some(decision) => Some(format!("{}, {}: {}", decision.desired_replicas, decision.reason, decision.message)),
        None => past.is_recorded.then(|| "The recording has a gap at that time.".to_owned()),
    };
    let mut changes = Vec::new();
    if let Some(since) = past.since {
        changes.extend(
            (since < past.known_since).then(|| format!("Nothing is known before {}.", local(past.known_since))),
        );
        changes.extend(past.scales.iter().flat_map(|each| each.earlier.map(merged).into_iter().chain([scale(each)])));
        changes.extend(past.scales.is_empty().then(|| format!("None since {}", local(since))));
    }
    let none = past.problems.is_empty().then(|| "None on record".to_owned());
    [
        heading(&format!("{} had {count} at {}", past.policy, local(past.time))),
        section("Why", past.cause.as_ref().map(scale).or(past.merged.map(merged)).filter(|_| past.scales.is_empty())),
        section("Decision", decision),
        section("Changes", changes),
        section("Problems", past.problems.iter().map(problem).chain(none)),
        section("Next", past.next.iter().map(scale)),
    ]
    .concat()
}
