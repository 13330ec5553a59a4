use forewarm_api::ConditionType::SignalsAvailable;

use super::*;
use crate::Reason;

const OLD: i64 = -3600;

fn run(more: &str) -> Run {
    Run::new(&format!("maxReplicas: 99, cpu: {{targetUtilization: 60}}, warmup: {{period: 5m}}, {more}"))
}

fn ask(run: &mut Run, now: i64, replicas: i32, groups: &[Vec<Value>]) -> Option<i32> {
    run.see(now, replicas, json!({"pods": groups.concat()})).signals[0].replicas
}

fn altered(pods: Vec<Value>, fields: Value) -> Vec<Value> {
    pods.into_iter().map(|pod| with(pod, fields.clone())).collect()
}

#[test]
fn the_arithmetic_is_the_hpas() {
    let missing = |count| altered(pods(count, OLD - 1, 0.0), json!({"cpu": {"requestMillis": 1000}}));
    let two_busy = |fields| altered(pods(2, OLD - 2, 200.0), fields);
    for (case, replicas, groups, expected) in [
        ("busy", 4, vec![pods(4, OLD, 90.0)], 6),
        ("idle", 10, vec![pods(10, OLD, 15.0)], 3),
        ("just inside the tolerance", 10, vec![pods(10, OLD, 66.0)], 10),
        ("just outside it", 10, vec![pods(10, OLD, 67.0)], 12),
        ("surge pods are not the count to hold", 8, vec![pods(10, OLD, 60.0)], 8),
        ("missing pods count as idle against a scale-out", 6, vec![pods(4, OLD, 120.0), missing(2)], 8),
        ("and as busy against a scale-in", 10, vec![pods(8, OLD, 10.0), missing(2)], 5),
        ("and never turn one into the other", 4, vec![pods(1, OLD, 10.0), missing(3)], 4),
        ("start-up CPU is not load", 4, vec![pods(3, OLD, 60.0), pods(1, -70, 2000.0)], 4),
        ("warming pods are on their way", 6, vec![pods(4, OLD, 90.0), pods(2, -60, 150.0)], 6),
        ("so are pending ones", 6, vec![pods(4, OLD, 90.0), two_busy(json!({"phase": "Pending"}))], 6),
        ("terminating pods are left out", 4, vec![pods(4, OLD, 60.0), two_busy(json!({"deleting": true}))], 4),
        ("so are failed ones", 4, vec![pods(4, OLD, 60.0), two_busy(json!({"phase": "Failed"}))], 4),
        ("pods that were never ready give no load", 4, vec![pods(2, OLD, 60.0), two_busy(json!({"ready": false}))], 4),
        (
            "pods that lost readiness do",
            4,
            vec![pods(2, OLD, 60.0), two_busy(json!({"ready": false, "readyChangedAt": at(-5)}))],
            9,
        ),
        ("no pods", 3, vec![], 3),
        ("only warming pods", 3, vec![pods(3, -60, 500.0)], 3),
    ] {
        assert_eq!(ask(&mut run(""), 0, replicas, &groups), Some(expected), "{case}");
    }
}

#[test]
fn the_tolerance_can_be_set_for_each_direction() {
    let tight = "behavior: {scaleUp: {tolerance: '0.01'}}";
    assert_eq!(ask(&mut run(tight), 0, 20, &[pods(20, OLD, 63.0)]), Some(21));
    assert_eq!(ask(&mut run(tight), 0, 20, &[pods(20, OLD, 57.0)]), Some(20));
}

#[test]
fn warm_up_runs_from_first_readiness_and_again_after_a_restart() {
    let ready_since =
        |started, ready| altered(pods(1, started, 120.0), json!({"name": "a", "readyChangedAt": at(ready)}));
    let mut run = run("");
    assert_eq!(ask(&mut run, 0, 1, &[ready_since(-400, -100)]), Some(1));
    assert_eq!(ask(&mut run, 200, 1, &[ready_since(-400, 190)]), Some(2), "a flap starts no new warm-up");
    assert_eq!(ask(&mut run, 220, 1, &[ready_since(210, 215)]), Some(2), "the hold is at the last decision");
    assert_eq!(run.see(221, 2, json!({"pods": ready_since(210, 215)})).signals[0].value, None);
}

