//! Tracks the HPAs, ScaledObjects and policies that target each workload, and picks the one that may scale it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::resets::ReplicasOwner;
use crate::kube_api::{ApiError, Key};

/// The API group is left out, since an HPA may spell it the old way or not at all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Workload {
    pub kind: String,
    pub key: Key,
}

/// The first kind wins. A ScaledObject comes before the HPA that it owns, because it is the one to delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    ScaledObject,
    HorizontalPodAutoscaler,
    ScalingPolicy,
}

pub type Claimant = (Kind, Key);

/// The lower wins. Creation times are whole seconds, so ties go to the policy that was not already giving way, and
/// then to the one seen first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Precedence {
    pub created: i64,
    pub was_giving_way: bool,
    pub arrival: u64,
}

#[derive(Clone, Default)]
pub struct Claim {
    pub precedence: Precedence,
    /// A policy in mode Observe never blocks another.
    pub is_passive: bool,
    /// A ScaledObject that, when deleted, puts back the count that it first found.
    pub restores_count: bool,
    /// It is notified when the workload, or another claim on it, changes.
    pub wake: Option<Arc<Notify>>,
}

pub struct TargetClaims {
    /// The object that outranks the policy, as `Kind/name`.
    pub other_autoscaler: Result<Option<String>, ApiError>,
    pub rival_restores_count: bool,
    /// The target's generation, once the watch has seen a change to it.
    pub generation: Option<i64>,
    /// The field manager that last set the replicas. It is known only for Deployments and StatefulSets.
    pub last_setter: Option<String>,
}

#[derive(Default)]
pub struct Claims(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    by_workload: HashMap<Workload, Claimed>,
    by_claimant: HashMap<Claimant, Workload>,
    /// Why HPAs have never been listed.
    hpa_list_error: Option<ApiError>,
}

#[derive(Default)]
struct Claimed {
    /// There is nearly always one claim, so a map would waste room.
    claims: Vec<(Claimant, Claim)>,
    generation: Option<i64>,
    /// The last field manager, other than Forewarm, to set the replicas.
    last_setter: Option<String>,
}

impl Claims {
    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set(&self, claimant: Claimant, claim: Option<(Workload, Claim)>) {
        let mut tables = self.tables();
        // An HPA's status changes every few seconds, and its claim does not.
        let before = tables.by_claimant.get(&claimant).and_then(|workload| {
            let (_, claim) = tables.by_workload.get(workload)?.claims.iter().find(|(who, _)| *who == claimant)?;
            Some((workload, claim.restores_count))
        });
        if claimant.0 != Kind::ScalingPolicy
            && before == claim.as_ref().map(|(workload, claim)| (workload, claim.restores_count))
        {
            return;
        }
        if let Some(workload) = tables.by_claimant.remove(&claimant)
            && let Some(claimed) = tables.by_workload.get_mut(&workload)
        {
            claimed.claims.retain(|(who, _)| *who != claimant);
            claimed.wake_all();
            if claimed.claims.is_empty() {
                tables.by_workload.remove(&workload);
            }
        }
        if let Some((workload, claim)) = claim {
            tables.by_claimant.insert(claimant.clone(), workload.clone());
            let claimed = tables.by_workload.entry(workload).or_default();
            claimed.wake_all();
            claimed.claims.reserve_exact(1);
            claimed.claims.push((claimant, claim));
        }
    }

    /// `generation` is `None` once the workload is gone. A change of its status alone wakes no one.
    pub fn workload_changed(&self, workload: &Workload, generation: Option<i64>) {
        if let Some(claimed) = self.tables().by_workload.get_mut(workload)
            && std::mem::replace(&mut claimed.generation, generation).is_none_or(|before| Some(before) != generation)
        {
            claimed.wake_all();
        }
    }

    pub fn replicas_owned_by(&self, workload: &Workload, owner: ReplicasOwner) {
        if let Some(claimed) = self.tables().by_workload.get_mut(workload) {
            match owner {
                ReplicasOwner::Forewarm => {}
                ReplicasOwner::Other(manager) => claimed.last_setter = Some(manager),
                ReplicasOwner::Nobody => claimed.last_setter = None,
            }
        }
    }

    pub fn set_hpa_list_error(&self, hpa_list_error: Option<ApiError>) {
        self.tables().hpa_list_error = hpa_list_error;
    }

    pub fn on_target_of(&self, policy: &Key) -> TargetClaims {
        let (tables, own) = (self.tables(), (Kind::ScalingPolicy, policy.clone()));
        let claimed = tables.by_claimant.get(&own).and_then(|workload| tables.by_workload.get(workload));
        let claims = || claimed.iter().flat_map(|claimed| &claimed.claims);
        let contenders = claims().filter(|(who, claim)| !claim.is_passive || *who == own);
        let first = contenders.min_by_key(|((kind, key), claim)| (*kind, claim.precedence, key));
        let other = first.filter(|(who, _)| *who != own).map(|((kind, key), _)| format!("{kind:?}/{}", key.name));
        TargetClaims {
            other_autoscaler: tables.hpa_list_error.clone().map_or(Ok(other), Err),
            rival_restores_count: claims().any(|(_, claim)| claim.restores_count),
            generation: claimed.and_then(|claimed| claimed.generation),
            last_setter: claimed.and_then(|claimed| claimed.last_setter.clone()),
        }
    }
}

impl Claimed {
    fn wake_all(&self) {
        self.claims.iter().filter_map(|(_, claim)| claim.wake.as_ref()).for_each(|wake| wake.notify_one());
    }
}
