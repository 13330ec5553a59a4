//! Reads policies from the cluster, with errors that name the cure.

use std::fmt::Debug;

use anyhow::{Error, Result, anyhow};
use forewarm_api::ScalingPolicy;
use forewarm_operator::Raw;
use forewarm_sources::quote;
use kube::api::{ApiResource, ListParams};
use kube::core::DynamicResourceScope;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use super::cluster::{cause, object_name, policy_names};

const MAX_NAMES: usize = 10;
const NOT_INSTALLED: &str = "this cluster has no ScalingPolicies; install Forewarm, or choose another with --context";
/// The prefixes that a policy's name may have, from `kubectl get -o name` or as people type them.
const KINDS: [&str; 4] = ["scalingpolicy.forewarm.dev/", "scalingpolicy/", "scalingpolicies/", "sp/"];

pub fn policy_name(text: &str) -> Result<String, &'static str> {
    object_name(KINDS.iter().find_map(|kind| text.strip_prefix(kind)).unwrap_or(text))
}

pub fn resource() -> ApiResource {
    ApiResource::erase::<ScalingPolicy>(&())
}

/// Lists the policies of one namespace, or of all, in one call.
pub async fn list(client: &Client, namespace: Option<&str>, selector: Option<&str>) -> Result<Vec<Raw>> {
    let api = match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource()),
        None => Api::all_with(client.clone(), &resource()),
    };
    // The API server's cache answers four times as fast as its storage does, and is only moments behind.
    let selected = ListParams { label_selector: selector.map(str::to_owned), ..ListParams::default() }.match_any();
    api.list(&selected).await.map(|list| list.items).map_err(|error| match &error {
        kube::Error::Api(status) if status.code == 404 => anyhow!(NOT_INSTALLED),
        kube::Error::Api(status) if status.code == 400 => anyhow!("{}; write -l as in team=ads", cause(&error)),
        kube::Error::Api(status) if status.code == 403 => {
            anyhow!("{}; ask for the view role, or name one namespace with -n", cause(&error))
        }
        _ => anyhow!("cannot list the policies: {}; check that kubectl reaches the cluster", cause(&error)),
    })
}

pub async fn get<Object>(client: &Client, name: &str) -> Result<Object>
where
    Object: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope> + Clone + DeserializeOwned + Debug,
{
    let api = Api::default_namespaced_with(client.clone(), &resource());
    match api.get(name).await {
        Ok(policy) => Ok(policy),
        Err(kube::Error::Api(status)) if status.code == 404 => Err(not_found(client, name).await),
        Err(kube::Error::Api(status)) if status.code == 403 => {
            Err(anyhow!("{}; ask for the view role there, or name another namespace with -n", quote(&status.message)))
        }
        Err(error) => Err(anyhow!("cannot read the policy: {}; check that kubectl reaches the cluster", cause(&error))),
    }
}

async fn not_found(client: &Client, name: &str) -> Error {
    let hint = match policy_names(client).await {
        Err(kube::Error::Api(status)) if status.code == 404 => {
            return anyhow!(NOT_INSTALLED);
        }
        Ok(names) if names.len() > MAX_NAMES => format!("it has {} and more", names[..MAX_NAMES].join(", ")),
        Ok(names) if !names.is_empty() => format!("it has {}", names.join(", ")),
        _ => "find it with `kubectl get scalingpolicies -A`, and give its namespace with -n".to_owned(),
    };
    anyhow!("there is no ScalingPolicy {name} in namespace {}; {hint}", client.default_namespace())
}
