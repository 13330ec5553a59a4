//! Runs one policy's polls and watches in the background, and joins their latest results into an observation.
//!
//! A decision takes whatever they last saw, and never waits for them.

mod gates;
mod poller;
mod rollout;
mod usage;

use std::sync::Arc;
use std::time::{Duration, Instant};

use forewarm_api::{Source, Spec};
use forewarm_decide::{Observation, Pod, Poll, QueueReadings};
use forewarm_sources::gate;
use forewarm_sources::pod_metrics::{Counted, PodMetricsApi, Usage};
use forewarm_sources::polling::{QueueSettings, Queues, Reader};
use forewarm_sources::workers::{WorkerPool, assign_to_pods};
use jiff::Timestamp;
use kube::Client;
use kube::core::Selector;
use tokio::sync::{Notify, watch};

use self::gates::{Gates, poll_gates};
use self::poller::Poller;
use self::rollout::{RolloutQuery, ServiceLists, check_rollout};
use self::usage::{Subscriber, UsagePoll, UsagePolls};
use crate::kube_api::Key;
use crate::latest::Latest;
use crate::leadership::LeaderClient;
use crate::metrics::PolicyMetrics;
use crate::pods::{PodCache, PodQuery, PodSummary, Pods, Subscription};
use crate::target::Scale;

/// The caches and clients that the collectors of all policies share.
pub struct Inputs {
    leader: LeaderClient,
    pods: Arc<PodCache>,
    usage: Arc<UsagePolls>,
    pub queues: Arc<Queues>,
    services: ServiceLists,
}

impl Inputs {
    pub fn new(
        client: &Client,
        leader: &LeaderClient,
        serves_all_namespaces: bool,
        queues: QueueSettings,
        cpu_interval: Duration,
    ) -> Self {
        Self {
            leader: leader.clone(),
            pods: Arc::new(PodCache::new(client.clone(), serves_all_namespaces)),
            usage: Arc::new(UsagePolls::new(PodMetricsApi::new(client.clone()), leader.clone(), cpu_interval)),
            queues: Arc::new(Queues::new(client.clone(), queues)),
            services: ServiceLists::default(),
        }
    }
}

pub struct Collector {
    inputs: Arc<Inputs>,
    key: Key,
    wake: Arc<Notify>,
    pods: Option<Subscription>,
    gates: Option<Poller<PodQuery, Gates>>,
    rollout: Option<Poller<RolloutQuery, Option<Vec<String>>>>,
    cpu: Option<UsagePoll>,
    queues: Vec<(String, Poller<QueueQuery, QueueResult>)>,
}

#[derive(Clone, PartialEq)]
struct QueueQuery {
    source: Source,
    needs_rates: bool,
}

struct QueueResult {
    readings: QueueReadings,
    worker_pools: Vec<WorkerPool>,
}

impl Collector {
    pub fn new(inputs: Arc<Inputs>, key: Key, wake: Arc<Notify>) -> Self {
        Self { inputs, key, wake, pods: None, gates: None, rollout: None, cpu: None, queues: Vec::new() }
    }

    pub fn stop_polling(&mut self) {
        (self.gates, self.rollout, self.cpu, self.queues) = (None, None, None, Vec::new());
    }

    pub fn stop(&mut self) {
        self.stop_polling();
        self.pods = None;
    }

    /// Follows the target's pods if the spec needs them. A standby runs this and no other poller.
    pub fn watch_pods(&mut self, spec: &Spec, selector: Option<&Arc<Selector>>) {
        let needs_pods = spec.needs_pod_metrics()
            || !spec.windows.is_empty()
            || spec.warmup.gate.is_some()
            || spec.warmup.cpu_boost.is_some()
            || spec
                .queues
                .iter()
                .any(|queue| queue.max_age.is_some() || queue.celery.is_some() || queue.semantics().counts_workers);
        self.pods = selector.filter(|_| needs_pods).map(|selector| {
            let query = PodQuery { selector: selector.clone(), counted: Counted::by(spec) };
            let mut running = self.pods.take().filter(|running| running.query == query);
            running.iter_mut().for_each(Subscription::forget_ended_list);
            running.unwrap_or_else(|| self.inputs.pods.clone().subscribe(self.key.clone(), query, self.wake.clone()))
        });
    }

