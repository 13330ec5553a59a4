//! The client for Google Cloud. It is made only when a policy needs it, because that calls the metadata server.

mod access;
mod client;
mod errors;
pub(super) mod monitoring;
mod past;
pub(super) mod poll_alignment;
pub(super) mod subscriptions;
mod time_series;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use google_cloud_auth::credentials::{self, anonymous};
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;

pub use self::access::{Access, Sampled};
pub(super) use self::client::Client;
use self::monitoring::Queries;
use self::past::PastQueries;
use self::poll_alignment::PollSchedule;
use self::subscriptions::Subscriptions;
use crate::error::{Cause, SourceError, TIMEOUT, root_cause};
use crate::sharing::Shared;

/// When all policies start together, each lookup opens a connection of about 50 KiB.
const LOOKUPS_AT_ONCE: usize = 8;

#[derive(Clone, Debug)]
pub struct GoogleSettings {
    pub project: Option<String>,
    pub monitoring_endpoint: String,
    pub pubsub_endpoint: String,
}

pub(crate) struct Google {
    settings: GoogleSettings,
    client: Mutex<Arc<OnceCell<Arc<Client>>>>,
    own_project: OnceCell<String>,
    interval: Duration,
    pub(super) queries: Queries,
    pub(super) past: PastQueries,
    pub(super) subscriptions: Subscriptions,
    /// Limits the lookups of subscriptions, which cannot be batched.
    pub(super) lookups: Semaphore,
    /// Each project has one schedule.
    schedules: Shared<String, PollSchedule>,
}

impl Google {
    pub fn new(settings: GoogleSettings, interval: Duration) -> Self {
        let own_project = OnceCell::new_with(settings.project.clone());
        let (queries, lookups) = (Queries::default(), Semaphore::new(LOOKUPS_AT_ONCE));
        Self {
            settings,
            client: Mutex::default(),
            own_project,
            interval,
            queries,
            past: PastQueries::default(),
            subscriptions: Subscriptions::default(),
            lookups,
            schedules: Shared::default(),
        }
    }

    pub(super) fn schedule_for(&self, project: &str) -> Arc<PollSchedule> {
        self.schedules.get(project.to_owned(), |_| true, || PollSchedule::start(self.interval))
    }

    /// A token must never be sent unencrypted, so no credentials are loaded if an endpoint is plain HTTP.
    fn is_anonymous(&self) -> bool {
        [&self.settings.monitoring_endpoint, &self.settings.pubsub_endpoint]
            .iter()
            .any(|url| url.starts_with("http://"))
    }

    /// Returns the client, after checking that its credentials still give a token.
    pub(super) async fn client(&self) -> Result<Arc<Client>, SourceError> {
        let cell = self.client.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let connect = async {
            let client = cell.get_or_try_init(async || self.connect()).await?;
            if let Err(error) = client.credentials.headers(http::Extensions::new()).await {
                // The library stops refreshing after a permanent error, so start again on the next poll.
                if !error.is_transient() {
                    *self.client.lock().unwrap_or_else(PoisonError::into_inner) = Arc::default();
                }
                return Err(errors::no_credentials(&root_cause(&error)));
            }
            Ok(client.clone())
        };
        timeout(TIMEOUT, connect).await.unwrap_or_else(|_| Err(errors::no_credentials("no token came in time")))
    }

    /// Returns Cloud Monitoring's endpoint, and headers with the operator's token. Send them only to that endpoint.
    pub(super) async fn monitoring_access(&self) -> Result<(&str, http::HeaderMap), SourceError> {
        let headers = self.client().await?.headers().await;
        Ok((&self.settings.monitoring_endpoint, headers.map_err(|cause| errors::no_credentials(&cause))?))
    }

    fn connect(&self) -> Result<Arc<Client>, SourceError> {
        let credentials = match self.is_anonymous() {
            true => anonymous::Builder::new().build(),
            false => {
                credentials::Builder::default().build().map_err(|error| errors::no_credentials(&root_cause(&error)))?
            }
        };
        Client::new(&self.settings, credentials).map(Arc::new)
    }

    pub(super) async fn own_project(&self) -> Result<&str, SourceError> {
        let find = || async {
            if self.is_anonymous() {
                return Err("no metadata server is asked while an endpoint is plain HTTP".to_owned());
            }
            Box::pin(project_from_metadata()).await.map_err(|error| root_cause(&error))
        };
        self.own_project.get_or_try_init(find).await.map(String::as_str).map_err(|cause| {
            let cure = "set pubsub.project in the policy, or give the operator --project";
            SourceError::new(Cause::Configuration, format!("the operator's own project is not known ({cause}); {cure}"))
        })
    }
}

async fn project_from_metadata() -> reqwest::Result<String> {
    let host = std::env::var("GCE_METADATA_HOST").unwrap_or_else(|_| "metadata.google.internal".to_owned());
    let client = reqwest::Client::builder().no_proxy().timeout(TIMEOUT).build()?;
    let request = client.get(format!("http://{host}/computeMetadata/v1/project/project-id"));
    request.header("Metadata-Flavor", "Google").send().await?.error_for_status()?.text().await
}
