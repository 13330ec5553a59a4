//! Reads the recent samples of a Cloud Monitoring metric, for up to a hundred resources of a project in one query.

use std::collections::BTreeMap;
use std::sync::Arc;

use forewarm_decide::Reading;
use jiff::Timestamp;

use super::client::Client;
use super::errors::{self, Failure, Service};
use super::time_series::{Point, Query, TimeSeries};
use crate::batches::{Batches, Pending};
use crate::error::SourceError;

const MAX_PAGES_EACH: usize = 100;
/// A filter's `one_of` takes at most this many values.
const MAX_IDS: usize = 100;
/// The filter is sent in the URL, whose length is limited.
const MAX_ID_BYTES: usize = 6000;
/// Each connection keeps a buffer the size of an answer, so there are only enough for one project's five metrics.
const QUERIES_AT_ONCE: usize = 5;
const SAMPLE_PERIOD_SECONDS: f64 = 60.0;

#[derive(Clone, Copy)]
pub(crate) struct Metric {
    pub name: &'static str,
    /// The resource label that holds the ID, such as `subscription_id`.
    pub label: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A gauge whose series add up.
    Sum,
    /// A gauge of which the highest series counts.
    Highest,
    /// A count over an interval, which is converted to a rate per second.
    Rate,
}

#[derive(Default)]
pub(crate) struct Samples {
    /// All series combined, oldest first.
    pub readings: Vec<Reading>,
    /// Set when series may be missing, so that the readings are only a lower bound.
    pub error: Option<SourceError>,
    /// When the query was sent.
    pub asked_at: Timestamp,
}

/// Values by time, for each set of labels.
type Series = BTreeMap<BTreeMap<String, String>, BTreeMap<Timestamp, f64>>;

/// Batches the queries by project and metric.
pub(crate) struct Queries(Batches<(String, &'static str), String, Answer>);

/// One resource's part in a query that is under way.
pub(crate) struct Read<'a> {
    pending: Pending<Answer>,
    id: &'a str,
}

struct Answer {
    by_id: BTreeMap<String, Vec<Reading>>,
    error: Option<SourceError>,
    asked_at: Timestamp,
}

impl Default for Queries {
    fn default() -> Self {
        Self(Batches::new(QUERIES_AT_ONCE, has_room).with_a_permit_for_each_group())
    }
}

pub(super) fn has_room(ids: &[String]) -> bool {
    ids.len() < MAX_IDS && ids.iter().map(String::len).sum::<usize>() < MAX_ID_BYTES
}

impl Queries {
    /// Joins a batch at once, so that several reads run together even if they are awaited in turn.
    pub fn read<'a>(&self, client: &Arc<Client>, project: &str, metric: &'static Metric, id: &'a str) -> Read<'a> {
        let (client, own) = (client.clone(), project.to_owned());
        let call = async move |ids| query(&client, &own, metric, ids).await;
        Read { pending: self.0.ask((project.to_owned(), metric.name), id.to_owned(), call), id }
    }
}

impl Read<'_> {
    pub async fn samples(self) -> Samples {
        match self.pending.answer().await {
            Some(answer) => Samples {
                readings: answer.by_id.get(self.id).cloned().unwrap_or_default(),
                error: answer.error.clone(),
                asked_at: answer.asked_at,
            },
            None => Samples { error: Some(SourceError::lost()), ..Samples::default() },
        }
    }
}

async fn query(client: &Client, project: &str, metric: &Metric, mut ids: Vec<String>) -> Answer {
    ids.sort();
    ids.dedup();
    let asked_at = Timestamp::now();
    let interval = asked_at.as_second() - Reading::MAX_AGE_SECONDS as i64..asked_at.as_second();
    let query = Query { project, filter: filter(project, metric, &ids), interval, points_per_page: None };

    let (mut series, mut partial) = (BTreeMap::<String, Series>::new(), None);
    let all_pages = async {
        let mut token = String::new();
        for _ in 0..MAX_PAGES_EACH * ids.len() {
            let page = query.page(client, &token).await?;
            partial = partial.take().or(page.execution_errors.first().map(|status| errors::partial(&status.message)));
            for mut one in page.time_series {
                match one.take_id().or_else(|| ids.first().filter(|_| ids.len() == 1).cloned()) {
                    Some(id) => add(series.entry(id).or_default(), one, metric.kind),
                    None => partial = Some(errors::partial("a series did not say whose it is")),
                }
            }
            token = page.next_page_token;
            if token.is_empty() {
                return Ok(());
            }
        }
        partial = Some(errors::partial("its pages did not end"));
        Ok::<(), Failure>(())
    };
    let failure = Service::MONITORING.call(project, all_pages).await.err();
    let by_id = series.into_iter().map(|(id, series)| (id, combine(&series, metric.kind))).collect();
    Answer { by_id, error: failure.or(partial), asked_at }
}

/// The filter names the project, because a metrics scope can span projects that have subscriptions of the same name.
pub(super) fn filter(project: &str, Metric { name, label, .. }: &Metric, ids: &[String]) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let (project, list) = (quoted(project), ids.iter().map(|id| quoted(id)).collect::<Vec<_>>().join(","));
    let id = if ids.len() == 1 { list } else { format!("one_of({list})") };
    format!(
        "metric.type = \"pubsub.googleapis.com/{name}\" \
         AND resource.labels.project_id = {project} AND resource.labels.{label} = {id}"
    )
}

/// Merges in one page's part of a series. A series may be spread over several pages.
fn add(all: &mut Series, series: TimeSeries, kind: Kind) {
    if is_counted(&series) {
        all.entry(series.metric.labels)
            .or_default()
            .extend(series.points.iter().filter_map(|point| sample(point, kind)));
    }
}

pub(super) fn is_counted(series: &TimeSeries) -> bool {
    let label = |name: &str| series.metric.labels.get(name);
    // Pub/Sub itself acknowledges what a filter rejects, and no pod works on it.
    let is_filtered_out = label("delivery_type").is_some_and(|delivery| delivery == "filter");
    // A message that could not be forwarded to the dead-letter topic is still in the subscription.
    let has_failed = label("response_code").is_some_and(|code| code != "success");
    !is_filtered_out && !has_failed
}

pub(super) fn sample(point: &Point, kind: Kind) -> Option<(Timestamp, f64)> {
    let (end, value) = (point.interval.end_time?, point.value()?);
    let span = point.interval.start_time.map(|start| end.duration_since(start).as_secs_f64().round());
    let per = if kind == Kind::Rate { span.filter(|span| *span > 0.0).unwrap_or(SAMPLE_PERIOD_SECONDS) } else { 1.0 };
    Some((end, value / per))
}

/// A region whose newest sample is late keeps its last value, so that its messages do not seem to have gone.
fn combine(series: &Series, kind: Kind) -> Vec<Reading> {
    let mut times: Vec<Timestamp> = series.values().flat_map(BTreeMap::keys).copied().collect();
    times.sort();
    times.dedup();
    let reading = |at: Timestamp| {
        let values = series.values().filter_map(|samples| samples.range(..=at).next_back()).map(|(_, value)| *value);
        Reading { at, value: if kind == Kind::Highest { values.fold(0.0, f64::max) } else { values.sum() } }
    };
    times.into_iter().map(reading).collect()
}
