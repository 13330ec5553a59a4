//! Calls Cloud Monitoring's `timeSeries.list`, and decodes only the fields that are used.
//!
//! Google's client library decodes every field, and builds a hash set for each object. For a large fleet, that took
//! half of a poll's CPU. A test keeps the two in agreement.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use google_cloud_auth::credentials::Credentials;
use jiff::Timestamp;
use reqwest::Url;
use serde::Deserialize;

use super::errors::Failure;

#[derive(Clone)]
pub(crate) struct Monitoring {
    pub(super) http: reqwest::Client,
    pub(super) endpoint: Arc<Url>,
    pub(super) credentials: Credentials,
}

pub(super) struct Query<'a> {
    pub project: &'a str,
    pub filter: String,
    /// In seconds since 1970. A point at the start is left out, and one at the end is included.
    pub interval: Range<i64>,
    pub points_per_page: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Page {
    pub time_series: Vec<TimeSeries>,
    pub next_page_token: String,
    pub execution_errors: Vec<Status>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    pub message: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct TimeSeries {
    pub metric: Labelled<BTreeMap<String, String>>,
    pub resource: Labelled<ResourceLabels>,
    pub points: Vec<Point>,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Labelled<Labels> {
    #[serde(default)]
    pub labels: Labels,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct ResourceLabels {
    subscription_id: Option<String>,
    topic_id: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Point {
    pub interval: Interval,
    value: Value,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Interval {
    pub start_time: Option<Timestamp>,
    pub end_time: Option<Timestamp>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Value {
    int64_value: Option<Int64>,
    double_value: Option<f64>,
    distribution_value: Option<Distribution>,
}

/// Google leaves out a count of 0.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
struct Distribution {
    count: Int64,
}

/// Google writes a 64-bit integer as a string.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(try_from = "&str")]
struct Int64(i64);

impl Monitoring {
    /// The first page has an empty token.
    pub(super) async fn list(&self, query: &Query<'_>, page_token: &str) -> Result<Page, Failure> {
        #[derive(Deserialize)]
        struct Refusal {
            error: Status,
        }
        let headers = super::headers(&self.credentials).await.map_err(Failure::NoCredentials)?;
        let request = self.http.get(self.url(query, page_token)).headers(headers);
        let response = request.send().await.map_err(|error| Failure::unreadable(&error))?;
        let (code, body) = (response.status(), response.bytes().await.map_err(|error| Failure::unreadable(&error))?);
        if !code.is_success() {
            let said = serde_json::from_slice(&body).ok().map(|refusal: Refusal| refusal.error.message);
            return Err(Failure::Refused { code: code.as_u16(), said });
        }
        serde_json::from_slice(&body)
            .map_err(|error| Failure::Unreadable(format!("its answer is not the JSON that was expected: {error}")))
    }

    fn url(&self, query: &Query, page_token: &str) -> Url {
        let time = |second: i64| Timestamp::from_second(second).unwrap_or_default().to_string();
        let mut url = Url::clone(&self.endpoint);
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["v3", "projects", query.project, "timeSeries"]);
        }
        url.query_pairs_mut()
            .append_pair("filter", &query.filter)
            .append_pair("interval.startTime", &time(query.interval.start))
            .append_pair("interval.endTime", &time(query.interval.end))
            .append_pair("view", "FULL")
            .append_pair("prettyPrint", "false")
            .extend_pairs(query.points_per_page.map(|size| ("pageSize", size.to_string())))
            .extend_pairs((!page_token.is_empty()).then_some(("pageToken", page_token)));
        url
    }
}

impl TimeSeries {
    /// The subscription or the topic that the series is about.
    pub fn take_id(&mut self) -> Option<String> {
        let labels = &mut self.resource.labels;
        labels.subscription_id.take().or(labels.topic_id.take())
    }
}

impl Point {
    /// For a distribution, this is the number of its values.
    pub fn value(&self) -> Option<f64> {
        let count = self.value.int64_value.or(self.value.distribution_value.map(|distribution| distribution.count));
        count.map(|count| count.0 as f64).or(self.value.double_value)
    }
}

impl TryFrom<&str> for Int64 {
    type Error = std::num::ParseIntError;

    fn try_from(text: &str) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use google_cloud_monitoring_v3::model::{self as library, ListTimeSeriesResponse};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_as_googles_library_writes_it_is_read_whole() {
        let end = "2026-06-10T03:00:00.5Z";
        let values = [
            json!({"int64Value": 0}),
            json!({"int64Value": 9_000_000_000_i64}),
            json!({"doubleValue": 1.5}),
            json!({"distributionValue": {"count": 7, "mean": 2.0, "bucketCounts": [0, 7]}}),
            json!({"distributionValue": {"count": 0}}),
            json!({"boolValue": true}),
        ];
        let series: library::TimeSeries = serde_json::from_value(json!({
            "metric": {"type": "any", "labels": {"region": "asia"}},
            "resource": {"type": "pubsub_topic", "labels": {"project_id": "ads", "topic_id": "jobs"}},
            "metricKind": "DELTA",
            "points": values.map(|value| json!({"interval": {"endTime": end}, "value": value})),
        }))
        .unwrap();
        let mut answer = ListTimeSeriesResponse::new().set_time_series([series]).set_next_page_token("next");
        answer.execution_errors.push(Default::default());
        answer.execution_errors[0].message = "late".to_owned();

        let mut page: Page = serde_json::from_str(&serde_json::to_string(&answer).unwrap()).unwrap();
        assert_eq!((&*page.next_page_token, &*page.execution_errors[0].message), ("next", "late"));
        let series = &mut page.time_series[0];
        assert_eq!((series.take_id().as_deref(), &*series.metric.labels["region"]), (Some("jobs"), "asia"));
        assert_eq!(series.points[0].interval.end_time, end.parse().ok());
        let values = Vec::from_iter(series.points.iter().map(Point::value));
        assert_eq!(values, [Some(0.0), Some(9e9), Some(1.5), Some(7.0), Some(0.0), None]);
    }

    #[test]
    fn a_project_and_a_filter_stay_text_in_the_url() {
        let client = Monitoring {
            http: crate::net::http::for_cloud().unwrap(),
            endpoint: Arc::new("http://127.0.0.1/".parse().unwrap()),
            credentials: google_cloud_auth::credentials::anonymous::Builder::new().build(),
        };
        let query = Query { project: "a/b?c", filter: "x&y".to_owned(), interval: 0..60, points_per_page: Some(5) };
        let expected = "http://127.0.0.1/v3/projects/a%2Fb%3Fc/timeSeries?filter=x%26y\
                        &interval.startTime=1970-01-01T00%3A00%3A00Z&interval.endTime=1970-01-01T00%3A01%3A00Z\
                        &view=FULL&prettyPrint=false&pageSize=5&pageToken=t%2B";
        assert_eq!(client.url(&query, "t+").as_str(), expected);
    }
}
