use forewarm_api::ConditionType::{ScalingEffective, SignalsAvailable};

use super::*;

fn run(goal: &str) -> Run {
    Run::new(&format!("minReplicas: 0, maxReplicas: 500, {}, {NO_WAIT}", jobs(goal)))
}

/// Gauges 130 s old and rates 190 s old, as Cloud Monitoring has them.
fn queue(name: &str, now: i64, [backlog, oldest]: [f64; 2], rates: Option<[f64; 2]>) -> Value {
    let reading = |value: f64, age: i64| json!({"value": value, "at": at(now - age)});
    json!({
        "name": name,
        "backlog": reading(backlog, 130),
        "oldestAgeSeconds": reading(oldest, 130),
        "inPerSecond": rates.map(|[arrivals, _]| reading(arrivals, 190)),
        "outPerSecond": rates.map(|[_, acks]| reading(acks, 190)),
    })
}

fn sample(now: i64, gauges: [f64; 2], rates: Option<[f64; 2]>) -> Value {
    json!({"queues": [queue("jobs", now, gauges, rates)]})
}

#[test]
fn one_sample_asks_for_what_it_shows() {
    for (case, goal, replicas, gauges, rates, expected) in [
        ("falling behind shows what a pod can do", "maxAge: 10s", 8, [60_000.0, 60.0], Some([1200.0, 800.0]), 27),
        (
            "and overrules a wrong estimate",
            "maxAge: 10s, ratePerReplica: 900",
            8,
            [60_000.0, 60.0],
            Some([1200.0, 800.0]),
            27,
        ),
        ("even before messages are late", "maxAge: 1h", 8, [60_000.0, 60.0], Some([1200.0, 800.0]), 15),
        ("arrivals with headroom", "maxAge: 10s, ratePerReplica: 100", 40, [50.0, 1.0], Some([600.0, 600.0]), 8),
        ("light load is not low capacity", "maxAge: 10s", 10, [5.0, 1.0], Some([20.0, 20.0]), 10),
        ("close to the limit holds", "maxAge: 10s", 10, [900.0, 7.0], Some([600.0, 600.0]), 10),
        ("an empty sample of a busy queue", "maxAge: 10s, ratePerReplica: 100", 8, [0.0, 0.0], Some([600.0, 600.0]), 8),
        ("an idle queue", "maxAge: 10s", 8, [0.0, 0.0], Some([0.0, 0.0]), 0),
        ("age alone doubles at most", "maxAge: 10s", 8, [60_000.0, 600.0], None, 16),
        ("age wakes a fleet", "maxAge: 1m", 0, [3.0, 400.0], None, 2),
        ("a young message does too", "maxAge: 1m", 0, [1.0, 2.0], None, 1),
        ("an estimate sizes the waking fleet", "maxAge: 1m, ratePerReplica: 100", 0, [150_000.0, 400.0], None, 14),
        ("a few slow jobs are a shortage", "maxAge: 15m", 1, [5.0, 1800.0], Some([0.0, 0.0]), 2),
        ("no more pods than messages", "maxAge: 15m", 4, [5.0, 1800.0], Some([0.0, 0.0]), 5),
        ("one poison message does not keep a fleet", "maxAge: 30s", 40, [1.0, 85_000.0], Some([0.0, 0.0]), 1),
        ("long jobs keep their pods", "maxAge: 15m", 5, [5.0, 200.0], Some([0.0, 0.0]), 5),
        ("the higher of two goals", "maxAge: 10s, backlogPerReplica: 1", 4, [50.0, 1.0], Some([600.0, 600.0]), 50),
    ] {
        assert_eq!(run(goal).count(0, replicas, sample(0, gauges, rates)), expected, "{case}");
    }
}

#[test]
fn arrivals_and_acknowledgements_of_different_minutes_are_no_shortfall() {
    for (acknowledged_at, backlog, expected) in [(-250, 27.0, 3), (-130, 27.0, 3), (-250, 1000.0, 4)] {
        let mut readings = sample(0, [backlog, 1.0], Some([107.0, 91.0]));
        readings["queues"][0]["outPerSecond"]["at"] = json!(at(acknowledged_at));
        assert_eq!(run("maxAge: 10s").count(0, 3, readings), expected, "{acknowledged_at} {backlog}");
    }
}

#[test]
fn a_sample_seen_again_never_compounds() {
    for rates in [Some([1200.0, 800.0]), None] {
        let (mut run, late) = (run("maxAge: 10s"), sample(0, [60_000.0, 60.0], rates));
        let first = run.count(0, 8, late.clone());
        assert_eq!([15, 60, 150].map(|now| run.count(now, first, late.clone())), [first; 3]);
    }
}

