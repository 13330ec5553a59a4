//! The background work for one policy's history: load it, read what it lacks from the cloud, and keep storing it.

use std::sync::Arc;
use std::time::Duration;

use forewarm_api::{Source, StoredQueue};
use forewarm_decide::ArrivalHistory;
use forewarm_sources::jitter::{every, jittered};
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::store::Store;
use super::{QueueEntry, Shared};
use crate::backoff::Backoff;
use crate::context::Context;
use crate::kube_api::{ApiError, Key};

const RETRY: Backoff = Backoff::between(Duration::from_secs(2), Duration::from_secs(1800));
/// The cloud is read in full if the stored history still cannot be loaded after this many tries.
const LOAD_ATTEMPTS: usize = 4;
/// The longest time between two writes, for a few policies. A crash loses what was collected since the last one.
const SHORTEST_PERIOD: Duration = Duration::from_secs(600);
/// The period grows by this for each policy, so that all of them together write about once in three seconds.
const FOR_EACH_POLICY: Duration = Duration::from_secs(4);
/// A shorter gap after the stored history is not worth a query.
const SHORTEST_GAP_MINUTES: i64 = 10;
/// Queues that start together share each of their queries. About a hundred policies load their histories in this time.
const BACKFILLS_START_EVERY: Duration = Duration::from_secs(2);
/// The CRD limits the lengths of a stored source and of the status's problem.
const MAX_TEXT_CHARS: usize = 1000;

pub(super) async fn run(context: Arc<Context>, key: Key, policy_uid: String, shared: Arc<Shared>) {
    let store = Store { leader: context.leader.clone(), key, policy_uid };
    // Each step is boxed, so that it takes memory only while it runs.
    let loaded = Box::pin(load_with_retries(&store, &shared)).await;
    report(&shared, loaded.as_ref().err());
    let (is_loaded, filled) = (loaded.is_ok(), Notify::new());
    let fill_all = fill_all(&context, &store.key.namespace, loaded.unwrap_or_default(), &shared, &filled);
    tokio::join!(fill_all, keep_saving(&context, &store, is_loaded, &shared, &filled));
}

async fn load_with_retries(store: &Store, shared: &Shared) -> Result<Vec<(String, i64)>, ApiError> {
    let mut retry = RETRY;
    for _ in 1..LOAD_ATTEMPTS {
        match load(store, shared).await {
            Err(error) if error.code != Some(403) => retry.pause().await,
            loaded => return loaded,
        }
    }
    load(store, shared).await
}

/// Notifies `filled` whenever a queue's past has been read for the first time.
fn fill_all<'a>(
    context: &'a Context,
    namespace: &'a str,
    stored_until: Vec<(String, i64)>,
    shared: &'a Shared,
    filled: &'a Notify,
) -> impl Future<Output = Vec<()>> {
    let fill = |entry: &QueueEntry| {
        let (name, source, is_backfilled) = (entry.name.clone(), entry.source.clone(), entry.is_backfilled);
        // A history that has been filled lacks only the time since it was stored.
        let from_minute = if is_backfilled { stored_until.iter().find(|(stored, _)| *stored == name)?.1 } else { 0 };
        Some(async move {
            if backfill(context, namespace, &name, source, from_minute, shared).await && !is_backfilled {
                filled.notify_one();
            }
        })
    };
    futures::future::join_all(shared.known().queues.iter().filter_map(fill))
}

