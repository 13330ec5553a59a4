use forewarm_api::Policy;
use forewarm_decide::{Observation, State, decide};
use serde_json::{Value, json};

use super::explanation::{Change, Explanation};
use super::screen::render;
use crate::cli::terminal::sanitize_json;

const NIGHT: &str = include_str!("night.yaml");
const NOW: &str = "2026-06-10T14:40:00Z";

fn explain(now: &str, edit: impl FnOnce(&mut Value)) -> Explanation {
    let mut object: Value = serde_saphyr::from_str(NIGHT).unwrap();
    edit(&mut object);
    let change = |time: &str, reason: &str, message: &str| Change {
        time: time.parse().unwrap(),
        reason: reason.to_owned(),
        message: message.to_owned(),
    };
    let changes = vec![
        change(
            "2026-06-10T14:39:20Z",
            "ScaledOut",
            "Scaled Deployment/imp-writer from 8 to 23. Queue imps asks for 23.",
        ),
        change("2026-06-10T14:05:00Z", "PollFailed", "imps: Cloud Monitoring answered 503."),
    ];
    Explanation::new(&serde_json::from_value(object).unwrap(), Some(23), Ok(changes), now.parse().unwrap()).unwrap()
}

fn reasons(explanation: &Explanation) -> Vec<&str> {
    explanation.problems.iter().map(|problem| problem.reason.as_str()).collect()
}

/// A surge that eight warm pods cannot keep up with. Any more pods were asked for 40 seconds before `NOW`.
fn surge(time: &str, replicas: i32) -> Observation {
    let pod = |index: i32| {
        let (name, created) = (format!("imp-{index}"), "2026-06-10T14:39:20Z");
        match index {
            ..8 => json!({"name": name, "startedAt": "2026-06-10T12:00:00Z"}),
            8..20 => json!({"name": name, "createdAt": created, "startedAt": "2026-06-10T14:39:45Z"}),
            _ => json!({"name": name, "createdAt": created, "phase": "Pending", "ready": false}),
        }
    };
    let gauge = |value: i32| json!({"value": value, "at": "2026-06-10T14:37:50Z"});
    let rate = |value: i32| json!({"value": value, "at": "2026-06-10T14:36:50Z"});
    let queue = json!({
        "name": "imps", "backlog": gauge(72_000), "oldestAgeSeconds": gauge(60),
        "inPerSecond": rate(1200), "outPerSecond": rate(800),
    });
    let pods: Vec<Value> = (0..replicas).map(pod).collect();
    serde_json::from_value(json!({"time": time, "replicas": replicas, "pods": pods, "queues": [queue]})).unwrap()
}

/// The counts and the messages all come from the decision. If this fails, paste the screen that it prints into the docs.
#[test]
fn the_screen_in_the_docs_is_what_a_surge_gives() {
    let mut object: Value = serde_saphyr::from_str(NIGHT).unwrap();
    object["spec"].as_object_mut().unwrap().remove("cpu");
    let (policy, mut state) = (Policy::new(&object["spec"], &Default::default()).unwrap(), State::default());
    let scale = decide(&policy, &mut state, &surge("2026-06-10T14:39:20Z", 8));
    let latest = decide(&policy, &mut state, &surge(NOW, scale.desired_replicas));
    assert_eq!((scale.desired_replicas, latest.desired_replicas), (27, 27), "the docs' heading asks about 27 pods");

    object["status"] = json!(latest);
    object["status"]["observedGeneration"] = object["metadata"]["generation"].clone();
    object["status"]["currentReplicas"] = json!(27);
    object["status"]["bounds"] = json!({"minReplicas": latest.bounds.0, "maxReplicas": latest.bounds.1});
    let message = format!("Scaled Deployment/imp-writer from 8 to 27. {}", scale.message);
    let changes = vec![Change { time: scale.time, reason: "ScaledOut".to_owned(), message }];
    let object = serde_json::from_value(object).unwrap();
    let screen = render(&Explanation::new(&object, Some(27), Ok(changes), latest.time).unwrap());
    assert!(include_str!("../../../docs/on-call.md").contains(&format!("\n{screen}```")), "\n{screen}");
}

#[test]
fn a_status_that_should_have_changed_is_called_out_of_date() {
    let stale = |now, edit: fn(&mut Value)| {
        let problems = explain(now, edit).problems;
        problems.into_iter().find(|problem| problem.reason == "StatusOutOfDate").map(|problem| problem.message)
    };
    assert_eq!(stale(NOW, |_| {}), None);
    for (message, words) in [
        (stale(NOW, |policy| policy["status"] = json!({"observedGeneration": -1})), "on this policy yet"),
        (stale(NOW, |policy| policy["metadata"]["generation"] = json!(9)), "the policy was changed"),
        (stale(NOW, |policy| policy["metadata"]["annotations"] = json!({"forewarm.dev/pin": "3"})), "the pin"),
        (stale(NOW, |policy| policy["status"]["currentReplicas"] = json!(7)), "the count"),
        (stale("2026-06-10T14:50:00Z", |_| {}), "a new sample"),
        (stale("2026-06-10T15:02:00Z", |_| {}), "a window opened"),
    ] {
        assert!(message.as_ref().is_some_and(|message| message.contains(words)), "{words}: {message:?}");
    }
}

