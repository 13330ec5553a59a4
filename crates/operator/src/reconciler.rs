//! Brings one policy's target to the replica count that the decision gives. Start at `reconcile`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use forewarm_api::ConditionReason::{AutoscalersUnknown, InternalError, InvalidSpec, ScaleFailed};
use forewarm_api::{Pin, Policy, Status};
use forewarm_decide::{Decision, Observation, State, decide, gate_hints};
use jiff::Timestamp;
use tokio::sync::Notify;
use tracing::{debug, warn};

use crate::backoff::{Backoff, RepeatedWrites};
use crate::boost::BoostCheck;
use crate::collector::Collector;
use crate::context::Context;
use crate::error::ReconcileError;
use crate::history::HistoryKeeper;
use crate::kube_api::Key;
use crate::latest::Latest;
use crate::leadership::Permit;
use crate::metrics::PolicyMetrics;
use crate::policy_object::PolicyObject;
use crate::protection::{DeletionOrder, Protection};
use crate::status::{Ownership, Priority, Role, StatusWriter, StoredStatus, build};
use crate::target::{Scale, Target, TargetClaims, Workloads, WriteError};
use crate::write_limiter::{ScaleSlot, Urgency};

const RETRY: Backoff = Backoff::between(Duration::from_secs(1), Decision::TICK);

/// How long the next reconcile can wait, or why this one failed.
type Outcome = Result<Duration, ReconcileError>;

/// What one policy keeps between reconciles, for one term of leadership.
pub struct Reconciler<'a> {
    context: Arc<Context>,
    workloads: Workloads,
    collector: &'a mut Collector,
    history: HistoryKeeper,
    boost: BoostCheck,
    protection: Protection,
    deletion_order: DeletionOrder,
    status: StatusWriter,
    metrics: PolicyMetrics,
    target: Option<Target>,
    /// The decision's memory, such as the stabilization window and the learned rates.
    state: State,
    /// Whether the last decision used only the valid parts of the spec.
    was_invalid: bool,
    ownership: Ownership,
    role: Role,
    repeated_writes: RepeatedWrites,
    scale_slot: ScaleSlot,
    retry: Backoff,
}

impl<'a> Reconciler<'a> {
    pub fn new(
        context: Arc<Context>,
        key: Key,
        collector: &'a mut Collector,
        stored_status: Latest<StoredStatus>,
        workloads: Workloads,
        wake: Arc<Notify>,
    ) -> Self {
        let metrics = context.metrics.for_policy(key.clone());
        let status = StatusWriter::new(context.leader.clone(), context.events.clone(), metrics.clone(), stored_status);
        Self {
            workloads,
            collector,
            history: HistoryKeeper::new(wake.clone()),
            boost: BoostCheck::new(key.clone(), wake.clone()),
            protection: Protection::new(context.pod_client.clone(), wake),
            deletion_order: DeletionOrder::new(context.pod_client.clone(), key),
            state: State::resume(status.latest()),
            status,
            metrics,
            target: None,
            was_invalid: false,
            ownership: Ownership::new(context.lease.clone(), context.settings.installation.lease_duration),
            role: Role::Manage,
            repeated_writes: RepeatedWrites::default(),
            scale_slot: context.scale_slots.for_policy(),
            retry: RETRY,
            context,
        }
    }

    /// Reads the target, observes, decides, writes the count, and queues the status for writing.
    pub async fn reconcile(&mut self, object: &PolicyObject) -> Outcome {
        if !self.manages(object) {
            self.collector.stop_polling();
            self.history.stop();
            self.protection.leave_marks();
            return Ok(Decision::TICK);
        }
        self.protection.start(object);
        let policy =
            object.policy.as_ref().map_err(|problems| ReconcileError::permanent(InvalidSpec, problems.to_string()))?;

        let scale = self.target(object, policy).read().await.map_err(|error| error.after_problems_of(policy))?;
        let claims = self.workloads.claims.on_target_of(&object.key);
        let mut observation = self.observe(policy, &scale, &claims)?;

        // The decision works on a copy, because one that is not carried out must leave no trace.
        let mut state = self.state_for(policy);
        self.history.follow(&self.context, object, policy);
        self.history.supply(&state, &mut observation);
        if self.context.recorder.is_some() {
            state.annotate(&mut observation);
            observation.pin = Some(object.pin.clone().unwrap_or_default());
        }
        let decision = decide(policy, &mut state, &observation);
        let mut status = self.build_status(object, policy, &observation, &decision, &claims);

        let desired = decision.desired_replicas;
        let mut must_decide_again = false;
        if decision.steering && desired != scale.replicas {
            if let Some(delay) = self.delay_before_writing(desired) {
                return Ok(delay.min(decision.lasts(Timestamp::now())));
            }
            if let Some(pods) = self.collector.pods().cloned()
                && !Box::pin(self.deletion_order.prepare(&observation, desired, pods)).await
            {
                return Ok(Duration::ZERO);
            }
            match Box::pin(self.scale(object, policy, &scale, &decision, &status)).await {
                Ok(()) => {
                    build::scaled(&mut status, &decision);
                    // A watch that brings the new count wakes the policy anyway.
                    must_decide_again = !self.target(object, policy).is_cached();
                }
                // The workload changed after it was read, so decide again at once.
                Err(WriteError::Conflict) => return Ok(Duration::ZERO),
                Err(WriteError::Failed(error)) => {
                    state.write_failed();
                    (status, must_decide_again) = (build::failed(&status, &error), true);
                }
            }
        }

        self.history.keep(&state);
        self.state = state;
        self.record(object, policy, &observation, &decision);
        self.set_status(object, status);
        let lasts = decision.lasts_with_polls(self.collector.cpu_interval(), Timestamp::now());
        Ok(if must_decide_again { Duration::ZERO } else { lasts })
    }

