//! Jobs that real Sidekiq enqueues and runs.

use serde_json::json;
use testkit::metrics_api;
use testkit::queues::redis::Redis;
use testkit::queues::sidekiq::Sidekiq;

use super::*;

fn a_pod_a_job(redis: &Redis, more: &str) -> String {
    format!("sidekiq: {{url: '{}', {more}}}, backlogPerReplica: 1", redis.url)
}

#[test]
fn at_the_default_interval_170_jobs_give_17_replicas_within_10_s_and_a_missing_namespace_is_named() {
    let Rig { ns, operator: _operator, .. } =
        Rig::with("sidekiq", FakeGoogle::start(), |command| command.arg(LOOPBACK));
    let mut redis = Redis::start();
    let (app, url) = (Sidekiq::on(&redis.url, Some("shop")), redis.url.clone());
    // More keys than one step of the scan covers.
    redis.run(&["EVAL", "for i = 1, 5000 do redis.call('SET', 'cache:' .. i, 1) end", "0"]);
    app.enqueue("default", 1);
    scale_on(&ns, "right", 3, &format!("sidekiq: {{url: '{url}', namespace: shop}}, backlogPerReplica: 10"));
    ns.await_replicas("right", 1);

    let enqueued = Timestamp::now();
    app.enqueue("default", 169);
    assert_within(10, enqueued, ns.await_replicas("right", 17));

    for (name, fields, words) in [
        ("none", format!("url: '{url}'"), "set sidekiq.namespace: shop"),
        ("typo", format!("url: '{url}', namespace: shpo"), "under shop, and not under shpo"),
        ("database", format!("url: '{url}/3', namespace: shop"), "no Sidekiq keys under shop in database 3"),
        ("queue", format!("url: '{url}', namespace: shop, queues: [defualt]"), "no queue named defualt"),
    ] {
        scale_on(&ns, name, 4, &format!("sidekiq: {{{fields}}}, backlogPerReplica: 10"));
        await_trouble(&ns, name, &[words]);
        assert_eq!((ns.replicas(name), ns.writes(name)), (4, 0), "{name}");
    }
}

#[test]
fn busy_workers_are_kept_and_due_jobs_bring_them_back() {
    let Rig { ns, operator, .. } = rig("sidekiq-busy");
    let mut redis = Redis::start();
    let app = Sidekiq::on(&redis.url, None);
    app.enqueue("mail", 2);
    app.enqueue("reports", 1);
    app.schedule("mail", 9, 3600);
    scale_on(&ns, "all", 1, &a_pod_a_job(&redis, ""));
    scale_on(&ns, "mail", 1, &a_pod_a_job(&redis, "queues: [mail]"));
    ns.await_replicas("all", 3);
    ns.await_replicas("mail", 2);

    let mut worker = app.work(&["mail", "reports"]);
    let busy = |redis: &mut Redis| {
        let identity = redis.ask::<Option<String>>(&["SRANDMEMBER", "processes"])?;
        redis.ask::<Option<u32>>(&["HGET", &identity, "busy"])
    };
    eventually(|| busy(&mut redis), |busy| *busy == Some(3));
    assert_eq!(redis.ask::<u32>(&["EXISTS", "queue:mail", "queue:reports"]), 0);
    operator.await_decisions("all", 3);
    operator.await_decisions("mail", 3);
    assert_eq!((ns.replicas("all"), ns.replicas("mail")), (3, 2));
    // Nor did they go in the seconds between taking the jobs and reporting them.
    let events = [ns.events("all"), ns.events("mail")].concat();
    assert!(events.len() >= 2 && !events.iter().any(|event| event.contains(" to 0.")), "{events:#?}");

    app.let_jobs_end();
    worker.terminate();
    ns.await_replicas("all", 0);
    ns.await_replicas("mail", 0);

    // Only a running Sidekiq moves a due job to its queue, so with no pods it would wait for ever.
    app.schedule("reports", 4, 1);
    app.schedule("mail", 1, 1);
    ns.await_replicas("all", 5);
    ns.await_replicas("mail", 1);
    assert_eq!(redis.ask::<u32>(&["ZCARD", "schedule"]), 14);
}

