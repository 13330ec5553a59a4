//! Reads a Pub/Sub subscription's backlog, age and rates from Cloud Monitoring, and its settings from Pub/Sub.

use std::sync::Arc;
use std::time::{Duration, Instant};

use forewarm_api::PubSub;
use forewarm_decide::{QueueReadings, Reading};

use crate::error::{Cause, SourceError, TIMEOUT};
use crate::google::Client;
use crate::google::monitoring::{Kind, Metric, Read, Samples};
use crate::google::poll_alignment::PollSchedule;
use crate::google::subscriptions::{Settings, Topic};
use crate::jitter::jittered;
use crate::source::{Context, Polling, QueueSource};

const ID: &str = "subscription_id";
pub(crate) const BACKLOG: Metric =
    Metric { name: "subscription/num_unacked_messages_by_region", label: ID, kind: Kind::Sum };
pub(crate) const OLDEST_AGE: Metric =
    Metric { name: "subscription/oldest_unacked_message_age_by_region", label: ID, kind: Kind::Highest };
pub(crate) const ACKS: Metric = Metric { name: "subscription/ack_message_count", label: ID, kind: Kind::Rate };
const DEAD_LETTERS: Metric = Metric { name: "subscription/dead_letter_message_count", label: ID, kind: Kind::Rate };
pub(crate) const PUBLISHES: Metric = Metric { name: "topic/message_sizes", label: "topic_id", kind: Kind::Rate };

const LOOKUP_TTL: Duration = Duration::from_secs(300);
/// A denied lookup is repeated only after this many polls, because the role may never be granted.
const POLLS_BETWEEN_DENIALS: u32 = 10;
const RATE_INTERVAL: jiff::SignedDuration = jiff::SignedDuration::from_secs(60);

pub struct PubSubSource {
    spec: PubSub,
    /// This is set once the project is known.
    schedule: Option<Arc<PollSchedule>>,
    lookup: Option<Lookup>,
    /// Metrics prove that the name is right, even when the operator may not look the subscription up.
    has_had_metrics: bool,
    /// Whether the last complete answer from Cloud Monitoring, or a partial one since, had a backlog sample.
    has_backlog_sample: bool,
}

/// The cached result of asking Pub/Sub for the subscription's settings.
struct Lookup {
    expires_at: Instant,
    found: Result<Arc<Settings>, SourceError>,
}

impl QueueSource for PubSubSource {
    fn read<'a>(&'a mut self, context: &'a Context, readings: &'a mut QueueReadings) -> Polling<'a> {
        Box::pin(self.poll(context, readings))
    }

    fn is_billed(&self) -> bool {
        true
    }

    fn is_batched(&self) -> bool {
        true
    }

    fn shared_schedule(&self) -> Option<&PollSchedule> {
        self.schedule.as_deref()
    }
}

impl PubSubSource {
    pub fn new(spec: PubSub) -> Self {
        Self { spec, schedule: None, lookup: None, has_had_metrics: false, has_backlog_sample: false }
    }

    async fn poll(&mut self, context: &Context, readings: &mut QueueReadings) -> Result<(), SourceError> {
        let outcome = self.read_metrics(context, readings).await;
        readings.expires_after_seconds = self.settings().and_then(|settings| settings.expires_after_seconds);
        outcome
    }

    async fn read_metrics(&mut self, context: &Context, readings: &mut QueueReadings) -> Result<(), SourceError> {
        let (google, spec, needs_rates) = (&context.google, self.spec.clone(), context.needs_rates);
        let (project, id) = match spec.project_and_id() {
            (Some(project), id) => (project, id),
            (None, id) => (Box::pin(google.own_project()).await?, id),
        };
        context.egress.check_project(project)?;
        let schedule = self.schedule.get_or_insert_with(|| google.schedule_for(project)).clone();
        let client = Box::pin(google.client()).await?;
        let read = |metric| google.queries.read(&client, project, metric, id);
        let may_dead_letter = needs_rates && self.settings().is_none_or(|settings| settings.has_dead_letter_topic);
        let (backlog, oldest) = (read(&BACKLOG), read(&OLDEST_AGE));
        let (acks, dead_letters) = (needs_rates.then(|| read(&ACKS)), may_dead_letter.then(|| read(&DEAD_LETTERS)));
        // A known topic is read without waiting for the lookup, so that it joins the other subscriptions' batch.
        let known = self.topic().filter(|_| needs_rates);
        let early = read_publishes(&known, &client, context);

        let backlog = backlog.samples().await;
        backlog.readings.last().inspect(|newest| schedule.record_sample(newest.at, backlog.asked_at));
        let (oldest, acks, dead_letters) =
            (oldest.samples().await, samples_of(acks).await, samples_of(dead_letters).await);
        let lookup = self.look_up(context, &client, project, id).await;
        let topic = self.topic().filter(|_| needs_rates);
        let publishes = samples_of(if topic == known { early } else { read_publishes(&topic, &client, context) }).await;
        let publishes = publishes.readings.last().copied().filter(|_| publishes.error.is_none());

        let arrivals = publishes.or(arrivals_from_backlog(&backlog.readings, &acks.readings));
        let failure = [&backlog, &oldest, &acks, &dead_letters].into_iter().find_map(|samples| samples.error.clone());
        readings.backlog = backlog.readings.last().copied();
        readings.oldest_age_seconds = oldest.readings.last().copied();
        readings.out_per_second = finished(&acks.readings, &dead_letters.readings);
        readings.in_per_second = arrivals;
        self.has_backlog_sample = readings.backlog.is_some() || (self.has_backlog_sample && failure.is_some());
        let has_no_samples = backlog.readings.is_empty() && oldest.readings.is_empty();
        self.has_had_metrics |= !has_no_samples;

        match (lookup, failure) {
            (Err(error), _) if error.cause == Cause::NotFound => {
                self.has_had_metrics = false;
                let cure = "check pubsub.subscription and pubsub.project";
                Err(SourceError::new(
                    Cause::NotFound,
                    format!("subscription {id} does not exist in project {project}; {cure}"),
                ))
            }
            (_, Some(failure)) => Err(failure),
            (Err(error), None) if !self.has_had_metrics => {
                let problem = format!("subscription {id} has no metrics, and may be idle or misspelled");
                Err(SourceError::new(error.cause, format!("{problem}: {}", error.message)))
            }
            (lookup, None) => {
                readings.no_data = has_no_samples;
                readings.warning =
                    lookup.err().map(|error| format!("the subscription could not be looked up: {}", error.message));
                Ok(())
            }
        }
    }

