//! Whether a namespace's LimitRanges and ResourceQuotas leave room for a boost. The API server checks them after the
//! webhook, and would refuse the whole pod.

use forewarm_api::Quantity;
use serde::Deserialize;
use serde_json::Value;

use super::json::{all_containers, items, text};

/// A namespace's objects, as the API server lists them.
pub struct CpuLimits {
    pub limit_ranges: Vec<Value>,
    pub quotas: Vec<Value>,
}

/// The CPUs that a boost adds to a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ExtraCpu {
    limits: f64,
    requests: f64,
}

impl ExtraCpu {
    /// The arguments are a pod without and with its boost.
    pub fn between(normal: &Value, boosted: &Value) -> Self {
        let extra = |kind| total(all_containers(&boosted["spec"]), kind) - total(all_containers(&normal["spec"]), kind);
        Self { limits: extra("limits"), requests: extra("requests") }
    }

    fn of(&self, kind: &str) -> f64 {
        if kind == "limits" { self.limits } else { self.requests }
    }
}

impl CpuLimits {
    /// The arguments are a pod without and with its boost. `more_pods` are those that the target may yet need besides
    /// this one, whose quota a boost must not use up. `granted` are the boosts that the quotas may not show yet. An
    /// error says why the pod cannot have the boost, and the cure.
    pub fn check(&self, normal: &Value, boosted: &Value, more_pods: u32, granted: &[ExtraCpu]) -> Result<(), String> {
        let (normal, boosted) = (&normal["spec"], &boosted["spec"]);
        if let Some(range) = self.limit_ranges.iter().find(|range| is_outside(range, boosted)) {
            return Err(format!("LimitRange {} does not allow that much CPU; lower warmup.cpuBoost", name(range)));
        }
        for quota in &self.quotas {
            for (key, kind) in [("limits.cpu", "limits"), ("requests.cpu", "requests"), ("cpu", "requests")] {
                let Some(hard) = cpus(&quota["spec"]["hard"][key]) else { continue };
                let [normal, boosted] = [normal, boosted].map(|spec| total(all_containers(spec), kind));
                let used = cpus(&quota["status"]["used"][key]).unwrap_or(0.0);
                let needed = used + granted.iter().map(|extra| extra.of(kind)).sum::<f64>() + boosted;
                if boosted > normal && needed + f64::from(more_pods) * normal > hard {
                    return Err(format!(
                        "ResourceQuota {} has too little {key} for both the boost and maxReplicas pods; \
                         raise it, or lower warmup.cpuBoost",
                        name(quota)
                    ));
                }
            }
        }
        Ok(())
    }
}

fn is_outside(range: &Value, spec: &Value) -> bool {
    items(&range["spec"]["limits"]).iter().any(|rule| {
        let is_over = |containers: &[&Value]| {
            let [limit, request] = ["limits", "requests"].map(|kind| total(containers.iter().copied(), kind));
            cpus(&rule["max"]["cpu"]).is_some_and(|most| limit.max(request) > most)
                || cpus(&rule["maxLimitRequestRatio"]["cpu"]).is_some_and(|ratio| limit > ratio * request)
        };
        match text(&rule["type"]) {
            "Container" => items(&spec["containers"]).iter().any(|container| is_over(&[container])),
            "Pod" => is_over(&all_containers(spec).collect::<Vec<_>>()),
            _ => false,
        }
    })
}

/// Init containers count in full, which errs toward no boost.
fn total<'a>(containers: impl Iterator<Item = &'a Value>, kind: &str) -> f64 {
    containers.filter_map(|container| cpus(&container["resources"][kind]["cpu"])).sum()
}

fn cpus(amount: &Value) -> Option<f64> {
    Quantity::deserialize(amount).ok().map(|amount| amount.0)
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}
