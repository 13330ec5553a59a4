//! Undoes what nothing else would once Forewarm is uninstalled: its zeros, its CPU boosts, and its marks on pods.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use forewarm_api::{ConditionReason, ConditionType, Pin, Policy, ScalingPolicy, Status, TargetRef, ZeroedBy};
use kube::api::{ApiResource, GroupVersionKind, ListParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use crate::boost::lower_all;
use crate::kube_api::{ApiError, Key, PAGE_SIZE, Raw, call, decode};
use crate::leadership::{Election, Installation, LeaderClient, connect};
use crate::protection::{PodClient, leftovers};
use crate::target::{ReplicasOwner, Target, WATCHED_KINDS, Workload, WorkloadObject, WriteError};

/// Marks only keep nodes alive, so a failure to remove them does not hold up the uninstall for longer than this.
const UNMARK_TIMEOUT: Duration = Duration::from_secs(30);

/// The targets to start, each with its new count.
type Plan = BTreeMap<Workload, (TargetRef, i32)>;

/// Reports each target that it starts, or fails to start, through `print`.
pub async fn prepare_uninstall(installation: Installation, print: fn(&str)) -> Result<()> {
    let (client, leader) = connect().await?;
    let election = Election::new(client.clone(), &installation, leader.clone());
    let lease = election.lease_name();
    election.seize().await.map_err(|error| anyhow!("cannot take the Lease {lease} from the operator: {error}"))?;
    let work = async {
        let mut failures = 0;
        for namespace in installation.scopes() {
            let plan = plan(&client, namespace.as_deref(), &lease).await;
            for (workload, (reference, replicas)) in
                plan.map_err(|error| anyhow!("cannot find the targets at 0: {error}"))?
            {
                let name = format!("{} {}/{}", workload.kind, workload.key.namespace, workload.key.name);
                match start(&leader, &workload.key.namespace, reference, replicas).await {
                    Ok(true) => print(&format!("Scaled {name} from 0 to {replicas}.")),
                    Ok(false) => {}
                    Err(cause) => {
                        failures += 1;
                        print(&format!("error: {name} is still at 0: {cause}"));
                    }
                }
            }
        }
        for namespace in installation.scopes() {
            let lowering = tokio::time::timeout(UNMARK_TIMEOUT, lower_all(&leader, namespace.as_deref()));
            if !matches!(lowering.await, Ok(Ok(()))) {
                print("warning: some pods may still have their CPU boost; replace them");
            }
            let unmarking =
                leftovers::remove_unless_protected(PodClient::new(leader.clone()), namespace, BTreeSet::new());
            if tokio::time::timeout(UNMARK_TIMEOUT, unmarking).await.is_err() {
                print("warning: some pods may still be marked against node scale-down; replace them");
            }
        }
        ensure!(failures == 0, "not every target was started; scale those yourself, and uninstall with --no-hooks");
        Ok(())
    };
    tokio::select! {
        outcome = work => outcome,
        () = election.keep_seized() => Ok(()),
    }
}

async fn plan(client: &Client, namespace: Option<&str>, lease: &str) -> Result<Plan, ApiError> {
    let mut plan = Plan::new();
    // The managed fields also show a 0 whose policy has been deleted, or has given way to an HPA.
    for kind in WATCHED_KINDS {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", kind));
        for_each(client, namespace, &resource, |object: WorkloadObject| {
            if object.spec.replicas == Some(0) && ReplicasOwner::of(&object.metadata) == ReplicasOwner::Forewarm {
                let target =
                    TargetRef { api_version: "apps/v1".to_owned(), kind: kind.to_owned(), name: object.name_any() };
                plan.insert(workload(&object, &target), (target, 1));
            }
        })
        .await?;
    }
    for_each(client, namespace, &ApiResource::erase::<ScalingPolicy>(&()), |object: Raw| {
        let Ok(policy) = Policy::from_stored(&decode(object.spec.as_deref()), object.annotations()) else { return };
        let is_pinned_to_stay = matches!(policy.pin_at(jiff::Timestamp::now()), Some(Pin::Count(0) | Pin::Current));
        let (status, target) = (Status::from_stored(decode(object.status.as_deref())), policy.spec.scale_target_ref);
        let workload = workload(&object, &target);
        let active = status.condition(ConditionType::ScalingActive).map(|active| &active.reason);
        let is_steering = !matches!(active, Some(ConditionReason::Observing | ConditionReason::OtherAutoscaler));
        let is_stopped_on_purpose = is_steering && is_pinned_to_stay;
        if is_stopped_on_purpose || status.managed_by.is_some_and(|manager| manager != lease) {
            plan.remove(&workload);
        } else if is_steering && status.zeroed_by == Some(ZeroedBy::Forewarm) {
            plan.insert(workload, (target, policy.spec.min_replicas.max(1)));
        }
    })
    .await?;
    Ok(plan)
}

fn workload(object: &impl ResourceExt, target: &TargetRef) -> Workload {
    let key = Key::of(object).with_name(&target.name);
    Workload { kind: target.kind.clone(), key }
}

/// Lists a page at a time. A kind that the cluster does not serve has no objects.
async fn for_each<K>(
    client: &Client,
    namespace: Option<&str>,
    resource: &ApiResource,
    mut visit: impl FnMut(K),
) -> Result<(), ApiError>
where
    K: Resource<DynamicType = ApiResource, Scope = kube::core::DynamicResourceScope>,
    K: Clone + DeserializeOwned + std::fmt::Debug,
{
    let api = match namespace {
        Some(namespace) => Api::<K>::namespaced_with(client.clone(), namespace, resource),
        None => Api::all_with(client.clone(), resource),
    };
    let mut request = ListParams::default().limit(PAGE_SIZE);
    loop {
        let page = match call(api.list(&request)).await {
            Err(error) if error.code == Some(404) => return Ok(()),
            page => page?,
        };
        page.items.into_iter().for_each(&mut visit);
        request.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if request.continue_token.is_none() {
            return Ok(());
        }
    }
}

/// Returns false if the target is gone, or is no longer at 0.
async fn start(leader: &LeaderClient, namespace: &str, reference: TargetRef, replicas: i32) -> Result<bool, String> {
    let mut target = Target::new(leader.clone(), Arc::default(), Key::new(namespace, &reference.name), reference);
    loop {
        let scale = match target.read().await {
            Ok(scale) if scale.replicas == 0 => scale,
            Err(error) if !error.is_permanent => return Err(error.message),
            _ => return Ok(false),
        };
        match target.write(&scale, replicas).await {
            Ok(()) => return Ok(true),
            Err(WriteError::Conflict) => {}
            Err(WriteError::Failed(error)) => return Err(error.message),
        }
    }
}
