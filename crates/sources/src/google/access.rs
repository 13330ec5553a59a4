//! One Google endpoint, reached with the credentials and the queries that the operator would use. It is for
//! `forewarm doctor pubsub`.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustls::ClientConfig;

use super::{Google, GoogleSettings};
use crate::error::SourceError;
use crate::queues::pubsub::{ACKS, BACKLOG, OLDEST_AGE, PUBLISHES};

pub struct Access(Google);

/// The metrics that sizing reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sampled {
    Backlog,
    OldestAge,
    Acknowledgements,
    /// This one is a metric of the topic, and the others are of the subscription.
    Publishes,
}

impl Access {
    /// No credentials are loaded until the first call, and none at all for plain HTTP.
    pub fn to(endpoint: &str) -> Self {
        let (monitoring_endpoint, pubsub_endpoint) = (endpoint.to_owned(), endpoint.to_owned());
        Self(Google::new(GoogleSettings { project: None, monitoring_endpoint, pubsub_endpoint }, Duration::ZERO))
    }

    /// Headers with a token. Send them only to this endpoint.
    pub async fn headers(&self) -> Result<http::HeaderMap, SourceError> {
        Ok(self.0.monitoring_access().await?.1)
    }

    pub fn tls(&self) -> Result<Arc<ClientConfig>, SourceError> {
        crate::net::tls::trusting(None)
    }

    /// The time of the newest sample that Cloud Monitoring shows for the last six minutes.
    pub async fn newest_sample(&self, project: &str, of: Sampled, id: &str) -> Result<Option<Timestamp>, SourceError> {
        let metric = match of {
            Sampled::Backlog => &BACKLOG,
            Sampled::OldestAge => &OLDEST_AGE,
            Sampled::Acknowledgements => &ACKS,
            Sampled::Publishes => &PUBLISHES,
        };
        let samples = self.0.queries.read(&self.0.client().await?, project, metric, id).samples().await;
        samples.error.map_or_else(|| Ok(samples.readings.last().map(|reading| reading.at)), Err)
    }
}
