//! Calls Cloud Monitoring's `timeSeries.list`, and decodes only the fields that are used.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use reqwest::RequestBuilder;
use serde::Deserialize;

use super::client::{Client, Endpoint, Status};
use super::errors::Failure;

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

impl Query<'_> {
    /// The first page has an empty token.
    pub async fn page(&self, client: &Client, page_token: &str) -> Result<Page, Failure> {
        client.send(self.request(&client.monitoring, page_token)).await
    }

    fn request(&self, monitoring: &Endpoint, page_token: &str) -> RequestBuilder {
        let time = |second: i64| Timestamp::from_second(second).unwrap_or_default();
        (monitoring.get(&["v3", "projects", self.project, "timeSeries"]))
            .query(&[("filter", &self.filter)])
            .query(&[("interval.startTime", time(self.interval.start)), ("interval.endTime", time(self.interval.end))])
            .query(&[("view", "FULL"), ("prettyPrint", "false")])
            .query(&[("pageSize", self.points_per_page)])
            .query(&[("pageToken", Some(page_token).filter(|token| !token.is_empty()))])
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
        let monitoring = Endpoint::parse("http://127.0.0.1/").unwrap();
        let url = |query: &Query, token| query.request(&monitoring, token).build().unwrap().url().clone();
        let query = Query { project: "a/b?c", filter: "x&y".to_owned(), interval: 0..60, points_per_page: Some(5) };
        let expected = "http://127.0.0.1/v3/projects/a%2Fb%3Fc/timeSeries?filter=x%26y\
                        &interval.startTime=1970-01-01T00%3A00%3A00Z&interval.endTime=1970-01-01T00%3A01%3A00Z\
                        &view=FULL&prettyPrint=false&pageSize=5&pageToken=t%2B";
        assert_eq!(url(&query, "t+").as_str(), expected);
        assert!(url(&Query { points_per_page: None, ..query }, "").as_str().ends_with("&prettyPrint=false"));
    }
}
