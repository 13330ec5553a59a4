//! The forecast's history: read once from the cloud, stored, and used again by the next leader.

use forewarm_decide::ArrivalHistory;
use serde_json::{Value, json};
use testkit::cluster::{request, text};
use testkit::google::{Fault, Load};
use testkit::queues::moto::{Moto, queue_url};
use testkit::{eventually, in_seconds, run};

use super::*;

const CALM: Load = Load { backlog: 15.0, oldest_age: 0.0, arrivals: 150.0, acks: 150.0 };
const SPIKE: Load = Load { backlog: 160.0, oldest_age: 0.0, arrivals: 1600.0, acks: 1600.0 };
/// 1,600 ÷ (100 × 0.9)
const SPIKE_PODS: i64 = 18;

/// The long warm-up puts a spike that is 20 minutes ahead within the lead, however slowly the test runs.
fn policy(source: &str, more: &str) -> String {
    format!(
        "minReplicas: 2, maxReplicas: 40, warmup: {{period: 25m}}, {NO_WAIT}, \
         queues: [{{name: jobs, {source}, maxAge: 1m, ratePerReplica: 100, {more}}}]"
    )
}

/// The time of the coming spike, and its times on each of the last few days.
fn spikes() -> (Timestamp, impl Iterator<Item = Timestamp>) {
    let next = Timestamp::from_second(in_seconds(20 * 60).as_second() / 60 * 60).unwrap();
    (next, (1..=3).rev().map(move |days| next - SignedDuration::from_hours(24 * days)))
}

fn stored(ns: &Namespace) -> Value {
    request("GET", &ns.path("forewarm.dev/v1alpha1", "queuehistories/worker"), &Value::Null).unwrap_or_default()
}

fn forecast(status: &Value) -> &Value {
    &status["signals"][0]["forecast"]
}

#[test]
fn a_new_policy_scales_ahead_of_a_spike_in_its_history_and_so_does_the_next_leader() {
    let Rig { ns, operator, google } = Rig::new("forecast");
    let (next, earlier) = spikes();
    // A sample is dated by the end of its minute.
    let loads = earlier
        .flat_map(|at| [(60, SPIKE), (360, CALM)].map(|(after, it)| (at + SignedDuration::from_secs(after), it)));
    let history = [(in_seconds(-80 * 3600), CALM)].into_iter().chain(loads).collect();
    google.world().subscriptions.entry("jobs".to_owned()).or_default().history = history;
    let jobs = "pubsub: {project: ads, subscription: jobs}";
    ns.create_deployment("worker", 2);
    (0..2).for_each(|index| ns.create_warm_pod("worker", index));
    ns.apply_policy("worker", &policy(jobs, "forecast: Observe"));
    let status = ns.await_status("worker", |status| forecast(status)["nextSpike"]["state"] == "Observed");
    let spike = &forecast(&status)["nextSpike"];
    assert_eq!(json!([spike["startsAt"], spike["replicas"], ns.writes("worker")]), json!([next, SPIKE_PODS, 0]));

    ns.apply_policy("worker", &policy(jobs, ""));
    ns.await_replicas("worker", SPIKE_PODS);
    ns.await_status("worker", |status| status["reason"] == "Forecast");
    eventually(|| operator.metric("forewarm_forecast_replicas", &[]), |pods| *pods == Some(SPIKE_PODS as f64));
    let explained = run(BINARY, &["explain", "worker", "--namespace", &ns.name], "");
    assert!(explained.contains("jobs expects its daily spike of 1610/s"), "{explained}");
    let history = eventually(|| stored(&ns), |history| history["spec"]["queues"][0]["backfilled"] == true);
    assert_eq!(history["metadata"]["ownerReferences"][0]["name"], "worker");

    drop(operator);
    ns.scale("worker", 2);
    let first_read = std::mem::take(&mut google.world().history_queries);
    assert!(first_read.iter().any(|query| query.from < in_seconds(-14 * 86_400)), "{first_read:?}");
    let _successor = Operator::start(&mut command_for(BINARY, &ns.name, &google)).ready();
    ns.await_replicas("worker", SPIKE_PODS);
    let second_read = google.world().history_queries.clone();
    assert!(second_read.iter().all(|query| query.from > in_seconds(-2 * 3600)), "{second_read:?}");
}

#[test]
fn idle_days_count_as_zero_only_after_the_queues_first_message() {
    let Rig { ns, operator: _operator, google } = Rig::new("forecast-idle");
    let hours_ago = |hours: i64| in_seconds(-hours * 3600);
    let loads = [(200, CALM), (199, Load::default()), (100, CALM), (99, Load::default())];
    google.world().subscriptions.entry("jobs".to_owned()).or_default().history =
        loads.map(|(hours, load)| (hours_ago(hours), load)).into();
    ns.create_deployment("worker", 2);
    ns.apply_policy("worker", &policy("pubsub: {project: ads, subscription: jobs}", ""));
    let stored = eventually(|| stored(&ns), |history| history["spec"]["queues"][0]["backfilled"] == true);
    let history: ArrivalHistory = text(&stored["spec"]["queues"][0]["arrivals"]).parse().unwrap();
    for hours in 1..300 {
        let is_busy = history.get(ArrivalHistory::minute_of(hours_ago(hours)) + 30).map(|messages| messages > 0.0);
        assert_eq!(is_busy, (hours <= 200).then_some(hours % 100 == 0), "{hours} hours ago");
    }
}

#[test]
fn a_history_that_cannot_be_read_holds_up_no_decision_and_is_read_later() {
    let Rig { ns, operator: _operator, google } = Rig::new("forecast-partial");
    google.set_load("jobs", CALM);
    google.world().monitoring_fault = Some(Fault::Partial);
    ns.create_deployment("worker", 1);
    (0..2).for_each(|index| ns.create_warm_pod("worker", index));
    ns.apply_policy("worker", &policy("pubsub: {project: ads, subscription: jobs}", ""));
    ns.await_replicas("worker", 2);
    ns.await_status("worker", |status| forecast(status)["problem"].to_string().contains("answered only in part"));
    assert_ne!(stored(&ns)["spec"]["queues"][0]["backfilled"], true);
    google.world().monitoring_fault = None;
    ns.await_status("worker", |status| forecast(status)["problem"].is_null());
    eventually(|| stored(&ns), |history| history["spec"]["queues"][0]["backfilled"] == true);
}

#[test]
fn a_batch_that_cloudwatch_remembers_gets_its_pods_ahead() {
    let moto = Moto::start();
    let Rig { ns, operator: _operator, .. } =
        Rig::with("forecast-sqs", FakeGoogle::start(), |command| command.env("AWS_ENDPOINT_URL", &moto.url));
    moto.create_queue("orders");
    // The first message shows that the queue existed, so that the minutes after it count as idle.
    moto.publish("orders", in_seconds(-80 * 3600), &[("NumberOfMessagesSent", 1.0)]);
    spikes().1.for_each(|at| moto.publish("orders", at, &[("NumberOfMessagesSent", 96_000.0)]));
    ns.create_deployment("worker", 2);
    ns.apply_policy("worker", &policy(&format!("sqs: {{queueUrl: '{}'}}", queue_url("orders")), ""));
    ns.await_replicas("worker", SPIKE_PODS);
}
