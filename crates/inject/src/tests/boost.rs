use forewarm_gate_core::layout::BOOST_KEY;

use super::*;

fn boost(pod: &Value, boost: &str) -> Result<Value, String> {
    let spec = format!("{{scaleTargetRef: {{name: a}}, maxReplicas: 9, warmup: {{cpuBoost: {{{boost}}}}}}}");
    let spec = Policy::new(&yaml(&spec), &Default::default()).unwrap().spec;
    with_boost(pod, &spec, spec.warmup.cpu_boost.unwrap())
}

fn with_cpu(request: &str, limit: &str, more: &str) -> Value {
    pod(&format!("resources: {{requests: {{cpu: {request}}}, limits: {{cpu: {limit}, memory: 1Gi}}}}, {more}"), "")
}

fn record(pod: &Value) -> BoostRecord {
    serde_json::from_str(text(&pod["metadata"]["annotations"][BOOST_KEY])).unwrap()
}

#[test]
fn a_boost_raises_only_what_is_lower_and_its_record_lowers_exactly_that() {
    for ((request, limit), settings, raised, lowered) in [
        (("100m", "400m"), "limit: 2", ("100m", "2000m"), "limits: {cpu: 400m}"),
        (("100m", "400m"), "limit: 2, request: 1", ("1000m", "2000m"), "limits: {cpu: 400m}, requests: {cpu: 100m}"),
        (("100m", "3000m"), "limit: 2, request: 500m", ("500m", "3000m"), "requests: {cpu: 100m}"),
        (("100m", "null"), "limit: 2, request: 500m", ("500m", "null"), "requests: {cpu: 100m}"),
        // A resize cannot change a pod's QoS class.
        (("400m", "400m"), "limit: 2", ("2000m", "2000m"), "limits: {cpu: 400m}, requests: {cpu: 400m}"),
    ] {
        let original = with_cpu(request, limit, "");
        let boosted = boost(&original, settings).unwrap();
        assert_eq!(boosted["spec"], with_cpu(raised.0, raised.1, "")["spec"], "{settings}");
        let expected = yaml(&format!("{{spec: {{containers: [{{name: app, resources: {{{lowered}}}}}]}}}}"));
        assert_eq!(record(&boosted).lowering(&boosted["spec"]), Some(expected));
        assert_eq!(record(&boosted).lowering(&original["spec"]), None);
        assert_eq!(boost(&boosted, "limit: 9").unwrap(), boosted);
    }
}

#[test]
fn a_pod_with_nothing_to_raise_says_so() {
    for original in [pod("", ""), with_cpu("100m", "4", "")] {
        assert!(boost(&original, "limit: 2").unwrap_err().contains("no CPU limit or request below"));
    }
}

#[test]
fn a_boost_that_could_not_be_lowered_in_place_is_refused() {
    let restarting = with_cpu("100m", "400m", "resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]");
    let mut shared = with_cpu("100m", "400m", "");
    shared["spec"]["resources"] = json!({"limits": {"cpu": "1"}});
    for (pod, settings, cause) in [
        (restarting, "limit: 2", "resizePolicy"),
        (shared, "limit: 2", "pod's level"),
        (with_cpu("100m", "400m", ""), "limit: 2, request: 2", "Guaranteed"),
    ] {
        assert!(boost(&pod, settings).unwrap_err().contains(cause));
    }
}

#[test]
fn a_boost_must_fit_the_namespaces_limits_and_leave_quota_for_the_other_pods() {
    let normal = with_cpu("100m", "500m", "");
    let boosted = boost(&normal, "limit: 2").unwrap();
    for (rule, fits) in [
        ("type: Container, max: {cpu: 1500m}", false),
        ("type: Container, max: {cpu: '2', memory: 1Mi}", true),
        ("type: Container, maxLimitRequestRatio: {cpu: '10'}", false),
        ("type: Pod, max: {cpu: '1'}", false),
        ("type: PersistentVolumeClaim, max: {storage: 1Gi}", true),
    ] {
        let limit_ranges = vec![yaml(&format!("{{spec: {{limits: [{{{rule}}}]}}}}"))];
        assert_eq!(CpuLimits { limit_ranges, quotas: vec![] }.check(&normal, &boosted, 0, &[]).is_ok(), fits, "{rule}");
    }
    // One CPU is in use, the boosted pod takes two, and each further pod takes a half. Another boost adds 1.5.
    for (key, hard, more_pods, other_boosts, fits) in [
        ("limits.cpu", "2", 0, 0, false),
        ("limits.cpu", "5", 4, 0, true),
        ("limits.cpu", "8", 4, 2, true),
        ("limits.cpu", "8", 4, 3, false),
        ("limits.cpu", "5", 5, 0, false),
        ("requests.cpu", "1200m", 9, 3, true),
    ] {
        let quotas = vec![json!({"spec": {"hard": {key: hard}}, "status": {"used": {key: "1"}}})];
        let granted = vec![crate::ExtraCpu::between(&normal, &boosted); other_boosts];
        let checked = CpuLimits { limit_ranges: vec![], quotas }.check(&normal, &boosted, more_pods, &granted);
        assert_eq!(checked.is_ok(), fits, "{key} {hard} {more_pods}");
    }
}
