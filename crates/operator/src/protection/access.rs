//! The calls that protection makes to the API server.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use forewarm_sources::batches::Batches;
use futures::{StreamExt, stream};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SelfSubjectAccessReview};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, PartialObjectMeta, Patch, PostParams};
use kube::{Api, ResourceExt};
use serde_json::Value;

use crate::backoff::Backoff;
use crate::kube_api::{ApiError, Key, PAGE_SIZE, as_forewarm};
use crate::leadership::LeaderClient;
use crate::pods::Marks;
use crate::write_limiter::Urgency::{self, Routine};

const MAX_CONCURRENT_PATCHES: usize = 8;

const MAX_CONCURRENT_LOOKUPS: usize = 4;

/// A missing right can last for weeks, and each try may list a whole namespace.
pub const RETRY: Backoff = Backoff::between(Duration::from_millis(500), Duration::from_secs(30));

/// The client that all policies share for marking pods.
#[derive(Clone)]
pub struct PodClient {
    pub leader: LeaderClient,
    lookups: Arc<Lookups>,
}

/// Lookups are batched by namespace, so that policies whose windows open or close together ask only once.
struct Lookups {
    rights: Batches<Option<String>, (), Result<bool, ApiError>>,
    marked: Batches<Option<String>, (), Result<Marked, ApiError>>,
}

type Marked = Vec<(Key, Marks)>;

impl PodClient {
    pub fn new(leader: LeaderClient) -> Self {
        let rights = Batches::new(MAX_CONCURRENT_LOOKUPS, |_| true);
        let marked = Batches::new(MAX_CONCURRENT_LOOKUPS, |_| true);
        Self { leader, lookups: Arc::new(Lookups { rights, marked }) }
    }
}

/// Access to the pods of one namespace, or of all.
#[derive(Clone)]
pub struct PodAccess {
    pub client: PodClient,
    pub namespace: Option<String>,
}

pub enum Failure {
    NoRight,
    /// A pod changed after it was read.
    Conflict,
    /// The patch was accepted, and changed nothing.
    Undone,
    Api(ApiError),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRight => f.write_str("the operator may not patch pods"),
            Self::Conflict => f.write_str("they keep changing"),
            Self::Undone => f.write_str("an admission webhook undoes the change"),
            Self::Api(error) => error.fmt(f),
        }
    }
}

impl PodAccess {
    /// Asks without trying, so that a missing right is reported long before the window.
    pub async fn check_right(&self) -> Result<(), Failure> {
        let access = self.clone();
        let answer = self.client.lookups.rights.ask(self.namespace.clone(), (), |_| access.may_patch()).answer().await;
        unpack(&answer)?.then_some(()).ok_or(Failure::NoRight)
    }

    async fn may_patch(self) -> Result<bool, ApiError> {
        let (mut review, leader) = (SelfSubjectAccessReview::default(), &self.client.leader);
        review.spec.resource_attributes = Some(ResourceAttributes {
            namespace: self.namespace.clone(),
            verb: Some("patch".to_owned()),
            resource: Some("pods".to_owned()),
            ..ResourceAttributes::default()
        });
        let api = Api::<SelfSubjectAccessReview>::all(leader.client());
        let answer = leader.call(Routine, api.create(&PostParams::default(), &review)).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }

    /// Patches every pod, even if some of them fail.
    pub async fn patch(&self, patches: impl Iterator<Item = (Key, Value)> + Send) -> Result<(), Failure> {
        self.check_right().await?;
        self.patch_with(Routine, patches).await
    }

    /// Like `patch`, for a caller that has already checked the right.
    pub async fn patch_with(
        &self,
        urgency: Urgency,
        patches: impl Iterator<Item = (Key, Value)> + Send,
    ) -> Result<(), Failure> {
        let each = patches.map(|(pod, patch)| patch_one(self.client.leader.clone(), urgency, pod, patch));
        let outcomes: Vec<_> = stream::iter(each).buffered(MAX_CONCURRENT_PATCHES).boxed().collect().await;
        let failures = outcomes.into_iter().filter_map(Result::err);
        failures.min_by_key(|failure| matches!(failure, Failure::Conflict)).map_or(Ok(()), Err)
    }

    /// Unmarks the pods of the policies that `is_released` is true of. It goes by the record and not by a selector, so
    /// it also finds the pods of an earlier target.
    pub async fn sweep(&self, is_released: impl Fn(&Key) -> bool) -> Result<(), Failure> {
        let access = self.clone();
        let answer =
            self.client.lookups.marked.ask(self.namespace.clone(), (), |_| access.list_marked()).answer().await;
        let should_unmark =
            |(pod, marks): &&(Key, Marks)| marks.owner().is_some_and(|name| is_released(&pod.with_name(name)));
        let released = unpack(&answer)?.iter().filter(should_unmark);
        let patches: Vec<_> = released.map(|(pod, marks)| (pod.clone(), marks.removing())).collect();
        drop(answer);
        if patches.is_empty() { Ok(()) } else { self.patch(patches.into_iter()).await }
    }

    async fn list_marked(self) -> Result<Marked, ApiError> {
        let leader = &self.client.leader;
        let api: Api<PartialObjectMeta<Pod>> = match &self.namespace {
            Some(namespace) => Api::namespaced(leader.client(), namespace),
            None => Api::all(leader.client()),
        };
        let (mut page, mut marked) = (ListParams::default().limit(PAGE_SIZE), Vec::new());
        loop {
            let pods = leader.call(Routine, api.list(&page)).await?;
            let all = pods.iter().map(|pod| (Key::of(pod), Marks::of(&pod.metadata)));
            marked.extend(all.filter(|(_, marks)| marks.owner().is_some()));
            page.continue_token = pods.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                return Ok(marked);
            }
        }
    }
}

fn unpack<T>(answer: &Option<Arc<Result<T, ApiError>>>) -> Result<&T, Failure> {
    let answer = answer.as_deref().ok_or_else(|| Failure::Api(ApiError::unanswered("the call was lost")))?;
    answer.as_ref().map_err(|error| Failure::Api(error.clone()))
}

async fn patch_one(leader: LeaderClient, urgency: Urgency, pod: Key, patch: Value) -> Result<(), Failure> {
    let api = Api::<PartialObjectMeta<Pod>>::namespaced(leader.client(), &pod.namespace);
    let permit = leader.permit(urgency).await;
    // The call is boxed, so that a patch takes little memory while it waits for its permit.
    match Box::pin(permit.call(api.patch(&pod.name, &as_forewarm(), &Patch::Merge(&patch)))).await {
        Ok(pod) if pod.resource_version().as_deref() == patch["metadata"]["resourceVersion"].as_str() => {
            Err(Failure::Undone)
        }
        Err(error) if error.is_conflict() => Err(Failure::Conflict),
        Err(error) if error.code != Some(404) => Err(Failure::Api(error)),
        _ => Ok(()),
    }
}