#[test]
fn nor_does_it_after_a_restart_since_the_pods_tell_when_they_came() {
    let fleet = json!({"pods": ([pods(8, -3600, 20.0), pods(13, -30, 20.0)].concat())});
    let late = with(sample(0, [60_000.0, 60.0], Some([1200.0, 800.0])), fleet);
    let replicas = run("maxAge: 10s").count(0, 21, late);
    assert!((15..=21).contains(&replicas), "{replicas}");
}

#[test]
fn stuck_messages_are_no_shortage_and_are_reported() {
    let decision = run("maxAge: 1m, ratePerReplica: 100").see(0, 8, sample(0, [8.0, 190_000.0], Some([600.0, 600.0])));
    assert_eq!(
        (decision.desired_replicas, condition(&decision, ScalingEffective).reason.to_string().as_str()),
        (8, "StuckMessages")
    );
}

#[test]
fn what_a_small_fleet_did_brings_a_large_one_straight_back() {
    let (mut run, calm) = (run("maxAge: 10s"), |now| sample(now, [30.0, 1.0], Some([300.0, 300.0])));
    run.count(0, 4, calm(0));
    run.count(60, 40, calm(60));
    assert_eq!(run.count(900, 40, calm(900)), 4);
}

#[test]
fn pods_that_came_while_the_operator_was_away_share_the_credit_for_the_work() {
    let mut run = run("maxAge: 10s");
    let fleet = |added| json!({"pods": ([pods(4, -3600, 20.0), pods(added, 100, 20.0)].concat())});
    run.see(0, 4, with(sample(0, [30.0, 1.0], Some([300.0; 2])), fleet(0)));
    let back = run.see(1200, 40, with(sample(1200, [300.0, 1.0], Some([3000.0; 2])), fleet(36)));
    assert_eq!(back.signals[0].learned.as_ref().unwrap().rate_per_replica, 75.0);
}

#[test]
fn a_backlog_without_an_age_holds_and_says_so() {
    let decision = run("maxAge: 10s").see(0, 6, backlog(0, 500.0));
    assert_eq!(
        (decision.desired_replicas, condition(&decision, SignalsAvailable).reason.to_string().as_str()),
        (6, "NoReading")
    );
}

#[test]
fn the_asks_of_several_queues_add_up_without_each_claiming_the_whole_fleet() {
    let two = |goal: &str| {
        let queues = ["a", "b"].map(|name| format!("{{name: {name}, pubsub: {{subscription: {name}}}, {goal}}}"));
        Run::new(&format!("maxReplicas: 500, queues: [{}], {NO_WAIT}", queues.join(", ")))
    };
    let both = |oldest| json!({"queues": [queue("a", 0, [900.0, oldest], Some([800.0; 2])), queue("b", 0, [200.0, oldest], Some([200.0; 2]))]});
    assert_eq!(two("maxAge: 10s, ratePerReplica: 100").count(0, 20, both(1.0)), 10 + 3);
    assert_eq!(two("maxAge: 10s").count(0, 13, both(7.0)), 13);
}

/// Pods work at `rate` from 90 s after they are asked for. Returns the replicas and the wait for each 10 s.
fn closed_loop(goal: &str, arrivals: impl Fn(i64) -> f64, rate: impl Fn(i64) -> f64) -> Vec<(i32, f64)> {
    closed_loop_on(Source::Late, goal, arrivals, rate)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Late,
    /// As Sidekiq and Prometheus are: new at every poll.
    Prompt,
    PromptWithoutRates,
}

