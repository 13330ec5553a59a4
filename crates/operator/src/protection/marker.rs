//! The task that keeps one policy's pods marked or unmarked. It outlives the policy, to remove the marks.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};

use super::access::{Failure, PodAccess, RETRY};
use super::leftovers;
use super::report::Report;
use crate::kube_api::Key;
use crate::pods::Pods;

/// How soon a right that was taken away is noticed.
const RECHECK: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub enum Goal {
    Mark(watch::Receiver<Pods>),
    Unmark,
    /// Change nothing. A failure to decide must not cost a pod its node.
    Leave,
}

pub struct Marker {
    pub policy: Key,
    pub pods: PodAccess,
    pub report: watch::Sender<Option<Report>>,
    pub wake: Arc<Notify>,
}

impl PartialEq for Goal {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Mark(own), Self::Mark(other)) => own.same_channel(other),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl Marker {
    /// The sender of goals is dropped when the policy is deleted.
    pub async fn run(self, mut goals: watch::Receiver<Goal>) {
        while goals.has_changed().is_ok() {
            let goal = goals.borrow_and_update().clone();
            match goal {
                Goal::Mark(pods) => self.keep_marked(pods, &mut goals).await,
                Goal::Unmark => tokio::select! {
                    () = self.keep_unmarked() => {}
                    _ = goals.changed() => {}
                },
                Goal::Leave => drop(goals.changed().await),
            }
        }
        Box::pin(leftovers::remove(&self.pods, |owner| *owner == self.policy)).await;
    }

    /// Returns once the goal has changed, but never with a patch under way, which could land after the unmarking.
    async fn keep_marked(&self, mut seen: watch::Receiver<Pods>, goals: &mut watch::Receiver<Goal>) {
        let mut backoff = RETRY;
        loop {
            let has_failed = self.mark_once(&mut seen, goals).await;
            tokio::select! {
                _ = goals.changed() => return,
                Ok(()) = seen.changed(), if !has_failed => backoff = RETRY,
                () = backoff.pause(), if has_failed => {}
            }
        }
    }

    /// Returns whether it failed.
    async fn mark_once(&self, seen: &mut watch::Receiver<Pods>, goals: &watch::Receiver<Goal>) -> bool {
        let patches: Vec<_> = match &*seen.borrow_and_update() {
            pods @ Pods { is_listed: true, .. } => {
                let key = |name: &String| self.policy.with_name(name);
                pods.marks().filter_map(|(name, marks)| Some((key(name), marks.adding(&self.policy.name)?))).collect()
            }
            Pods { failure, .. } => {
                failure.iter().for_each(|error| self.publish(Report::cannot_mark(&Failure::Api(error.clone()))));
                return false;
            }
        };
        if patches.is_empty() {
            self.publish(Report::marked(&seen.borrow()));
            return false;
        }
        let while_wanted = patches.into_iter().take_while(|_| matches!(goals.has_changed(), Ok(false)));
        match Box::pin(self.pods.patch(while_wanted)).await {
            // The watch brings the result, or the newer pod.
            Ok(()) | Err(Failure::Conflict) => false,
            Err(failure) => {
                self.publish(Report::cannot_mark(&failure).counting(&seen.borrow()));
                true
            }
        }
    }

    async fn keep_unmarked(&self) {
        let mut backoff = RETRY;
        while let Err(failure) = Box::pin(self.pods.sweep(|owner| *owner == self.policy)).await {
            if !matches!(failure, Failure::Conflict) {
                self.publish(Report::cannot_unmark(&failure));
            }
            backoff.pause().await;
        }
        loop {
            let right = self.pods.check_right().await;
            self.publish(right.as_ref().map_or_else(Report::cannot_mark, |()| Report::idle()));
            if right.is_ok() { tokio::time::sleep(RECHECK).await } else { backoff.pause().await }
        }
    }

    fn publish(&self, report: Report) {
        if self.report.send_replace(Some(report.clone())) != Some(report) {
            self.wake.notify_one();
        }
    }
}