    pub fn pods(&self) -> Option<&watch::Receiver<Pods>> {
        self.pods.as_ref().map(|subscription| &subscription.pods)
    }

    /// The time between the polls of CPU and memory, if there are any.
    pub fn cpu_interval(&self) -> Option<Duration> {
        self.cpu.as_ref().map(|_| self.inputs.usage.interval)
    }

    /// Starts the pollers that the spec needs, and stops the rest.
    pub fn start_pollers(
        &mut self,
        spec: &Spec,
        selector: Option<&Arc<Selector>>,
        target_generation: Option<i64>,
        metrics: &PolicyMetrics,
    ) {
        self.watch_pods(spec, selector);
        let (gates, rollout, cpu) = (self.gates.take(), self.rollout.take(), self.cpu.take());
        let pending = Poll { pending: true, error: None };
        // Pods may have gates where the policy has none.
        let has_gates = |pods: &Pods| spec.warmup.gate.is_some() || pods.addresses().next().is_some();
        self.gates =
            self.pods.as_ref().filter(|it| has_gates(&it.pods.borrow())).map(|Subscription { query, pods, .. }| {
                Poller::keep_or_start(gates, query, Gates::new(), |_, latest| {
                    poll_gates(pods.clone(), latest, self.wake.clone(), metrics.clone())
                })
            });
        self.rollout = RolloutQuery::new(spec, target_generation).map(|query| {
            Poller::keep_or_start(rollout, &query, None, |query, latest| {
                let services = self.inputs.services.get(self.key.namespace.clone(), |_| true, Arc::default);
                check_rollout(
                    self.inputs.leader.clone(),
                    services,
                    self.key.namespace.clone(),
                    query,
                    latest,
                    self.wake.clone(),
                )
            })
        });
        let listed = self.pods.as_ref().filter(|it| spec.needs_pod_metrics() && it.pods.borrow().is_listed);
        self.cpu = listed.map(|Subscription { query, pods, .. }| {
            cpu.filter(|running| running.subscriber.query == *query).unwrap_or_else(|| {
                let subscriber = Subscriber {
                    query: query.clone(),
                    pods: pods.clone(),
                    signal: if spec.cpu.is_some() { "cpu" } else { "memory" },
                    latest: Latest::new((Usage::default(), pending.clone())),
                    wake: self.wake.clone(),
                    metrics: metrics.clone(),
                };
                self.inputs.usage.subscribe(&self.key.namespace, subscriber)
            })
        });
        let mut running = std::mem::replace(&mut self.queues, Vec::with_capacity(spec.queues.len()));
        for queue in &spec.queues {
            let Some(source) = queue.source() else { continue };
            let (name, query) = (queue.name.clone(), QueueQuery { source, needs_rates: queue.max_age.is_some() });
            let readings = QueueReadings { poll: pending.clone(), ..QueueReadings::default() };
            let initial = QueueResult { readings, worker_pools: Vec::new() };
            let before = running.extract_if(.., |(other, _)| *other == name).next().map(|(_, poller)| poller);
            let before = before.map(|poller| poller.note_panic(|result| &mut result.readings.poll));
            let poller = Poller::keep_or_start(before, &query, initial, |query, latest| {
                self.poll_queue(name.clone(), query, latest, metrics.clone())
            });
            self.queues.push((name, poller));
        }
    }

