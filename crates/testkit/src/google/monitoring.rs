//! A fake `timeSeries.list` with the real one's pitfalls: late samples, several regions, newest points first, pages
//! that split a series, a filter's own acknowledgements, and a subscription of the same name in another project of the
//! metrics scope.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use serde_json::json;

use super::world::{Fault, HistoryQuery, Load, PROJECT, Shared, Subscription, World, failure};

const MAX_IDS: usize = 100;
const OTHER_PROJECTS_BACKLOG: f64 = 1e6;

struct Series {
    /// The members of a JSON object.
    labels: String,
    value: Box<dyn Fn(Load) -> f64>,
}

pub async fn list(
    State(world): State<Shared>,
    Query(query): Query<BTreeMap<String, String>>,
    headers: HeaderMap,
) -> Response {
    let answer = {
        let mut world = world.lock().unwrap();
        let token = query.get("pageToken").filter(|token| !token.is_empty());
        if page_size(&query).is_none() {
            world.monitoring_calls += 1;
        } else if token.is_none() {
            world.history_queries.push(HistoryQuery { from: query["interval.startTime"].parse().unwrap() });
        }
        world.check_credentials(&headers).or_else(|| match world.monitoring_fault {
            Some(Fault::Silence) => None,
            Some(Fault::Status(code)) => Some(failure(code, "The fake was told to fail.")),
            Some(Fault::Empty) if token.is_none() => Some(Json(json!({})).into_response()),
            _ => {
                let pages = match token {
                    Some(token) => world.later_pages.remove(token),
                    None => pages(&world, &query),
                };
                Some(pages.map_or_else(|| failure(400, "Bad query."), |pages| first_page(&mut world, pages)))
            }
        })
    };
    match answer {
        Some(answer) => answer,
        None => std::future::pending().await,
    }
}

fn page_size(query: &BTreeMap<String, String>) -> Option<usize> {
    query.get("pageSize")?.parse().ok().filter(|size| *size > 0)
}

