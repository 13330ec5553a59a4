//! Lowers each boost when its pod is warm. It goes by the record on the pod and by no policy, so a boost also ends
//! after the operator has restarted, or the policy has been changed or deleted.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use forewarm_decide::{GateState, PodGate};
use forewarm_gate_core::layout::{BOOST_KEY, SIDECAR};
use forewarm_inject::BoostRecord;
use forewarm_sources::gate;
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use kube::api::{ApiResource, GroupVersionKind, ListParams, Patch};
use kube::runtime::watcher;
use kube::{Api, Client};
use serde_json::Value;
use tokio::sync::watch;
use tracing::{debug, info, warn};

use super::condition::PodBoost;
use crate::kube_api::{ApiError, Change, Key, PAGE_SIZE, Raw, as_forewarm, call, decode, follow_selected};
use crate::leadership::LeaderClient;
use crate::write_limiter::Urgency::Routine;

const BETWEEN_ROUNDS: Duration = Duration::from_secs(2);
/// A missing right can last for weeks.
const AFTER_FAILURE: Duration = Duration::from_secs(10);
const MAX_CONCURRENT_PODS: usize = 32;

/// Why each pod that should have lost its boost still has it.
#[derive(Default)]
pub struct ResizeFailures(Mutex<BTreeMap<Key, ApiError>>);

