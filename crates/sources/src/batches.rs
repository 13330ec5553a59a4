//! Joins the requests that policies make at about the same time into one call, and limits how many calls run at once.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};

use crate::sharing::Shared;

/// A batch is sent once no request has joined it for this long, or after `MAX_QUIET_PERIODS` such periods.
const QUIET_PERIOD: Duration = Duration::from_millis(50);
const MAX_QUIET_PERIODS: usize = 20;
/// How long a batch waits for a shared permit before it uses the one that is reserved for its group.
const MAX_PERMIT_WAIT: Duration = Duration::from_secs(2);

pub struct Batches<Group, Request, Answer> {
    open: Shared<Group, Batch<Request, Answer>>,
    at_once: Arc<Semaphore>,
    group_permits: Option<Shared<Group, Semaphore>>,
    has_room: fn(&[Request]) -> bool,
}

/// A request that has joined its batch. It is far smaller than a future, which counts when a whole fleet polls at once.
pub struct Pending<Answer>(watch::Receiver<Option<Arc<Answer>>>);

struct Batch<Request, Answer> {
    /// This becomes `None` when the call begins, so that a later request never gets an answer from before it was made.
    requests: Mutex<Option<Vec<Request>>>,
    answer: watch::Sender<Option<Arc<Answer>>>,
}

impl<Group: Ord + Clone, Request: Send + 'static, Answer: Send + Sync + 'static> Batches<Group, Request, Answer> {
    pub fn new(at_once: usize, has_room: fn(&[Request]) -> bool) -> Self {
        Self { open: Shared::default(), at_once: Arc::new(Semaphore::new(at_once)), group_permits: None, has_room }
    }

    /// Reserves one extra permit for each group, so that other groups' hanging calls cannot keep it waiting.
    pub fn with_a_permit_for_each_group(self) -> Self {
        Self { group_permits: Some(Shared::default()), ..self }
    }

    /// The `call` of a batch's first request serves the whole batch.
    pub fn ask<Make, Call>(&self, group: Group, request: Request, call: Make) -> Pending<Answer>
    where
        Make: FnOnce(Vec<Request>) -> Call + Send + 'static,
        Call: Future<Output = Answer> + Send + 'static,
    {
        let takes_more = |batch: &Batch<_, _>| batch.requests().as_deref().is_some_and(self.has_room);
        let batch = self.open.get(group.clone(), takes_more, || {
            let group_permit =
                self.group_permits.as_ref().map(|all| all.get(group, |_| true, || Semaphore::new(1).into()));
            let batch = Arc::new(Batch { requests: Mutex::new(Some(Vec::new())), answer: watch::Sender::new(None) });
            tokio::spawn(batch.clone().run(self.at_once.clone(), group_permit, call));
            batch
        });
        batch.requests().get_or_insert_default().push(request);
        Pending(batch.answer.subscribe())
    }
}

impl<Answer> Pending<Answer> {
    /// The answer is `None` only if the batch's call panics.
    pub async fn answer(mut self) -> Option<Arc<Answer>> {
        self.0.wait_for(Option::is_some).await.ok()?.clone()
    }
}

impl<Request, Answer> Batch<Request, Answer> {
    fn requests(&self) -> MutexGuard<'_, Option<Vec<Request>>> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn run<Call: Future<Output = Answer>>(
        self: Arc<Self>,
        at_once: Arc<Semaphore>,
        group_permit: Option<Arc<Semaphore>>,
        call: impl FnOnce(Vec<Request>) -> Call,
    ) {
        let size = || self.requests().as_ref().map(Vec::len);
        let work = async {
            for _ in 0..MAX_QUIET_PERIODS {
                let before = size();
                tokio::time::sleep(QUIET_PERIOD).await;
                if size() == before {
                    break;
                }
            }
            let group_permit = async {
                tokio::time::sleep(MAX_PERMIT_WAIT).await;
                group_permit.as_ref()?.acquire().await.ok()
            };
            let _permit = tokio::select! {
                permit = at_once.acquire() => permit.ok(),
                Some(permit) = group_permit => Some(permit),
            };
            let requests = self.requests().take().unwrap_or_default();
            // The call is boxed, so that a client's large future takes memory only during the call.
            Box::pin(call(requests)).await
        };
        tokio::select! {
            answer = work => drop(self.answer.send_replace(Some(Arc::new(answer)))),
            () = self.answer.closed() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn requests_share_a_call_within_their_group_and_its_size_and_never_get_an_earlier_answer() {
        let batches = Batches::new(1, |requests: &[i32]| requests.len() < 2);
        let ask = |(group, request)| batches.ask(group, request, ready).answer();
        let answers = join_all([('a', 1), ('b', 2), ('a', 3), ('a', 4)].map(ask)).await;
        let answers: Vec<_> = answers.iter().map(|answer| answer.as_deref().unwrap().as_slice()).collect();
        assert_eq!(answers, [&[1, 3][..], &[2], &[1, 3], &[4]]);
        assert_eq!(*ask(('b', 5)).await.unwrap(), [5]);
    }

    #[tokio::test]
    async fn a_group_with_its_own_permit_is_answered_while_other_groups_hang() {
        let batches = Batches::new(1, |_: &[i32]| true).with_a_permit_for_each_group();
        let _hanging: Vec<_> = (0..300).map(|group| batches.ask(group, 1, |_| std::future::pending())).collect();
        let answer = tokio::time::timeout(MAX_PERMIT_WAIT * 3, batches.ask(300, 2, ready).answer()).await;
        assert_eq!(*answer.unwrap().unwrap(), [2]);
    }

    #[tokio::test]
    async fn a_call_that_no_one_waits_for_gives_up_its_permit() {
        let batches = Batches::new(1, |_: &[i32]| true);
        let hanging = batches.ask('a', 1, |_| std::future::pending());
        assert!(tokio::time::timeout(QUIET_PERIOD * 3, hanging.answer()).await.is_err());
        assert_eq!(*batches.ask('a', 2, ready).answer().await.unwrap(), [2]);
    }
}
