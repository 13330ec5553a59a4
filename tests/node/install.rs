//! The packaged chart, installed under the restricted pod profile, signing in to the fake Google as it would on GKE.

use std::sync::LazyLock;

use serde_json::json;

use super::kit::cluster::{Namespace, get, text};
use super::kit::google::FakeGoogle;
use super::kit::{eventually, run};
use super::pod::Pod;

pub static INSTALLED: LazyLock<Installation> = LazyLock::new(|| {
    let google = FakeGoogle::start_with_identity(environment("FOREWARM_NODE_IP").parse().unwrap());
    let ns = Namespace::new("forewarm");
    ns.kubectl(&["create", "configmap", "fake-roots", &format!("--from-literal=fake.pem={}", google.certificate)]);
    let installation = Installation { google, ns };
    installation.deploy("helm4", &[]);
    installation
});

pub struct Installation {
    pub google: FakeGoogle,
    ns: Namespace,
}

pub fn environment(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `make test-node`"))
}

impl Installation {
    pub fn deploy(&self, helm: &str, more: &[&str]) {
        let (image, chart) = (environment("FOREWARM_IMAGE"), environment("FOREWARM_CHART"));
        let (repository, tag) = image.rsplit_once(':').unwrap();
        let values = json!({
            "image": {"repository": repository, "tag": tag},
            "google": {"monitoringEndpoint": self.google.url, "pubsubEndpoint": self.google.url, "monitoringInterval": "2s"},
            // The image's own roots stay in use, so that they count towards its memory.
            "extraEnv": [
                {"name": "GCE_METADATA_HOST", "value": self.google.metadata_address.to_string()},
                {"name": "SSL_CERT_DIR", "value": "/etc/ssl/certs:/fake-roots"},
            ],
            "extraVolumes": [{"name": "fake-roots", "configMap": {"name": "fake-roots"}}],
            "extraVolumeMounts": [{"name": "fake-roots", "mountPath": "/fake-roots"}],
        });
        let upgrade = [
            "upgrade",
            "--install",
            "forewarm",
            &chart,
            "--namespace=forewarm",
            "--values=-",
            "--wait",
            "--timeout=2m",
        ];
        run(helm, &[&upgrade, more].concat(), &values.to_string());
    }

    pub fn uninstall(&self) {
        run("helm4", &["uninstall", "forewarm", "--namespace=forewarm"], "");
        self.await_no_pods();
    }

    pub fn metrics_address(&self) -> String {
        format!("{}:8080", text(&get(&self.ns.path("v1", "services/forewarm-metrics"))["spec"]["clusterIP"]))
    }

    pub fn peak_memory_mib(&self) -> f64 {
        Pod::all(&self.ns, "")[0].memory_mib("forewarm", "VmHWM")
    }

    /// The webhook's configuration stays, with nothing behind it.
    pub fn stop_operator(&self) -> Outage<'_> {
        self.ns.scale("forewarm", 0);
        let outage = Outage(self);
        self.await_no_pods();
        outage
    }

    fn await_no_pods(&self) {
        eventually(|| Pod::all(&self.ns, ""), Vec::is_empty);
    }
}

/// Dropping it brings the operator back, so that a failure here does not fail later tests.
pub struct Outage<'a>(&'a Installation);

impl Drop for Outage<'_> {
    fn drop(&mut self) {
        self.0.ns.scale("forewarm", 1);
        let _ = self.0.ns.try_kubectl(&["rollout", "status", "deployment/forewarm", "--timeout=2m"], "");
    }
}
