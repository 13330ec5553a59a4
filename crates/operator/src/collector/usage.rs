//! Polls the CPU and memory of the policies' pods. The policies of a namespace share one task, and each of its calls.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use forewarm_decide::{Decision, Poll};
use forewarm_sources::pod_metrics::{Answer, PodMetricsApi, Usage};
use forewarm_sources::sharing::Shared;
use forewarm_sources::{SourceError, every};
use tokio::sync::{Notify, watch};

use crate::latest::Latest;
use crate::leadership::LeaderClient;
use crate::metrics::PolicyMetrics;
use crate::pods::{PodQuery, Pods};
use crate::task::{Task, catch_panic};

/// Namespaces are polled in this many groups. That spreads the calls, and wakes the process far less often than a
/// timer for each namespace would.
const GROUPS: usize = 8;
/// A policy's first poll waits this long, so that policies which start together share it.
const FIRST_POLL_DELAY: Duration = Duration::from_millis(100);

pub struct UsagePolls {
    pub interval: Duration,
    leader: LeaderClient,
    api: PodMetricsApi,
    by_namespace: Shared<String, NamespacePoll>,
    started: AtomicUsize,
}

/// One policy's part in the polls, which ends when this is dropped.
pub struct UsagePoll {
    pub subscriber: Arc<Subscriber>,
    _namespace: Arc<NamespacePoll>,
}

pub struct Subscriber {
    pub query: PodQuery,
    /// The pods must have been listed, because only their names tell which part of an answer is this policy's.
    pub pods: watch::Receiver<Pods>,
    /// The signal that a failed poll is counted against.
    pub signal: &'static str,
    pub latest: Latest<(Usage, Poll)>,
    pub wake: Arc<Notify>,
    pub metrics: PolicyMetrics,
}

struct NamespacePoll {
    subscribers: Subscribers,
    _task: Task,
}

#[derive(Clone)]
struct Subscribers {
    all: Latest<Vec<Weak<Subscriber>>>,
    joined: Arc<Notify>,
}

impl UsagePolls {
    pub fn new(api: PodMetricsApi, leader: LeaderClient, interval: Duration) -> Self {
        Self { interval, leader, api, by_namespace: Shared::default(), started: AtomicUsize::new(0) }
    }

    pub fn subscribe(self: &Arc<Self>, namespace: &str, subscriber: Subscriber) -> UsagePoll {
        let shared = self.by_namespace.get(namespace.to_owned(), |_| true, || self.clone().start(namespace.to_owned()));
        let subscriber = Arc::new(subscriber);
        shared.subscribers.all.lock().push(Arc::downgrade(&subscriber));
        shared.subscribers.joined.notify_one();
        UsagePoll { subscriber, _namespace: shared }
    }

    fn start(self: Arc<Self>, namespace: String) -> Arc<NamespacePoll> {
        let subscribers = Subscribers { all: Latest::new(Vec::new()), joined: Arc::default() };
        let (own, group) = (subscribers.clone(), self.started.fetch_add(1, Ordering::Relaxed) % GROUPS);
        let task = Task::supervise(move || self.clone().run(namespace.clone(), own.clone(), group));
        Arc::new(NamespacePoll { subscribers, _task: task })
    }

    async fn run(self: Arc<Self>, namespace: String, subscribers: Subscribers, group: usize) {
        let mut ticks = every(self.interval, group);
        loop {
            let due = tokio::select! {
                () = subscribers.joined.notified() => {
                    tokio::time::sleep(FIRST_POLL_DELAY).await;
                    subscribers.those(|subscriber| subscriber.latest.lock().1.pending)
                }
                _ = ticks.tick() => {
                    self.leader.give_way_to_scales().await;
                    subscribers.those(|_| true)
                }
            };
            // A panic is reported as a failed poll, so that the last reading does not pass for a fresh one.
            if catch_panic(self.poll(&namespace, &due)).await.is_none() {
                self.deliver(&due, &Err(SourceError::lost()), Duration::ZERO);
            }
        }
    }

    async fn poll(&self, namespace: &str, due: &[Weak<Subscriber>]) {
        let mut selectors = due.iter().filter_map(|subscriber| Some(subscriber.upgrade()?.query.selector.clone()));
        let Some(first) = selectors.next() else { return };
        let (only, started) = (selectors.all(|other| other == first).then_some(&*first), Instant::now());
        let reply = self.api.read(namespace, only).await;
        self.deliver(due, &reply.as_deref().map_err(Clone::clone).and_then(Answer::parse), started.elapsed());
    }

    fn deliver(&self, due: &[Weak<Subscriber>], answer: &Result<Answer, SourceError>, took: Duration) {
        for subscriber in due.iter().filter_map(Weak::upgrade) {
            subscriber.metrics.polled("cpu", subscriber.signal, took, answer.as_ref().err());
            // A level reading can wait for the next decision, unless the interval was chosen to be shorter than that.
            if !subscriber.take(answer) || self.interval < Decision::TICK {
                subscriber.wake.notify_one();
            }
        }
    }
}

impl Subscribers {
    /// The references stay weak, so that a poll which hangs does not keep a deleted policy's metrics.
    fn those(&self, is_due: impl Fn(&Subscriber) -> bool) -> Vec<Weak<Subscriber>> {
        let mut all = self.all.lock();
        all.retain(|subscriber| subscriber.strong_count() > 0);
        all.iter().filter(|subscriber| subscriber.upgrade().is_some_and(|it| is_due(&it))).cloned().collect()
    }
}

impl Subscriber {
    /// Returns whether the reading is level with the one before.
    fn take(&self, answer: &Result<Answer, SourceError>) -> bool {
        let (usage, poll) = &mut *self.latest.lock();
        match answer {
            Ok(all) => {
                let before = std::mem::replace(usage, all.of(self.pods.borrow().by_name.keys(), &self.query.counted));
                std::mem::take(poll) == Poll::default() && usage.is_level_with(&before)
            }
            Err(error) => {
                *poll = Poll::failed(error.message.clone());
                false
            }
        }
    }
}
