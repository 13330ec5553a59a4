//! The call that writes a status.
//!
//! kube's own call takes a JSON patch only as a tree of values. Building that tree took half of a write's CPU.

use forewarm_api::ScalingPolicy;
use http::header::{ACCEPT, CONTENT_TYPE};
use kube::api::{Patch, Request};
use kube::{Client, Resource};
use serde::Serialize;

use crate::kube_api::{Key, Raw, as_forewarm};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

#[derive(Serialize)]
struct Operation<'a, Value> {
    op: &'a str,
    path: &'a str,
    value: Value,
}

/// Sets the value at `path`, and returns the policy's new resource version. The patch names the old `version`, so it
/// fails on a new policy of the same name, and a former leader cannot overwrite its successor's status.
pub async fn patch_status(
    client: Client,
    policy: &Key,
    version: Option<String>,
    path: &str,
    value: &impl Serialize,
) -> kube::Result<Option<String>> {
    let operations = (
        Operation { op: "replace", path: "/metadata/resourceVersion", value: version },
        Operation { op: "add", path, value },
    );
    let mut request = Request::new(ScalingPolicy::url_path(&(), Some(&policy.namespace)))
        .patch_subresource("status", &policy.name, &as_forewarm(), &Patch::Merge(operations))
        .map_err(kube::Error::BuildRequest)?;
    for (header, value) in [(CONTENT_TYPE, "application/json-patch+json"), (ACCEPT, METADATA_ONLY)] {
        request.headers_mut().insert(header, http::HeaderValue::from_static(value));
    }
    Ok(client.request::<Raw>(request).await?.metadata.resource_version)
}
