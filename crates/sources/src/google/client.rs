//! Calls Google's JSON APIs. Google's library gives the credentials, and Forewarm decodes only the fields that it uses.
//!
//! Google's client libraries decode every field, and build a hash set for each object. For a large fleet, that took
//! half of a poll's CPU. Tests check that what those libraries encode is read correctly.

use google_cloud_auth::credentials::{CacheableResource, Credentials};
use reqwest::{RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::GoogleSettings;
use super::errors::Failure;
use crate::error::{SourceError, misconfigured, root_cause};

pub(crate) struct Client {
    pub(super) credentials: Credentials,
    pub(super) monitoring: Endpoint,
    pub(super) pubsub: Endpoint,
}

/// Each has its own connections, because a connection keeps a buffer the size of the largest answer that it has carried.
pub(super) struct Endpoint {
    http: reqwest::Client,
    base: Url,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    pub message: String,
}

#[derive(Deserialize)]
struct Refusal {
    error: Status,
}

impl Client {
    pub(super) fn new(settings: &GoogleSettings, credentials: Credentials) -> Result<Self, SourceError> {
        let (monitoring, pubsub) =
            (Endpoint::parse(&settings.monitoring_endpoint)?, Endpoint::parse(&settings.pubsub_endpoint)?);
        Ok(Self { credentials, monitoring, pubsub })
    }

    /// An error says why there is no token.
    pub(super) async fn headers(&self) -> Result<http::HeaderMap, String> {
        match self.credentials.headers(http::Extensions::new()).await {
            Ok(CacheableResource::New { data, .. }) => Ok(data),
            Ok(CacheableResource::NotModified) => Err("no token came".to_owned()),
            Err(error) => Err(root_cause(&error)),
        }
    }

    pub(super) async fn send<Answer: DeserializeOwned>(&self, request: RequestBuilder) -> Result<Answer, Failure> {
        let request = request.headers(self.headers().await.map_err(Failure::NoCredentials)?);
        let response = request.send().await.map_err(|error| Failure::unreadable(&error))?;
        let (code, body) = (response.status(), response.bytes().await.map_err(|error| Failure::unreadable(&error))?);
        if !code.is_success() {
            let said = serde_json::from_slice(&body).ok().map(|refusal: Refusal| refusal.error.message);
            return Err(Failure::Refused { code: code.as_u16(), said });
        }
        serde_json::from_slice(&body)
            .map_err(|error| Failure::Unreadable(format!("its answer is not the JSON that was expected: {error}")))
    }
}

impl Endpoint {
    pub fn parse(text: &str) -> Result<Self, SourceError> {
        let problem = |error| format!("{text} is not a URL ({error}); check the operator's endpoint flags");
        let base = Url::parse(text).map_err(|error| misconfigured(problem(error)))?;
        Ok(Self { http: crate::net::http::for_cloud()?, base })
    }

    /// Each segment is escaped, so a name cannot change the path.
    pub fn get(&self, segments: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        self.http.get(url)
    }
}
