//! Checks whether a gated target's rollout settings and Services suit the gate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use forewarm_api::{Gate, Readiness, Spec};
use forewarm_sources::jitter::jittered;
use forewarm_sources::sharing::Shared;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify};

use crate::kube_api::ApiError;
use crate::latest::Latest;
use crate::leadership::LeaderClient;
use crate::target::WATCHED_KINDS;
use crate::write_limiter::Urgency;

const RETRY: Duration = Duration::from_secs(30);
/// Services are listed and not watched, because only this warning needs them.
const CHECK_SERVICES_EVERY: Duration = Duration::from_secs(300);
/// The policies of a namespace share a list that is no older than this.
const SERVICE_LIST_TTL: Duration = Duration::from_secs(30);
/// The status has room for eight warnings.
const MAX_SERVICE_WARNINGS: usize = 4;

/// The last list of a namespace's Services, with its time.
type ServiceList = Mutex<Option<(Instant, Vec<Value>)>>;
pub type ServiceLists = Shared<String, ServiceList>;

/// The target is read again whenever any of this changes.
#[derive(Clone, PartialEq)]
pub struct RolloutQuery {
    kind: String,
    name: String,
    gate: Box<Gate>,
    generation: Option<i64>,
}

impl RolloutQuery {
    pub fn new(spec: &Spec, generation: Option<i64>) -> Option<Self> {
        let (target, gate) = (&spec.scale_target_ref, spec.warmup.gate.clone()?);
        (target.api_version == "apps/v1" && WATCHED_KINDS.contains(&target.kind.as_str())).then(|| Self {
            kind: target.kind.clone(),
            name: target.name.clone(),
            gate: gate.into(),
            generation,
        })
    }
}

/// Publishes the warnings, and keeps them current for as long as it runs.
pub async fn check_rollout(
    leader: LeaderClient,
    shared: Arc<ServiceList>,
    namespace: String,
    query: RolloutQuery,
    seen: Latest<Option<Vec<String>>>,
    wake: Arc<Notify>,
) {
    let (leader, RolloutQuery { kind, name, gate, .. }) = (&leader, &query);
    // The operator has a right to list workloads, and none to get one.
    let (rollout_warnings, labels) = loop {
        let by_name = ListParams::default().fields(&format!("metadata.name={name}"));
        match Box::pin(list(leader, &namespace, ("apps", kind), &by_name)).await {
            Ok(found) => {
                let spec = found.into_iter().next().map(|mut found| found.data["spec"].take()).unwrap_or_default();
                let labels = spec["template"]["metadata"]["labels"].clone();
                let warnings = (!spec.is_null()).then(|| gate.rollout_warnings(&json!({"kind": kind, "spec": spec})));
                break (warnings.unwrap_or_default(), labels);
            }
            Err(error) if error.code == Some(403) => {
                let kinds = format!("{}s", kind.to_lowercase());
                let warning = format!("the {kind}'s rollout settings cannot be checked; let the operator list {kinds}");
                *seen.lock() = Some(vec![warning]);
            }
            Err(_) => {}
        }
        tokio::time::sleep(jittered(RETRY)).await;
    };
    let publish = |more: Vec<String>| {
        *seen.lock() = Some([rollout_warnings.clone(), more].concat());
        wake.notify_one();
    };
    if gate.readiness == Readiness::Immediate {
        publish(Vec::new());
        return std::future::pending().await;
    }
    loop {
        let (mut services, mut pause) = (shared.lock().await, CHECK_SERVICES_EVERY);
        let listed = match services.as_ref() {
            Some((at, _)) if at.elapsed() < SERVICE_LIST_TTL => Ok(()),
            _ => Box::pin(list_services(leader, &namespace)).await.map(|all| *services = Some((Instant::now(), all))),
        };
        match listed {
            Ok(()) => {
                let all = services.iter().flat_map(|(_, all)| all);
                publish(all.filter_map(|it| gate.service_warning(it, &labels)).take(MAX_SERVICE_WARNINGS).collect());
            }
            Err(error) if error.code == Some(403) => publish(vec![
                "Forewarm cannot tell whether a Service selects the gated pods; let the operator list services"
                    .to_owned(),
            ]),
            Err(_) => pause = RETRY,
        }
        drop(services);
        tokio::time::sleep(jittered(pause)).await;
    }
}

/// Keeps only the fields that the warning needs.
async fn list_services(leader: &LeaderClient, namespace: &str) -> Result<Vec<Value>, ApiError> {
    let services = list(leader, namespace, ("", "Service"), &ListParams::default()).await?;
    let trimmed = services.into_iter().map(|mut service| {
        let used = ["selector", "type", "publishNotReadyAddresses"];
        let spec: Value = used.into_iter().map(|field| (field, service.data["spec"][field].take())).collect();
        json!({"metadata": {"name": service.metadata.name}, "spec": spec})
    });
    Ok(trimmed.collect())
}

async fn list(
    leader: &LeaderClient,
    namespace: &str,
    (group, kind): (&str, &str),
    selection: &ListParams,
) -> Result<Vec<DynamicObject>, ApiError> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
    let api: Api<DynamicObject> = Api::namespaced_with(leader.client(), namespace, &resource);
    Ok(leader.call(Urgency::Routine, api.list(selection)).await?.items)
}