    /// Reports a reconcile that failed or, with `None`, panicked. Returns how long the next one can wait.
    pub fn finish(&mut self, object: &PolicyObject, outcome: Option<Outcome>) -> Duration {
        self.scale_slot.release();
        let error = match outcome {
            Some(Ok(wait)) => {
                self.retry = RETRY;
                return wait;
            }
            Some(Err(error)) => {
                self.state.decision_missed();
                error
            }
            None => {
                // The state may have caused the panic, so it is rebuilt from the status.
                self.state = State::resume(self.status.latest());
                let message =
                    "A bug in Forewarm interrupted the decision, and it keeps trying; please report what its log says";
                ReconcileError::transient(InternalError, message)
            }
        };
        self.set_status(object, build::failed(self.status.latest(), &error));
        if !error.is_permanent {
            return self.retry.next_pause();
        }
        self.collector.stop();
        self.protection.leave_marks();
        Decision::TICK
    }

    pub async fn give_way_to_scales(&mut self) {
        self.scale_slot.wait_if_all_are_taken(|| self.context.leader.pause_routine_writes()).await;
    }

    /// Waits until the Lease is fresh and, if the last reconcile found no free scale slot, until it has one.
    pub async fn wait_until_allowed(&mut self) {
        let leader = &self.context.leader;
        self.scale_slot.wait(|| leader.pause_routine_writes()).await;
        if !leader.may_write() {
            self.state.decision_missed();
        }
        leader.allowed().await;
        if self.status.is_outdated() {
            self.status.reload();
            self.state = State::resume(self.status.latest());
        }
    }

    pub fn status_is_outdated(&self) -> bool {
        self.status.is_outdated()
    }

    /// Waits until there is something to write to the status, and returns how urgent it is.
    pub async fn status_write_is_due(&self) -> Priority {
        if self.role == Role::Ask {
            return Priority::Important;
        }
        self.status.write_is_due().await;
        self.status.priority()
    }

    pub async fn write_status(&mut self, object: &PolicyObject, permit: Permit<'_>) {
        if self.role != Role::Ask {
            return self.status.write(object, permit).await;
        }
        self.role = Role::Wait;
        if self.status.write_contender(object, &self.context.lease, permit).await {
            self.ownership.asked(Instant::now());
        }
    }

    /// Whether this installation is the one to scale the policy's target and write its status.
    fn manages(&mut self, object: &PolicyObject) -> bool {
        let (managers, was_managing) = (self.status.managers(), self.role == Role::Manage);
        self.role = self.ownership.role(&managers, Instant::now());
        if was_managing && self.role != Role::Manage {
            let (key, manager) = (&object.key, managers.managed_by.unwrap_or_default());
            warn!(
                policy_namespace = key.namespace,
                policy = key.name,
                "The installation with the Lease {manager} manages this policy; this one takes over only if that is gone"
            );
        }
        self.role == Role::Manage
    }

    fn target(&mut self, object: &PolicyObject, policy: &Policy) -> &mut Target {
        let reference = &policy.spec.scale_target_ref;
        // What was decided for one workload says nothing about another.
        if self.target.take_if(|target| target.reference != *reference).is_some() {
            self.state = State::default();
        }
        self.target.get_or_insert_with(|| {
            let (leader, scales) = (self.context.leader.clone(), self.workloads.scales.clone());
            Target::new(leader, scales, object.key.with_name(&reference.name), reference.clone())
        })
    }