async fn keep_saving(context: &Context, store: &Store, mut is_loaded: bool, shared: &Shared, filled: &Notify) {
    let mut retry = RETRY;
    loop {
        let policies = u32::try_from(context.metrics.policy_count()).unwrap_or(u32::MAX);
        let period = SHORTEST_PERIOD.max(FOR_EACH_POLICY.saturating_mul(policies));
        let has_failed = shared.known().store_error.is_some();
        let _ = timeout(if has_failed { retry.next_pause() } else { jittered(period) }, filled.notified()).await;
        // What is stored may hold minutes that this process lacks, so it is never overwritten unread.
        let outcome = if is_loaded { Ok(()) } else { Box::pin(load(store, shared)).await.map(drop) };
        is_loaded = outcome.is_ok();
        let is_worth_saving = {
            let known = shared.known();
            known.is_spec_valid && known.queues.iter().any(|it| it.is_backfilled || !it.history.is_empty())
        };
        let stored = || shared.known().queues.iter().map(to_stored).collect();
        let outcome = if is_loaded && is_worth_saving { Box::pin(store.save(stored)).await } else { outcome };
        retry = if outcome.is_ok() { RETRY } else { retry };
        report(shared, outcome.as_ref().err());
    }
}

/// Returns each queue's name with the last minute that was stored for it.
async fn load(store: &Store, shared: &Shared) -> Result<Vec<(String, i64)>, ApiError> {
    let (mut stored_until, now) = (Vec::new(), ArrivalHistory::minute_of(Timestamp::now()));
    for stored in store.load().await? {
        // A history in a format that this release does not know is read from the cloud, or collected, again.
        let Ok(history) = stored.arrivals.parse::<ArrivalHistory>() else { continue };
        shared.update(&stored.name, |entry| {
            if stored.source == identity(&entry.source) {
                let last = history.minutes().rfind(|(minute, _)| *minute < now);
                stored_until.push((stored.name.clone(), last.map_or(0, |(minute, _)| minute)));
                entry.add(&history);
                entry.is_backfilled |= stored.backfilled;
            }
        });
    }
    Ok(stored_until)
}

/// Reads the arrivals since `from_minute`, as far back as they are kept. Returns whether there was anything to ask.
async fn backfill(
    context: &Context,
    namespace: &str,
    queue: &str,
    source: Source,
    from_minute: i64,
    shared: &Shared,
) -> bool {
    let now = ArrivalHistory::minute_of(Timestamp::now());
    let from_minute = from_minute.max(now - ArrivalHistory::DAYS * 1440 + 60);
    let backfill = context.inputs.queues.backfill(namespace, source, from_minute).map(Box::new);
    let Some(mut backfill) = backfill.filter(|_| now - from_minute >= SHORTEST_GAP_MINUTES) else { return false };
    every(BACKFILLS_START_EVERY, ()).tick().await;
    let (mut history, mut retry) = (ArrivalHistory::default(), RETRY);
    loop {
        let error = match Box::pin(backfill.next_day()).await {
            Ok(Some(day)) => {
                for (minute, messages) in (day.first_minute..).zip(day.arrivals) {
                    messages.into_iter().for_each(|messages| history.record(minute, messages.into()));
                }
                continue;
            }
            Ok(None) => None,
            Err(error) => Some(shortened(&format!("past arrivals cannot be read: {error}"))),
        };
        // After an error, the days that have been read are of use meanwhile.
        let (mut usable, is_done) = (history.clone(), error.is_none());
        usable.forget_before(backfill.first_active_minute().unwrap_or(now + 1440));
        shared.update(queue, |entry| {
            entry.add(&usable);
            entry.is_backfilled |= is_done;
            entry.read_error = error;
        });
        if is_done {
            return true;
        }
        drop(usable);
        retry.pause().await;
    }
}

fn report(shared: &Shared, error: Option<&ApiError>) {
    shared.known().store_error = error.map(|error| {
        let cure = "apply this release's CRDs, and let the operator get, create and patch queuehistories";
        shortened(&format!("the history cannot be stored, so a restart loses it ({error}); {cure}"))
    });
}

fn to_stored(entry: &QueueEntry) -> StoredQueue {
    StoredQueue {
        name: entry.name.clone(),
        source: identity(&entry.source),
        backfilled: entry.is_backfilled,
        arrivals: entry.history.to_string(),
    }
}

fn identity(source: &Source) -> String {
    shortened(&source.identity())
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).collect()
}