#[test]
fn a_scale_out_is_not_undone_until_its_pods_are_warm_or_15_minutes_pass() {
    let pending = altered(pods(3, 10, 0.0), json!({"phase": "Pending", "ready": false}));
    for (added, released) in [(pods(3, 10, 30.0), 310), (pending, 910)] {
        let mut run = run(NO_WAIT);
        assert_eq!(ask(&mut run, 0, 4, &[pods(4, OLD, 100.0)]), Some(7));
        let calm = [pods(4, OLD, 30.0), added];
        assert_eq!(ask(&mut run, 10, 7, &calm), Some(7));
        assert_eq!(ask(&mut run, released - 1, 7, &calm), Some(7));
        assert!(ask(&mut run, released, 7, &calm) < Some(7));
    }
}

#[test]
fn without_a_request_or_a_sample_cpu_is_unknown_and_says_why() {
    for (cpu, reason, cure) in [
        (json!({"usageMillis": 5}), "NoCpuRequest", "resources.requests.cpu"),
        (json!({"requestMillis": 1000}), "NoReading", "kubectl top pods"),
        (json!({"requestMillis": 1000, "usageMillis": 5, "at": at(-360)}), "NoReading", "kubectl top pods"),
    ] {
        let decision = run(NO_WAIT).see(0, 5, json!({"pods": altered(pods(5, OLD, 0.0), json!({"cpu": cpu}))}));
        let signals = condition(&decision, SignalsAvailable);
        assert_eq!(
            (decision.desired_replicas, decision.signals[0].replicas, signals.reason.to_string().as_str()),
            (5, None, reason)
        );
        assert!(signals.message.contains(cure), "{}", signals.message);
    }
}

#[test]
fn idle_cpu_neither_keeps_the_last_pod_nor_wakes_one() {
    let mut run = run(&format!(
        "minReplicas: 0, {}, fallback: {{after: 0s, minReplicas: 9}}, {NO_WAIT}",
        jobs("backlogPerReplica: 10")
    ));
    assert_eq!(run.count(0, 1, with(backlog(0, 0.0), json!({"pods": pods(1, OLD, 2.0)}))), 0);
    assert_eq!(run.count(15, 0, with(backlog(15, 0.0), json!({"pods": []}))), 0);
}

#[test]
fn a_hold_does_not_take_the_credit_from_the_window_or_the_queue_that_scaled_out() {
    let window = "windows: [{name: w, from: '2026-06-10T03:00:00Z', duration: 1h, minReplicas: 9}]".to_owned();
    for (cause, reason) in [(window, Reason::WindowFloor), (jobs("backlogPerReplica: 10"), Reason::Backlog)] {
        let (mut run, readings) = (run(&cause), with(backlog(0, 90.0), json!({"pods": pods(4, OLD, 20.0)})));
        run.see(0, 4, readings.clone());
        let decision = run.see(1, 9, readings);
        assert_eq!((decision.signals[0].replicas, decision.reason), (Some(9), reason));
    }
}

#[test]
fn only_a_policy_at_rest_and_with_frequent_polls_decides_less_often() {
    let lasts = |fleet: Vec<Value>, interval: Option<u64>| {
        let decision = Run::new("maxReplicas: 9, cpu: {targetUtilization: 60}").see(0, 4, json!({"pods": fleet}));
        decision.lasts_with_polls(interval.map(std::time::Duration::from_secs), at(0)).as_secs()
    };
    let (steady, stabilizing) = (|| pods(4, -3600, 60.0), pods(4, -3600, 10.0));
    let warming = [pods(3, -3600, 60.0), pods(1, -5, 60.0)].concat();
    assert_eq!([Some(15), Some(60), None].map(|interval| lasts(steady(), interval)), [20, 10, 10]);
    assert_eq!([stabilizing, warming].map(|fleet| lasts(fleet, Some(15))), [10, 10]);
}
