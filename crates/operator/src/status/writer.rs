//! Writes one policy's status, and announces changes to it as Events, log lines and metrics.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use forewarm_api::ConditionReason::{AwaitingFirstPoll, Observing, Pinned, WindowCeiling};
use forewarm_api::ConditionType::WithinMaxAge;
use forewarm_api::{Condition, ConditionReason, Status, ZeroedBy};
use forewarm_decide::Decision;
use jiff::Timestamp;
use serde::Serialize;
use tracing::{info, warn};

use super::budget::Priority;
use super::build::stamp;
use super::change::Change;
use super::events::{Events, Severity};
use super::ownership::Managers;
use super::patch::patch_status;
use super::refresh::Refresh;
use super::stored::{Content, StoredStatus};
use crate::backoff::Backoff;
use crate::kube_api::ApiError;
use crate::latest::Latest;
use crate::leadership::{LeaderClient, Permit};
use crate::metrics::PolicyMetrics;
use crate::policy_object::PolicyObject;

const RETRY: Backoff = Backoff::between(Duration::from_millis(100), Duration::from_secs(10));
/// The user asked for these states, so their Events are not warnings.
const INTENDED: [ConditionReason; 3] = [Observing, Pinned, WindowCeiling];
/// For each policy in the fleet, a term's first status may wait this long for the first polls. A status that says
/// that they have not answered must be written again, and 10,000 such writes would hold up the polls for minutes.
const FIRST_POLLS_WAIT: Duration = Duration::from_millis(8);

pub struct StatusWriter {
    leader: LeaderClient,
    events: Events,
    metrics: PolicyMetrics,
    /// The status as the watch last showed it.
    watched: Latest<StoredStatus>,
    /// The status that should be stored.
    latest: Arc<Status>,
    last_write: LastWrite,
    /// The most urgent change since then. Keeping the written status to compare with would take a tenth more memory.
    unwritten: Change,
    /// When `latest` should be written, if at all.
    due: Option<Instant>,
    retry: Backoff,
    last_failure: Option<ApiError>,
}

enum LastWrite {
    /// The status that this term began with, and when.
    Inherited(Content, Instant),
    Written {
        zeroed_by: Option<ZeroedBy>,
        at: Instant,
        refresh: Refresh,
    },
}

impl StatusWriter {
    pub fn new(leader: LeaderClient, events: Events, metrics: PolicyMetrics, watched: Latest<StoredStatus>) -> Self {
        let latest = Arc::new(watched.lock().status());
        let (last_write, unwritten) =
            (LastWrite::Inherited(watched.lock().content.clone(), Instant::now()), Change::None);
        Self {
            leader,
            events,
            metrics,
            watched,
            latest,
            last_write,
            unwritten,
            due: None,
            retry: RETRY,
            last_failure: None,
        }
    }

    /// Starts again from the status that the watch shows.
    pub fn reload(&mut self) {
        *self = Self::new(self.leader.clone(), self.events.clone(), self.metrics.clone(), self.watched.clone());
    }

    pub fn latest(&self) -> &Status {
        &self.latest
    }

    /// Whether the API server is known to hold `zeroedBy: Forewarm`.
    pub fn has_recorded_zero(&self) -> bool {
        self.last_failure.is_none()
            && matches!(self.last_write, LastWrite::Written { zeroed_by: Some(ZeroedBy::Forewarm), .. })
    }

    /// Whether the watch has since brought a later status from the leader before, such as the record of a zero, or one
    /// from another installation that has taken the policy over.
    pub fn is_outdated(&self) -> bool {
        let watched = self.watched.lock();
        match &self.last_write {
            LastWrite::Inherited(content, _) => *content != watched.content,
            LastWrite::Written { .. } => {
                watched.managers.other_than(self.latest.managed_by.as_deref().unwrap_or_default()).is_some()
            }
        }
    }

    pub fn managers(&self) -> Managers {
        self.watched.lock().managers.clone()
    }

    /// How urgent the write of the latest status is.
    pub fn priority(&self) -> Priority {
        let LastWrite::Written { at, refresh, .. } = &self.last_write else { return Priority::Immediate };
        let is_awaited = self.unwritten == Change::Generation || self.must_answer();
        if is_awaited
            || at.elapsed() >= refresh.longest() && self.latest.signals.iter().any(|it| it.sampled_at.is_some())
        {
            Priority::Immediate
        } else if self.last_failure.is_some() || self.unwritten == Change::Important {
            Priority::Important
        } else {
            Priority::Routine
        }
    }

    fn must_answer(&self) -> bool {
        self.watched.lock().managers.contender.is_some()
    }

    /// Asks the installation that manages the policy whether it is still there. Returns whether that was written.
    pub async fn write_contender(&self, object: &PolicyObject, lease: &str, permit: Permit<'_>) -> bool {
        self.patch(object, "/status/contender", &lease, permit).await.is_ok()
    }

    pub fn announce_scale(&self, object: &PolicyObject, target: &str, from: i32, decision: &Decision) {
        let to = decision.desired_replicas;
        let reason = if to > from { "ScaledOut" } else { "ScaledIn" };
        self.metrics.scaled(to > from);
        let note = format!("Scaled {target} from {from} to {to}. {}", decision.message);
        self.events.publish(object, Severity::Normal, reason, &note);
    }

