//! A fake `metrics.k8s.io` behind the real API server's aggregation layer, for clusters with no kubelet.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::{LazyLock, Mutex};

use axum::extract::{Path, Query};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::cluster::{Namespace, request, text};
use super::server::serve_tls;
use super::{eventually, run};

const ROOT: &str = "/apis/metrics.k8s.io/v1beta1";

/// The pods of each namespace. A cluster has one metrics API, so all tests share it.
static PODS: Mutex<BTreeMap<String, Vec<PodMetrics>>> = Mutex::new(BTreeMap::new());

struct PodMetrics {
    name: String,
    /// The JSON object without its first brace. It is encoded once, because a fleet reads it thousands of times.
    members: String,
}

static READS: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());

static REGISTERED: LazyLock<()> = LazyLock::new(|| {
    let resources =
        json!([{"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["list"]}]);
    let discovery = json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "metrics.k8s.io/v1beta1", "resources": resources});
    let routes = Router::new()
        .route(ROOT, get(Json(discovery)))
        .route(&format!("{ROOT}/namespaces/{{namespace}}/pods"), get(list));
    let (address, _) = serve_tls(Ipv4Addr::LOCALHOST.into(), routes);
    let manifests =
        include_str!("../../../tests/cluster/node/metrics-api.yaml").replace("4443", &address.port().to_string());
    run("kubectl", &["apply", "-f", "-"], &manifests);
    eventually(|| request("GET", ROOT, &Value::Null), Result::is_ok).unwrap();
});

/// Reports this CPU use for the pods that `Namespace::create_warm_pod` makes. Each also gets a busy gate container,
/// which the operator must not count.
pub fn set_cpu(namespace: &Namespace, app: &str, pods: i64, percent: u64) {
    let usage = json!({"cpu": format!("{}n", percent * 10_000_000), "memory": "1Mi"});
    let gate = json!({"name": "forewarm-gate", "usage": {"cpu": "1"}});
    let pod = |index| json!({"metadata": {"name": format!("{app}-{index}")}, "window": "15s", "containers": [{"name": "app", "usage": usage}, gate]});
    set_pods(namespace, (0..pods).map(pod).collect());
}

/// Does the same as `set_cpu` without the gate's container, because an HPA would count that.
pub fn set_app_cpu(namespace: &Namespace, app: &str, pods: i64, percent: i64) {
    let containers = json!([{"name": "app", "usage": {"cpu": format!("{}m", percent * 10)}}]);
    let pod =
        |index| json!({"metadata": {"name": format!("{app}-{index}")}, "window": "15s", "containers": containers});
    set_pods(namespace, (0..pods).map(pod).collect());
}

/// Each is a PodMetrics, whose name is its pod's `app` label, a dash and anything.
pub fn set_pods(namespace: &Namespace, pods: Vec<Value>) {
    LazyLock::force(&REGISTERED);
    let encode =
        |pod: &Value| PodMetrics { name: text(&pod["metadata"]["name"]).into(), members: pod.to_string()[1..].into() };
    PODS.lock().unwrap().insert(namespace.name.clone(), pods.iter().map(encode).collect());
}

pub fn reads(namespace: &Namespace) -> usize {
    READS.lock().unwrap()[&namespace.name]
}

/// Makes this namespace's reads fail with a 503. Leaving the API unregistered would not do, because another test may
/// register it.
pub fn fail_for(namespace: &Namespace) {
    LazyLock::force(&REGISTERED);
    PODS.lock().unwrap().remove(&namespace.name);
}

async fn list(
    Path(namespace): Path<String>,
    Query(query): Query<BTreeMap<String, String>>,
) -> Result<impl IntoResponse, StatusCode> {
    *READS.lock().unwrap().entry(namespace.clone()).or_default() += 1;
    let (all, app) = (PODS.lock().unwrap(), query.get("labelSelector").and_then(|labels| labels.strip_prefix("app=")));
    let pods = all.get(&namespace).ok_or(StatusCode::SERVICE_UNAVAILABLE)?.iter();
    let last_scrape = Timestamp::from_second(Timestamp::now().as_second() / 15 * 15).unwrap().to_string();
    let selected = pods.filter(|pod| app.is_none_or(|app| pod.name.starts_with(&format!("{app}-"))));
    let items =
        Vec::from_iter(selected.map(|pod| format!(r#"{{"timestamp":"{last_scrape}",{}"#, pod.members))).join(",");
    let list = format!(
        r#"{{"kind":"PodMetricsList","apiVersion":"metrics.k8s.io/v1beta1","metadata":{{}},"items":[{items}]}}"#
    );
    Ok(([(CONTENT_TYPE, "application/json")], list))
}
