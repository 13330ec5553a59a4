//! The task of one policy. It stands by until this replica leads, and then calls `reconcile` in a loop.

use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use tokio::sync::Notify;

use crate::collector::Collector;
use crate::context::Context;
use crate::latest::Latest;
use crate::policy_object::PolicyObject;
use crate::reconciler::Reconciler;
use crate::status::{Priority, StoredStatus};
use crate::target::Workloads;
use crate::task::catch_panic;
use crate::write_limiter::{Reservation, Urgency};

/// What the controller's watches pass to the task.
#[derive(Clone)]
pub struct Inbox {
    pub object: Latest<Arc<PolicyObject>>,
    pub stored_status: Latest<StoredStatus>,
    /// Asks for a reconcile now, as after an edit or a new reading.
    pub wake: Arc<Notify>,
    pub workloads: Workloads,
}

pub async fn run(context: Arc<Context>, inbox: Inbox) {
    let mut collector = Collector::new(context.inputs.clone(), inbox.object.lock().key.clone(), inbox.wake.clone());
    loop {
        tokio::select! {
            biased;
            () = context.leader.term_started() => {}
            () = stand_by(&inbox, &mut collector) => {}
        }
        context.leader.for_this_term(lead(&context, &inbox, &mut collector)).await;
        collector.stop_polling();
    }
}

/// Keeps the target's pods cached, so that a takeover need not list them first.
async fn stand_by(inbox: &Inbox, collector: &mut Collector) {
    loop {
        let object = inbox.object.lock().clone();
        match &object.policy {
            Ok(policy) => {
                let target = &policy.spec.scale_target_ref;
                let scale = inbox.workloads.scales.get(object.key.with_name(&target.name), target);
                collector.watch_pods(&policy.spec, scale.and_then(|scale| scale.selector).as_ref());
            }
            Err(_) => collector.stop(),
        }
        inbox.wake.notified().await;
    }
}

/// Alternates between reconciling and writing the status. A reconcile never waits for a status write's permit.
async fn lead(context: &Arc<Context>, inbox: &Inbox, collector: &mut Collector) {
    let (key, leader) = (inbox.object.lock().key.clone(), &context.leader);
    let (stored_status, workloads) = (inbox.stored_status.clone(), inbox.workloads.clone());
    let mut reconciler = Reconciler::new(context.clone(), key, collector, stored_status, workloads, inbox.wake.clone());
    let (mut reservation, mut reserved_priority) = (Reservation::none(), Priority::Routine);
    loop {
        // No status is written during this wait, so the reservation holds up no one.
        reconciler.give_way_to_scales().await;
        reservation.keep_during(reconciler.wait_until_allowed()).await;
        let object = inbox.object.lock().clone();
        let outcome = reservation.keep_during(catch_panic(Box::pin(reconciler.reconcile(&object)))).await;
        let mut next_reconcile = pin!(tokio::time::sleep(reconciler.finish(&object, outcome)));

        while !reconciler.status_is_outdated() {
            let permit = async {
                let priority = reservation.keep_during(reconciler.status_write_is_due()).await;
                // A place in the slow queue is of no use to a write that has become more urgent.
                if std::mem::replace(&mut reserved_priority, priority) < priority {
                    reservation = Reservation::none();
                }
                let budget = context.status_budget.spend(priority, context.metrics.policy_count());
                reservation.permit(|| budget.then(|()| leader.permit(Urgency::Routine)).boxed()).await
            };
            let permit = tokio::select! {
                biased;
                permit = permit => permit,
                () = inbox.wake.notified() => break,
                () = &mut next_reconcile => break,
            };
            Box::pin(reconciler.write_status(&object, permit)).await;
        }
    }
}
