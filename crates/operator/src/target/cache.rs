//! Caches the replica counts and selectors of Deployments and StatefulSets, so that a decision needs no API call.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forewarm_api::TargetRef;
use k8s_openapi::api::autoscaling::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::Object;
use kube::core::Selector;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::claims::Workload;
use super::resets::ReplicasOwner;
use super::selector;
use crate::kube_api::Key;

pub const WATCHED_KINDS: [&str; 2] = ["Deployment", "StatefulSet"];

#[derive(Clone)]
pub struct Scale {
    pub replicas: i32,
    /// The target is at 0 because Forewarm wrote that 0 or it was created so, and not because a person stopped it.
    pub may_end_zero: bool,
    pub selector: Option<Arc<Selector>>,
    pub resource_version: Option<String>,
}

pub type WorkloadObject = Object<WorkloadSpec, IgnoredAny>;

#[derive(Clone, Debug, Deserialize)]
pub struct WorkloadSpec {
    pub replicas: Option<i32>,
    selector: Option<LabelSelector>,
}

#[derive(Default)]
pub struct ScaleCache(Mutex<Table>);

#[derive(Default)]
struct Table {
    by_workload: HashMap<Workload, Scale>,
    /// The kinds whose watch has failed, and has not been heard from since.
    unreliable: BTreeSet<&'static str>,
}

impl Scale {
    pub fn of(scale: v1::Scale) -> Self {
        Self {
            // The API leaves out a count of 0.
            replicas: scale.spec.and_then(|spec| spec.replicas).unwrap_or(0),
            may_end_zero: false,
            selector: scale.status.and_then(|status| selector::from_text(&status.selector?)),
            resource_version: scale.metadata.resource_version,
        }
    }

    /// For one object of a built-in kind, versions are numbers that only grow.
    pub fn is_as_new_as(&self, other: &Self) -> bool {
        let number = |scale: &Self| scale.resource_version.as_ref()?.parse::<u128>().ok();
        number(self).zip(number(other)).is_some_and(|(own, other)| own >= other)
    }
}

impl ScaleCache {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set(&self, workload: Workload, object: Option<WorkloadObject>) {
        let scale = object.and_then(|Object { metadata, spec, .. }| {
            let selector = spec.selector.and_then(selector::from_fields);
            let (replicas, is_as_created) = (spec.replicas?, metadata.generation == Some(1));
            let may_end_zero =
                replicas == 0 && (is_as_created || ReplicasOwner::of(&metadata) == ReplicasOwner::Forewarm);
            Some(Scale { replicas, may_end_zero, selector, resource_version: metadata.resource_version })
        });
        match scale {
            Some(scale) => self.table().by_workload.insert(workload, scale),
            None => self.table().by_workload.remove(&workload),
        };
    }

    pub fn set_unreliable(&self, kind: &'static str, is_unreliable: bool) {
        match is_unreliable {
            true => self.table().unreliable.insert(kind),
            false => self.table().unreliable.remove(kind),
        };
    }

    pub fn get(&self, key: Key, target: &TargetRef) -> Option<Scale> {
        let table = self.table();
        let is_trusted = target.api_version == "apps/v1" && !table.unreliable.contains(target.kind.as_str());
        table.by_workload.get(&Workload { kind: target.kind.clone(), key }).filter(|_| is_trusted).cloned()
    }
}
