//! The operator's settings, and the clients and caches that all policies share.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use forewarm_logging::LineWriter;
use forewarm_sources::polling::QueueSettings;
use kube::Client;

use crate::boost::ResizeFailures;
use crate::collector::Inputs;
use crate::leadership::{Installation, LeaderClient};
use crate::metrics::Metrics;
use crate::protection::PodClient;
use crate::recorder::Recorder;
use crate::status::{Events, StatusBudget};
use crate::webhook::WebhookSettings;
use crate::write_limiter::ScaleSlots;

pub struct Settings {
    pub listen: SocketAddr,
    pub installation: Installation,
    pub queues: QueueSettings,
    pub cpu_interval: Duration,
    pub record: Option<PathBuf>,
    pub webhook: Option<WebhookSettings>,
    pub log: LineWriter,
}

pub struct Context {
    /// The client for watches and the webhook, which a standby runs too.
    pub client: Client,
    /// The client for calls that only the leader may make.
    pub leader: LeaderClient,
    /// The namespace and name of the Lease, which identify this installation.
    pub lease: Arc<str>,
    pub scale_slots: ScaleSlots,
    pub status_budget: StatusBudget,
    pub events: Events,
    pub inputs: Arc<Inputs>,
    pub pod_client: PodClient,
    pub resize_failures: ResizeFailures,
    pub metrics: Arc<Metrics>,
    pub recorder: Option<Recorder>,
    pub settings: Settings,
}
