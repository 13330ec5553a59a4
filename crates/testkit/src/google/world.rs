//! The state of the fake Google Cloud, which tests set and the fake's handlers read.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};

pub const PROJECT: &str = "ads";
pub(super) const TOKEN: &str = "token-of-the-fake";

pub(super) type Shared = Arc<Mutex<World>>;

#[derive(Default)]
pub struct World {
    pub subscriptions: BTreeMap<String, Subscription>,
    /// What the managed Prometheus answers to each query.
    pub promql: BTreeMap<String, f64>,
    pub monitoring_fault: Option<Fault>,
    pub may_not_read_subscriptions: bool,
    pub refuses_tokens: bool,
    /// The lifetime of a token. The default is an hour.
    pub token_seconds: Option<i64>,
    /// Makes a sample every second and shows it at once, for the demo.
    pub is_prompt: bool,
    /// Makes pages as large as the real ones. Otherwise they hold three points, so that each answer has several pages.
    pub has_full_pages: bool,
    pub metadata_calls: usize,
    /// Each page counts as one call.
    pub monitoring_calls: usize,
    /// The queries for a queue's past, which ask for a page size. They are not among `monitoring_calls`.
    pub history_queries: Vec<HistoryQuery>,
    pub(super) requires_token: bool,
    /// The rest of each answer, by page token, so that one answer shows one moment.
    pub(super) later_pages: BTreeMap<String, Vec<String>>,
    pub(super) queries: u64,
}

#[derive(Clone, Debug)]
pub struct HistoryQuery {
    pub from: Timestamp,
}

#[derive(Default)]
pub struct Subscription {
    /// Each load holds until the next. With none, there are no series.
    pub history: Vec<(Timestamp, Load)>,
    /// Messages a second that are published and that the subscription's filter rejects.
    pub filtered_out: f64,
    /// Messages a second that go to the dead-letter topic. They count as acknowledged, on top of the load's own.
    pub dead_lettered: f64,
    /// More fields of the subscription, as the API gives them.
    pub settings: Option<Value>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub backlog: f64,
    pub oldest_age: f64,
    pub arrivals: f64,
    pub acks: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Empty,
    Status(u16),
    /// The busiest region is left out, and `executionErrors` says so.
    Partial,
    Silence,
}

impl World {
    /// Plain HTTP must carry no token, and TLS one that has not expired.
    pub(super) fn check_credentials(&self, headers: &HeaderMap) -> Option<Response> {
        let given = headers.get("authorization").map(|value| value.to_str().unwrap());
        let expiry = given.and_then(|given| given.strip_prefix(&format!("Bearer {TOKEN}-"))?.parse::<i64>().ok());
        let is_right = match self.requires_token {
            true => expiry.is_some_and(|expiry| Timestamp::now().as_second() <= expiry),
            false => given.is_none(),
        };
        (!is_right).then(|| failure(401, "Wrong credentials."))
    }
}

pub(super) fn failure(code: u16, message: &str) -> Response {
    let status = match code {
        400 => "INVALID_ARGUMENT",
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        _ => "UNAVAILABLE",
    };
    (StatusCode::from_u16(code).unwrap(), Json(json!({"error": {"code": code, "message": message, "status": status}})))
        .into_response()
}