/// Each page is the text of its series.
fn first_page(world: &mut World, mut pages: Vec<String>) -> Response {
    let mut fields = Vec::from_iter(pages.drain(..pages.len().min(1)).map(|page| format!(r#""timeSeries":[{page}]"#)));
    if !pages.is_empty() {
        world.queries += 1;
        fields.push(format!(r#""nextPageToken":"{}""#, world.queries));
        world.later_pages.insert(world.queries.to_string(), pages);
    }
    if world.monitoring_fault == Some(Fault::Partial) {
        fields.push(r#""executionErrors":[{"code":14,"message":"A region did not answer."}]"#.to_owned());
    }
    ([(CONTENT_TYPE, "application/json")], format!("{{{}}}", fields.join(","))).into_response()
}

/// The answer is put together as text. A fleet's fake shares the machine with the operator, and building each point as
/// a JSON value would take more of the processor than the operator does.
fn pages(world: &World, query: &BTreeMap<String, String>) -> Option<Vec<String>> {
    let terms = query
        .get("filter")?
        .split(" AND ")
        .map(|term| term.split_once(" = ").map(|(key, value)| (key, value.trim_matches('"'))));
    let filter: BTreeMap<&str, &str> = terms.collect::<Option<_>>()?;
    let metric = filter.get("metric.type")?.strip_prefix("pubsub.googleapis.com/")?;
    let (label, suffix) = if metric.starts_with("topic/") { ("topic_id", "-topic") } else { ("subscription_id", "") };
    let ids = filter.get(&*format!("resource.labels.{label}"))?;
    let ids = ids.strip_prefix("one_of(").map_or(Some(vec![ids.to_string()]), |list| {
        serde_json::from_str(&format!("[{}]", list.strip_suffix(')')?)).ok().filter(|ids: &Vec<_>| ids.len() <= MAX_IDS)
    })?;
    let (project, mut series) = (filter.get("resource.labels.project_id"), Vec::new());
    for id in ids.iter().filter(|_| project.is_none_or(|project| *project == PROJECT)) {
        let Some(subscription) = id.strip_suffix(suffix).and_then(|id| world.subscriptions.get(id)) else { continue };
        let mut own = series_of(metric, subscription)?;
        if project.is_none() {
            own.push(Series::new("region", "elsewhere", Box::new(|_| OTHER_PROJECTS_BACKLOG)));
        }
        let is_partial = world.monitoring_fault == Some(Fault::Partial);
        series.extend(own.into_iter().skip(is_partial.into()).map(|one| (id, subscription, one)));
    }

    let is_delta = !metric.ends_with("_by_region");
    let is_prompt = world.is_prompt && page_size(query).is_none();
    let (period, delay) = if is_prompt { (1, 0) } else { (60, if is_delta { 181 } else { 120 }) };
    // The real service may give fewer points than were asked for.
    let points_a_page = match page_size(query) {
        Some(size) => size.min(if world.has_full_pages { 100_000 } else { 1000 }),
        None if is_prompt || world.has_full_pages => 100_000,
        None => 3,
    };
    let second = |key: &str| Some(query.get(key)?.parse::<Timestamp>().ok()?.as_second());
    let oldest = second("interval.startTime")?;
    let newest = second("interval.endTime")?.min(Timestamp::now().as_second() - delay);
    let began = series.iter().filter_map(|(_, subscription, _)| subscription.history.first()).map(|(since, _)| *since);
    let oldest = began.min().map_or(newest, |began| oldest.max(began.as_second() - 1));
    let interval = |end: i64| {
        let [start, end] =
            [end - if is_delta { 60 } else { 0 }, end].map(|second| Timestamp::from_second(second).unwrap());
        (end, format!(r#"{{"startTime":"{start}","endTime":"{end}"}}"#))
    };
    let intervals: Vec<_> = (oldest + 1..=newest).rev().filter(|second| second % period == 0).map(interval).collect();
    let point = |subscription: &Subscription, series: &Series, (end, interval): &(Timestamp, String)| {
        let (_, load) = subscription.history.iter().rfind(|(since, _)| since <= end)?;
        let count = ((series.value)(*load) * if is_delta { 60.0 } else { 1.0 }).round();
        Some(if metric.starts_with("topic/") {
            format!(r#"{{"interval":{interval},"value":{{"distributionValue":{{"count":"{count}"}}}}}}"#)
        } else {
            format!(r#"{{"interval":{interval},"value":{{"int64Value":"{count}"}}}}"#)
        })
    };
    let mut points: Vec<(usize, String)> = Vec::new();
    for (index, (_, subscription, one)) in series.iter().enumerate() {
        points.extend(intervals.iter().filter_map(|interval| Some((index, point(subscription, one, interval)?))));
    }

    let (name, resource) = (filter["metric.type"], label.trim_end_matches("_id"));
    let kind = if is_delta { "DELTA" } else { "GAUGE" };
    let one_series = |run: &[(usize, String)]| {
        let ((id, _, one), points) = (&series[run[0].0], Vec::from_iter(run.iter().map(|(_, point)| point.as_str())));
        let metric = format!(r#"{{"type":"{name}","labels":{{{}}}}}"#, one.labels);
        let resource =
            format!(r#"{{"type":"pubsub_{resource}","labels":{{"project_id":"{PROJECT}","{label}":{id:?}}}}}"#);
        format!(r#"{{"metric":{metric},"resource":{resource},"metricKind":"{kind}","points":[{}]}}"#, points.join(","))
    };
    let page =
        |points: &[(usize, String)]| Vec::from_iter(points.chunk_by(|a, b| a.0 == b.0).map(one_series)).join(",");
    Some(points.chunks(points_a_page).map(page).collect())
}

impl Series {
    fn new(label: &str, name: &str, value: Box<dyn Fn(Load) -> f64>) -> Self {
        Self { labels: format!(r#""{label}":"{name}""#), value }
    }
}

fn series_of(metric: &str, subscription: &Subscription) -> Option<Vec<Series>> {
    let series = Series::new;
    let (rejected, dead) = (subscription.filtered_out, subscription.dead_lettered);
    Some(match metric {
        "subscription/num_unacked_messages_by_region" => vec![
            series("region", "asia-northeast1", Box::new(|load| load.backlog - (load.backlog / 4.0).floor())),
            series("region", "asia-northeast2", Box::new(|load| (load.backlog / 4.0).floor())),
        ],
        "subscription/oldest_unacked_message_age_by_region" => vec![
            series("region", "asia-northeast1", Box::new(|load| load.oldest_age)),
            series("region", "asia-northeast2", Box::new(|load| load.oldest_age / 2.0)),
        ],
        "subscription/ack_message_count" => vec![
            series("delivery_type", "pull", Box::new(move |load| load.acks + dead)),
            series("delivery_type", "filter", Box::new(move |_| rejected)),
        ],
        "subscription/dead_letter_message_count" if dead == 0.0 => Vec::new(),
        "subscription/dead_letter_message_count" => vec![
            series("response_code", "success", Box::new(move |_| dead)),
            series("response_code", "unavailable", Box::new(|_| 7.0)),
        ],
        "topic/message_sizes" => {
            vec![Series { labels: String::new(), value: Box::new(move |load| load.arrivals + rejected) }]
        }
        _ => return None,
    })
}
