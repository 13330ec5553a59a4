//! The API client for calls that only the leader may make.
//!
//! A term lasts from taking the Lease until another replica is seen to have it. A leader that merely cannot renew
//! pauses, so an outage of the API server costs it neither its readings nor what it has learned.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use forewarm_sources::root_cause;
use kube::client::ClientBuilder;
use kube::{Client, Config};
use tokio::sync::watch;

use super::fence::Fence;
use crate::kube_api::{ApiError, READ_TIMEOUT, TIMEOUT, call};
use crate::write_limiter::{CallPermit, LONGEST_GIVING_WAY, Urgency, WriteLimiter};

/// A stopped leader should be replaced within 2 s.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct LeaderClient(Arc<Shared>);

struct Shared {
    client: Client,
    fence: Fence,
    limiter: WriteLimiter,
    /// When the current term began, if there is one.
    term: watch::Sender<Option<Instant>>,
}

/// The right to make one call.
pub struct Permit<'a> {
    fence: &'a Fence,
    _permit: CallPermit<'a>,
}

/// Returns a client that any replica may use, and the leader's client.
pub async fn connect() -> anyhow::Result<(Client, LeaderClient)> {
    let mut config = Config::infer().await.map_err(|error| {
        let cause = root_cause(&error);
        anyhow!("cannot find a cluster ({cause}); set KUBECONFIG, or run in a pod with a service account")
    })?;
    // A write that is retried for minutes would land long after it was decided.
    config.default_retry = false;
    config.connect_timeout = Some(TIMEOUT);
    config.read_timeout = Some(READ_TIMEOUT);
    Ok((Client::try_from(config.clone())?, LeaderClient::new(config)?))
}

impl LeaderClient {
    fn new(config: Config) -> kube::Result<Self> {
        let fence = Fence::default();
        let client = ClientBuilder::try_from((config, fence.clone()))?.build();
        Ok(Self(Arc::new(Shared { client, fence, limiter: WriteLimiter::default(), term: watch::Sender::new(None) })))
    }

    /// The returned client sends nothing while this replica may not write.
    pub fn client(&self) -> Client {
        self.0.client.clone()
    }

    pub fn may_write(&self) -> bool {
        self.0.fence.is_open()
    }

    /// Waits until this replica may write.
    pub async fn allowed(&self) {
        self.0.fence.opened().await;
    }

    pub async fn permit(&self, urgency: Urgency) -> Permit<'_> {
        // A scale does not wait for the Lease to be renewed, because it would be out of date by then. It fails.
        if urgency == Urgency::Routine {
            self.allowed().await;
        }
        Permit { fence: &self.0.fence, _permit: self.0.limiter.acquire(urgency).await }
    }

    pub fn pause_routine_writes(&self) -> impl Send + use<> {
        self.0.limiter.pause_routine_writes()
    }

    /// Waits while scales are waiting for their turn. A poll would slow them, and a scale that it caused would come
    /// after them anyway.
    pub async fn give_way_to_scales(&self) {
        let _ = tokio::time::timeout(LONGEST_GIVING_WAY, self.0.limiter.no_scale_is_waiting()).await;
    }

    pub async fn call<T>(
        &self,
        urgency: Urgency,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        self.permit(urgency).await.call(request).await
    }

    pub async fn term_started(&self) {
        let _ = self.0.term.subscribe().wait_for(Option::is_some).await;
    }

    /// Drops the work when the current term ends, and outside a term never starts it.
    pub fn for_this_term<Work: Future<Output = ()>>(&self, work: Work) -> impl Future<Output = ()> + use<Work> {
        // The work is boxed, because otherwise the returned future would hold two copies of it.
        let (mut term, work) = (self.0.term.subscribe(), Box::pin(work));
        let began = *term.borrow();
        async move {
            tokio::select! {
                biased;
                _ = term.wait_for(|now| now.is_none() || *now != began) => {}
                () = work => {}
            }
        }
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.for_this_term(work));
    }

    /// Begins a term, or extends it.
    pub(super) fn lead_until(&self, deadline: Instant) {
        self.0.fence.open_until(deadline);
        if self.0.term.borrow().is_none() {
            self.0.term.send_replace(Some(Instant::now()));
        }
    }

    pub(super) fn end_term(&self) {
        if self.0.term.send_if_modified(|term| term.take().is_some()) {
            self.0.fence.close();
        }
    }

    pub(super) async fn finish(&self) {
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.0.limiter.drain()).await;
        self.end_term();
    }
}

impl Permit<'_> {
    pub async fn call<T>(self, request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        if !self.fence.is_open() {
            return Err(ApiError::unanswered("the operator's Lease has not been renewed"));
        }
        call(request).await
    }
}
