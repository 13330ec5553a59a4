//! The meter's port: probes, the report and metrics. Nothing here changes anything.

use std::sync::Arc;

use axum::extract::State as Shared;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use prometheus::{GaugeVec, Opts, Registry, TextEncoder};
use tokio::net::TcpListener;

use super::clock;
use super::contract::layout::{METRICS_PATH, READY_PATH, REPORT_PATH, STARTED_PATH};
use super::contract::report::{Evidence, QueueReading, Report, State};
use super::shared::Gate;

pub async fn serve(listener: TcpListener, gate: Arc<Gate>) -> std::io::Result<()> {
    let routes = Router::new()
        .route(STARTED_PATH, get("ok\n"))
        .route(READY_PATH, get(ready))
        .route(REPORT_PATH, get(async |Shared(gate): Shared<Arc<Gate>>| Json(report(&gate))))
        .route(METRICS_PATH, get(metrics));
    axum::serve(listener, routes.with_state(gate)).await
}

fn report(gate: &Gate) -> Report {
    gate.pod().report(clock::now())
}

async fn ready(Shared(gate): Shared<Arc<Gate>>) -> impl IntoResponse {
    let Report { ready, state, .. } = report(&gate);
    (if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, format!("{state:?}\n"))
}

async fn metrics(Shared(gate): Shared<Arc<Gate>>) -> impl IntoResponse {
    match render(&report(&gate)) {
        Ok(text) => Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}

type Reading = fn(&QueueReading) -> Option<f64>;

const QUEUE_GAUGES: [(&str, &str, Reading); 5] = [
    ("acked_per_second", "Acknowledgements a second.", |queue| Some(queue.acked_per_second)),
    ("published_per_second", "This pod's share of arrivals, where known.", |queue| queue.published_per_second),
    ("outstanding_messages", "Messages that the pod holds.", |queue| Some(queue.outstanding as f64)),
    ("limit_messages", "The most that it may hold, where limited.", |queue| queue.limit.map(|limit| limit as f64)),
    ("oldest_age_seconds", "Since the oldest that it holds was published.", |queue| Some(queue.oldest_age_seconds)),
];

fn render(report: &Report) -> prometheus::Result<String> {
    let registry = Registry::new();
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let gauge = GaugeVec::new(Opts::new(format!("forewarm_gate_{name}"), help), labels)?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    let states = gauge("state", "1 for the gate's state.", &["state"])?;
    for state in [State::Holding, State::Ramping, State::Warm] {
        states.with_label_values(&[format!("{state:?}")]).set((state == report.state).into());
    }
    let judges = gauge("judged_by", "1 for what tells the gate that the pod is warm.", &["evidence"])?;
    for evidence in [Evidence::CompilerCounters, Evidence::AckTimes] {
        judges.with_label_values(&[format!("{evidence:?}")]).set((evidence == report.judged_by).into());
    }
    let timed_out = gauge("timed_out", "1 while the pod is past its timeout and not warm.", &[])?;
    timed_out.with_label_values::<&str>(&[]).set(report.timed_out.into());
    let problems = gauge("problem", "1 for each reason why traffic is not gated.", &["reason"])?;
    for problem in &report.problems {
        problems.with_label_values(&[&problem.reason]).set(1.0);
    }
    for (name, help, read) in QUEUE_GAUGES {
        let readings = gauge(name, help, &["queue"])?;
        for (queue, value) in report.queues.iter().filter_map(|queue| Some((queue, read(queue)?))) {
            readings.with_label_values(&[&queue.name]).set(value);
        }
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}
