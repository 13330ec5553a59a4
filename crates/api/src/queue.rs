//! A queue signal as the user writes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::duration::Duration;
use super::forecast::ForecastMode;
use super::quantity::Quantity;
use super::schema::{plain_name, rule, rule_at};
use super::source::{
    BullMq, Celery, Kafka, Postgres, Prometheus, PubSub, RabbitMq, RedisKey, Semantics, Sidekiq, Source, Sqs,
};

pub(super) const ONE_SOURCE: &str = "a queue has one source; give one of pubsub, sqs, kafka, rabbitmq, sidekiq, bullmq, celery, redis, postgres and prometheus";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(
    transform = rule(
        "has(self.maxAge) || has(self.backlogPerReplica)",
        "say what to aim for: add maxAge, backlogPerReplica or both"
    ),
    transform = rule_at(
        ".forecast",
        "!has(self.forecast) || has(self.maxAge) || self.forecast == 'Disabled'",
        "only a queue with maxAge has a forecast; add maxAge, or remove forecast"
    ),
    transform = rule_at(
        ".name",
        "self.name != 'cpu' && self.name != 'memory'",
        "cpu and memory are reserved signal names; choose another"
    ),
    transform = rule(
        "(has(self.pubsub) ? 1 : 0) + (has(self.sqs) ? 1 : 0) + (has(self.kafka) ? 1 : 0) + (has(self.rabbitmq) ? 1 : 0) + (has(self.sidekiq) ? 1 : 0) + (has(self.bullmq) ? 1 : 0) + (has(self.celery) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.postgres) ? 1 : 0) + (has(self.prometheus) ? 1 : 0) == 1",
        ONE_SOURCE
    ),
    transform = rule_at(
        ".maxAge",
        "!has(self.maxAge) || !has(self.redis) || !has(self.redis.list)",
        "a Redis list tells only its length, and not how long messages wait; use backlogPerReplica"
    ),
    transform = rule_at(
        ".maxAge",
        "!has(self.maxAge) || !has(self.prometheus) || has(self.prometheus.oldestAgeSeconds) || has(self.prometheus.outPerSecond)",
        "these queries do not tell how long messages wait; add prometheus.oldestAgeSeconds or prometheus.outPerSecond, or use backlogPerReplica"
    ),
    transform = rule_at(
        ".maxAge",
        "!has(self.maxAge) || !has(self.postgres) || has(self.postgres.oldestAgeSeconds) || has(self.postgres.outPerSecond)",
        "these queries do not tell how long jobs wait; add postgres.oldestAgeSeconds or postgres.outPerSecond, or use backlogPerReplica"
    ),
    transform = rule_at(
        ".backlogPerReplica",
        "!has(self.backlogPerReplica) || !has(self.prometheus) || has(self.prometheus.backlog)",
        "there is no backlog to divide; add prometheus.backlog, or use maxAge"
    )
)]
pub struct Queue {
    /// Shown in the status, Events and metrics.
    #[schemars(transform = plain_name)]
    pub name: String,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub pubsub: Option<PubSub>,

    // A queue has one source and several copies in memory, so the large sources are boxed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sqs: Option<Box<Sqs>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<Box<Kafka>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub rabbitmq: Option<Box<RabbitMq>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub sidekiq: Option<Box<Sidekiq>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub bullmq: Option<Box<BullMq>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub celery: Option<Box<Celery>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub redis: Option<Box<RedisKey>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub postgres: Option<Box<Postgres>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<Box<Prometheus>>,

    /// The longest that a message should take from publication to acknowledgement.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = Duration::above_zero)]
    pub max_age: Option<Duration>,

    /// Ask for one pod for each this many unacknowledged messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = Quantity::above_zero)]
    pub backlog_per_replica: Option<Quantity>,

    /// For maxAge, a starting estimate of the messages a second that one warm pod handles.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = Quantity::above_zero)]
    pub rate_per_replica: Option<Quantity>,

    /// Active, the default with maxAge, starts pods ahead of spikes that recur. Observe only reports those spikes.
    /// Disabled reads and keeps no history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forecast: Option<ForecastMode>,

    /// Empty counts these as an empty queue: a subscription that exists and has no metrics, a Prometheus query with no
    /// series while prometheus.up holds, and a Redis list that has never been seen. Hold keeps the replicas for the
    /// first two, and at least one pod for the list.
    #[serde(default)]
    pub when_no_data: WhenNoData,
}

impl Queue {
    /// Every queue of a validated policy has a source.
    pub fn source(&self) -> Option<Source> {
        (self.pubsub.clone().map(Source::PubSub))
            .or_else(|| self.sqs.clone().map(Source::Sqs))
            .or_else(|| self.sidekiq.clone().map(Source::Sidekiq))
            .or_else(|| self.kafka.clone().map(Source::Kafka))
            .or_else(|| self.rabbitmq.clone().map(Source::RabbitMq))
            .or_else(|| self.bullmq.clone().map(Source::BullMq))
            .or_else(|| self.celery.clone().map(Source::Celery))
            .or_else(|| self.postgres.clone().map(Source::Postgres))
            .or_else(|| self.redis.clone().map(Source::Redis))
            .or_else(|| self.prometheus.clone().map(Source::Prometheus))
    }

    pub fn has_forecast(&self) -> bool {
        self.max_age.is_some() && self.forecast != Some(ForecastMode::Disabled)
    }

    pub fn semantics(&self) -> Semantics {
        self.source().map_or(Semantics::PUBSUB, |source| source.semantics())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum WhenNoData {
    #[default]
    Hold,
    Empty,
}
