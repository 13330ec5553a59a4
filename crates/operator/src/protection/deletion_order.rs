//! Makes a scale-in remove the idle pods, by lowering their `pod-deletion-cost` just before it.
//!
//! Only the pods that are about to go are patched, so there is normally nothing to clean up. A pod that survives keeps
//! the low cost until the next scale-in corrects it.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use forewarm_decide::{Observation, Phase, Pod};
use forewarm_sources::every;
use tokio::sync::watch;
use tracing::warn;

use super::access::{Failure, PodAccess, PodClient};
use crate::kube_api::Key;
use crate::pods::Pods;
use crate::task::Task;
use crate::write_limiter::Urgency;

/// How often the right to patch pods is checked, and how long after a failed patch the next one is tried.
const RECHECK: Duration = Duration::from_secs(60);
/// After a conflict, the watch needs only a moment to bring the newer pod.
const AFTER_CONFLICT: Duration = Duration::from_secs(2);
/// The longest that a scale-in waits for the pod watch to show the new costs.
const MAX_WATCH_DELAY: Duration = Duration::from_secs(2);

pub struct DeletionOrder {
    client: PodClient,
    policy: Key,
    /// The task that checks the right to patch pods, and its latest answer. It starts once a pod reports its work.
    right: Option<(Task, watch::Receiver<bool>)>,
    failed_until: Option<Instant>,
}

impl DeletionOrder {
    pub fn new(client: PodClient, policy: Key) -> Self {
        Self { client, policy, right: None, failed_until: None }
    }

    /// Whether some pod is busy, and Forewarm cannot make a scale-in take the idle ones first.
    pub fn busy_pods_may_go_first(&mut self, observation: &Observation, pods: &Pods) -> bool {
        if self.right.is_none() && live(observation).any(|pod| pod.in_flight.is_some()) {
            let (sender, answer) = watch::channel(false);
            self.right = Some((Task::spawn(check_right(self.access(), sender)), answer));
        }
        let may_patch = self.right.as_ref().is_some_and(|(_, answer)| *answer.borrow());
        let has_failed = self.failed_until.is_some_and(|until| Instant::now() < until);
        live(observation).any(is_busy) && !(may_patch && !has_failed && cost_decides(observation, pods))
    }

    /// Prepares a scale-in to `replicas`. Returns false if that failed, in which case the decision counted on an order
    /// that does not hold, and must be made again.
    pub async fn prepare(&mut self, observation: &Observation, replicas: i32, mut pods: watch::Receiver<Pods>) -> bool {
        let is_scale_in = (1..observation.replicas).contains(&replicas);
        if !is_scale_in || observation.busy_pods_may_go_first || !live(observation).any(is_busy) {
            return true;
        }
        let choices = choose(observation, replicas, &pods.borrow());
        let patches = |pods: &Pods| -> Vec<_> {
            let patch = |(name, goes): &(&String, bool)| {
                let key = self.policy.with_name(name);
                Some((key, pods.by_name.get(*name)?.marks.going_first(*goes)?))
            };
            choices.iter().filter_map(patch).collect()
        };
        let needed = patches(&pods.borrow());
        let pause = match self.access().patch_with(Urgency::Urgent, needed.into_iter()).await {
            Ok(()) => {
                // The ReplicaSet controller reads the costs from its own watch. Once ours shows them, its should too.
                let _ = tokio::time::timeout(MAX_WATCH_DELAY, pods.wait_for(|pods| patches(pods).is_empty())).await;
                return true;
            }
            Err(Failure::Conflict) => AFTER_CONFLICT,
            Err(failure) => {
                warn!(
                    policy_namespace = self.policy.namespace,
                    policy = self.policy.name,
                    "Cannot set the pods' deletion cost: {failure}; until that works, a scale-in waits for long jobs"
                );
                RECHECK
            }
        };
        self.failed_until = Some(Instant::now() + pause);
        false
    }

    fn access(&self) -> PodAccess {
        PodAccess { client: self.client.clone(), namespace: Some(self.policy.namespace.clone()) }
    }
}

async fn check_right(access: PodAccess, answer: watch::Sender<bool>) {
    // The policies of a namespace tick together, and so share one call.
    let mut ticks = every(RECHECK, &access.namespace);
    loop {
        answer.send_replace(Box::pin(access.check_right()).await.is_ok());
        ticks.tick().await;
    }
}

/// The pods that a ReplicaSet counts.
fn live(observation: &Observation) -> impl Iterator<Item = &Pod> {
    let pods = observation.pods.iter().flatten();
    pods.filter(|pod| !pod.deleting && !matches!(pod.phase, Phase::Succeeded | Phase::Failed))
}

fn is_busy(pod: &Pod) -> bool {
    pod.in_flight > Some(0) || pod.longest_job_seconds > Some(0.0)
}

