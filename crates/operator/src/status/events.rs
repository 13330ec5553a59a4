//! Publishes Kubernetes Events, each with a log line.
//!
//! kube's recorder folds Events of one reason into a series that keeps only the first note, which would lose every
//! scale but the first.

use forewarm_api::ScalingPolicy;
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Resource};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tracing::{info, warn};

use crate::kube_api::{FIELD_MANAGER, Key};
use crate::leadership::LeaderClient;
use crate::policy_object::PolicyObject;
use crate::task::{Task, catch_panic};
use crate::write_limiter::{MAX_ROUTINE_CALLS, Urgency};

const MAX_NOTE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub enum Severity {
    Normal,
    Warning,
}

/// Events wait in one queue, where each takes little memory. A window can make one for every policy at once.
#[derive(Clone)]
pub struct Events(UnboundedSender<PendingEvent>);

struct PendingEvent {
    key: Key,
    uid: String,
    at: Timestamp,
    severity: Severity,
    reason: String,
    note: String,
}

impl Events {
    /// The Events are written for as long as the task is kept.
    pub fn start(leader: LeaderClient) -> (Self, Task) {
        let (sender, queue) = unbounded_channel();
        (Self(sender), Task::spawn(write_each_term(leader, queue)))
    }

    /// Returns at once: no decision waits for an Event.
    pub fn publish(&self, object: &PolicyObject, severity: Severity, reason: &str, note: &str) {
        let key = object.key.clone();
        match severity {
            Severity::Normal => info!(policy_namespace = key.namespace, policy = key.name, reason, "{note}"),
            Severity::Warning => warn!(policy_namespace = key.namespace, policy = key.name, reason, "{note}"),
        }
        let (reason, note) = (reason.to_owned(), note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned());
        let _ =
            self.0.send(PendingEvent { key, uid: object.uid.clone(), at: Timestamp::now(), severity, reason, note });
    }
}

async fn write_each_term(leader: LeaderClient, mut queue: UnboundedReceiver<PendingEvent>) {
    loop {
        leader.term_started().await;
        let events = futures::stream::poll_fn(|context| queue.poll_recv(context));
        let writes =
            events.for_each_concurrent(MAX_ROUTINE_CALLS, |event| catch_panic(write(&leader, event)).map(drop));
        // The queue ends only when the operator stops.
        leader.for_this_term(writes.then(|()| std::future::pending())).await;
        while queue.try_recv().is_ok() {}
    }
}

async fn write(leader: &LeaderClient, event: PendingEvent) {
    let key = event.key.clone();
    let api: Api<Event> = Api::namespaced(leader.client(), &key.namespace);
    if let Err(error) = leader.call(Urgency::Routine, api.create(&PostParams::default(), &event.into_event())).await {
        warn!(policy_namespace = key.namespace, policy = key.name, "Cannot write an Event: {error}");
    }
}

impl PendingEvent {
    fn into_event(self) -> Event {
        let key = self.key;
        // Names sort by time, and so does a plain `kubectl get events`.
        let prefix = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
        let name = format!("{prefix}.{:x}", self.at.as_nanosecond());
        Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            event_time: Some(MicroTime(self.at)),
            type_: Some(format!("{:?}", self.severity)),
            action: Some("Decide".to_owned()),
            reason: Some(self.reason),
            note: Some(self.note),
            regarding: Some(ObjectReference {
                api_version: Some(ScalingPolicy::api_version(&()).into()),
                kind: Some(ScalingPolicy::kind(&()).into()),
                namespace: Some(key.namespace.clone()),
                name: Some(key.name.clone()),
                uid: Some(self.uid),
                ..ObjectReference::default()
            }),
            reporting_controller: Some(FIELD_MANAGER.to_owned()),
            reporting_instance: Some(std::env::var("HOSTNAME").unwrap_or_else(|_| FIELD_MANAGER.to_owned())),
            ..Event::default()
        }
    }
}
