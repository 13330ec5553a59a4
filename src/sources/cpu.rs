//! CPU use, from the `metrics.k8s.io` API.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::Client;
use kube::api::ListParams;
use serde::Deserialize;

use super::{Cause, SourceError, TIMEOUT, quote, root_cause};
use crate::api::Quantity;
use crate::decide::Reading;
use crate::gate::contract::layout::SIDECAR;

/// Millicores by pod name.
pub type Usage = BTreeMap<String, Reading>;

#[derive(Deserialize)]
struct PodMetricsList {
    items: Option<Vec<PodMetrics>>,
}

#[derive(Deserialize)]
struct PodMetrics {
    metadata: Named,
    timestamp: Timestamp,
    containers: Option<Vec<ContainerMetrics>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct ContainerMetrics {
    name: String,
    usage: CpuAmount,
}

/// The CPU entry of a resource list.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct CpuAmount {
    cpu: Option<String>,
}

impl CpuAmount {
    /// Rounded up to a whole millicore, as the HPA does.
    pub fn millis(&self) -> Option<f64> {
        let nanos = (Quantity::parse(self.cpu.as_deref()?)?.0 * 1e9).round();
        Some((nanos / 1e6).ceil())
    }
}

pub async fn read(
    client: &Client,
    namespace: &str,
    selector: &str,
    container: Option<&str>,
) -> Result<Usage, SourceError> {
    let request = kube::core::Request::new(format!("/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods"));
    let list = async {
        let request = request.list(&ListParams::default().labels(selector)).map_err(kube::Error::BuildRequest)?;
        client.request::<PodMetricsList>(request).await
    };
    let list = tokio::time::timeout(TIMEOUT, list).await.map_err(|_| {
        SourceError::new(
            Cause::Timeout,
            format!("the metrics API did not answer within {TIMEOUT:?}; check metrics-server"),
        )
    })?;
    let pods = list.map_err(explain)?.items.unwrap_or_default();
    Ok(pods.into_iter().filter_map(|pod| usage(pod, container)).collect())
}

/// The gate's containers say nothing of the application's load, and their small requests would skew its share.
pub fn counts(container: &str, only: Option<&str>) -> bool {
    only.map_or(!container.starts_with(SIDECAR), |name| container == name)
}

fn usage(pod: PodMetrics, only: Option<&str>) -> Option<(String, Reading)> {
    let mut containers = pod.containers?;
    containers.retain(|container| counts(&container.name, only));
    let value = containers.iter().map(|container| container.usage.millis()).sum::<Option<f64>>()?;
    (!containers.is_empty()).then_some((pod.metadata.name, Reading { value, at: pod.timestamp }))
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
