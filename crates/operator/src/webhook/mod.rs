//! The admission webhooks: one gives labelled pods their gate and their CPU boost, and one refuses invalid policies.
//!
//! No fault here stops scaling. It only keeps `/readyz` false.

mod boosts;
mod certificate_store;
mod certificates;
mod listener;
mod object;
mod policies;
mod review;
mod settings;
mod validation;

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::sync::watch;

use self::boosts::Boosts;
use self::certificate_store::CertificateStore;
use self::policies::Policies;
use self::review::Reviewer;
pub use self::settings::WebhookSettings;
use crate::readiness::Readiness;

/// API servers learn of a new `caBundle` from a watch, and nothing tells when they have.
const BUNDLE_PROPAGATION: Duration = Duration::from_secs(1);

pub async fn run(client: Client, settings: WebhookSettings, namespaces: Vec<String>, readiness: Arc<Readiness>) {
    let reviewer = Arc::new(Reviewer {
        policies: Policies::new(client.clone(), namespaces),
        gate: settings.gate.clone(),
        boosts: Boosts::default(),
    });
    let (in_use, mut certificate) = watch::channel(None);
    let serve = async {
        let socket = listener::bind(settings.listen).await;
        let serving = listener::serve(socket, certificate.clone(), reviewer);
        let announce = async {
            let _ = certificate.wait_for(Option::is_some).await;
            tokio::time::sleep(BUNDLE_PROPAGATION).await;
            readiness.webhook_is_ready();
        };
        tokio::join!(serving, announce);
    };
    tokio::join!(serve, CertificateStore::new(client, &settings, in_use).run());
}