    fn settings(&self) -> Option<&Settings> {
        self.lookup.as_ref()?.found.as_deref().ok()
    }

    fn topic(&self) -> Option<Topic> {
        self.settings()?.topic.clone()
    }

    async fn look_up(
        &mut self,
        context: &Context,
        client: &Arc<Client>,
        project: &str,
        id: &str,
    ) -> Result<(), SourceError> {
        // Without metrics the cache is skipped, because only a lookup tells an idle subscription from a deleted one.
        let cached =
            self.lookup.as_ref().filter(|lookup| self.has_backlog_sample && Instant::now() < lookup.expires_at);
        if let Some(lookup) = cached {
            return lookup.found.clone().map(drop);
        }
        let found = match Box::pin(tokio::time::timeout(TIMEOUT, context.google.lookups.acquire())).await {
            // The call is boxed, so that the client's large future takes memory only during the call.
            Ok(_permit) => Box::pin(context.google.subscriptions.look_up(client, project, id)).await,
            // Settings seldom change, so the old ones serve until a later poll gets its turn.
            Err(_) if self.has_backlog_sample && self.settings().is_some() => return Ok(()),
            Err(_) => {
                Err(SourceError::new(Cause::Timeout, "too many lookups are waiting for Pub/Sub; Forewarm keeps trying"))
            }
        };
        let ttl = match &found {
            Ok(_) => LOOKUP_TTL,
            Err(error) if error.cause == Cause::Denied => {
                LOOKUP_TTL.min(context.monitoring_interval * POLLS_BETWEEN_DENIALS)
            }
            Err(_) => Duration::ZERO,
        };
        self.lookup = Some(Lookup { expires_at: Instant::now() + jittered(ttl), found: found.clone() });
        found.map(drop)
    }
}

/// Subtracts dead letters from acknowledgements. Pub/Sub counts a dead-lettered message as acknowledged, though no pod
/// finished it. A minute without dead letters has no sample.
fn finished(acks: &[Reading], dead_letters: &[Reading]) -> Option<Reading> {
    let out = acks.last()?;
    let same_minute = dead_letters.iter().find(|sample| sample.at.duration_since(out.at).abs() <= RATE_INTERVAL / 2);
    Some(Reading { value: (out.value - same_minute.map_or(0.0, |sample| sample.value)).max(0.0), at: out.at })
}

/// Returns `None` if the topic is not known, or if its project is not allowed.
fn read_publishes<'a>(topic: &'a Option<Topic>, client: &Arc<Client>, context: &Context) -> Option<Read<'a>> {
    let (project, topic) = topic.as_ref()?;
    context.egress.check_project(project).ok()?;
    Some(context.google.queries.read(client, project, &PUBLISHES, topic))
}

async fn samples_of(read: Option<Read<'_>>) -> Samples {
    match read {
        Some(read) => read.samples().await,
        None => Samples::default(),
    }
}

/// Estimates arrivals as the acknowledgements plus the backlog's growth over the same minute.
fn arrivals_from_backlog(backlog: &[Reading], acks: &[Reading]) -> Option<Reading> {
    let out = acks.last()?;
    let end = backlog.iter().min_by_key(|sample| sample.at.duration_since(out.at).abs())?;
    let start = backlog.iter().rev().find(|sample| end.at.duration_since(sample.at) >= RATE_INTERVAL / 2)?;
    let growth = (end.value - start.value) / end.at.duration_since(start.at).as_secs_f64();
    Some(Reading { value: (out.value + growth).max(0.0), at: out.at })
}