#[test]
fn a_misspelled_pin_is_reported_and_other_tools_annotations_are_not() {
    let with = |key: &str| explain(NOW, |policy| policy["metadata"]["annotations"] = json!({key: "3"}));
    for key in ["forwarm.dev/pin", "forewarm.io/pin", "forewarm.dev/Pin", "forewarm.dev/pinned-replicas", "pin"] {
        let explanation = with(key);
        assert!(reasons(&explanation).contains(&"UnknownAnnotation"), "{key}");
        assert!(render(&explanation).contains(key));
    }
    for key in ["forewarm.dev/pin", "meta.helm.sh/release-name", "argocd.argoproj.io/sync-wave", "example.com/pin"] {
        assert!(!reasons(&with(key)).contains(&"UnknownAnnotation"), "{key}");
    }
}

#[test]
fn an_invalid_spec_is_reported_even_with_no_operator() {
    let explanation = explain(NOW, |policy| {
        (policy["spec"]["timeZone"], policy["status"]) = (json!("Asia/Tokio"), Value::Null);
    });
    assert_eq!(reasons(&explanation), ["StatusOutOfDate", "InvalidSpec"]);
    assert!(render(&explanation).contains("is not being scaled") && render(&explanation).contains("Asia/Tokyo?"));
}

#[test]
fn a_sources_warning_is_shown_though_it_is_no_problem() {
    let screen = render(&explain(NOW, |policy| {
        policy["status"]["conditions"] = json!([
            {"type": "SignalsAvailable", "status": "True", "reason": "AvailableWithWarnings", "message": "It may expire."}
        ]);
    }));
    assert!(screen.contains("Problems  None\nWarnings  It may expire.\n"), "{screen}");
}

#[test]
fn replicas_that_have_no_pod_are_called_missing() {
    for (serving, line) in [(18, "18 serving, 2 not running, 3 missing\n"), (25, "25 serving, 2 not running\n")] {
        let screen = render(&explain(NOW, |policy| {
            let pods = json!({"serving": serving, "warming": 0, "unready": 0, "notRunning": 2});
            policy["status"] = json!({"currentReplicas": 23, "pods": pods});
        }));
        assert!(screen.contains(line), "{screen}");
    }
}

#[test]
fn a_window_that_a_holiday_outranks_says_so() {
    let holiday = json!({"name": "holiday", "from": "2026-06-10T14:00:00Z", "duration": "24h", "priority": 1});
    let screen = render(&explain(NOW, |policy| policy["spec"]["windows"].as_array_mut().unwrap().push(holiday)));
    let screen = screen.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(screen.contains("holiday is open for another 23h20m, until Thu 2026-06-11 23:00 JST"), "{screen}");
    assert!(screen.contains("after a lead of 15m: ignored while holiday is open"), "{screen}");
}

#[test]
fn a_holiday_shows_the_skipped_opening_and_the_next_real_one() {
    let screen = render(&explain(NOW, |policy| policy["spec"]["windows"][0]["except"] = json!(["2026-06-11"])));
    assert!(screen.contains("Holidays  budget-reset is skipped on Thu 2026-06-11 00:00 JST\n"), "{screen}");
    assert!(screen.contains("budget-reset opens in 1d, Fri 2026-06-12 00:00 JST"), "{screen}");
}

#[test]
fn no_text_in_a_policy_can_act_on_the_terminal_or_forge_a_line() {
    const HOSTILE_TEXT: &str = "\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}1m\u{202e}\u{7f}\r\nProblems  None";
    let explanation = explain(NOW, |policy| {
        for text in [
            "/metadata/name",
            "/spec/scaleTargetRef/name",
            "/spec/windows/0/name",
            "/status/reason",
            "/status/message",
            "/status/signals/0/name",
            "/status/signals/1/message",
            "/status/conditions/2/reason",
            "/status/conditions/2/message",
        ] {
            *policy.pointer_mut(text).unwrap() = json!(HOSTILE_TEXT);
        }
    });
    let (screen, json) = (render(&explanation), sanitize_json(&serde_json::to_string_pretty(&explanation).unwrap()));
    for text in [&screen, &json] {
        assert!(!text.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'), "{text:?}");
    }
    assert_eq!((screen.matches("[2J").count(), screen.matches("\nProblems").count()), (9, 1), "{screen}");
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["message"], HOSTILE_TEXT);
}
