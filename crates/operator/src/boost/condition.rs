//! The condition BoostWorking.

use std::sync::Arc;
use std::time::Duration;

use forewarm_api::ConditionReason::{BoostSkipped, Observing, ResizeFailed, Working};
use forewarm_api::ConditionStatus::{False, True, Unknown};
use forewarm_api::ConditionType::BoostWorking;
use forewarm_api::{Condition, Mode, Spec, Status};
use forewarm_gate_core::layout::{BOOST_KEY, BOOST_SKIPPED_ANNOTATION, POLICY_LABEL};
use forewarm_inject::BoostRecord;
use forewarm_sources::gate::clean;
use kube::api::ObjectMeta;
use tokio::sync::{Notify, watch};

use super::availability::{Unavailable, check_available};
use crate::context::Context;
use crate::kube_api::Key;
use crate::pods::Pods;
use crate::task::Task;

/// How soon a change to the operator's rights is noticed.
const RECHECK: Duration = Duration::from_secs(60);
const RECHECK_WHILE_UNAVAILABLE: Duration = Duration::from_secs(15);

/// Why a pod has no boost, as far as the pod itself shows.
pub enum PodBoost {
    /// It has or had one, or is older than the policy's `cpuBoost`.
    Fine,
    Unlabelled,
    Skipped(Box<str>),
}

impl PodBoost {
    pub fn of(pod: &ObjectMeta) -> Self {
        match pod.annotations.as_ref().and_then(|annotations| annotations.get(BOOST_SKIPPED_ANNOTATION)) {
            Some(reason) => Self::Skipped(clean(reason).into()),
            None if pod.labels.as_ref().is_some_and(|labels| labels.contains_key(POLICY_LABEL)) => Self::Fine,
            None => Self::Unlabelled,
        }
    }

    pub fn record(pod: &ObjectMeta) -> Option<BoostRecord> {
        serde_json::from_str(pod.annotations.as_ref()?.get(BOOST_KEY)?).ok()
    }

    fn problem(&self, policy: &str) -> Option<String> {
        match self {
            Self::Fine => None,
            Self::Unlabelled => Some(format!("give the pod template the label {POLICY_LABEL}: {policy}")),
            Self::Skipped(reason) => Some(reason.to_string()),
        }
    }
}

/// Asks in the background whether one policy's pods can be resized, so that no decision waits for the answer.
pub struct BoostCheck {
    policy: Key,
    wake: Arc<Notify>,
    running: Option<(Task, watch::Receiver<Answer>)>,
}

/// This is `None` until the first check has ended.
type Answer = Option<Result<(), Unavailable>>;

impl BoostCheck {
    pub fn new(policy: Key, wake: Arc<Notify>) -> Self {
        Self { policy, wake, running: None }
    }

    pub fn condition(
        &mut self,
        context: &Context,
        spec: &Spec,
        pods: Option<&watch::Receiver<Pods>>,
        before: &Status,
    ) -> Option<Condition> {
        if spec.warmup.cpu_boost.is_none() {
            self.running = None;
            return None;
        }
        let Some(answer) = self.latest_answer(context) else { return before.condition(BoostWorking).cloned() };
        let pods = pods.map(|pods| pods.borrow());
        let live = || pods.iter().flat_map(|pods| &pods.by_name).filter(|(_, known)| !known.pod.deleting);
        let failed = live().find_map(|(name, _)| {
            let error = context.resize_failures.of(&self.policy.with_name(name))?;
            Some(format!("Pod {name} keeps its boost, because the resize failed: {error}; Forewarm keeps trying."))
        });
        // Only the newest pod counts, so that a cure shows with the next pod, and no warm pod has to be replaced.
        let skipped = live().max_by_key(|(_, known)| known.pod.created_at).and_then(|(name, known)| {
            Some(format!("The newest pod, {name}, got no boost: {}.", known.boost.problem(&self.policy.name)?))
        });
        let (status, reason, message) = match (failed, answer, skipped) {
            (Some(message), ..) => (False, ResizeFailed, message),
            (_, Err(cause), _) => (False, cause.reason(), format!("No pod is boosted, because {cause}.")),
            _ if context.settings.webhook.is_none() => {
                (False, BoostSkipped, "No pod is boosted, because the webhook is off; set webhook.enabled.".to_owned())
            }
            _ if spec.mode == Mode::Observe => (Unknown, Observing, "Pods get no boost in mode Observe.".to_owned()),
            (.., Some(message)) => (False, BoostSkipped, message),
            _ => (True, Working, "New pods get the boost, and it is lowered when they are warm.".to_owned()),
        };
        Some(Condition::new(BoostWorking, status, reason, message))
    }

    fn latest_answer(&mut self, context: &Context) -> Answer {
        let (_, latest) = self.running.get_or_insert_with(|| {
            let (sender, latest) = watch::channel(None);
            let (client, namespace, wake) = (context.client.clone(), self.policy.namespace.clone(), self.wake.clone());
            let check = async move {
                loop {
                    let answer = check_available(&client, &namespace).await.map(drop);
                    let pause = if answer.is_ok() { RECHECK } else { RECHECK_WHILE_UNAVAILABLE };
                    if sender.send_replace(Some(answer.clone())) != Some(answer) {
                        wake.notify_one();
                    }
                    tokio::time::sleep(pause).await;
                }
            };
            (Task::spawn(check), latest)
        });
        latest.borrow().clone()
    }
}
