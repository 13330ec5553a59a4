//! Reads up to a day of a Cloud Monitoring metric, for up to a hundred resources of a project in one query.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Semaphore;

use super::client::Client;
use super::errors::{self, Service};
use super::monitoring::{Kind, Metric, filter, has_room, is_counted, sample};
use super::time_series::Query;
use crate::backfill::Points;
use crate::batches::Batches;
use crate::error::SourceError;

/// A page is decoded in one go, so its size limits both the memory and how long a decision can be kept waiting.
const POINTS_PER_PAGE: u32 = 2880;
/// The pause after a page, for each of its points. It keeps all reads together under 20 pages a second.
const PAUSE_PER_POINT: Duration = Duration::from_micros(20);
const MAX_PAGES_EACH: usize = 2000;

type Answer = Result<BTreeMap<String, Points>, SourceError>;

/// These queries run one at a time and apart from the polls, so that they never hold up a reading.
pub(crate) struct PastQueries {
    /// Batched by project, metric and first minute.
    batches: Batches<(String, &'static str, i64), String, Answer>,
    /// Limits the lookups of subscriptions in the same way.
    pub lookups: Semaphore,
}

impl Default for PastQueries {
    fn default() -> Self {
        Self { batches: Batches::new(1, has_room), lookups: Semaphore::new(1) }
    }
}

impl PastQueries {
    /// Gives a count's messages in each minute, or a gauge's value at each minute's end. A partial answer is an error.
    /// The list is empty if the metric has no point at all.
    pub async fn read(
        &self,
        client: &Arc<Client>,
        project: &str,
        metric: &'static Metric,
        id: &str,
        minutes: Range<i64>,
    ) -> Result<Points, SourceError> {
        let (client, own, group) =
            (client.clone(), project.to_owned(), (project.to_owned(), metric.name, minutes.start));
        let call = async move |ids| query(&client, &own, metric, ids, minutes).await;
        match &*self.batches.ask(group, id.to_owned(), call).answer().await.ok_or_else(SourceError::lost)? {
            Ok(by_id) => Ok(by_id.get(id).cloned().unwrap_or_default()),
            Err(error) => Err(error.clone()),
        }
    }
}

async fn query(client: &Client, project: &str, metric: &Metric, mut ids: Vec<String>, minutes: Range<i64>) -> Answer {
    ids.sort();
    ids.dedup();
    // A point belongs to the minute that most of its interval lies in, so it may end up to 30 s after that minute.
    let edge = |minute: i64| (minute * 60 + 29).min(Timestamp::now().as_second());
    let (filter, interval) = (filter(project, metric, &ids), edge(minutes.start)..edge(minutes.end));
    let query = Query { project, filter, interval, points_per_page: Some(POINTS_PER_PAGE) };
    let (mut by_id, mut token) = (BTreeMap::<String, Points>::new(), String::new());
    for _ in 0..MAX_PAGES_EACH * ids.len() {
        let page = Service::MONITORING.call(project, query.page(client, &token)).await?;
        if let Some(status) = page.execution_errors.first() {
            return Err(errors::partial(&status.message));
        }
        let size = page.time_series.iter().map(|series| series.points.len()).sum::<usize>();
        for mut series in page.time_series.into_iter().filter(is_counted) {
            let id = series.take_id().or_else(|| ids.first().filter(|_| ids.len() == 1).cloned());
            let id = id.ok_or_else(|| errors::partial("a series did not say whose it is"))?;
            let points = by_id.entry(id).or_insert_with(|| vec![None; (minutes.end - minutes.start) as usize]);
            for (end, value) in series.points.iter().filter_map(|point| sample(point, metric.kind)) {
                let index = usize::try_from((end.as_second() - 30).div_euclid(60) - minutes.start).ok();
                if let Some(point) = index.and_then(|index| points.get_mut(index)) {
                    *point.get_or_insert(0.0) += (if metric.kind == Kind::Rate { value * 60.0 } else { value }) as f32;
                }
            }
        }
        token = page.next_page_token;
        tokio::time::sleep(PAUSE_PER_POINT * size as u32).await;
        if token.is_empty() {
            return Ok(by_id);
        }
    }
    Err(errors::partial("its pages did not end"))
}
