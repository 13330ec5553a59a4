//! Limits the leader's concurrent calls to the API server, and lets scales go before statuses.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::poll;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, watch};

const MAX_CALLS: usize = 16;
/// Slow status writes can take only half of the permits, so a scale always finds one.
pub const MAX_ROUTINE_CALLS: usize = 8;
/// There are more slots than permits, so that a decided scale is always waiting when a permit comes free.
const SCALE_SLOTS: usize = 32;
/// The longest that a poll or a decision gives way to scales. A window for 10,000 policies takes about this long.
pub const LONGEST_GIVING_WAY: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// A scale, or a call that a scale waits for.
    Urgent,
    /// Statuses, Events and pod annotations.
    Routine,
}

pub struct WriteLimiter {
    all: Semaphore,
    routine: Semaphore,
    /// These two channels are counters: each call that waits, or is under way, holds a receiver.
    urgent_waiting: watch::Sender<()>,
    under_way: watch::Sender<()>,
}

/// Dropping it makes room for the next call.
pub struct CallPermit<'a> {
    _permits: (SemaphorePermit<'a>, Option<SemaphorePermit<'a>>),
    _under_way: watch::Receiver<()>,
}

impl Default for WriteLimiter {
    fn default() -> Self {
        Self {
            all: Semaphore::new(MAX_CALLS),
            routine: Semaphore::new(MAX_ROUTINE_CALLS),
            urgent_waiting: watch::Sender::default(),
            under_way: watch::Sender::default(),
        }
    }
}

impl WriteLimiter {
    pub async fn acquire(&self, urgency: Urgency) -> CallPermit<'_> {
        let _waiting = (urgency == Urgency::Urgent).then(|| self.pause_routine_writes());
        let mut routine = None;
        if urgency == Urgency::Routine {
            routine = self.routine.acquire().await.ok();
            self.no_scale_is_waiting().await;
        }
        let Ok(permit) = self.all.acquire().await else { return pending().await };
        CallPermit { _permits: (permit, routine), _under_way: self.under_way.subscribe() }
    }

    /// Routine calls wait until the returned guard is dropped.
    pub fn pause_routine_writes(&self) -> impl Send + use<> {
        self.urgent_waiting.subscribe()
    }

    pub async fn no_scale_is_waiting(&self) {
        self.urgent_waiting.closed().await;
    }

    /// Stops giving permits for good, and waits for the calls that are under way.
    pub async fn drain(&self) {
        self.all.close();
        self.under_way.closed().await;
    }
}

/// Limits how many policies hold a decided scale that is not yet written.
///
/// When a window opens for 10,000 policies, most wait for a slot and then decide. Waiting with a decision in
/// hand would take far more memory, and would write a count that is seconds old.
pub struct ScaleSlots(Arc<Semaphore>);

/// One policy's access to the slots.
pub struct ScaleSlot {
    slots: Arc<Semaphore>,
    is_wanted: bool,
    held: Option<OwnedSemaphorePermit>,
}

impl Default for ScaleSlots {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(SCALE_SLOTS)))
    }
}

impl ScaleSlots {
    pub fn for_policy(&self) -> ScaleSlot {
        ScaleSlot { slots: self.0.clone(), is_wanted: false, held: None }
    }
}

impl ScaleSlot {
    /// Returns whether the policy has a slot. If it has none, the next `wait` gets one.
    pub fn try_acquire(&mut self) -> bool {
        self.held = self.held.take().or_else(|| self.slots.clone().try_acquire_owned().ok());
        self.is_wanted = self.held.is_none();
        !self.is_wanted
    }

    /// Waits for a slot if `try_acquire` failed, and holds the guard meanwhile.
    pub async fn wait<Guard>(&mut self, guard: impl FnOnce() -> Guard) {
        if std::mem::take(&mut self.is_wanted) {
            let _guard = guard();
            self.held = self.slots.clone().acquire_owned().await.ok();
        }
    }

    /// While all slots are taken, a policy waits for one before it decides. A scale would have to wait as long, and
    /// any other decision would only slow the scales.
    pub async fn wait_if_all_are_taken<Guard>(&mut self, guard: impl FnOnce() -> Guard) {
        if !self.is_wanted && self.slots.available_permits() == 0 {
            let _guard = guard();
            let slot = tokio::time::timeout(LONGEST_GIVING_WAY, self.slots.clone().acquire_owned()).await;
            self.held = slot.ok().and_then(Result::ok);
        }
    }

