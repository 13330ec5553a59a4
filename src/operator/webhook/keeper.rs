//! Keeps the certificates in their Secret, and in the configuration's `caBundle`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use kube::Client;
use rustls::ServerConfig;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tracing::{error, info};

use super::WebhookSettings;
use super::certificates::Certificates;
use super::object::{Object, REAPPLY, Written};
use crate::operator::watch::follow_one;

const SECRET_KEY: &str = "certificates.json";
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(2);
/// Something that keeps blanking the bundle must not be answered in a tight loop.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

pub struct Keeper {
    configuration: Object,
    secret: Object,
    lifetime: Duration,
    /// What was last published.
    known: Certificates,
    in_use: watch::Sender<Option<Arc<ServerConfig>>>,
}

impl Keeper {
    pub fn new(client: Client, settings: &WebhookSettings, in_use: watch::Sender<Option<Arc<ServerConfig>>>) -> Self {
        let (namespace, secret) = &settings.secret;
        Self {
            configuration: Object::configuration(client.clone(), &settings.configuration),
            secret: Object::secret(client, namespace, secret),
            lifetime: settings.certificate_lifetime,
            known: Certificates::default(),
            in_use,
        }
    }

    pub async fn run(mut self) {
        let (changed, name) = (Notify::new(), self.configuration.name.clone());
        // A deploy tool may blank the bundle, and pods go ungated until it is back.
        let changes = follow_one(self.configuration.api.clone(), &name, |_| changed.notify_one());
        let rounds = async {
            let (usual_pause, mut last_failure) = (LONGEST_PAUSE.min(self.lifetime / 30), None);
            loop {
                let pause = match self.keep().await {
                    Ok(Written::Yes) => {
                        last_failure = None;
                        usual_pause
                    }
                    Ok(Written::Overtaken) => Duration::ZERO,
                    Err(failure) => {
                        let failure = format!("{failure:#}");
                        if last_failure.replace(failure.clone()).as_ref() != Some(&failure) {
                            error!("Scaling goes on, but new pods may get no gate: {failure}");
                        }
                        RETRY.min(usual_pause)
                    }
                };
                tokio::time::sleep(SHORTEST_PAUSE).await;
                let _ = tokio::time::timeout(pause, changed.notified()).await;
            }
        };
        tokio::join!(changes, rounds);
    }

    async fn keep(&mut self) -> Result<Written> {
        // In this order: an operator that read an older Secret then fails its write to the configuration.
        let (configuration, secret) = (self.configuration.get().await?, self.secret.get().await?);
        let webhooks = configuration.data["webhooks"].as_array().map_or(&[][..], Vec::as_slice);
        let hosts: Vec<String> = webhooks.iter().filter_map(|webhook| host(&webhook["clientConfig"])).collect();
        ensure!(!hosts.is_empty(), "{} lists no webhook; {REAPPLY}", self.configuration);

        let bytes = ByteString::deserialize(&secret.data["data"][SECRET_KEY]).unwrap_or_default().0;
        let stored: Certificates = serde_json::from_slice(&bytes).unwrap_or_default();
        // A Secret that was emptied gets back what the API server already trusts.
        let (old, now) = (if stored.is_empty() { &self.known } else { &stored }, Timestamp::now());
        let certificates = old.renewed(&hosts, self.lifetime, now)?;
        if certificates != stored {
            let data = json!({SECRET_KEY: ByteString(serde_json::to_vec(&certificates)?)});
            if self.secret.write(&secret, "data", data).await? == Written::Overtaken {
                return Ok(Written::Overtaken);
            }
            info!(secret = self.secret.name, "Stored the webhook's certificates");
        }

        let bundle = json!(ByteString(certificates.bundle().into_bytes()));
        if webhooks.iter().any(|webhook| webhook["clientConfig"]["caBundle"] != bundle) {
            let trusting = |webhook: &Value| json!({"name": webhook["name"], "clientConfig": {"caBundle": bundle}});
            let webhooks = webhooks.iter().map(trusting).collect();
            if self.configuration.write(&configuration, "webhooks", webhooks).await? == Written::Overtaken {
                return Ok(Written::Overtaken);
            }
            info!(configuration = self.configuration.name, "Published the webhook's certificates");
        }
        self.in_use.send_replace(certificates.in_use(now).map(|chosen| chosen.server_config()).transpose()?);
        self.known = certificates;
        Ok(Written::Yes)
    }
}

/// The name that the API server looks for in the certificate.
fn host(client_config: &Value) -> Option<String> {
    let service = &client_config["service"];
    if let (Some(name), Some(namespace)) = (service["name"].as_str(), service["namespace"].as_str()) {
        return Some(format!("{name}.{namespace}.svc"));
    }
    let url = reqwest::Url::parse(client_config["url"].as_str()?).ok()?;
    Some(url.host_str()?.trim_matches(['[', ']']).to_owned())
}