/// Whether Forewarm's costs would decide which pods go. They would not in these cases:
///
/// - The pods have no ReplicaSet. A StatefulSet, for example, removes its highest ordinal.
/// - They have several, as during a rollout. A Deployment then takes a share from each.
/// - A busy pod is not ready. Unready pods go first, whatever they cost.
/// - The user has set a cost, which Forewarm must neither change nor undercut.
fn cost_decides(observation: &Observation, pods: &Pods) -> bool {
    let mut first_owner = None;
    live(observation).all(|pod| {
        let Some(known) = pods.by_name.get(&pod.name) else { return true };
        let has_same_owner = known.replica_set.as_ref().is_some_and(|owner| owner == *first_owner.get_or_insert(owner));
        has_same_owner && (pod.ready || !is_busy(pod)) && !known.marks.has_users_deletion_cost()
    })
}

/// Returns each pod's name, and whether it should go in a scale-in to `replicas`.
fn choose<'a>(observation: &'a Observation, replicas: i32, pods: &Pods) -> Vec<(&'a String, bool)> {
    let mut ranked: Vec<_> = live(observation).collect();
    ranked.sort_by_cached_key(|pod| {
        // A pod that does not report its work may have some, so it goes after the idle ones.
        let work = (is_busy(pod), pod.in_flight.is_none(), pod.longest_job_seconds.map(|it| it as u64), pod.in_flight);
        let needs_patch = !pods.by_name.get(&pod.name).is_some_and(|known| known.marks.goes_first());
        (pod.ready, work, needs_patch, Reverse(pod.created_at))
    });
    let going = ranked.len().saturating_sub(replicas as usize);
    ranked.into_iter().enumerate().map(|(rank, pod)| (&pod.name, rank < going)).collect()
}

#[cfg(test)]
mod tests {
    use forewarm_sources::pod_metrics::Counted;
    use serde_json::{Value, json};

    use super::*;
    use crate::pods::summarize;

    /// Each pod is given as in a recording. It belongs to the ReplicaSet `app`, unless its `metadata` says otherwise.
    fn fleet(pods: Value) -> (Observation, Pods) {
        let summary = |pod: &Value| {
            let mut metadata = json!({"name": pod["name"], "ownerReferences": owner("ReplicaSet", "app")});
            metadata.as_object_mut().unwrap().extend(pod["metadata"].as_object().cloned().unwrap_or_default());
            let raw = serde_json::from_str(&json!({"metadata": metadata}).to_string()).unwrap();
            let summary = summarize(&raw, &Counted { cpu: None, memory: None });
            (summary.pod.name.clone(), Box::new(summary))
        };
        let by_name = pods.as_array().unwrap().iter().map(summary).collect();
        let observation = Observation { pods: serde_json::from_value(pods).unwrap(), ..Observation::default() };
        (observation, Pods { by_name, ..Pods::default() })
    }

    fn owner(kind: &str, name: &str) -> Value {
        json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": name, "controller": true}])
    }

    fn cost(value: &str, record: &str) -> Value {
        json!({"annotations": {"controller.kubernetes.io/pod-deletion-cost": value, "forewarm.dev/deletion-cost": record}})
    }

    #[test]
    fn idle_pods_go_first_and_the_longest_jobs_last() {
        let (observation, pods) = fleet(json!([
            {"name": "long", "inFlight": 1, "longestJobSeconds": 600, "metadata": cost("-1", "-1")},
            {"name": "short", "inFlight": 5, "longestJobSeconds": 2},
            {"name": "silent"},
            {"name": "idle", "inFlight": 0},
            {"name": "idle-and-marked", "inFlight": 0, "metadata": cost("-1", "-1")},
            {"name": "starting", "ready": false},
            {"name": "terminating", "deleting": true},
        ]));
        let choices = choose(&observation, 4, &pods);
        let names: Vec<_> = choices.iter().map(|(name, _)| name.as_str()).collect();
        assert_eq!(names, ["starting", "idle-and-marked", "idle", "silent", "short", "long"]);
        let patched = choices.iter().filter(|(name, goes)| pods.by_name[*name].marks.going_first(*goes).is_some());
        assert_eq!(
            Vec::from_iter(patched.map(|(name, goes)| (name.as_str(), *goes))),
            [("starting", true), ("long", false)]
        );
    }

    #[test]
    fn the_cost_decides_only_among_the_ready_pods_of_one_replica_set_that_have_none_of_the_users() {
        for (mut other, expected) in [
            (json!({"inFlight": 0, "ready": false}), true),
            (json!({"metadata": cost("-1", "-1")}), true),
            (json!({"deleting": true, "metadata": {"ownerReferences": owner("ReplicaSet", "old")}}), true),
            (json!({"metadata": {"ownerReferences": owner("ReplicaSet", "old")}}), false),
            (json!({"metadata": {"ownerReferences": owner("StatefulSet", "app")}}), false),
            (json!({"inFlight": 1, "ready": false}), false),
            (json!({"metadata": cost("-1", "")}), false),
            (json!({"metadata": cost("5", "-1")}), false),
        ] {
            other["name"] = "other".into();
            let (observation, pods) = fleet(json!([{"name": "busy", "inFlight": 1}, other]));
            assert_eq!(cost_decides(&observation, &pods), expected, "{other}");
        }
    }
}
