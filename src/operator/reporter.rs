//! Tells the world about one policy: its status, Events, log lines and metrics.

use std::time::{Duration, Instant};

use kube::api::{ApiResource, DynamicObject, Patch};
use kube::{Api, Client};
use serde_json::json;
use tracing::{info, warn};

use super::api_call::{ApiError, as_forewarm, call};
use super::definition::Definition;
use super::events::{self, Severity};
use super::metrics::PolicyMetrics;
use super::status::{differs_in_substance, stamp};
use crate::api::{Condition, ScalingPolicy, Status};
use crate::decide::Decision;

/// New readings that change nothing else are written at most this often.
const READINGS_PERIOD: Duration = Duration::from_secs(30);
/// What the user asked for is news, and no cause for alarm.
const CHOSEN: [&str; 3] = ["Observing", "Pinned", "WindowCeiling"];

pub struct Reporter {
    client: Client,
    metrics: PolicyMetrics,
    latest: Status,
    stored: Status,
    stored_at: Option<Instant>,
    last_failure: Option<ApiError>,
}

impl Reporter {
    pub fn new(client: Client, metrics: PolicyMetrics, stored: Status) -> Self {
        Self { client, metrics, latest: stored.clone(), stored, stored_at: None, last_failure: None }
    }

    pub fn latest(&self) -> &Status {
        &self.latest
    }

    /// What the API server is known to hold.
    pub fn stored(&self) -> &Status {
        &self.stored
    }

    pub fn scaled(&self, definition: &Definition, target: &str, from: i32, decision: &Decision) {
        let to = decision.desired_replicas;
        let reason = if to > from { "ScaledOut" } else { "ScaledIn" };
        self.metrics.scaled(to > from);
        let note = format!("Scaled {target} from {from} to {to}. {}", decision.message);
        events::publish(&self.client, definition, Severity::Normal, reason, &note);
    }

    pub async fn report(&mut self, definition: &Definition, mut status: Status) {
        stamp(&mut status, &self.latest, definition.generation);
        self.announce_changes(definition, &status);
        self.metrics.reported(&status);
        self.latest = status;

        let is_due = self.stored_at.is_none_or(|at| at.elapsed() >= READINGS_PERIOD);
        if self.latest == self.stored || !(is_due || differs_in_substance(&self.latest, &self.stored)) {
            return;
        }
        let failure = self.store(definition).await.err();
        match &failure {
            None => (self.stored, self.stored_at) = (self.latest.clone(), Some(Instant::now())),
            Some(error) if error.code == Some(404) || failure == self.last_failure => {}
            Some(error) => {
                warn!(
                    policy_namespace = definition.key.namespace,
                    policy = definition.key.name,
                    "Cannot write the status: {error}"
                );
            }
        }
        self.last_failure = failure;
    }

    fn announce_changes(&self, definition: &Definition, status: &Status) {
        let was_reported = |problem: &Condition| {
            self.latest
                .condition(problem.kind)
                .is_some_and(|before| before.is_problem() && before.reason == problem.reason)
        };
        let mut new: Vec<&Condition> =
            status.conditions.iter().filter(|now| now.is_problem() && !was_reported(now)).collect();
        new.dedup_by_key(|problem| &problem.reason);
        for problem in new {
            let severity = if CHOSEN.contains(&problem.reason.as_str()) { Severity::Normal } else { Severity::Warning };
            events::publish(&self.client, definition, severity, &problem.reason, &problem.message);
        }
        for warning in status.rollout_warnings.iter().filter(|new| !self.latest.rollout_warnings.contains(new)) {
            events::publish(&self.client, definition, Severity::Warning, "RolloutSettings", warning);
        }
        for before in self.latest.conditions.iter().filter(|before| before.is_problem()) {
            if let Some(now) = status.condition(before.kind).filter(|now| !now.is_problem()) {
                let key = &definition.key;
                info!(policy_namespace = key.namespace, policy = key.name, reason = now.reason, "{}", now.message);
            }
        }
    }

    /// The test keeps a deleted policy's status off a new one of the same name.
    async fn store(&self, definition: &Definition) -> Result<(), ApiError> {
        let resource = ApiResource::erase::<ScalingPolicy>(&());
        let api: Api<DynamicObject> = Api::namespaced_with(self.client.clone(), &definition.key.namespace, &resource);
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": definition.uid},
            {"op": "add", "path": "/status", "value": self.latest},
        ]);
        call(async {
            let patch: Patch<()> = Patch::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
            api.patch_status(&definition.key.name, &as_forewarm(), &patch).await.map(drop)
        })
        .await
    }
}
