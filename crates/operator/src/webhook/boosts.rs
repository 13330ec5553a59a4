//! Grants CPU boosts, and remembers the latest ones.
//!
//! A ReplicaSet creates many pods at once, and a quota counts a pod only after the webhook has answered. Without this
//! memory, each of those pods would be promised the same spare CPU, and the API server would refuse the last ones.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use forewarm_api::CpuBoost;
use forewarm_inject::{CpuLimits, ExtraCpu, with_boost};
use serde_json::Value;
use tokio::time::Instant;

use super::policies::{DEADLINE, Found};

/// A quota shows a pod within this time after the webhook's answer. A boost that it shows sooner counts twice
/// meanwhile, which errs toward no boost.
const QUOTA_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Boosts(Mutex<Vec<Grant>>);

struct Grant {
    at: Instant,
    namespace: String,
    extra: ExtraCpu,
}

/// A namespace's limits, and when they were asked for.
pub struct ReadLimits<'a> {
    pub namespace: &'a str,
    pub limits: CpuLimits,
    pub asked_at: Instant,
}

impl Boosts {
    /// Returns the pod with its boost. An error says why it cannot have one, and the cure.
    pub fn grant(&self, pod: &Value, found: &Found, boost: CpuBoost, read: &ReadLimits) -> Result<Value, String> {
        let boosted = with_boost(pod, &found.spec, boost)?;
        let more_pods = u32::try_from(found.spec.max_replicas - found.serving_pods - 1).unwrap_or(0);
        let mut grants = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        grants.retain(|grant| grant.at.elapsed() < DEADLINE + QUOTA_DELAY);
        let unseen = grants.iter().filter(|it| it.namespace == read.namespace && it.at + QUOTA_DELAY > read.asked_at);
        read.limits.check(pod, &boosted, more_pods, &Vec::from_iter(unseen.map(|grant| grant.extra)))?;
        let (namespace, extra) = (read.namespace.to_owned(), ExtraCpu::between(pod, &boosted));
        grants.push(Grant { at: Instant::now(), namespace, extra });
        Ok(boosted)
    }
}
