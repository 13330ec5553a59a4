//! Reads the pods' CPU and memory use from the `metrics.k8s.io` API.

use forewarm_api::{Quantity, ResourceTarget, Spec};
use forewarm_decide::Reading;
use forewarm_gate_core::layout::SIDECAR;
use jiff::Timestamp;
use kube::Client;
use kube::api::ListParams;
use kube::core::Selector;
use serde::Deserialize;
use tokio::sync::Semaphore;

use crate::error::{Cause, SourceError, TIMEOUT, quote, root_cause};

const READS_AT_ONCE: usize = 8;
/// Half of the change that an HPA tolerates.
const LEVEL_SHARE: f64 = 0.05;

/// The usage of a target's pods, sorted by pod name.
#[derive(Default)]
pub struct Usage(Box<[(String, PodUsage)]>);

#[derive(Clone, Copy, Default)]
pub struct PodUsage {
    pub cpu_millis: Option<Reading>,
    pub memory_bytes: Option<Reading>,
}

/// The container that the policy names for each resource. `None` counts all but the gate's.
#[derive(Clone, PartialEq)]
pub struct Counted {
    pub cpu: Option<String>,
    pub memory: Option<String>,
}

impl Usage {
    pub fn of(&self, pod: &String) -> PodUsage {
        self.0.binary_search_by_key(&pod, |(name, _)| name).map(|index| self.0[index].1).unwrap_or_default()
    }

    /// Whether the same pods are measured, and together use about as much as they did.
    pub fn is_level_with(&self, before: &Self) -> bool {
        let is_level = |amount: fn(&PodUsage) -> Option<Reading>| {
            let total = |usage: &Self| usage.0.iter().map(|(_, pod)| Some(amount(pod)?.value)).sum::<Option<f64>>();
            total(self).zip(total(before)).is_some_and(|(now, then)| (now - then).abs() <= LEVEL_SHARE * then)
        };
        self.0.iter().map(|(name, _)| name).eq(before.0.iter().map(|(name, _)| name))
            && is_level(|pod| pod.cpu_millis)
            && is_level(|pod| pod.memory_bytes)
    }
}

impl Counted {
    pub fn by(spec: &Spec) -> Self {
        let container = |target: &Option<ResourceTarget>| target.as_ref()?.container.clone();
        Self { cpu: container(&spec.cpu), memory: container(&spec.memory) }
    }
}

#[derive(Deserialize)]
struct PodMetricsList<'a> {
    #[serde(borrow)]
    items: Option<Vec<PodMetrics<'a>>>,
}

#[derive(Deserialize)]
struct PodMetrics<'a> {
    #[serde(borrow)]
    metadata: Named<'a>,
    timestamp: Timestamp,
    containers: Option<Vec<ContainerMetrics<'a>>>,
}

#[derive(Deserialize)]
struct Named<'a> {
    name: &'a str,
}

#[derive(Deserialize)]
struct ContainerMetrics<'a> {
    name: &'a str,
    usage: Amounts<&'a str>,
}

/// A Kubernetes resource list, such as a container's requests or its usage.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Amounts<Text = String> {
    pub cpu: Option<Text>,
    memory: Option<Text>,
}

pub type Measure<Text = String> = fn(&Amounts<Text>) -> Option<f64>;

impl<Text: AsRef<str>> Amounts<Text> {
    /// Returns the CPU, rounded up to a whole millicore, as the HPA does.
    pub fn millis(&self) -> Option<f64> {
        let nanos = (Quantity::parse(self.cpu.as_ref()?.as_ref())?.0 * 1e9).round();
        Some((nanos / 1e6).ceil())
    }

    pub fn bytes(&self) -> Option<f64> {
        Some(Quantity::parse(self.memory.as_ref()?.as_ref())?.0)
    }
}

pub struct PodMetricsApi {
    client: Client,
    at_once: Semaphore,
}

/// One reply of the metrics API, sorted by pod name. It borrows from the reply's text.
pub struct Answer<'a>(Vec<PodMetrics<'a>>);

impl PodMetricsApi {
    pub fn new(client: Client) -> Self {
        Self { client, at_once: Semaphore::new(READS_AT_ONCE) }
    }