    /// Takes a new status and schedules its write, so that no decision waits behind the statuses of other policies.
    pub fn set(&mut self, object: &PolicyObject, mut status: Status) {
        stamp(&mut status, &self.latest, object.generation);
        self.announce_changes(object, &status);
        let change = Change::between(&self.latest, &status);
        if change != Change::None {
            (self.latest, self.unwritten) = (Arc::new(status), self.unwritten.max(change));
        }
        self.metrics.reported(self.latest.clone());
        if let LastWrite::Written { .. } = self.last_write {
            self.watched.lock().follow(&self.latest);
        }
        self.due = match (&self.last_write, self.unwritten) {
            // A write that got no answer may have gone through.
            _ if self.last_failure.is_some() => self.due,
            _ if self.must_answer() => Some(Instant::now()),
            (LastWrite::Written { .. }, Change::None) => None,
            (LastWrite::Written { at, refresh, .. }, Change::Readings) => Some(refresh.due(*at, &self.latest)),
            // A term's first write is made even if nothing changed, because its success proves that the status was current.
            _ => Some(Instant::now()),
        };
    }

    /// How much longer a term's first status waits for the first polls. The fleet may grow meanwhile.
    fn wait_for_first_polls(&self) -> Option<Duration> {
        let LastWrite::Inherited(_, since) = self.last_write else { return None };
        self.latest.conditions.iter().find(|condition| condition.reason == AwaitingFirstPoll)?;
        let others = u32::try_from(self.metrics.policy_count().saturating_sub(1)).unwrap_or(u32::MAX);
        FIRST_POLLS_WAIT.saturating_mul(others).checked_sub(since.elapsed())
    }

    pub async fn write_is_due(&self) {
        while let Some(wait) = self.wait_for_first_polls() {
            tokio::time::sleep(wait).await;
        }
        match self.due {
            // A timer takes a millisecond, in which a busy policy could be woken every time.
            Some(due) if due <= Instant::now() => {}
            Some(due) => tokio::time::sleep_until(due.into()).await,
            None => pending().await,
        }
    }

    /// Writes the latest status to the API server, and schedules a retry if that fails.
    pub async fn write(&mut self, object: &PolicyObject, permit: Permit<'_>) {
        let written = match self.is_outdated() {
            true => Err(ApiError::unanswered("it has changed since this replica took over")),
            false => self.replace(object, permit).await,
        };
        let Err(error) = written else {
            let refresh = Refresh::after(&self.latest, self.metrics.policy_count(), Timestamp::now());
            self.last_write = LastWrite::Written { zeroed_by: self.latest.zeroed_by, at: Instant::now(), refresh };
            self.unwritten = Change::None;
            return (self.due, self.retry, self.last_failure) = (None, RETRY, None);
        };
        let is_routine = matches!(error.code, Some(404 | 409)) || self.is_outdated();
        if !is_routine && self.last_failure.as_ref() != Some(&error) {
            let key = &object.key;
            warn!(policy_namespace = key.namespace, policy = key.name, "Cannot write the status: {error}");
        }
        (self.due, self.last_failure) = (Some(Instant::now() + self.retry.next_pause()), Some(error));
    }

    /// Whether the last write failed only because the watch was behind.
    pub fn had_conflict(&self) -> bool {
        self.last_failure.as_ref().is_some_and(ApiError::is_conflict) || self.is_outdated()
    }

    fn announce_changes(&self, object: &PolicyObject, status: &Status) {
        let was_reported = |problem: &Condition| {
            self.latest.condition(problem.kind).is_some_and(|before| {
                before.is_problem() && (before.reason == problem.reason || before.kind == WithinMaxAge)
            })
        };
        let mut new: Vec<&Condition> =
            status.conditions.iter().filter(|now| now.is_problem() && !was_reported(now)).collect();
        // A late queue has the reason of its cause, which has an Event of its own.
        for late in new.extract_if(.., |problem| problem.kind == WithinMaxAge) {
            self.events.publish(object, Severity::Warning, "Late", &late.message);
        }
        new.dedup_by_key(|problem| &problem.reason);
        for problem in new {
            let severity = if INTENDED.contains(&problem.reason) { Severity::Normal } else { Severity::Warning };
            self.events.publish(object, severity, &problem.reason.to_string(), &problem.message);
        }
        for warning in status.rollout_warnings.iter().filter(|new| !self.latest.rollout_warnings.contains(new)) {
            self.events.publish(object, Severity::Warning, "RolloutSettings", warning);
        }
        for warning in status.lead_warnings.iter().filter(|new| !self.latest.lead_warnings.contains(new)) {
            self.events.publish(object, Severity::Warning, "ShortLead", warning);
        }
        for before in self.latest.conditions.iter().filter(|before| before.is_problem()) {
            if let Some(now) = status.condition(before.kind).filter(|now| !now.is_problem()) {
                let key = &object.key;
                info!(policy_namespace = key.namespace, policy = key.name, reason = %now.reason, "{}", now.message);
            }
        }
    }

    async fn replace(&self, object: &PolicyObject, permit: Permit<'_>) -> Result<(), ApiError> {
        let before = self.watched.lock().version.clone();
        let version = self.patch(object, "/status", &*self.latest, permit).await?;
        let managers = Managers { managed_by: self.latest.managed_by.as_deref().map(Into::into), contender: None };
        let mut watched = self.watched.lock();
        // Any other version is a later write that the watch has already brought.
        if watched.version == before || watched.version == version {
            *watched = StoredStatus { content: Content::Written(self.latest.clone()), managers, version };
        }
        Ok(())
    }

    async fn patch(
        &self,
        object: &PolicyObject,
        path: &str,
        value: &impl Serialize,
        permit: Permit<'_>,
    ) -> Result<Option<String>, ApiError> {
        let version = self.watched.lock().version.clone();
        permit.call(patch_status(self.leader.client(), &object.key, version, path, value)).await
    }
}
