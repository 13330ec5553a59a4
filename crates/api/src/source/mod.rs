//! Where a queue's readings come from.

mod access;
mod credentials;
mod kafka;
mod postgres;
mod prometheus;
mod pubsub;
mod rabbitmq;
mod redis;
mod semantics;
mod server;
mod sqs;

pub use self::access::{Access, ConnectionString, Protocol};
pub use self::credentials::{Credentials, SecretKey, SecretRef, Setting};
pub use self::kafka::{Kafka, Sasl};
pub use self::postgres::Postgres;
pub use self::prometheus::Prometheus;
pub use self::pubsub::PubSub;
pub use self::rabbitmq::RabbitMq;
pub use self::redis::{BullMq, Celery, RedisKey, Scores, Sidekiq};
pub use self::semantics::{Sampling, Semantics};
pub use self::server::Server;
pub use self::sqs::{Sqs, SqsQueue};
use super::problem::Problem;

/// The large sources are boxed, as they are in a queue.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    PubSub(PubSub),
    Sqs(Box<Sqs>),
    Kafka(Box<Kafka>),
    RabbitMq(Box<RabbitMq>),
    Sidekiq(Box<Sidekiq>),
    BullMq(Box<BullMq>),
    Celery(Box<Celery>),
    Redis(Box<RedisKey>),
    Postgres(Box<Postgres>),
    Prometheus(Box<Prometheus>),
}

impl Source {
    /// What its readings mean, and how late they are.
    pub fn semantics(&self) -> Semantics {
        let live = Some(Sampling::LIVE);
        match self {
            Self::PubSub(_) => Semantics::PUBSUB,
            // SQS itself gives only the backlog. The rest comes from CloudWatch, whose newest minute is incomplete.
            Self::Sqs(_) => {
                let late = Some(Sampling::each_minute(120));
                Semantics { backlog: live, age: late, arrivals: late, acknowledgements: late, ..Semantics::PUBSUB }
            }
            // A worker takes a job off its list. One counter serves all queues, so some of them have no rates.
            Self::Sidekiq(sidekiq) => Semantics {
                backlog: live,
                age: live,
                arrivals: live.filter(|_| sidekiq.queues.is_empty()),
                acknowledgements: live.filter(|_| sidekiq.queues.is_empty()),
                backlog_includes_work: true,
                age_includes_work: false,
                counts_workers: true,
            },
            Self::RabbitMq(rabbitmq) if rabbitmq.is_amqp() => Semantics::WAITING_ONLY,
            Self::Kafka(_) | Self::RabbitMq(_) => Semantics::LIVE,
            Self::BullMq(_) => Semantics { age_includes_work: false, ..Semantics::LIVE },
            Self::Celery(_) => Semantics { backlog_includes_work: true, ..Semantics::WAITING_ONLY },
            Self::Redis(key) if key.group.is_some() => Semantics::LIVE,
            Self::Redis(key) if key.list.is_some() => Semantics { age: None, ..Semantics::WAITING_ONLY },
            Self::Redis(key) if key.sorted_set.is_some() => Semantics::WAITING_ONLY,
            // With no group, an entry stays in its stream until a consumer has finished with it and deletes it.
            Self::Redis(_) => Semantics { arrivals: None, acknowledgements: None, ..Semantics::LIVE },
            Self::Postgres(postgres) => Semantics {
                age: postgres.oldest_age_seconds.as_ref().and(live),
                arrivals: postgres.in_per_second.as_ref().and(live),
                acknowledgements: postgres.out_per_second.as_ref().and(live),
                ..Semantics::LIVE
            },
            // A query may or may not count work in progress. Assuming that it does never mistakes work for a queue.
            Self::Prometheus(prometheus) => {
                let scraped = |query: &Option<String>| query.as_ref().map(|_| Sampling::SCRAPED);
                Semantics {
                    backlog: scraped(&prometheus.backlog),
                    age: scraped(&prometheus.oldest_age_seconds),
                    arrivals: scraped(&prometheus.in_per_second),
                    acknowledgements: scraped(&prometheus.out_per_second),
                    ..Semantics::PUBSUB
                }
            }
        }
    }

