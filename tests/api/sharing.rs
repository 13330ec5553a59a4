//! Many policies on shared watches, reads and queries: each gets its own figures, and no other's.

use serde_json::{Value, json};
use testkit::cluster::request;
use testkit::google::Load;
use testkit::{eventually, metrics_api};

use super::*;

fn create_policy(ns: &Namespace, name: &str, mut spec: Value) {
    json_patch::merge(&mut spec, &json!({"scaleTargetRef": {"name": name}, "maxReplicas": 99, "mode": "Observe"}));
    let policy = json!({"apiVersion": "forewarm.dev/v1alpha1", "kind": "ScalingPolicy", "metadata": {"name": name}, "spec": spec});
    request("POST", &ns.path("forewarm.dev/v1alpha1", "scalingpolicies"), &policy).unwrap();
}

#[test]
fn subscriptions_share_queries_and_a_namespace_its_cpu_reads() {
    const POLICIES: i32 = 8;
    let (ns, google, name) = (Namespace::new("sharing"), FakeGoogle::start(), |index| format!("worker-{index}"));
    google.world().has_full_pages = true;
    for index in 1..=POLICIES {
        let [backlog, oldest_age, arrivals, acks] = [100, 1, 20, 10].map(|figure| f64::from(figure * index));
        google.set_load(&name(index), Load { backlog, oldest_age, arrivals, acks });
        ns.create_deployment(&name(index), 1);
        ns.create_warm_pod(&name(index), 0);
        let queue = json!({"name": "q", "pubsub": {"project": "ads", "subscription": name(index)}, "maxAge": "1m"});
        create_policy(&ns, &name(index), json!({"cpu": {"targetUtilization": 60}, "queues": [queue]}));
    }
    let usage = |index| {
        let containers = json!([{"name": "app", "usage": {"cpu": format!("{}m", index * 10)}}]);
        json!({"metadata": {"name": format!("{}-0", name(index))}, "containers": containers})
    };
    metrics_api::set_pods(&ns, (1..=POLICIES).map(usage).collect());
    let operator = Operator::start(&mut command_for(BINARY, &ns.name, &google));
    for index in 1..=POLICIES {
        let status =
            ns.await_status(&name(index), |status| (0..2).all(|signal| status["signals"][signal]["replicas"].is_i64()));
        let (cpu, queue) = (&status["signals"][0], &status["signals"][1]);
        let figures =
            [&cpu["value"], &queue["value"], &queue["oldestAgeSeconds"], &queue["inPerSecond"], &queue["outPerSecond"]];
        assert_eq!(json!(figures), json!([1, 100, 1, 20, 10].map(|figure| figure * index)));
    }

    let polls = |source| operator.metric("forewarm_source_poll_duration_seconds_count", &[("source", source)]).unwrap();
    let [queue_polls, cpu_polls] = ["pubsub", "cpu"].map(|source| eventually(|| polls(source), |polls| *polls >= 40.0));
    // Unshared, there would be four queries a poll, and one read.
    assert!((google.world().monitoring_calls as f64) < queue_polls * 2.0);
    assert!((metrics_api::reads(&ns) as f64) < cpu_polls / 2.0);

    // The polls outlive the policy that began them.
    (1..POLICIES).for_each(|index| ns.delete("forewarm.dev/v1alpha1", &format!("scalingpolicies/{}", name(index))));
    metrics_api::set_app_cpu(&ns, &name(POLICIES), 1, 240);
    ns.await_status(&name(POLICIES), |status| status["signals"][0]["value"] == 240);
}

#[test]
fn a_policy_that_joins_the_cpu_polls_of_a_namespace_is_read_at_once() {
    let ns = Namespace::new("sharing-cpu");
    let mut command = testkit::operator::command(BINARY);
    command.args(["--namespaces", &ns.name, "--listen=127.0.0.1:0", "--cpu-interval=2m"]);
    let _operator = Operator::start(&mut command).ready();
    // At most one of the three can meet a regular poll.
    let began = std::time::Instant::now();
    for (app, percent) in [("first", 10), ("second", 20), ("third", 30)] {
        ns.create_deployment(app, 1);
        ns.create_warm_pod(app, 0);
        metrics_api::set_app_cpu(&ns, app, 1, percent);
        create_policy(&ns, app, json!({"cpu": {"targetUtilization": 60}}));
        ns.await_status(app, |status| status["signals"][0]["value"] == percent);
    }
    assert!(began.elapsed().as_secs() < 120);
}

#[test]
fn a_policy_follows_its_pods_through_a_watch_that_another_began() {
    let Rig { ns, operator: _operator, .. } = Rig::new("sharing-pods");
    let await_pods = |policy: &str, pods: i64| {
        // Pods cause no decision of their own.
        ns.pin(policy, Some(&pods.to_string()));
        ns.await_status(policy, |status| status["pods"]["serving"] == pods);
    };
    for (app, pods) in [("early", 1), ("late", 3)] {
        ns.create_deployment(app, pods);
        (0..pods).for_each(|index| ns.create_warm_pod(app, index.into()));
    }
    for (app, pods) in [("early", 1), ("late", 3)] {
        ns.apply_policy(app, &always_at_least(1));
        await_pods(app, pods);
    }
    request("PATCH", &ns.path("v1", "pods/late-0"), &json!({"metadata": {"labels": {"app": "early"}}})).unwrap();
    await_pods("early", 2);
    await_pods("late", 2);
    ns.delete("forewarm.dev/v1alpha1", "scalingpolicies/early");
    ns.delete("v1", "pods/late-1");
    await_pods("late", 1);
}
