//! `status`, `pin`, `unpin` and `explain --at`, against the real operator.

use serde_json::{Value, json};
use testkit::cluster::text;
use testkit::{eventually, run, try_run};

use super::*;

fn forewarm(ns: &Namespace, arguments: &[&str]) -> Result<String, String> {
    try_run(BINARY, &[arguments, &["-n", &ns.name]].concat(), "")
}

#[test]
fn explain_gives_a_past_counts_cause_after_a_restart_and_without_events() {
    let recording = NamedTempFile::new().unwrap();
    let path = recording.path().to_str().unwrap();
    let rig = Rig::with("last-night", FakeGoogle::start(), |command| command.args(["--record", path]));
    let await_history = |ns: &Namespace, count: i64| {
        let last = |status: &Value| status["history"]["scales"].as_array().and_then(|all| all.last().cloned());
        ns.await_status("worker", |status| last(status).is_some_and(|last| last["to"] == count));
        // The history has whole seconds, so the next change must come in a later one.
        let time = Timestamp::now();
        eventually(Timestamp::now, |now| now.as_second() > time.as_second());
        time
    };
    rig.worker(4, 230.0, &format!("timeZone: Asia/Tokyo, {NO_WAIT}"));
    let surge = await_history(&rig.ns, 23);
    rig.ns.pin("worker", Some("7"));
    let pinned = await_history(&rig.ns, 7);
    rig.google.set_backlog("jobs", 20.0);
    eventually(|| rig.operator.metric("forewarm_signal_replicas", &[]), |asked| *asked == Some(2.0));
    rig.ns.pin("worker", None);
    await_history(&rig.ns, 2);

    let Rig { mut operator, google, ns } = rig;
    operator.terminate();
    ns.kubectl(&["delete", "events", "--all"]);
    ns.scale("worker", 1);
    let _operator = Operator::start(&mut command_for(BINARY, &ns.name, &google)).ready();
    let counts = |status: &Value| -> Vec<i64> {
        status["history"]["scales"].as_array().unwrap().iter().map(|scale| scale["to"].as_i64().unwrap()).collect()
    };
    assert_eq!(counts(&ns.await_status("worker", |status| counts(status).len() >= 6)), [4, 23, 7, 2, 1, 2]);

    let clock = surge.in_tz("Asia/Tokyo").unwrap().strftime("%T").to_string();
    for source in [&[][..], &["--recording", path]] {
        let explain = |more: &[&str]| forewarm(&ns, &[&["explain", "worker"], source, more].concat());
        let phrases =
            ["last-night/worker had 23 replicas", "4 to 23, Backlog: Queue jobs asks for 23", "23 to 7, Pinned"];
        assert_has(&explain(&["--at", &clock]).unwrap(), &phrases);
        let json: Value = serde_json::from_str(&explain(&["--at", &pinned.to_string(), "-ojson"]).unwrap()).unwrap();
        assert_eq!((&json["replicas"], &json["cause"]["reason"]), (&json!(7), &json!("Pinned")), "{json}");
        assert_eq!(json["problems"][0]["reason"], "Pinned", "{json}");
        assert_has(&explain(&["--since=1h"]).unwrap(), &["Nothing is known before", "4 to 23", "23 to 7", "7 to 2"]);
        assert_has(&explain(&["--at=2020-01-01 00:04"]).unwrap_err(), &["2020-01-01 00:04:00 JST", "recording"]);
    }
    assert_has(&forewarm(&ns, &["explain", "worker", "--since=1h"]).unwrap(), &["2 to 1, Found"]);
}

#[test]
fn a_pin_expires_on_time_across_a_restart_and_does_not_end_a_later_plain_one() {
    let Rig { operator, google, ns } = Rig::new("pin-for");
    ns.create_deployment("worker", 2);
    ns.apply_policy("worker", &always_at_least(2));
    let annotation =
        || testkit::cluster::get(&ns.policy_path("worker"))["metadata"]["annotations"]["forewarm.dev/pin"].take();
    assert_has(
        &forewarm(&ns, &["pin", "worker", "0", "--for", "2h"]).unwrap(),
        &["pin-for/worker is pinned at 0 until"],
    );
    ns.await_replicas("worker", 0);
    forewarm(&ns, &["pin", "sp/worker", "0", "--for=10s"]).unwrap();
    let expires: Timestamp = text(&annotation()).strip_prefix("0 until ").unwrap().parse().unwrap();

    drop(operator);
    let operator = Operator::start(&mut command_for(BINARY, &ns.name, &google)).ready();
    operator.await_decisions("worker", 1);
    let (restarted, resumed) = (Timestamp::now(), ns.await_replicas("worker", 2));
    println!("\n  the count came back {:#} after the pin's end", resumed.duration_since(expires));
    assert!(
        expires <= resumed && resumed < expires.max(restarted) + SignedDuration::from_secs(5),
        "{expires} {resumed}"
    );

    ns.pin("worker", Some("5"));
    ns.await_replicas("worker", 5);
    assert_has(&forewarm(&ns, &["unpin", "worker"]).unwrap(), &["is no longer pinned"]);
    ns.await_replicas("worker", 2);
    assert_has(&forewarm(&ns, &["unpin", "worker"]).unwrap(), &["was not pinned"]);
    ns.pin("worker", Some(&format!("0 until {expires}")));
    assert_has(&forewarm(&ns, &["unpin", "worker"]).unwrap(), &["its expired pin is now removed"]);
    assert_has(&forewarm(&ns, &["pin", "wroker", "3"]).unwrap_err(), &["it has worker"]);
    assert_has(&forewarm(&ns, &["pin", "worker", "-3"]).unwrap_err(), &["write a count"]);
    assert_eq!(annotation(), Value::Null);
}

#[test]
fn status_lists_problems_first_in_one_call_and_takes_a_selector() {
    let rig = Rig::new("fleet-status");
    for name in ["calm", "held"] {
        rig.ns.create_deployment(name, 2);
    }
    for name in ["calm", "held", "orphan"] {
        rig.ns.apply_policy(name, &always_at_least(2));
    }
    rig.ns.pin("held", Some("3"));
    rig.ns.kubectl(&["label", "sp", "calm", "orphan", "suite=fleet-status"]);
    let status = |arguments: &[&str]| -> Vec<String> {
        let json: Value = serde_json::from_str(&run(BINARY, &[&["status", "-ojson"], arguments].concat(), "")).unwrap();
        let line = |it: &Value| format!("{} {}", text(&it["name"]), text(&it["problems"][0]["reason"]));
        json["policies"].as_array().unwrap().iter().map(line).collect()
    };
    eventually(|| status(&["-n", "fleet-status"]), |lines| lines == &["orphan TargetNotFound", "held Pinned", "calm "]);
    assert_eq!(status(&["-A", "-l", "suite=fleet-status"]), ["orphan TargetNotFound", "calm "]);
    assert_has(&try_run(BINARY, &["status", "-l", "a b"], "").unwrap_err(), &["write -l as in"]);

    // A user who may only list policies can run it.
    let file = rig.ns.kubeconfig_of("lister");
    let as_lister = |more: &str| try_run(BINARY, &["status", "--kubeconfig", file.path().to_str().unwrap(), more], "");
    rig.ns.grant("lister", "list", "list", "scalingpolicies");
    let table = eventually(|| as_lister("-nfleet-status"), Result::is_ok).unwrap();
    assert_has(&table, &["NAME REPLICAS REASON", "held 3 Pinned - always open for "]);
    assert_has(&as_lister("-A").unwrap_err(), &["forbidden", "name one namespace"]);
}