    /// The name of the source's field in the policy, which is also its label in the metrics.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::PubSub(_) => "pubsub",
            Self::Sqs(_) => "sqs",
            Self::Sidekiq(_) => "sidekiq",
            Self::Kafka(_) => "kafka",
            Self::RabbitMq(_) => "rabbitmq",
            Self::BullMq(_) => "bullmq",
            Self::Celery(_) => "celery",
            Self::Redis(_) => "redis",
            Self::Postgres(_) => "postgres",
            Self::Prometheus(_) => "prometheus",
        }
    }

    /// Text that identifies the queue, so that what was learned about one queue is not used for another.
    pub fn identity(&self) -> String {
        let names: Vec<&String> = match self {
            Self::PubSub(pubsub) => {
                let (project, id) = pubsub.project_and_id();
                return project.into_iter().chain([id]).collect::<Vec<_>>().join("/");
            }
            Self::Sqs(sqs) => vec![&sqs.queue_url],
            Self::Kafka(kafka) => [&kafka.group].into_iter().chain(&kafka.topics).collect(),
            Self::RabbitMq(rabbitmq) => rabbitmq.vhost.iter().chain([&rabbitmq.queue]).collect(),
            Self::Sidekiq(sidekiq) => sidekiq.namespace.iter().chain(&sidekiq.queues).collect(),
            Self::BullMq(bullmq) => bullmq.prefix.iter().chain([&bullmq.queue]).collect(),
            Self::Celery(celery) => celery.key_prefix.iter().chain(&celery.queue).collect(),
            Self::Redis(key) => [&key.list, &key.sorted_set, &key.stream, &key.group].into_iter().flatten().collect(),
            Self::Postgres(postgres) => vec![&postgres.backlog],
            Self::Prometheus(prometheus) => prometheus.out_per_second.iter().collect(),
        };
        let server = self.access().map(|access| access.identity());
        server.iter().chain(names).map(String::as_str).collect::<Vec<_>>().join("/")
    }

    /// Pub/Sub and SQS have none, because the operator reads them with its own identity.
    pub fn access(&self) -> Option<Access<'_>> {
        match self {
            Self::PubSub(_) | Self::Sqs(_) => None,
            Self::Kafka(spec) => Some(spec.access()),
            Self::RabbitMq(spec) => Some(spec.access()),
            Self::Sidekiq(spec) => Some(spec.access()),
            Self::BullMq(spec) => Some(spec.access()),
            Self::Celery(spec) => Some(spec.access()),
            Self::Redis(spec) => Some(spec.access()),
            Self::Postgres(spec) => Some(spec.access()),
            Self::Prometheus(spec) => Some(spec.access()),
        }
    }

    /// The host and port that the policy names. For Pub/Sub the operator's flags name them instead, and for other
    /// sources a Secret may.
    pub fn server(&self) -> Option<Server> {
        match self {
            Self::Sqs(sqs) => Server::parse(&sqs.queue_url).ok(),
            _ => self.access()?.servers().ok()?.into_iter().next(),
        }
    }

    /// Makes the checks that CEL cannot. The problem's field is relative to the queue.
    pub(super) fn problem(&self) -> Option<Problem> {
        let own = match self {
            Self::Sqs(sqs) => sqs.queue().err().map(|message| ("queueUrl", message)),
            Self::Prometheus(prometheus) => prometheus.server_and_google_project().err().map(|it| ("url", it)),
            _ => None,
        };
        let (field, message) = own.or_else(|| self.access()?.problem())?;
        Some(Problem::new(format!("{}.{field}", self.kind()), message))
    }

    /// Finds a setting that is allowed, but is probably a mistake.
    pub(super) fn warning(&self) -> Option<Problem> {
        if let Self::Sqs(sqs) = self {
            let message = "is not at AWS, so it is read only if the operator's AWS_ENDPOINT_URL has the same host";
            return sqs.queue().ok()?.region.is_none().then(|| Problem::new("sqs.queueUrl", message));
        }
        let access = self.access()?;
        let message = "has a bare host name, which is looked up from the operator's namespace and not the policy's; \
                       write SERVICE.NAMESPACE.svc";
        let is_bare = access.servers().ok()?.iter().any(Server::has_bare_host);
        is_bare.then(|| Problem::new(format!("{}.{}", self.kind(), access.address_field()), message))
    }
}
