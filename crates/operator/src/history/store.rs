//! Reads and writes a policy's QueueHistory. Nothing watches that resource, so a write costs the API server little.

use std::time::Duration;

use forewarm_api::{QueueHistory, QueueHistorySpec, StoredQueue};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Api;
use kube::api::{Patch, PatchParams};
use tokio::sync::Mutex;

use crate::kube_api::{ApiError, FIELD_MANAGER, Key};
use crate::leadership::LeaderClient;
use crate::write_limiter::Urgency;

/// All policies' calls take turns, with a pause after every few. So a new leader has one history in flight at a time,
/// and spreads out the searches for spikes that follow each load.
const PAUSE: Duration = Duration::from_millis(200);
const CALLS_BETWEEN_PAUSES: u32 = 10;
/// It holds the number of calls since the last pause.
static TURN: Mutex<u32> = Mutex::const_new(0);

pub struct Store {
    pub leader: LeaderClient,
    pub key: Key,
    pub policy_uid: String,
}

impl Store {
    pub async fn load(&self) -> Result<Vec<StoredQueue>, ApiError> {
        let call = || async { self.api().get_opt(&self.key.name).await };
        Ok(self.in_turn(call).await?.map(|stored| stored.spec.queues).unwrap_or_default())
    }

    /// `queues` is called only when it is this policy's turn, so that waiting policies hold no encoded copy.
    pub async fn save(&self, queues: impl FnOnce() -> Vec<StoredQueue>) -> Result<(), ApiError> {
        let call = || async move {
            let mut object = QueueHistory::new(&self.key.name, QueueHistorySpec { queues: queues() });
            object.metadata.owner_references = Some(vec![OwnerReference {
                api_version: "forewarm.dev/v1alpha1".to_owned(),
                kind: "ScalingPolicy".to_owned(),
                name: self.key.name.clone(),
                uid: self.policy_uid.clone(),
                ..OwnerReference::default()
            }]);
            let parameters = PatchParams::apply(FIELD_MANAGER).force();
            self.api().patch_metadata(&self.key.name, &parameters, &Patch::Apply(object)).await.map(drop)
        };
        self.in_turn(call).await
    }

    fn api(&self) -> Api<QueueHistory> {
        Api::namespaced(self.leader.client(), &self.key.namespace)
    }

    async fn in_turn<T, Call>(&self, call: impl FnOnce() -> Call) -> Result<T, ApiError>
    where
        Call: Future<Output = kube::Result<T>>,
    {
        let mut calls = TURN.lock().await;
        // The call is boxed, so that the client's large future takes memory only during the call.
        Box::pin(async {
            let answer = self.leader.call(Urgency::Routine, call()).await;
            *calls = (*calls + 1) % CALLS_BETWEEN_PAUSES;
            if *calls == 0 {
                tokio::time::sleep(PAUSE).await;
            }
            answer
        })
        .await
    }
}