fn closed_loop_on(
    source: Source,
    goal: &str,
    arrivals: impl Fn(i64) -> f64,
    rate: impl Fn(i64) -> f64,
) -> Vec<(i32, f64)> {
    let queries = match source {
        Source::Late => None,
        Source::Prompt => Some("inPerSecond: i, outPerSecond: o"),
        Source::PromptWithoutRates => Some(""),
    };
    let prometheus = queries
        .map(|rates| format!("prometheus: {{url: 'http://p.example', backlog: b, oldestAgeSeconds: a, {rates}}}"));
    let source_field = prometheus.unwrap_or("pubsub: {subscription: jobs}".to_owned());
    let mut run = Run::new(&format!("maxReplicas: 500, queues: [{{name: jobs, {source_field}, {goal}}}]"));
    let (mut started, mut backlog, mut past) = (vec![-3600_i64; 8], 0.0_f64, Vec::<[f64; 4]>::new());
    let mut step = |now: i64| {
        let capacity = rate(now) * started.iter().filter(|since| **since <= now).count() as f64;
        let acks = capacity.min(arrivals(now) + backlog / 10.0);
        backlog += (arrivals(now) - acks) * 10.0;
        let wait = backlog / arrivals(now) + 0.1;
        past.push([backlog + acks * 0.1, wait, arrivals(now), acks]);
        let [gauges_at, rates_at] =
            [130, 190].map(|age| if source == Source::Late { now / 60 * 60 - age } else { now });
        let past_at = |time: i64| past[(time.max(0) / 10) as usize];
        let gauge = |field: usize| json!({"value": past_at(gauges_at)[field], "at": at(gauges_at)});
        let mean = |field: usize| {
            let value = (0..6).map(|i| past_at(rates_at - i * 10)[field]).sum::<f64>() / 6.0;
            (source != Source::PromptWithoutRates).then(|| json!({"value": value, "at": at(rates_at)}))
        };
        let pod = |(i, since): (usize, &i64)| match *since <= now {
            true => json!({"name": i.to_string(), "startedAt": at(*since)}),
            false => json!({"name": i.to_string(), "phase": "Pending", "ready": false}),
        };
        let fleet = json!({"pods": started.iter().enumerate().map(pod).collect::<Vec<_>>()});
        let readings = json!({"queues": [{
            "name": "jobs", "backlog": gauge(0), "oldestAgeSeconds": gauge(1), "inPerSecond": mean(2), "outPerSecond": mean(3),
        }]});
        let replicas = run.count(now, started.len() as i32, with(readings, fleet));
        started.resize(replicas as usize, now + 90);
        (replicas, wait)
    };
    (0..7200).step_by(10).map(&mut step).collect()
}

#[test]
fn a_surge_is_cleared_without_running_away_and_the_fleet_then_settles() {
    for goal in [
        "maxAge: 30s",
        "maxAge: 30s, ratePerReplica: 100",
        "maxAge: 30s, ratePerReplica: 400",
        "maxAge: 30s, ratePerReplica: 20",
    ] {
        let course = closed_loop(goal, |now| if now < 1800 { 600.0 } else { 1800.0 }, |_| 100.0);
        let peak = course.iter().map(|(replicas, _)| *replicas).max().unwrap();
        assert!(peak <= 60, "{goal}: a peak of {peak} for the work of 18");
        let last_hour = &course[360..];
        assert!(
            last_hour.iter().all(|(replicas, wait)| (19..=28).contains(replicas) && *wait < 30.0),
            "{goal}: {last_hour:?}"
        );
    }
}

#[test]
fn a_source_that_is_new_at_every_poll_does_not_make_it_run_away() {
    for source in [Source::Prompt, Source::PromptWithoutRates] {
        let course = closed_loop_on(source, "maxAge: 30s", |now| if now < 1800 { 600.0 } else { 1800.0 }, |_| 100.0);
        let (peak, last_hour) = (course.iter().map(|(replicas, _)| *replicas).max().unwrap(), &course[360..]);
        let late = last_hour.iter().filter(|(_, wait)| *wait > 30.0).count();
        let mean = last_hour.iter().map(|(replicas, _)| *replicas).sum::<i32>() / 360;
        assert!(peak <= 60 && mean <= 28, "{source:?}: a peak of {peak}, and then {mean}, for the work of 18");
        // By age alone, it finds the pods' limit again and again.
        assert!(late <= if source == Source::Prompt { 0 } else { 72 }, "{source:?}: {late}");
    }
}

#[test]
fn a_slow_spell_downstream_does_not_leave_the_fleet_oversized() {
    for slow in [2.0, 20.0] {
        let rate = |now| if (600..900).contains(&now) { slow } else { 100.0 };
        let course = closed_loop("maxAge: 30s, ratePerReplica: 100", |_| 300.0, rate);
        assert!(course[270..].iter().all(|(replicas, wait)| *replicas == 4 && *wait < 30.0), "{slow}: {course:?}");
    }
}

#[test]
fn pods_that_stay_slow_are_sized_for_it() {
    let course = closed_loop("maxAge: 30s, ratePerReplica: 100", |_| 300.0, |now| if now < 600 { 100.0 } else { 25.0 });
    assert!(course[420..].iter().all(|(replicas, wait)| *replicas == 15 && *wait < 30.0), "{course:?}");
}
