//! Brings time, and what happens outside the proxy, to the picture of the pod.

use std::convert::Infallible;
use std::fs;
use std::time::Duration;

use bytes::Bytes;
use http::header::HOST;
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::clock;
use super::contract::layout::shared;
use super::contract::report::{Report, State};
use super::pod::Saved;
use super::shared::Gate;

const BRISK: Duration = Duration::from_millis(20);
const CALM: Duration = Duration::from_millis(250);
const NARRATION_PERIOD: Duration = Duration::from_secs(1);
const HOLD_PROBE_PERIOD: Duration = Duration::from_millis(500);
const HOLD_PROBE_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn run(gate: &Gate) -> Infallible {
    tokio::select! {
        never = tick(gate) => never,
        never = watch_files(gate) => never,
        never = narrate(gate) => never,
        never = probe_hold(gate) => never,
    }
}

async fn tick(gate: &Gate) -> Infallible {
    let mut on_disk = Saved::default();
    loop {
        let now = clock::now();
        let (saved, pause) = {
            let mut pod = gate.pod();
            pod.tick(now);
            (pod.saved(), if pod.needs_attention(now) { BRISK } else { CALM })
        };
        gate.announce_change();
        if saved != on_disk {
            if let Err(error) = gate.save(&saved) {
                warn!("A restart of the gate would make this pod ramp again: {error:#}");
            }
            on_disk = saved;
        }
        sleep(pause).await;
    }
}

async fn watch_files(gate: &Gate) -> Infallible {
    let directory = &gate.settings.shared_directory;
    let mut trust_step_ran = false;
    loop {
        // The trust step is the last init container, so its last file dates the application's start.
        if !trust_step_ran && let Ok(at) = directory.join(shared::UPSTREAM_ROOTS).metadata().and_then(|m| m.modified())
        {
            let problems = fs::read_to_string(directory.join(shared::TRUST_PROBLEMS)).unwrap_or_default();
            gate.pod().trust_step_ended(clock::from_wall(clock::since_1970(at)), &problems);
            trust_step_ran = true;
        }
        gate.read_counters();
        sleep(CALM).await;
    }
}

/// So that the log alone tells why a pod is unready, or ready and cold.
async fn narrate(gate: &Gate) -> Infallible {
    let mut told: Option<Report> = None;
    loop {
        let report = gate.pod().report(clock::now());
        if told.is_none() {
            info!("{:?}, and {}", report.state, if report.ready { "ready" } else { "unready until warm or timed out" });
        }
        if report.timed_out && told.as_ref().is_none_or(|told| !told.timed_out) {
            info!("Timed out: the pod is ready though not warm, and the limit still applies");
        }
        for problem in report.problems.iter().filter(|it| told.as_ref().is_none_or(|told| !told.problems.contains(it)))
        {
            warn!("{}: {}", problem.reason, problem.message);
        }
        told = Some(report);
        sleep(NARRATION_PERIOD).await;
    }
}

async fn probe_hold(gate: &Gate) -> Infallible {
    let Some(url) = &gate.settings.hold_url else { return std::future::pending().await };
    loop {
        gate.until(|pod| (pod.state() == State::Holding).then_some(())).await;
        if let Ok(Ok(status)) = timeout(HOLD_PROBE_TIMEOUT, get(url)).await
            && (status.is_success() || status.is_redirection())
        {
            gate.pod().hold_probe_passed();
        }
        sleep(HOLD_PROBE_PERIOD).await;
    }
}

async fn get(url: &http::Uri) -> anyhow::Result<http::StatusCode> {
    let authority = format!("127.0.0.1:{}", url.port_u16().unwrap_or(80));
    let socket = TcpStream::connect(&authority).await?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    let path = url.path_and_query().map_or("/", |path| path.as_str());
    let request = http::Request::get(path).header(HOST, authority).body(Empty::<Bytes>::new())?;
    let asked = async move { sender.send_request(request).await.map(|response| response.status()) };
    Ok(tokio::join!(asked, connection).0?)
}
