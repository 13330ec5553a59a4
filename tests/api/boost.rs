//! What the webhook gives a cold pod beside its gate: a CPU boost, and a hint from the other pods.
#![cfg(target_os = "linux")]

use serde_json::{Value, json};
use testkit::cluster::{get, request, text};
use testkit::injector::{GATED, Injector, documents, gate_image};
use testkit::meter::{Answer, Meter, report};
use testkit::{eventually, in_seconds, run};

use super::*;

fn cpu(pod: &Value) -> [String; 2] {
    ["requests", "limits"].map(|kind| text(&pod["spec"]["containers"][0]["resources"][kind]["cpu"]).to_owned())
}

#[test]
fn a_boost_needs_the_right_to_resize_and_is_lowered_whatever_becomes_of_the_operator_and_the_policy() {
    let injector = Injector::install(BINARY, "boost");
    let (ns, mut operator) = (&injector.ns, injector.start(&[]));
    ns.create_deployment("worker", 1);
    ns.apply_policy("worker", &format!("maxReplicas: 5, {JOBS}, warmup: {{period: 1s, cpuBoost: {{limit: 2}}}}"));
    let refused = injector.admit(Some("worker"), json!({}));
    assert_eq!(cpu(&refused), ["500m", "500m"]);
    assert!(text(&refused["metadata"]["annotations"]["forewarm.dev/cpu-boost-skipped"]).contains("rbac.resizePods"));
    assert_eq!(
        ns.await_condition("worker", "BoostWorking", "False", &["rbac.resizePods"])["reason"],
        "MayNotResizePods"
    );

    ns.grant("system:serviceaccount:boost:forewarm", "resize", "patch", "pods/resize");
    ns.grant("system:serviceaccount:boost:forewarm", "limits", "list", "limitranges,resourcequotas");
    eventually(|| injector.admit(Some("worker"), json!({})), |pod| cpu(pod) == ["2", "2"] && gate_image(pod).is_none());
    for name in ["warm", "cold"] {
        let mut pod = documents(GATED)[0]["spec"]["template"].take();
        (pod["metadata"]["name"], pod["metadata"]["labels"]["forewarm.dev/policy"]) = (json!(name), json!("worker"));
        assert_eq!(cpu(&request("POST", &ns.path("v1", "pods"), &pod).unwrap()), ["2", "2"]);
    }
    ns.await_condition("worker", "BoostWorking", "True", &[]);

    // The API server would refuse a boosted pod here, so the pod is admitted without its boost.
    for (kind, spec) in [
        ("LimitRange", json!({"limits": [{"type": "Container", "max": {"cpu": "1"}}]})),
        ("ResourceQuota", json!({"hard": {"limits.cpu": "3"}})),
    ] {
        let (path, object) =
            (format!("{}s", kind.to_lowercase()), json!({"metadata": {"name": "small"}, "spec": spec}));
        request("POST", &ns.path("v1", &path), &object).unwrap();
        let pod = injector.admit(Some("worker"), json!({}));
        assert_eq!(cpu(&pod), ["500m", "500m"]);
        assert_has(text(&pod["metadata"]["annotations"]["forewarm.dev/cpu-boost-skipped"]), &[kind, "small"]);
        ns.delete("v1", &format!("{path}/small"));
    }

    // Five pods take 2.5 CPUs, which leaves room for two boosts, however many pods ask at once.
    let quota = json!({"metadata": {"name": "tight"}, "spec": {"hard": {"limits.cpu": "5500m"}}});
    request("POST", &ns.path("v1", "resourcequotas"), &quota).unwrap();
    let is_boosted = || cpu(&injector.admit(Some("worker"), json!({}))) == ["2", "2"];
    let boosted_of_five = || {
        std::thread::scope(|scope| [(); 5].map(|()| scope.spawn(is_boosted)).map(|pod| u8::from(pod.join().unwrap())))
    };
    eventually(|| boosted_of_five().iter().sum::<u8>(), |boosted| (1..=2).contains(boosted));

    operator.terminate();
    ns.delete("forewarm.dev/v1alpha1", "scalingpolicies/worker");
    let ready =
        json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": in_seconds(0)}]}});
    request("PATCH", &ns.path("v1", "pods/warm/status"), &ready).unwrap();
    let (mut operator, cpu_of) = (injector.start(&[]), |name: &str| cpu(&get(&ns.path("v1", &format!("pods/{name}")))));
    eventually(|| cpu_of("warm"), |cpu| *cpu == ["500m", "500m"]);
    assert_eq!(cpu_of("cold"), ["2", "2"]);

    operator.terminate();
    run(BINARY, &["pre-uninstall", "--namespaces=boost"], "");
    assert_eq!(cpu_of("cold"), ["500m", "500m"]);
}

#[test]
fn the_depth_that_gates_report_reaches_new_pods_even_when_those_gates_are_gone() {
    let injector = Injector::install(BINARY, "hints");
    let (ns, _operator, mut warm) = (&injector.ns, injector.start(&[]), report("Warm"));
    warm["queues"] = json!([{
        "name": "jobs", "ackedPerSecond": 140, "outstanding": 7, "oldestAgeSeconds": 1, "depth": 500, "handlingSeconds": 1.8,
    }]);
    ns.apply(GATED);
    Meter::start(Answer::Report(warm)).create_pod(ns, 0);
    ns.await_status("worker", |status| {
        status["gateHints"] == json!([{"queue": "jobs", "depth": 500, "handlingSeconds": 2}])
    });

    ns.kubectl(&["delete", "pod", "worker-0", "--force"]);
    ns.await_condition("worker", "GateWorking", "Unknown", &["no pods"]);
    let pod = injector.admit(Some("worker"), json!({}));
    assert!(
        pod["spec"]["initContainers"][0]["args"].as_array().unwrap().contains(&json!("--hint=jobs=500,2")),
        "{pod}"
    );
}