    pub fn release(&mut self) {
        self.held = None;
    }
}

/// A policy's place in the queue for a status write.
///
/// The place survives a reconcile. Otherwise a policy that is woken often would keep going to the back of the queue.
pub struct Reservation<'a, Permit>(Option<BoxFuture<'a, Permit>>);

impl<'a, Permit> Reservation<'a, Permit> {
    pub fn none() -> Self {
        Self(None)
    }

    /// Waits for the permit. It calls `join_queue` only if it has no place yet.
    pub async fn permit(&mut self, join_queue: impl FnOnce() -> BoxFuture<'a, Permit>) -> Permit {
        let permit = self.0.get_or_insert_with(join_queue).await;
        self.0 = None;
        permit
    }

    /// Runs the work, and gives up the place if the work has to wait. A permit that came meanwhile would sit unused
    /// and hold up other policies.
    pub async fn keep_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Poll::Ready(done) = poll!(&mut work) {
            return done;
        }
        self.0 = None;
        work.await
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_scale_goes_before_a_status_that_has_waited_longer() {
        let limiter = WriteLimiter::default();
        let mut permits = join_all((0..MAX_CALLS).map(|_| limiter.acquire(Urgency::Urgent))).await;
        let [mut first, mut status, mut second] =
            [Urgency::Urgent, Urgency::Routine, Urgency::Urgent].map(|urgency| Box::pin(limiter.acquire(urgency)));
        assert!(poll!(&mut first).is_pending() && poll!(&mut status).is_pending() && poll!(&mut second).is_pending());
        permits.truncate(MAX_CALLS - 2);
        let scales = (first.await, second.await);
        assert!(poll!(&mut status).is_pending());
        drop(scales);
        assert!(poll!(&mut status).is_ready());
    }

    #[tokio::test]
    async fn draining_waits_for_the_calls_under_way_and_starts_no_other() {
        let limiter = WriteLimiter::default();
        let (permit, mut drained) = (limiter.acquire(Urgency::Routine).await, pin!(limiter.drain()));
        assert!(poll!(&mut drained).is_pending() && poll!(pin!(limiter.acquire(Urgency::Urgent))).is_pending());
        drop(permit);
        assert!(poll!(&mut drained).is_ready());
    }

    #[tokio::test]
    async fn a_slot_goes_to_the_policy_that_waited_for_it_and_not_to_a_newcomer() {
        let slots = ScaleSlots::default();
        let mut holders: Vec<_> = (0..SCALE_SLOTS).map(|_| slots.for_policy()).collect();
        let mut late = slots.for_policy();
        assert!(holders.iter_mut().all(ScaleSlot::try_acquire) && !late.try_acquire());
        let mut waiting = Box::pin(late.wait(|| ()));
        assert!(poll!(&mut waiting).is_pending());
        holders[0].release();
        assert!(!slots.for_policy().try_acquire());
        waiting.await;
        assert!(late.try_acquire());
    }

    #[tokio::test]
    async fn a_decision_waits_for_a_slot_only_while_all_are_taken() {
        let slots = ScaleSlots::default();
        let (mut holders, mut late) =
            (Vec::from_iter((0..SCALE_SLOTS).map(|_| slots.for_policy())), slots.for_policy());
        assert!(late.wait_if_all_are_taken(|| ()).now_or_never().is_some() && late.held.is_none());
        assert!(holders.iter_mut().all(ScaleSlot::try_acquire));
        let mut waiting = Box::pin(late.wait_if_all_are_taken(|| ()));
        assert!(poll!(&mut waiting).is_pending());
        holders[0].release();
        waiting.await;
        assert!(late.held.is_some());
    }

    #[tokio::test]
    async fn a_reservation_outlasts_a_quick_reconcile_and_not_a_slow_one() {
        let permits = Semaphore::new(0);
        let join = || permits.acquire().boxed();
        let [mut slow, mut quick, mut last] = [(); 3].map(|()| Reservation::none());
        for reservation in [&mut slow, &mut quick, &mut last] {
            assert!(reservation.permit(join).now_or_never().is_none());
        }
        assert!(slow.keep_during(pending::<()>()).now_or_never().is_none());
        quick.keep_during(async {}).await;
        permits.add_permits(1);
        assert!(slow.permit(join).now_or_never().is_none() && last.permit(join).now_or_never().is_none());
        assert!(quick.permit(join).now_or_never().is_some());
    }
}
