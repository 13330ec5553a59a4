//! A background poll and its latest result.

use forewarm_decide::Poll;

use crate::latest::Latest;
use crate::task::Task;

/// A background task, the query that it was started for, and its latest result.
pub struct Poller<Query, Output> {
    query: Query,
    pub latest: Latest<Output>,
    task: Task,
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
            None => Latest::new(initial),
        };
        Self { query: query.clone(), task: Task::spawn(start(query.clone(), latest.clone())), latest }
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
