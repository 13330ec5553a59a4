//! Answers an AdmissionReview. Every pod is admitted, with its gate and its CPU boost or with the reason why it
//! has none.

use forewarm_gate_core::layout::POLICY_LABEL;
use forewarm_inject::{Options, has_gate, with_gate, with_hints, with_reason, without_boost_because};
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use tracing::debug;

use super::boosts::{Boosts, ReadLimits};
use super::policies::{DEADLINE, Found, Policies};
use super::validation;
use crate::boost::check_available;

pub struct Reviewer {
    pub policies: Policies,
    pub gate: Options,
    pub boosts: Boosts,
}

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    namespace: String,
    operation: String,
    object: Value,
    #[serde(default)]
    old_object: Value,
}

impl Reviewer {
    /// Returns `None` for a body that is not an AdmissionReview.
    pub async fn answer(&self, body: &[u8]) -> Option<Value> {
        // A decoded pod is many times the size of its text, so none is kept during the wait for a policy.
        let decode = || serde_json::from_slice(body).ok().map(|review: Review| review.request);
        let (uid, namespace, policy) = {
            let Request { uid, namespace, operation, object, old_object } = decode()?;
            if object["kind"] == "ScalingPolicy" {
                return Some(reply(uid, validation::review(&object, &old_object)));
            }
            let pod = object;
            let is_ours = operation == "CREATE" && pod["kind"] == "Pod";
            (uid, namespace, pod["metadata"]["labels"][POLICY_LABEL].as_str().filter(|_| is_ours).map(str::to_owned))
        };
        let mut response = json!({"allowed": true});
        if let Some(policy) = policy {
            let deadline = Instant::now() + DEADLINE;
            let found = self.policies.find(&namespace, &policy).await;
            let boost = match found.as_ref().ok().and_then(|found| Some((found, found.spec.warmup.cpu_boost?))) {
                Some((found, boost)) => Some((found, boost, self.check_resizing(&namespace, deadline).await)),
                None => None,
            };
            let (pod, mut warnings) = (decode()?.object, Vec::new());
            let mut changed = self.add_gate(&pod, &found).unwrap_or_else(|reason| {
                debug!(policy_namespace = namespace, policy, "A pod gets no gate: {reason}");
                warnings.push(format!("Forewarm added no gate: {reason}"));
                with_reason(&pod, &reason)
            });
            if let Some((found, boost, limits)) = boost {
                changed = limits.and_then(|limits| self.boosts.grant(&changed, found, boost, &limits)).unwrap_or_else(
                    |reason| {
                        warnings.push(format!("Forewarm gave no CPU boost: {reason}"));
                        without_boost_because(&changed, &reason)
                    },
                );
            }
            response["warnings"] = json!(warnings);
            response["patchType"] = "JSONPatch".into();
            response["patch"] = json!(ByteString(serde_json::to_vec(&json_patch::diff(&pod, &changed)).ok()?));
        }
        Some(reply(uid, response))
    }

    /// A pod that `forewarm inject` has given a gate keeps that one.
    fn add_gate(&self, pod: &Value, found: &Result<Found, String>) -> Result<Value, String> {
        if has_gate(pod) {
            return Ok(pod.clone());
        }
        let Found { spec, hints, .. } = found.as_ref()?;
        let Some(gate) = &spec.warmup.gate else { return Ok(pod.clone()) };
        Ok(with_hints(with_gate(pod, spec, gate, &self.gate)?, gate, hints))
    }

    async fn check_resizing<'a>(&self, namespace: &'a str, deadline: Instant) -> Result<ReadLimits<'a>, String> {
        let asked_at = Instant::now();
        match timeout_at(deadline, check_available(&self.policies.client, namespace)).await {
            Ok(answer) => {
                answer.map(|limits| ReadLimits { namespace, limits, asked_at }).map_err(|cause| cause.to_string())
            }
            Err(_) => Err("the API server was slow to say whether pods can be resized".to_owned()),
        }
    }
}

fn reply(uid: String, mut response: Value) -> Value {
    response["uid"] = uid.into();
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}
