//! `forewarm pin` and `forewarm unpin`. They only write the pin's annotation, and the operator does the rest.

use std::io::Write;

use anyhow::{Result, anyhow};
use forewarm_api::{ConditionReason, ConditionType, MAX_REPLICAS, PIN_ANNOTATION, Pin, Status};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::cluster::{ClusterFlags, TIMEOUT, cause, run_with_timeout};
use super::policies::{self, policy_name};
use super::terminal::{print_to_stderr, sanitize};
use super::times;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: UnpinArguments,

    /// The replicas to keep, or "current" to set the count yourself
    #[arg(value_name = "COUNT", value_parser = count, allow_negative_numbers = true)]
    count: String,

    /// End the pin after this long, such as 2h or 3d [default: it lasts until `forewarm unpin`]
    #[arg(long = "for", value_name = "DURATION", value_parser = times::period)]
    period: Option<SignedDuration>,
}

#[derive(clap::Args)]
pub struct UnpinArguments {
    /// The ScalingPolicy
    #[arg(value_name = "NAME", value_parser = policy_name)]
    policy: String,

    #[command(flatten)]
    cluster: ClusterFlags,
}

fn count(text: &str) -> Result<String, String> {
    match Pin::parse(text) {
        (Pin::Count(count), None) => Ok(count.to_string()),
        (Pin::Current, None) => Ok("current".to_owned()),
        _ => Err(format!("write a count from 0 to {MAX_REPLICAS}, or current")),
    }
}

pub fn pin(Arguments { target, count, period }: &Arguments) -> Result<()> {
    let expires = period.map(|period| Timestamp::from_second(Timestamp::now().as_second() + period.as_secs()));
    let expires = expires.transpose()?;
    let until = expires.map(|expires| format!(" until {expires}")).unwrap_or_default();
    let policy = annotate(target, Some(format!("{count}{until}")))?;

    let spec = &policy.data["spec"];
    let zone = times::zone(spec["timeZone"].as_str().unwrap_or_default()).unwrap_or(TimeZone::UTC);
    let end = expires.map_or("you unpin it".to_owned(), |expires| times::local(expires, &zone));
    let status = Status::from_stored(policy.data["status"].clone());
    match status.condition(ConditionType::ScalingActive) {
        None => warn("no operator has reported on this policy, so nothing may apply the pin; use kubectl scale"),
        Some(active) if active.is_problem() && !obeys_pins(&active.reason) => {
            warn(&format!("the pin has no effect for now. {}", active.message));
        }
        _ => {}
    }
    if let Some((_, most)) = count.parse::<i64>().ok().zip(spec["maxReplicas"].as_i64()).filter(|(a, b)| a > b) {
        warn(&format!("{count} is above the policy's maxReplicas of {most}, and the pin overrules that"));
    }
    let count = if count == "current" { "its current count" } else { count };
    say(&policy, &format!("is pinned at {count} until {end}"))
}

pub fn unpin(target: &UnpinArguments) -> Result<()> {
    let policy = annotate(target, None)?;
    let outcome = match policy.annotations().get(PIN_ANNOTATION).map(|text| Pin::parse(text).1) {
        None => "was not pinned",
        Some(Some(expires)) if expires <= Timestamp::now() => "was not pinned, and its expired pin is now removed",
        Some(_) => "is no longer pinned",
    };
    say(&policy, outcome)
}

/// Whether a policy sets a pinned count while ScalingActive is False for this reason.
fn obeys_pins(reason: &ConditionReason) -> bool {
    use ConditionReason::{InvalidPin, InvalidSpec, Pinned, ZeroedByOther};
    matches!(reason, Pinned | InvalidPin | InvalidSpec | ZeroedByOther)
}

/// Returns the policy as it was before.
fn annotate(target: &UnpinArguments, pin: Option<String>) -> Result<DynamicObject> {
    run_with_timeout(TIMEOUT, async {
        let client = target.cluster.connect().await?;
        let before: DynamicObject = policies::get(&client, &target.policy).await?;
        let api = Api::<DynamicObject>::default_namespaced_with(client, &policies::resource());
        let patch = Patch::Merge(json!({"metadata": {"annotations": {PIN_ANNOTATION: pin}}}));
        let as_command = PatchParams { field_manager: Some("forewarm-pin".to_owned()), ..PatchParams::default() };
        api.patch(&target.policy, &as_command, &patch).await.map_err(|error| match &error {
            kube::Error::Api(status) if status.code == 403 => {
                anyhow!("{}; ask for the right to patch policies, which the chart's edit role has", cause(&error))
            }
            _ => anyhow!("cannot change the pin: {}", cause(&error)),
        })?;
        Ok(before)
    })
}

fn warn(message: &str) {
    print_to_stderr(&format!("warning: {}", sanitize(message)));
}

fn say(policy: &DynamicObject, what: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{}/{} {what}", policy.namespace().unwrap_or_default(), policy.name_any())?)
}