#[test]
fn max_age_goes_by_the_oldest_job_in_seconds_or_milliseconds_and_then_by_rates() {
    let Rig { ns, operator, .. } = rig("sidekiq-age");
    let mut redis = Redis::start();
    let app = Sidekiq::on(&redis.url, None);
    app.enqueue("default", 60);
    redis.run(&["SET", "stat:processed", "0"]);
    let on_age = |more: &str| format!("sidekiq: {{url: '{}', {more}}}, maxAge: 1s", redis.url);
    let (late, eight) = (on_age(""), on_age("namespace: eight"));
    (0..2).for_each(|index| ns.create_warm_pod("late", index));
    scale_on(&ns, "late", 2, &late);
    eventually(|| ns.replicas("late"), |replicas| *replicas > 2);
    app.let_jobs_end();
    let mut worker = app.work(&["default"]);
    eventually(|| redis.ask::<u32>(&["LLEN", "queue:default"]), |length| *length == 0);
    eventually(|| redis.ask::<u32>(&["GET", "stat:processed"]), |count| *count == 60);
    worker.terminate();

    // As Sidekiq 8 writes it.
    let job = |age: i64| json!({"queue": "default", "enqueued_at": Timestamp::now().as_millisecond() - age * 1000});
    redis.run(&["SADD", "eight:queues", "default"]);
    redis.run(&["LPUSH", "eight:queue:default", &job(500).to_string(), &job(1).to_string()]);
    scale_on(&ns, "eight", 1, &eight);
    let age = await_metric(&operator, "eight", "forewarm_queue_oldest_age_seconds", |_| true);
    assert!((500.0..560.0).contains(&age), "{age}");

    // A job that cannot be read costs the age, and not the count.
    redis.run(&["RPUSH", "eight:queue:default", &"x".repeat(3 << 20)]);
    await_trouble(&ns, "eight", &["their age is unknown", "no enqueued_at"]);
    ns.await_status("eight", |status| status["signals"][0]["value"] == 3);
    set_queue(&ns, "eight", &a_pod_a_job(&redis, "namespace: eight"));
    ns.await_condition("eight", "SignalsAvailable", "True", &["no enqueued_at"]);
    ns.await_replicas("eight", 3);

    // The 60 jobs were there from the start, and went within the first minute.
    let out = await_metric(&operator, "late", "forewarm_queue_out_per_second", |_| true);
    assert!((0.9..=1.0).contains(&out), "{out}");
}

#[test]
fn large_jobs_and_a_time_in_quotes_change_neither_the_count_nor_the_age() {
    let Rig { ns, operator: _operator, .. } = rig("sidekiq-large");
    let mut redis = Redis::start();
    let enqueued_at = (Timestamp::now().as_second() - 500).to_string();
    let job = |queue: &str, bytes: usize, id: usize| {
        json!({"args": ["x".repeat(bytes)], "jid": id, "queue": queue, "enqueued_at": enqueued_at}).to_string()
    };
    redis.run(&["SADD", "queues", "mail", "reports"]);
    redis.run(&["LPUSH", "queue:mail", &job("mail", 2_200_000, 0)]);
    redis.run(&["SADD", "processes", "pod"]);
    redis.run(&["HSET", "pod", "beat", "1", "busy", "100", "info", r#"{"queues": ["mail", "reports"]}"#]);
    for id in 0..100 {
        let queue = if id < 30 { "mail" } else { "reports" };
        let work = json!({"queue": queue, "payload": job(queue, 22_000, id)}).to_string();
        redis.run(&["HSET", "pod:work", &id.to_string(), &work]);
        redis.run(&["ZADD", "retry", "1", &job(queue, 22_000, id)]);
    }
    (0..2).for_each(|index| ns.create_warm_pod("mail", index));
    scale_on(&ns, "mail", 2, &format!("sidekiq: {{url: '{}', queues: [mail]}}, maxAge: 10s", redis.url));
    let signal = ns.await_status("mail", |status| status["signals"][0]["value"].is_number())["signals"][0].take();
    assert_eq!(signal["value"], 61);
    assert!((500.0..700.0).contains(&signal["oldestAgeSeconds"].as_f64().unwrap()), "{signal}");
    assert_eq!(ns.await_condition("mail", "SignalsAvailable", "True", &[])["reason"], "Available");
    eventually(|| ns.replicas("mail"), |replicas| *replicas > 2);
}

#[test]
fn nights_has_3_to_10_by_day_and_2_to_10_by_night_for_web_pods_and_workers() {
    let Rig { ns, operator: _operator, .. } = rig("nights-whole");
    let mut redis = Redis::start();
    let app = Sidekiq::on(&redis.url, Some("shop"));
    let files = [include_str!("../../../examples/nights.yaml"), include_str!("../../../examples/nights-workers.yaml")];
    let url = redis.url.clone();
    // The examples as they stand, but in a zone where it is now this hour, and with no five-minute wait.
    let apply_at = |hour: i64| {
        let west = (Timestamp::now().as_second() / 3600 - hour + 36) % 24 - 12;
        for file in files {
            let file = file.replace("Asia/Tokyo", &format!("Etc/GMT{west:+}"));
            ns.apply(&format!("{}  {NO_WAIT}\n", file.replace("redis://redis.shop.svc:6379", &url)));
        }
    };
    let both_reach = |replicas| ["web", "worker"].map(|name| ns.await_replicas(name, replicas));
    (0..3).for_each(|index| ns.create_warm_pod("web", index));
    ns.create_deployment("web", 3);
    ns.create_deployment("worker", 3);

    for (hour, floor) in [(15, 3), (3, 2)] {
        metrics_api::set_cpu(&ns, "web", 3, 300);
        app.enqueue("default", 170);
        apply_at(hour);
        both_reach(10);
        (3..10).for_each(|index| ns.create_warm_pod("web", index));
        metrics_api::set_cpu(&ns, "web", 10, 1);
        redis.run(&["DEL", "shop:queue:default"]);
        both_reach(floor);
        (3..10).for_each(|index| ns.delete("v1", &format!("pods/web-{index}")));
    }
    apply_at(15);
    both_reach(3);
}
