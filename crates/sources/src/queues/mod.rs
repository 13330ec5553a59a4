//! The kinds of queue that Forewarm can read, with one module for each.

mod bullmq;
mod celery;
mod history;
mod kafka;
mod postgres;
mod prometheus;
pub(crate) mod pubsub;
mod pubsub_past;
mod rabbitmq;
mod rates;
mod redis_key;
mod sidekiq;
mod sqs;

use forewarm_api::Source;
use forewarm_decide::{QueueReadings, Reading};
use jiff::Timestamp;

pub(crate) use self::pubsub_past::PubSubPast;
pub(crate) use self::sqs::SqsPast;
use crate::source::QueueSource;

/// Makes the source that a policy describes. Nothing is contacted until the first poll.
pub fn open(source: Source) -> Box<dyn QueueSource> {
    match source {
        Source::PubSub(spec) => Box::new(pubsub::PubSubSource::new(spec)),
        Source::Sqs(spec) => Box::new(sqs::SqsSource::new(*spec)),
        Source::Sidekiq(spec) => Box::new(sidekiq::SidekiqSource::new(*spec)),
        Source::Kafka(spec) => Box::new(kafka::KafkaSource::new(*spec)),
        Source::RabbitMq(spec) => Box::new(rabbitmq::RabbitMqSource::new(*spec)),
        Source::BullMq(spec) => Box::new(bullmq::BullMqSource::new(*spec)),
        Source::Celery(spec) => Box::new(celery::CelerySource::new(*spec)),
        Source::Redis(spec) => Box::new(redis_key::RedisKeySource::new(*spec)),
        Source::Postgres(spec) => Box::new(postgres::PostgresSource::new(*spec)),
        Source::Prometheus(spec) => Box::new(prometheus::PrometheusSource::new(*spec)),
    }
}

/// Fills in readings that were all taken at one time. `rates` are the messages a second that came in and that went out.
fn report(readings: &mut QueueReadings, at: Timestamp, backlog: u64, age: Option<f64>, rates: Option<(f64, f64)>) {
    let reading = |value| Reading { value, at };
    (readings.backlog, readings.oldest_age_seconds) = (Some(reading(backlog as f64)), age.map(reading));
    (readings.in_per_second, readings.out_per_second) =
        rates.map(|(came, went)| (reading(came), reading(went))).unzip();
}
