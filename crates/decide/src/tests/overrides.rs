use forewarm_api::ConditionType::{ScalingActive, ScalingLimited};
use forewarm_api::{Pin, ZeroedBy};

use super::*;

const STOP: &str = "minReplicas: 2, maxReplicas: 8, windows: [{name: stop, from: '2026-06-10T03:01:00Z', duration: 1m, maxReplicas: 0}]";

fn pinned(pin: &str) -> Run {
    Run { policy: policy(STOP, Some(pin)), state: State::default() }
}

#[test]
fn a_pin_overrules_the_bounds_and_someone_elses_zero() {
    for (pin, now, replicas, expected) in
        [("70", 0, 2, 70), (" 7 ", 60, 2, 7), ("0", 0, 5, 0), ("3", 0, 0, 3), ("current", 60, 30, 30)]
    {
        let decision = pinned(pin).see(now, replicas, json!({}));
        assert_eq!((decision.desired_replicas, decision.steering), (expected, true), "{pin}");
        assert_eq!(condition(&decision, ScalingActive).reason.to_string(), "Pinned");
    }
}

#[test]
fn a_ceiling_is_no_problem_while_a_pin_keeps_the_pods_that_are_asked_for() {
    let spec = format!("maxReplicas: 3, {}", jobs("backlogPerReplica: 1"));
    for (pin, messages, expected) in
        [("7", 7.0, "WithinLimits"), ("current", 7.0, "WithinLimits"), ("7", 9.0, "MaxReplicas")]
    {
        let decision =
            Run { policy: policy(&spec, Some(pin)), state: State::default() }.see(0, 7, backlog(0, messages));
        assert_eq!(condition(&decision, ScalingLimited).reason.to_string(), expected, "{pin} {messages}");
    }
}

#[test]
fn an_unreadable_pin_blocks_scale_in_and_nothing_else() {
    assert_eq!([(60, 5), (0, 1)].map(|(now, replicas)| pinned("ten").count(now, replicas, json!({}))), [5, 2]);
    assert_eq!(condition(&pinned("-1").see(0, 2, json!({})), ScalingActive).reason.to_string(), "InvalidPin");
}

#[test]
fn pods_come_back_when_a_pin_of_zero_is_removed() {
    let mut run = pinned("0");
    assert_eq!([run.count(0, 5, json!({})), run.count(1, 0, json!({}))], [0, 0]);
    run.policy.pin = None;
    assert_eq!(run.count(2, 0, json!({})), 2);
}

#[test]
fn a_pod_comes_back_after_a_pin_of_zero_unless_the_queue_is_known_to_be_empty() {
    for (seen, expected) in [(json!({}), 1), (backlog(10, 0.0), 0)] {
        let spec = format!("minReplicas: 0, maxReplicas: 9, {}", jobs("backlogPerReplica: 1"));
        let mut run = Run { policy: policy(&spec, Some("0")), state: State::default() };
        assert_eq!(run.count(0, 0, seen.clone()), 0);
        run.policy.pin = None;
        assert_eq!(run.count(10, 0, seen), expected);
    }
}

#[test]
fn our_own_zero_ends_even_after_a_restart_and_a_failed_write() {
    let mut run = Run::new(STOP);
    let stopping = run.see(60, 2, json!({}));
    assert_eq!((stopping.desired_replicas, stopping.zeroed_by), (0, Some(ZeroedBy::Forewarm)));
    run.restart(&stopping);
    let starting = run.see(500, 0, json!({}));
    run.restart(&starting);
    assert_eq!(run.count(510, 0, json!({})), 2);
    assert_eq!(run.see(520, 2, json!({})).zeroed_by, None);
}

#[test]
fn a_zero_first_seen_under_a_floor_of_zero_is_ours() {
    let mut run = Run::new(STOP);
    assert_eq!([70, 120].map(|now| run.count(now, 0, json!({}))), [0, 2]);
}

#[test]
fn someone_elses_zero_stays_through_a_zero_window_and_a_restart() {
    let mut run = Run::new(STOP);
    run.count(0, 2, json!({}));
    let zeroed = run.see(5, 0, json!({}));
    assert_eq!(condition(&zeroed, ScalingActive).reason.to_string(), "ZeroedByOther");
    run.restart(&zeroed);
    assert_eq!([(70, 0), (130, 0), (140, 1)].map(|(now, replicas)| run.count(now, replicas, json!({}))), [0, 0, 2]);
}

#[test]
fn beside_another_autoscaler_it_decides_and_does_not_steer() {
    let decision = Run::new(STOP).see(60, 5, json!({"otherAutoscaler": "HorizontalPodAutoscaler/web"}));
    assert_eq!((decision.desired_replicas, decision.steering, decision.zeroed_by), (0, false, None));
    assert!(condition(&decision, ScalingActive).message.starts_with("HorizontalPodAutoscaler/web scales"));
    assert!(decision.message.starts_with("Only reporting, since HorizontalPodAutoscaler/web"));
}

