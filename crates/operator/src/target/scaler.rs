//! Reads and writes the target's `/scale` subresource. This is the only place where a replica count is written.

use std::sync::Arc;
use std::time::{Duration, Instant};

use forewarm_api::ConditionReason::{ScaleFailed, TargetNotFound, TargetUnreadable};
use forewarm_api::{ConditionReason, TargetRef};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch};
use serde_json::json;

use super::cache::{Scale, ScaleCache, WATCHED_KINDS};
use super::resets::Resets;
use crate::error::ReconcileError;
use crate::kube_api::{ApiError, Key, as_forewarm};
use crate::leadership::LeaderClient;
use crate::write_limiter::Urgency::Urgent;

/// How long the API server's answer is used while the watch has not caught up with it.
const ANSWER_TTL: Duration = Duration::from_secs(5);

pub struct Target {
    pub reference: TargetRef,
    pub resets: Resets,
    leader: LeaderClient,
    key: Key,
    scales: Arc<ScaleCache>,
    /// What discovery has said of a kind that is not watched.
    resource: Option<Box<ApiResource>>,
    /// What the API server last said of the scale, and when.
    answer: Option<(Scale, Instant)>,
    /// The cache is bypassed after a failed write, which may have gone through or met a change that the watch lacks.
    bypass_cache: bool,
}

pub enum WriteError {
    /// The workload changed after it was read, so the decision may be out of date.
    Conflict,
    Failed(ReconcileError),
}

impl Target {
    pub fn new(leader: LeaderClient, scales: Arc<ScaleCache>, key: Key, reference: TargetRef) -> Self {
        Self {
            reference,
            resets: Resets::default(),
            leader,
            key,
            scales,
            resource: None,
            answer: None,
            bypass_cache: false,
        }
    }

    pub async fn read(&mut self) -> Result<Scale, ReconcileError> {
        match self.cached() {
            Some(scale) => Ok(scale),
            // This future is boxed, because most decisions never need it.
            None => Box::pin(self.fetch()).await,
        }
    }

    pub fn is_cached(&self) -> bool {
        self.scales.get(self.key.clone(), &self.reference).is_some()
    }

    fn cached(&mut self) -> Option<Scale> {
        let watched = self.scales.get(self.key.clone(), &self.reference).filter(|_| !self.bypass_cache)?;
        self.answer.take_if(|(answer, _)| watched.is_as_new_as(answer));
        match &self.answer {
            Some((answer, at)) => (at.elapsed() < ANSWER_TTL).then(|| answer.clone()),
            None => Some(watched),
        }
    }

    async fn fetch(&mut self) -> Result<Scale, ReconcileError> {
        let api = self.api().await?;
        let TargetRef { kind, name, .. } = &self.reference;
        match self.leader.call(Urgent, api.get_scale(name)).await {
            Ok(scale) => {
                let scale = Scale::of(scale);
                (self.answer, self.bypass_cache) = (Some((scale.clone(), Instant::now())), false);
                Ok(scale)
            }
            Err(error) if error.code == Some(404) => {
                self.resource = None;
                let namespace = &self.key.namespace;
                Err(not_found(
                    "name",
                    format!(
                        "there is no {kind} {name} in namespace {namespace}; create it, or correct the name or the kind"
                    ),
                ))
            }
            Err(error) => Err(self.api_error(TargetUnreadable, "read", &error)),
        }
    }

    pub async fn write(&mut self, read: &Scale, replicas: i32) -> Result<(), WriteError> {
        let api = self.api().await.map_err(WriteError::Failed)?;
        let scale = json!({
            "apiVersion": "autoscaling/v1",
            "kind": "Scale",
            "metadata": {"name": self.reference.name, "resourceVersion": read.resource_version},
            "spec": {"replicas": replicas},
        });
        // The managed fields do not record who merged a 0, but they do record who applied one. That is how Forewarm
        // knows its own 0 when the policy's status is gone.
        let (options, patch) = match replicas == 0 && self.is_watched() {
            true => (as_forewarm().force(), Patch::Apply(scale)),
            false => (as_forewarm(), Patch::Merge(scale)),
        };
        let written = self.leader.call(Urgent, api.patch_scale(&self.reference.name, &options, &patch)).await;
        self.resets.wrote(read.replicas, replicas, written.is_ok());
        self.bypass_cache = written.is_err();
        match written {
            Ok(scale) => {
                // The patch named the version that was read, so the selector is the same and needs no second copy.
                self.answer = Some((Scale { selector: read.selector.clone(), ..Scale::of(scale) }, Instant::now()));
                Ok(())
            }
            Err(error) if error.is_conflict() => Err(WriteError::Conflict),
            Err(error) => Err(WriteError::Failed(self.api_error(ScaleFailed, "change", &error))),
        }
    }

    fn is_watched(&self) -> bool {
        self.reference.api_version == "apps/v1" && WATCHED_KINDS.contains(&self.reference.kind.as_str())
    }

    async fn api(&mut self) -> Result<Api<DynamicObject>, ReconcileError> {
        let resource = match self.resource.take() {
            Some(resource) => resource,
            None => Box::new(Box::pin(self.discover()).await?),
        };
        let api = Api::namespaced_with(self.leader.client(), &self.key.namespace, &*resource);
        self.resource = Some(resource).filter(|_| !self.is_watched());
        Ok(api)
    }

    async fn discover(&self) -> Result<ApiResource, ReconcileError> {
        let TargetRef { api_version, kind, .. } = &self.reference;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if self.is_watched() {
            return Ok(ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind)));
        }
        let served = match group {
            "" => self.leader.call(Urgent, self.leader.client().list_core_api_resources(version)).await,
            _ => self.leader.call(Urgent, self.leader.client().list_api_group_resources(api_version)).await,
        };
        let served = served.map(|list| list.resources).map_err(|error| match error.code {
            Some(404) => not_found(
                "apiVersion",
                format!("the cluster does not serve {api_version}; correct it, or install its CRD"),
            ),
            _ => self.api_error(TargetUnreadable, "read", &error),
        })?;
        let has_scale =
            |plural: &str| served.iter().any(|resource| resource.name.strip_suffix("/scale") == Some(plural));
        let scalable: Vec<_> =
            served.iter().filter(|resource| resource.namespaced && has_scale(&resource.name)).collect();
        match scalable.iter().find(|resource| resource.kind == *kind) {
            Some(found) => {
                Ok(ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), &found.name))
            }
            None => {
                let kinds: Vec<&str> = scalable.iter().map(|resource| resource.kind.as_str()).collect();
                let cure = if kinds.is_empty() {
                    "check apiVersion".to_owned()
                } else {
                    format!("use one of: {}", kinds.join(", "))
                };
                Err(not_found("kind", format!("{api_version} has no {kind} with a scale subresource; {cure}")))
            }
        }
    }

    fn api_error(&self, reason: ConditionReason, verb: &str, error: &ApiError) -> ReconcileError {
        let cure = match error.code {
            Some(403) => {
                "let the operator get and patch it, which the chart's rbac.extraScaleTargets does for other kinds"
            }
            _ => "Forewarm keeps trying",
        };
        ReconcileError::transient(reason, format!("Cannot {verb} the scale of {self}: {error}; {cure}"))
    }
}

fn not_found(field: &str, message: String) -> ReconcileError {
    ReconcileError::permanent(TargetNotFound, format!("spec.scaleTargetRef.{field}: {message}"))
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.reference.kind, self.reference.name)
    }
}
