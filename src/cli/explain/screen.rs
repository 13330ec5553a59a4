//! Renders the explanation as one screen of labelled paragraphs. All text goes through `heading` or `section`, which
//! sanitize it.

use forewarm_api::{ConditionReason, ConditionType, Status};
use jiff::Timestamp;

use super::explanation::{Explanation, Signal, SkippedOpening, WindowOpening};
use super::forecast::forecast;
use super::problems::Problem;
use crate::cli::layout::{TEXT_WIDTH, between, format_duration, heading, section};

const MAX_CHANGES: usize = 4;
const MAX_WINDOWS: usize = 4;

pub fn render(explanation: &Explanation) -> String {
    let (status, now) = (&explanation.status, explanation.time);
    let (limits, problems): (Vec<_>, Vec<_>) =
        explanation.problems.iter().partition(|problem| problem.condition == Some(ConditionType::ScalingLimited));
    let bounds = status.bounds.map(|bounds| format!("{} to {} replicas", bounds.min_replicas, bounds.max_replicas));
    let why = (!status.reason.is_empty()).then(|| format!("{}: {}", status.reason, status.message));
    let warned = status.conditions.iter().filter(|it| it.reason == ConditionReason::AvailableWithWarnings);
    [
        heading(&format!("{}/{}: {} {}", explanation.namespace, explanation.name, explanation.target, count(status))),
        section("Why", why),
        section("Signals", explanation.signals.iter().map(|each| signal(each, now))),
        section("Forecast", explanation.signals.iter().filter_map(|signal| forecast(&signal.status, now))),
        section("Limits", bounds.into_iter().chain(limits.iter().map(|limit| problem(limit, now)))),
        section("Pods", pods(status)),
        section(
            "Problems",
            problems.iter().map(|each| problem(each, now)).chain(problems.is_empty().then(|| "None".into())),
        ),
        section("Warnings", warned.map(|condition| condition.message.clone())),
        section("Changes", changes(explanation)),
        section("Windows", abbreviate(MAX_WINDOWS, explanation.windows.iter().map(|each| window(each, now)))),
        section("Holidays", abbreviate(MAX_WINDOWS, explanation.skipped_openings.iter().map(skipped))),
    ]
    .concat()
}

fn count(status: &Status) -> String {
    let replicas = |count: i32| format!("has {count} {}", if count == 1 { "replica" } else { "replicas" });
    match (status.current_replicas, status.desired_replicas) {
        (Some(current), Some(desired)) if current != desired => {
            format!("{}; the policy wants {desired}", replicas(current))
        }
        (Some(current), _) => replicas(current),
        (None, _) => "is not being scaled".to_owned(),
    }
}

fn signal(signal: &Signal, now: Timestamp) -> String {
    let status = &signal.status;
    let recommendation = match (status.replicas, status.unknown_since) {
        (Some(replicas), _) => format!("asks for {replicas}"),
        (None, Some(since)) => format!("has been unknown for {}", between(since, now)),
        (None, None) => "is unknown".to_owned(),
    };
    let age =
        signal.sample_age_seconds.map(|age| format!(", sampled {} ago", format_duration(age))).unwrap_or_default();
    let goal = signal.max_age_seconds.map(|goal| format!(" (maxAge {goal}s)")).unwrap_or_default();
    let readings = joined([
        status.value.filter(|_| signal.is_queue).map(|backlog| format!("backlog {backlog}")),
        status.oldest_age_seconds.map(|oldest| format!("oldest {oldest}s{goal}")),
        status.in_per_second.map(|rate| format!("{rate}/s in")),
        status.out_per_second.map(|rate| format!("{rate}/s out")),
    ]);
    let parts: Vec<_> = readings.into_iter().chain([status.message.clone()]).collect();
    format!("{} {recommendation}{age}: {}", status.name, parts.join("; "))
}

fn pods(status: &Status) -> Option<String> {
    let some = |count: i32, state: &str| (count > 0).then(|| format!("{count} {state}"));
    let pods = status.pods?;
    let timed_out = status.warmup.and_then(|warmup| some(warmup.timed_out_pods, "of these still cold at gate.timeout"));
    let counts = [pods.serving, pods.warming, pods.unready, pods.not_running];
    let missing = status.current_replicas.map(|replicas| counts.into_iter().fold(replicas, i32::saturating_sub));
    joined([
        Some(format!("{} serving", pods.serving)),
        some(pods.warming, "warming"),
        some(pods.unready, "unready"),
        timed_out,
        some(pods.not_running, "not running"),
        missing.and_then(|count| some(count, "missing")),
        status.protected_pods.map(|count| format!("{count} protected from node scale-down")),
    ])
}

fn problem(problem: &Problem, now: Timestamp) -> String {
    let lasted = problem.since.map(|since| format!(" for {}", between(since, now))).unwrap_or_default();
    format!("{}{lasted}: {}", problem.reason, problem.message)
}

fn changes(explanation: &Explanation) -> Vec<String> {
    let lines = explanation.changes.iter().map(|change| {
        // The target's name is dropped, because the heading already has it.
        let what = match change.message.strip_prefix(&format!("Scaled {} from ", explanation.target)) {
            Some(rest) => rest.to_owned(),
            None => format!("{}: {}", change.reason, change.message),
        };
        truncate(&format!("{} ago: {what}", between(change.time, explanation.time)), TEXT_WIDTH)
    });
    let last_scale = explanation
        .status
        .last_scale_time
        .map(|at| format!("; the last scale was {} ago", between(at, explanation.time)));
    match &explanation.changes_error {
        Some(error) => vec![format!("Cannot list Events: {error}{}", last_scale.unwrap_or_default())],
        None if explanation.changes.is_empty() => vec![format!("No recent Events{}", last_scale.unwrap_or_default())],
        None => abbreviate(MAX_CHANGES, lines).collect(),
    }
}

fn window(opening: &WindowOpening, now: Timestamp) -> String {
    let WindowOpening { times, effect, outranked_by, local_edge } = opening;
    let when = if times.opens_at <= now {
        format!("is open for another {}, until {local_edge}", between(now, times.closes_at))
    } else {
        let lead = match times.lead_at {
            at if at <= now => ", and is in its lead".to_owned(),
            at if at < times.opens_at => format!(", after a lead of {}", between(at, times.opens_at)),
            _ => String::new(),
        };
        format!("opens in {}, {local_edge}{lead}", between(now, times.opens_at))
    };
    let effect = outranked_by.as_ref().map_or(effect.clone(), |other| format!("ignored while {other} is open"));
    format!("{} {when}: {effect}", times.name)
}

fn skipped(opening: &SkippedOpening) -> String {
    format!("{} is skipped on {}", opening.name, opening.local)
}

fn joined(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    parts.into_iter().flatten().reduce(|text, part| format!("{text}, {part}"))
}

fn truncate(text: &str, max_chars: usize) -> String {
    if text.chars().count() <= max_chars {
        text.to_owned()
    } else {
        text.chars().take(max_chars - 1).chain(['…']).collect()
    }
}

/// Keeps the first `max` lines, and adds one that says how many were left out.
fn abbreviate(max: usize, all: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let rest = (all.len() > max).then(|| format!("and {} more, which -o json gives", all.len() - max));
    all.take(max).chain(rest)
}
