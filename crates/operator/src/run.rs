//! Starts the operator, and stops it cleanly on a signal.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use crate::collector::Inputs;
use crate::context::{Context, Settings};
use crate::leadership::{Election, connect};
use crate::metrics::Metrics;
use crate::protection::PodClient;
use crate::readiness::Readiness;
use crate::recorder::Recorder;
use crate::status::{Events, StatusBudget};
use crate::task::Task;
use crate::write_limiter::ScaleSlots;
use crate::{controller, server, webhook};

pub async fn run(settings: Settings) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let listener = TcpListener::bind(settings.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", settings.listen))?;
    let (client, leader) = connect().await?;
    let mut election = Election::new(client.clone(), &settings.installation, leader.clone());
    let (namespaces, scopes) = (settings.installation.namespaces.clone(), settings.installation.scopes());
    let inputs = Inputs::new(&client, &leader, namespaces.is_empty(), settings.queues.clone(), settings.cpu_interval);
    let (events, _event_writer) = Events::start(leader.clone());
    let context = Arc::new(Context {
        inputs: Arc::new(inputs),
        pod_client: PodClient::new(leader.clone()),
        resize_failures: Default::default(),
        client,
        leader,
        lease: election.lease_name().into(),
        scale_slots: ScaleSlots::default(),
        status_budget: StatusBudget::default(),
        events,
        metrics: Arc::new(Metrics::new()?),
        recorder: settings.record.as_deref().map(Recorder::open).transpose()?,
        settings,
    });
    let readiness = Arc::new(Readiness::awaiting(scopes.len(), context.settings.webhook.is_some()));
    info!(version = env!("CARGO_PKG_VERSION"), listen = %listener.local_addr()?, "Forewarm started");

    let _webhook = context.settings.webhook.clone().map(|webhook| {
        let (client, readiness) = (context.client.clone(), readiness.clone());
        Task::supervise(move || webhook::run(client.clone(), webhook.clone(), namespaces.clone(), readiness.clone()))
    });
    let _server = Task::spawn(server::serve(listener, context.clone(), readiness.clone()));
    let controllers = scopes.into_iter().map(|scope| controller::run(context.clone(), scope, readiness.clone()));
    // The controllers outlive the signal, so that writes under way can finish before the Lease is given up.
    let mut controllers = futures::future::join_all(controllers);
    tokio::select! {
        _ = &mut controllers => {}
        () = election.run(&readiness) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    election.resign().await;
    tokio::time::sleep(context.settings.webhook.as_ref().map_or(Duration::ZERO, |webhook| webhook.linger)).await;
    context.recorder.iter().for_each(|recorder| recorder.lines.finish());
    info!("Forewarm stopped; replicas stay as they are");
    Ok(())
}
