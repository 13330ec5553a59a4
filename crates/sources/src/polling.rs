//! Polls one queue, whatever its source: it times the polls, limits how many run at once, and handles their failures.

use std::sync::Arc;
use std::time::Duration;

use forewarm_api::Source;
use forewarm_decide::{Poll, QueueReadings, Reading};
use tokio::sync::Semaphore;
use tokio::time::{Interval, timeout};

use crate::backfill::Backfill;
use crate::egress::{Allowlist, EgressPolicy, EgressRules, LocalAddress};
use crate::error::{Cause, SourceError};
use crate::google::{Google, GoogleSettings};
use crate::jitter::{every, random};
use crate::queues;
use crate::sharing::Shared;
use crate::source::{Context, QueueSource};
use crate::workers::WorkerPool;

/// The limit for each server in each namespace. It smooths bursts, and limits the connections to a server that hangs.
const POLLS_AT_ONCE: usize = 32;
/// A queue whose last poll did not time out waits this long for a permit, and then polls without one. Otherwise, other
/// queues' hanging polls could hold every permit and starve it.
const MAX_PERMIT_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct QueueSettings {
    pub google: GoogleSettings,
    /// How often to poll metrics that are billed by the query, and that change only once a minute.
    pub monitoring_interval: Duration,
    pub queue_interval: Duration,
    pub allow_addresses: Vec<LocalAddress>,
    /// `None` allows every project, account and host.
    pub allowed_sources: Option<Allowlist>,
}

/// The settings, clients and limits that all queues share.
pub struct Queues {
    egress: Arc<EgressRules>,
    google: Arc<Google>,
    monitoring_interval: Duration,
    queue_interval: Duration,
    /// The permits to poll, by namespace and server.
    permits: Shared<(String, Option<String>), Semaphore>,
}

impl Queues {
    pub fn new(cluster: kube::Client, settings: QueueSettings) -> Self {
        let QueueSettings { google, monitoring_interval, queue_interval, allow_addresses, allowed_sources } = settings;
        Self {
            egress: Arc::new(EgressRules { cluster, allow_addresses, allowlist: allowed_sources }),
            google: Arc::new(Google::new(google, monitoring_interval)),
            monitoring_interval,
            queue_interval,
            permits: Shared::default(),
        }
    }

    /// A reader of the queue's arrivals since `from_minute`, if its source keeps them.
    pub fn backfill(&self, namespace: &str, source: Source, from_minute: i64) -> Option<Backfill> {
        Backfill::new(self.google.clone(), Some(EgressPolicy::new(self.egress.clone(), namespace)), source, from_minute)
    }
}

/// Polls one queue of one policy.
pub struct Reader {
    source: Box<dyn QueueSource>,
    context: Context,
    ticks: Interval,
    permits: Arc<Semaphore>,
    max_permit_wait: Duration,
    has_timed_out: bool,
    /// The last backlog, age and two rates.
    previous: [Option<Reading>; 4],
}

impl Reader {
    pub fn new(shared: Arc<Queues>, namespace: &str, spec: Source, needs_rates: bool) -> Self {
        let Queues { monitoring_interval, queue_interval, .. } = *shared;
        let server = (namespace.to_owned(), spec.server().map(|server| server.to_string()));
        let egress = EgressPolicy::new(shared.egress.clone(), namespace);
        let source = queues::open(spec);
        Self {
            context: Context { egress, google: shared.google.clone(), needs_rates, monitoring_interval },
            ticks: every(if source.is_billed() { monitoring_interval } else { queue_interval }, random()),
            source,
            permits: shared.permits.get(server, |_| true, || Semaphore::new(POLLS_AT_ONCE).into()),
            max_permit_wait: MAX_PERMIT_WAIT.min(queue_interval / 2),
            has_timed_out: false,
            previous: [None; 4],
        }
    }

    pub fn worker_pools(&self) -> &[WorkerPool] {
        self.source.worker_pools()
    }

    pub async fn next_is_due(&mut self) {
        match self.source.shared_schedule() {
            Some(schedule) => schedule.next().await,
            None => drop(self.ticks.tick().await),
        }
    }

    /// When a poll fails, each reading that it did not get keeps its previous value and time. Such a reading can still
    /// cause a scale-out, until it is too old.
    pub async fn poll(&mut self) -> (QueueReadings, Option<SourceError>) {
        let _permit = if self.source.is_batched() {
            None
        } else if self.has_timed_out {
            self.permits.acquire().await.ok()
        } else {
            timeout(self.max_permit_wait, self.permits.acquire()).await.ok().and_then(Result::ok)
        };
        let mut readings = QueueReadings::default();
        let error = self.source.read(&self.context, &mut readings).await.err();
        self.has_timed_out = error.as_ref().is_some_and(|error| error.cause == Cause::Timeout);
        if let Some(error) = &error {
            readings.poll = Poll::failed(error.message.clone());
        }
        let QueueReadings { backlog, oldest_age_seconds, in_per_second, out_per_second, .. } = &mut readings;
        for (reading, previous) in
            [backlog, oldest_age_seconds, in_per_second, out_per_second].into_iter().zip(&mut self.previous)
        {
            *reading = reading.or(previous.filter(|_| error.is_some()));
            *previous = *reading;
        }
        (readings, error)
    }
}