    /// Returns the text of the reply. With no selector, it has every pod of the namespace.
    pub async fn read(&self, namespace: &str, selector: Option<&Selector>) -> Result<String, SourceError> {
        let _permit = self.at_once.acquire().await;
        let selection = selector.map_or_else(ListParams::default, |only| ListParams::default().labels_from(only));
        let request = kube::core::Request::new(format!("/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods"));
        let list =
            async { self.client.request_text(request.list(&selection).map_err(kube::Error::BuildRequest)?).await };
        // The call is boxed, so that the client's large future takes memory only during the call.
        let list = tokio::time::timeout(TIMEOUT, Box::pin(list)).await.map_err(|_| {
            let message = format!("the metrics API did not answer within {TIMEOUT:?}; check metrics-server");
            SourceError::new(Cause::Timeout, message)
        })?;
        list.map_err(explain)
    }
}

impl<'a> Answer<'a> {
    pub fn parse(reply: &'a str) -> Result<Self, SourceError> {
        let list: PodMetricsList = serde_json::from_str(reply).map_err(kube::Error::SerdeError).map_err(explain)?;
        let mut pods = list.items.unwrap_or_default();
        pods.sort_unstable_by_key(|pod| pod.metadata.name);
        Ok(Self(pods))
    }

    /// Picks out the usage of `pods`, which must be sorted by name.
    pub fn of<'b>(&self, pods: impl Iterator<Item = &'b String>, counted: &Counted) -> Usage {
        let find = |name: &str| self.0.get(self.0.binary_search_by_key(&name, |pod| pod.metadata.name).ok()?);
        Usage(pods.filter_map(|name| Some((name.clone(), usage(find(name)?, counted)))).collect())
    }
}

/// Whether a container's usage counts. The gate's containers do not, because they would skew the application's
/// utilization.
pub fn counts(container: &str, only: Option<&str>) -> bool {
    only.map_or(!container.starts_with(SIDECAR), |name| container == name)
}

fn usage<'a>(pod: &PodMetrics<'a>, counted: &Counted) -> PodUsage {
    let sum = |only: &Option<String>, measure: Measure<&'a str>| {
        let containers = pod.containers.iter().flatten().filter(|container| counts(container.name, only.as_deref()));
        let value = containers.map(|container| measure(&container.usage)).reduce(|a, b| Some(a? + b?))??;
        Some(Reading { value, at: pod.timestamp })
    };
    PodUsage { cpu_millis: sum(&counted.cpu, Amounts::millis), memory_bytes: sum(&counted.memory, Amounts::bytes) }
}

fn explain(error: kube::Error) -> SourceError {
    let kube::Error::Api(status) = &error else {
        let message = format!("the metrics API could not be read ({}); check `kubectl top pods`", root_cause(&error));
        return SourceError::new(Cause::Unavailable, message);
    };
    let (cause, cure) = match status.code {
        404 => (Cause::NotFound, "install metrics-server"),
        401 | 403 => (Cause::Denied, "let the operator list pods.metrics.k8s.io"),
        429 => (Cause::Throttled, "raise --cpu-interval"),
        _ => (Cause::Unavailable, "check metrics-server, with `kubectl top pods`"),
    };
    SourceError::new(cause, format!("the metrics API answered {} ({}); {cure}", status.code, quote(&status.message)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn usage(pods: &[(&str, Option<f64>)]) -> Usage {
        let reading = |value| Reading { value, at: Timestamp::UNIX_EPOCH };
        let pod = |millis: Option<f64>| PodUsage { cpu_millis: millis.map(reading), memory_bytes: Some(reading(1.0)) };
        Usage(pods.iter().map(|(name, millis)| (name.to_string(), pod(*millis))).collect())
    }

    #[test]
    fn usage_is_level_only_for_the_same_pods_and_within_a_few_percent() {
        let before = usage(&[("a", Some(500.0)), ("b", Some(500.0))]);
        for (second, is_level) in
            [(("b", Some(540.0)), true), (("b", Some(560.0)), false), (("b", None), false), (("c", Some(500.0)), false)]
        {
            assert_eq!(usage(&[("a", Some(500.0)), second]).is_level_with(&before), is_level, "{second:?}");
        }
    }
}