    pub fn observe(&self, spec: &Spec, scale: &Scale, other_autoscaler: Option<String>) -> Observation {
        let pods = self.pods().map(watch::Receiver::borrow);
        let cpu = self.cpu.as_ref().map(|cpu| cpu.subscriber.latest.lock());
        let cpu_poll = match (&cpu, pods.as_deref()) {
            _ if !spec.needs_pod_metrics() => Poll::default(),
            (_, Some(Pods { is_listed: false, failure: Some(failure), .. })) => Poll::failed(format!(
                "the target's pods cannot be listed ({failure}); let the operator list and watch pods"
            )),
            (Some(cpu), _) => cpu.1.clone(),
            (None, Some(_)) => Poll { pending: true, error: None },
            _ => Poll::failed("the target's scale has no pod selector; set labelSelectorPath in its CRD".to_owned()),
        };
        let is_listing = pods.as_ref().is_some_and(|pods| !pods.is_listed && pods.failure.is_none());
        let mut pods: Option<Vec<_>> = pods.filter(|pods| pods.is_listed).map(|pods| self.with_gates(&pods, spec));
        for pod in pods.iter_mut().flatten() {
            let usage = cpu.as_ref().map(|cpu| cpu.0.of(&pod.name)).unwrap_or_default();
            (pod.cpu.usage_millis, pod.cpu.at) = usage.cpu_millis.map(|usage| (usage.value, usage.at)).unzip();
            (pod.memory.usage_bytes, pod.memory.at) = usage.memory_bytes.map(|usage| (usage.value, usage.at)).unzip();
        }
        let results: Vec<_> = self.queues.iter().map(|(name, queue)| (name, queue.latest.lock())).collect();
        let pools = results.iter().flat_map(|(_, result)| &result.worker_pools);
        assign_to_pods(pools, pods.as_deref_mut().unwrap_or_default());
        let queues = results.iter().map(|(name, result)| {
            let mut readings = QueueReadings { name: (*name).clone(), ..result.readings.clone() };
            // The workers' jobs are in no pod until the pods have been listed, so a scale-in must wait for that.
            readings.poll.pending |= is_listing && !result.worker_pools.is_empty();
            readings
        });
        Observation {
            time: Timestamp::now(),
            policy: Some(format!("{}/{}", self.key.namespace, self.key.name)),
            replicas: scale.replicas,
            may_end_zero: scale.may_end_zero,
            other_autoscaler,
            pods,
            cpu: cpu_poll,
            queues: queues.collect(),
            ..Observation::default()
        }
    }

    /// Returns `None` while the target is still being read.
    pub fn rollout_warnings(&self) -> Option<Vec<String>> {
        self.rollout.as_ref().map_or(Some(Vec::new()), |rollout| rollout.latest.lock().clone())
    }

    fn with_gates(&self, pods: &Pods, spec: &Spec) -> Vec<Pod> {
        let gates = self.gates.as_ref().map(|gates| gates.latest.lock());
        let policy = spec.warmup.gate.as_ref().map(|_| self.key.name.as_str());
        let each = pods.by_name.values().map(|known| {
            let PodSummary { pod, injection, .. } = &**known;
            let reading = gates.as_ref().and_then(|gates| gates.get(&pod.name)).map(|read| &read.gate);
            let in_flight = reading.and_then(|reading| gate::in_flight(reading, pod.started_at));
            let workers = reading.and_then(|reading| gate::workers(reading, pod.started_at));
            Pod { gate: injection.observe(reading, policy).map(Box::new), in_flight, workers, ..pod.clone() }
        });
        each.collect()
    }

    fn poll_queue(
        &self,
        name: String,
        QueueQuery { source, needs_rates }: QueueQuery,
        latest: Latest<QueueResult>,
        metrics: PolicyMetrics,
    ) -> impl Future<Output = ()> + use<> {
        let (kind, wake, leader) = (source.kind(), self.wake.clone(), self.inputs.leader.clone());
        let mut reader = Reader::new(self.inputs.queues.clone(), &self.key.namespace, source, needs_rates);
        async move {
            loop {
                let started = Instant::now();
                // The poll is boxed, so that the clients' large futures take memory only during a poll.
                let (readings, error) = Box::pin(reader.poll()).await;
                metrics.polled(kind, &name, started.elapsed(), error.as_ref());
                *latest.lock() = QueueResult { readings, worker_pools: reader.worker_pools().to_vec() };
                wake.notify_one();
                reader.next_is_due().await;
                Box::pin(leader.give_way_to_scales()).await;
            }
        }
    }
}