    fn observe(
        &mut self,
        policy: &Policy,
        scale: &Scale,
        claims: &TargetClaims,
    ) -> Result<Observation, ReconcileError> {
        self.collector.start_pollers(&policy.spec, scale.selector.as_ref(), claims.generation, &self.metrics);
        let other_autoscaler = claims.other_autoscaler.clone().map_err(|error| {
            let cure = "let the operator list and watch them";
            let message = format!("Cannot tell whether an HPA scales the target: {error}; {cure}");
            ReconcileError::transient(AutoscalersUnknown, message)
        })?;
        let mut observation = self.collector.observe(&policy.spec, scale, other_autoscaler);
        if let Some(pods) = self.collector.pods() {
            observation.busy_pods_may_go_first =
                self.deletion_order.busy_pods_may_go_first(&observation, &pods.borrow());
        }
        Ok(observation)
    }

    fn state_for(&mut self, policy: &Policy) -> State {
        // While the spec was invalid, only the status kept what had been learned about the queues that were left out.
        if std::mem::replace(&mut self.was_invalid, policy.problems.is_some()) && !self.was_invalid {
            self.state = State::resume(self.status.latest());
        }
        self.state.clone()
    }

    /// The decision's status, with the conditions that only the operator can judge.
    fn build_status(
        &mut self,
        object: &PolicyObject,
        policy: &Policy,
        observation: &Observation,
        decision: &Decision,
        claims: &TargetClaims,
    ) -> Status {
        let before = self.status.latest();
        let mut status =
            build::decided(before, policy, observation.replicas, decision, self.collector.rollout_warnings());
        if let Some(report) = self.protection.follow(policy, decision, self.collector.pods(), before) {
            report.add_to(&mut status);
        }
        if policy.spec.warmup.gate.is_some() {
            status.gate_hints = gate_hints(observation.pods.as_deref().unwrap_or_default(), &before.gate_hints);
        }
        status.conditions.extend(self.boost.condition(&self.context, &policy.spec, self.collector.pods(), before));
        if claims.rival_restores_count {
            build::warn_of_restoring(&mut status);
        }
        let resets = &mut self.target(object, policy).resets;
        let sets_count = decision.steering && policy.pin_at(observation.time) != Some(&Pin::Current);
        resets.observe(observation.replicas, sets_count, observation.time);
        status.conditions.extend(resets.condition(claims.last_setter.as_deref(), observation.time));
        status
    }

    /// Returns `None` if the count may be written now.
    fn delay_before_writing(&mut self, replicas: i32) -> Option<Duration> {
        let delay = self.repeated_writes.wait_for(replicas, Instant::now());
        if !delay.is_zero() || !self.scale_slot.try_acquire() {
            return Some(delay);
        }
        self.repeated_writes.attempt(replicas, Instant::now());
        None
    }

    async fn scale(
        &mut self,
        object: &PolicyObject,
        policy: &Policy,
        scale: &Scale,
        decision: &Decision,
        status: &Status,
    ) -> Result<(), WriteError> {
        if decision.desired_replicas == 0 {
            self.record_zero(object, status).await?;
        }
        let target = self.target(object, policy);
        target.write(scale, decision.desired_replicas).await?;
        let target = target.to_string();
        self.status.announce_scale(object, &target, scale.replicas, decision);
        Ok(())
    }

    /// Stores `zeroedBy` before the target goes to 0. In the other order, a crash between the two writes would leave a
    /// 0 that looks like a person's, and Forewarm would never end it.
    async fn record_zero(&mut self, object: &PolicyObject, status: &Status) -> Result<(), WriteError> {
        if self.status.has_recorded_zero() {
            return Ok(());
        }
        self.set_status(object, status.clone());
        let permit = self.context.leader.permit(Urgency::Urgent).await;
        Box::pin(self.status.write(object, permit)).await;
        if self.status.had_conflict() {
            return Err(WriteError::Conflict);
        }
        if !self.status.has_recorded_zero() {
            let message = "Forewarm goes to 0 only once the status records it, and that write failed; \
                           if that lasts, let the operator patch scalingpolicies/status";
            return Err(WriteError::Failed(ReconcileError::transient(ScaleFailed, message)));
        }
        Ok(())
    }

    /// Passes the decision to the metrics, the log and the recording.
    fn record(&self, object: &PolicyObject, policy: &Arc<Policy>, observation: &Observation, decision: &Decision) {
        self.metrics.decided(policy, decision, observation.replicas);
        let key = &object.key;
        debug!(policy_namespace = key.namespace, policy = key.name, reason = %decision.reason, "{}", decision.message);
        if let Some(recorder) = &self.context.recorder {
            recorder.record(observation);
        }
    }

    fn set_status(&mut self, object: &PolicyObject, mut status: Status) {
        self.ownership.sign(&mut status, Instant::now());
        self.status.set(object, status);
    }
}