impl ResizeFailures {
    pub fn of(&self, pod: &Key) -> Option<ApiError> {
        self.lock().get(pod).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Key, ApiError>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A pod that still has its boost.
#[derive(Clone)]
struct Boosted {
    record: BoostRecord,
    patch: Value,
    gate: Option<IpAddr>,
    ready_since: Option<Timestamp>,
    /// When the application started. For a pod that a boosted request keeps off every node, since when that has been so.
    started_at: Option<Timestamp>,
}

impl Boosted {
    fn of(pod: &Raw) -> Option<Self> {
        let record = PodBoost::record(&pod.metadata).filter(|_| pod.metadata.deletion_timestamp.is_none())?;
        let (spec, status): (Value, Value) = (decode(pod.spec.as_deref()), decode(pod.status.as_deref()));
        let patch = record.lowering(&spec).filter(|_| status["phase"] != "Failed" && status["phase"] != "Succeeded")?;
        let since = |kind: &str, value: &str| {
            let condition =
                status["conditions"].as_array()?.iter().find(|it| it["type"] == kind && it["status"] == value)?;
            condition["lastTransitionTime"].as_str()?.parse().ok()
        };
        let has_gate = spec["initContainers"].as_array().is_some_and(|all| all.iter().any(|it| it["name"] == SIDECAR));
        Some(Self {
            gate: status["podIP"].as_str().and_then(|address| address.parse().ok()).filter(|_| has_gate),
            ready_since: since("Ready", "True"),
            started_at: since("Initialized", "True").or_else(|| record.request.and(since("PodScheduled", "False"))),
            record,
            patch,
        })
    }

    /// `gate` is `None` if the pod has none, or if it does not answer.
    fn is_due(&self, gate: Option<&PodGate>, now: Timestamp) -> bool {
        let has_passed = |since: Option<Timestamp>, seconds: i64| {
            since.is_some_and(|since| now.duration_since(since) >= SignedDuration::from_secs(seconds))
        };
        let is_warm = match gate {
            Some(gate) => gate.state == Some(GateState::Warm) || gate.timed_out,
            None => has_passed(self.ready_since, self.record.period_seconds),
        };
        is_warm || has_passed(self.started_at, self.record.timeout_seconds)
    }
}

/// Runs for one term of leadership. `client` is the one for watches.
pub async fn lower_when_warm(
    client: Client,
    leader: &LeaderClient,
    namespace: Option<&str>,
    failures: &ResizeFailures,
) {
    let (sender, mut boosted) = watch::channel(BTreeMap::<Key, Boosted>::new());
    let forget = |key: &Key| {
        failures.lock().remove(key);
        sender.send_modify(|pods| drop(pods.remove(key)));
    };
    let selection = watcher::Config::default().labels(BOOST_KEY);
    let follow = follow_selected(pods(client, namespace), selection, |change| match change {
        Change::Present(key, pod) => match Boosted::of(&pod) {
            Some(pod) => sender.send_modify(|pods| drop(pods.insert(key, pod))),
            None => forget(&key),
        },
        Change::Gone(key) => forget(&key),
        Change::Listed => {}
        // A policy that needs its pods reports this in its status.
        Change::Failed(failure) => debug!(namespace, "Cannot watch the pods that have a CPU boost: {failure}"),
    });
    let lower = async {
        while let Ok(round) = boosted.wait_for(|pods| !pods.is_empty()).await.map(|pods| pods.clone()) {
            let each = stream::iter(round).map(|(key, pod)| lower_if_due(leader, key, pod, failures));
            let outcomes: Vec<bool> = each.buffer_unordered(MAX_CONCURRENT_PODS).collect().await;
            tokio::time::sleep(if outcomes.contains(&false) { AFTER_FAILURE } else { BETWEEN_ROUNDS }).await;
        }
    };
    tokio::join!(follow, lower);
}

/// Returns false if a resize failed.
async fn lower_if_due(leader: &LeaderClient, key: Key, pod: Boosted, failures: &ResizeFailures) -> bool {
    let gate = match pod.gate {
        Some(address) => gate::read(address).await.ok(),
        None => None,
    };
    if !pod.is_due(gate.as_ref(), Timestamp::now()) {
        return true;
    }
    let Err(error) = resize(leader, &key, &pod.patch).await else {
        info!(namespace = key.namespace, pod = key.name, "Lowered the pod's CPU boost");
        return true;
    };
    if failures.lock().insert(key.clone(), error.clone()).as_ref() != Some(&error) {
        warn!(
            namespace = key.namespace,
            pod = key.name,
            "Cannot lower the pod's CPU boost: {error}; Forewarm keeps trying"
        );
    }
    false
}

/// Lowers every boost now, because nothing would after an uninstall.
pub async fn lower_all(leader: &LeaderClient, namespace: Option<&str>) -> Result<(), ApiError> {
    let (api, mut page) = (pods(leader.client(), namespace), ListParams::default().labels(BOOST_KEY).limit(PAGE_SIZE));
    let mut outcome = Ok(());
    loop {
        let listed = call(api.list(&page)).await?;
        for (pod, boosted) in listed.iter().filter_map(|pod| Some((pod, Boosted::of(pod)?))) {
            let key = Key::of(pod);
            outcome = outcome.and(resize(leader, &key, &boosted.patch).await);
        }
        page.continue_token = listed.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return outcome;
        }
    }
}

async fn resize(leader: &LeaderClient, pod: &Key, patch: &Value) -> Result<(), ApiError> {
    let (api, params, patch) = (pods(leader.client(), Some(&pod.namespace)), as_forewarm(), Patch::Strategic(patch));
    match Box::pin(leader.call(Routine, api.patch_subresource("resize", &pod.name, &params, &patch))).await {
        Err(error) if error.code != Some(404) => Err(error),
        _ => Ok(()),
    }
}

fn pods(client: Client, namespace: Option<&str>) -> Api<Raw> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Pod"));
    match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_boost_ends_when_the_gate_says_so_or_else_after_the_period_and_always_at_the_timeout() {
        let now = Timestamp::UNIX_EPOCH;
        let ago = |seconds: Option<i64>| seconds.map(|seconds| now - SignedDuration::from_secs(seconds));
        let record = json!({"container": "app", "periodSeconds": 60, "timeoutSeconds": 180});
        for (gate, ready_for, running_for, is_due) in [
            (json!({"state": "Warm"}), None, Some(20), true),
            (json!({"state": "Ramping", "timedOut": true}), None, Some(20), true),
            (json!({"state": "Ramping"}), Some(100), Some(100), false),
            (json!({"state": "Holding"}), None, Some(180), true),
            (json!(null), Some(59), Some(100), false),
            (json!(null), Some(60), Some(100), true),
            (json!(null), None, None, false),
        ] {
            let record = serde_json::from_value(record.clone()).unwrap();
            let (ready_since, started_at) = (ago(ready_for), ago(running_for));
            let pod = Boosted { record, patch: Value::Null, gate: None, ready_since, started_at };
            let reading: Option<PodGate> = serde_json::from_value(gate.clone()).unwrap();
            assert_eq!(pod.is_due(reading.as_ref(), now), is_due, "{gate} {ready_for:?}");
        }
    }
}