#[test]
fn a_count_of_zero_comes_with_advice_that_fits_its_cause() {
    let mut run = Run::new(&format!("maxReplicas: 9, {}", jobs("backlogPerReplica: 10")));
    let beside_hpa = run.see(0, 0, with(backlog(0, 70.0), json!({"otherAutoscaler": "HorizontalPodAutoscaler/old"})));
    assert!(condition(&beside_hpa, ConditionType::ScalingActive).message.contains("Scale the target to 1"));

    let stop = format!("windows: [{{name: stop, from: '{}', duration: 1h, maxReplicas: 0}}]", at(0));
    let mut run = Run::new(&format!("maxReplicas: 9, {stop}, {}", jobs("backlogPerReplica: 10")));
    let stopped = run.see(1, 7, backlog(1, 70.0));
    assert!(
        condition(&stopped, ConditionType::ScalingLimited).message.ends_with("stops the workload until it closes.")
    );
}

#[test]
fn a_scale_in_after_a_pin_is_removed_waits_out_the_stabilization_window() {
    let mut run = Run {
        policy: policy(&format!("maxReplicas: 9, {}", jobs("backlogPerReplica: 1")), Some("8")),
        state: State::default(),
    };
    assert_eq!([(0, 1), (900, 8)].map(|(now, replicas)| run.count(now, replicas, backlog(now, 1.0))), [8, 8]);
    run.policy.pin = None;
    assert_eq!([910, 1209, 1210].map(|now| run.count(now, 8, backlog(now, 1.0))), [8, 8, 1]);
}

#[test]
fn a_zero_that_no_person_set_is_ended_whatever_the_status_remembers() {
    let mut run = Run::new(STOP);
    assert_eq!(run.see(0, 0, json!({})).zeroed_by, Some(ZeroedBy::Other));
    assert_eq!(run.count(1, 0, json!({"mayEndZero": true})), 2);
}

#[test]
fn the_valid_parts_of_an_invalid_spec_scale_out_and_not_in_and_a_pin_does_both() {
    let typo = "windows: [{name: typo, start: '0 25 * * *', duration: 1h, minReplicas: 30}]";
    let spec = format!(
        "{{scaleTargetRef: {{name: a}}, maxReplicas: 20, {typo}, {}, {NO_WAIT}}}",
        jobs("backlogPerReplica: 1")
    );
    let policy = Policy::from_stored(&serde_saphyr::from_str(&spec).unwrap(), &BTreeMap::new()).unwrap();
    let mut run = Run { policy, state: State::default() };
    assert_eq!([(2, 12.0), (30, 3.0)].map(|(replicas, ask)| run.count(0, replicas, backlog(0, ask))), [12, 30]);
    let held = run.see(1, 30, backlog(1, 3.0));
    assert!(condition(&held, ScalingActive).message.starts_with("spec.windows[0].start"));
    run.policy.pin = Some(Pin::Count(4));
    assert_eq!(run.count(2, 30, backlog(2, 3.0)), 4);
}

#[test]
fn a_policy_ends_its_own_zero_before_it_gives_way_to_an_hpa() {
    let (mut run, hpa) = (Run::new(STOP), json!({"otherAutoscaler": "HorizontalPodAutoscaler/old"}));
    assert_eq!([(60, 2), (61, 0)].map(|(now, replicas)| run.count(now, replicas, json!({}))), [0, 0]);
    let last_write = run.see(62, 0, hpa.clone());
    assert_eq!((last_write.desired_replicas, last_write.steering), (1, true));
    assert!(!run.see(63, 1, hpa).steering);
}

#[test]
fn a_pin_expires_at_its_time_and_a_decision_is_due_then() {
    let mut run = pinned(&format!("0 until {}", at(7)));
    let stopped = run.see(0, 5, json!({}));
    assert_eq!((stopped.desired_replicas, stopped.lasts(at(0)).as_secs()), (0, 7));
    assert_eq!(stopped.message, "The count is pinned at 0 until 2026-06-10T03:00:07Z.");
    run.restart(&stopped);
    assert_eq!(run.count(6, 0, json!({})), 0);
    let resumed = run.see(7, 0, json!({}));
    assert_eq!((resumed.desired_replicas, resumed.lasts(at(7)).as_secs()), (2, 10));
    assert!(!condition(&resumed, ScalingActive).is_problem());
    for unreadable in ["3 until tomorrow", "3 until 2026-06-10T03:00:07", "x until 2020-01-01T00:00:00Z"] {
        assert_eq!(pinned(unreadable).count(60, 5, json!({})), 5, "{unreadable}");
    }
}
