//! The clients for Google Cloud. They are made only when a policy needs them, because that calls the metadata server.

mod access;
mod errors;
pub(super) mod monitoring;
mod past;
pub(super) mod poll_alignment;
mod time_series;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use google_cloud_auth::credentials::{self, CacheableResource, Credentials, anonymous};
use google_cloud_gax::retry_policy::NeverRetry;
use google_cloud_pubsub::client::SubscriptionAdmin;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::timeout;

pub use self::access::{Access, Sampled};
pub(super) use self::errors::Service;
use self::monitoring::Queries;
use self::past::PastQueries;
use self::poll_alignment::PollSchedule;
use self::time_series::Monitoring;
use crate::error::{Cause, SourceError, TIMEOUT, root_cause};
use crate::sharing::Shared;

/// When all policies start together, the library opens several connections for each lookup, of about 50 KiB each.
const LOOKUPS_AT_ONCE: usize = 8;

#[derive(Clone, Debug)]
pub struct GoogleSettings {
    pub project: Option<String>,
    pub monitoring_endpoint: String,
    pub pubsub_endpoint: String,
}

pub(crate) struct Google {
    settings: GoogleSettings,
    clients: Mutex<Arc<OnceCell<Clients>>>,
    own_project: OnceCell<String>,
    interval: Duration,
    pub(super) queries: Queries,
    pub(super) past: PastQueries,
    /// Limits the lookups of subscriptions, which cannot be batched.
    pub(super) lookups: Semaphore,
    /// Each project has one schedule.
    schedules: Shared<String, PollSchedule>,
}

#[derive(Clone)]
pub(super) struct Clients {
    pub monitoring: Monitoring,
    pub subscriptions: SubscriptionAdmin,
}

impl Google {
    pub fn new(settings: GoogleSettings, interval: Duration) -> Self {
        let own_project = OnceCell::new_with(settings.project.clone());
        let (queries, lookups) = (Queries::default(), Semaphore::new(LOOKUPS_AT_ONCE));
        Self {
            settings,
            clients: Mutex::default(),
            own_project,
            interval,
            queries,
            past: PastQueries::default(),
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

    /// Returns the clients, after checking that their credentials still give a token.
    pub(super) async fn clients(&self) -> Result<Clients, SourceError> {
        let cell = self.clients.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let connect = async {
            let clients = cell.get_or_try_init(|| Box::pin(self.connect())).await?;
            if let Err(error) = clients.monitoring.credentials.headers(http::Extensions::new()).await {
                // The library stops refreshing after a permanent error, so start again on the next poll.
                if !error.is_transient() {
                    *self.clients.lock().unwrap_or_else(PoisonError::into_inner) = Arc::default();
                }
                return Err(errors::no_credentials(&root_cause(&error)));
            }
            Ok(clients.clone())
        };
        timeout(TIMEOUT, connect).await.unwrap_or_else(|_| Err(errors::no_credentials("no token came in time")))
    }

    /// Returns Cloud Monitoring's endpoint, and headers with the operator's token. Send them only to that endpoint.
    pub(super) async fn monitoring_access(&self) -> Result<(&str, http::HeaderMap), SourceError> {
        let headers = headers(&self.clients().await?.monitoring.credentials).await;
        Ok((&self.settings.monitoring_endpoint, headers.map_err(|cause| errors::no_credentials(&cause))?))
    }

    async fn connect(&self) -> Result<Clients, SourceError> {
        let credentials = match self.is_anonymous() {
            true => anonymous::Builder::new().build(),
            false => {
                credentials::Builder::default().build().map_err(|error| errors::no_credentials(&root_cause(&error)))?
            }
        };
        let subscriptions = SubscriptionAdmin::builder()
            .with_endpoint(&self.settings.pubsub_endpoint)
            .with_credentials(credentials.clone())
            .with_retry_policy(NeverRetry);
        let unusable = |error: &(dyn std::error::Error + 'static)| {
            let cure = "check the endpoint flags, and that the machine has CA certificates";
            SourceError::new(
                Cause::Configuration,
                format!("no Google client could be made ({}); {cure}", root_cause(error)),
            )
        };
        let endpoint =
            Arc::new(reqwest::Url::parse(&self.settings.monitoring_endpoint).map_err(|error| unusable(&error))?);
        Ok(Clients {
            monitoring: Monitoring { http: crate::net::http::for_cloud()?, endpoint, credentials },
            subscriptions: subscriptions.build().await.map_err(|error| unusable(&error))?,
        })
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

/// An error says why there is no token.
async fn headers(credentials: &Credentials) -> Result<http::HeaderMap, String> {
    match credentials.headers(http::Extensions::new()).await {
        Ok(CacheableResource::New { data, .. }) => Ok(data),
        Ok(CacheableResource::NotModified) => Err("no token came".to_owned()),
        Err(error) => Err(root_cause(&error)),
    }
}

async fn project_from_metadata() -> reqwest::Result<String> {
    let host = std::env::var("GCE_METADATA_HOST").unwrap_or_else(|_| "metadata.google.internal".to_owned());
    let client = reqwest::Client::builder().no_proxy().timeout(TIMEOUT).build()?;
    let request = client.get(format!("http://{host}/computeMetadata/v1/project/project-id"));
    request.header("Metadata-Flavor", "Google").send().await?.error_for_status()?.text().await
}
