//! A background poll and its latest result.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forewarm_decide::Poll;

use crate::task::Task;

/// A background task, the query that it was started for, and its latest result.
pub struct Poller<Query, Output> {
    query: Query,
    pub latest: Latest<Output>,
    task: Task,
}

/// The task writes it, and each decision reads it.
pub struct Latest<Output>(Arc<Mutex<Output>>);

impl<Output> Latest<Output> {
    pub fn lock(&self) -> MutexGuard<'_, Output> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<Query: PartialEq + Clone, Output> Poller<Query, Output> {
    /// Keeps the running task and its readings while the query is unchanged. A task that panicked starts again.
    pub fn keep_or_start<Work>(
        running: Option<Self>,
        query: &Query,
        initial: Output,
        start: impl FnOnce(Query, Latest<Output>) -> Work,
    ) -> Self
    where
        Work: Future<Output = ()> + Send + 'static,
    {
        let latest = match running.filter(|running| running.query == *query) {
            Some(running) if !running.task.has_ended() => return running,
            Some(ended) => ended.latest,
            None => Latest(Arc::new(Mutex::new(initial))),
        };
        Self { query: query.clone(), task: Task::spawn(start(query.clone(), Latest(latest.0.clone()))), latest }
    }

    /// Reports a panic as a failed poll, so that the last reading does not pass for a fresh one.
    pub fn note_panic(self, poll: fn(&mut Output) -> &mut Poll) -> Self {
        if self.task.has_ended() {
            let message = "a bug in Forewarm interrupted the poll; please report what its log says";
            *poll(&mut self.latest.lock()) = Poll::failed(message.to_owned());
        }
        self
    }
}
