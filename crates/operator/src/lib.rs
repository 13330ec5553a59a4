//! The operator watches ScalingPolicies, and keeps each one's target at the replica count that the decision gives.
//!
//! Read it in this order:
//!
//! 1. `run` connects to the cluster, and starts the election, the servers and the controller.
//! 2. `controller` watches the policies, and starts a `policy_task` for each.
//! 3. `reconciler` has `reconcile`, which that task calls every few seconds. It takes an observation from the
//!    `collector`, passes it to `forewarm_decide::decide`, and writes the count with `target::Target`.
//! 4. `status::StatusWriter` writes the result to the policy's status.

mod backoff;
mod boost;
mod collector;
mod context;
mod controller;
mod error;
mod history;
mod kube_api;
mod latest;
mod leadership;
mod metrics;
mod pods;
mod policy_object;
mod policy_task;
mod protection;
mod readiness;
mod reconciler;
mod recorder;
mod run;
mod server;
mod status;
mod target;
mod task;
mod uninstall;
mod webhook;
mod write_limiter;

pub use self::context::Settings;
pub use self::kube_api::{Raw, decode};
pub use self::leadership::Installation;
pub use self::run::run;
pub use self::uninstall::prepare_uninstall;
pub use self::webhook::WebhookSettings;
