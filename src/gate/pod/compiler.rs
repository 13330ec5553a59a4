//! What one JVM's counters say: whether it is busy warming now, and whether it has finished.

use std::collections::VecDeque;

use crate::clock::Seconds;
use crate::jvm::Counters;

/// Warm is under 1% more compiled code over this many messages. A quiet compiler alone proves nothing: it is also
/// quiet when the JVM has no work.
const MESSAGES: u64 = 5_000;
const GROWTH: f64 = 0.01;
/// A fast pod acknowledges that many within one long compilation.
const SHORTEST_STRETCH: Seconds = 2.0;
const MESSAGES_BETWEEN_MARKS: u64 = 100;

const ACTIVITY_SPAN: Seconds = 0.9;
const LOADING_CLASSES_PER_SECOND: f64 = 30.0;
const COMPILING_SHARE_OF_TIME: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activity {
    pub is_loading: bool,
    pub is_compiling: bool,
}

impl Activity {
    pub fn is_idle(self) -> bool {
        !self.is_loading && !self.is_compiling
    }
}

#[derive(Default)]
pub struct Compiler {
    recent: VecDeque<Sample>,
    marks: VecDeque<Sample>,
}

#[derive(Clone, Copy)]
struct Sample {
    at: Seconds,
    acked: u64,
    counters: Counters,
}

impl Compiler {
    /// `acked` counts all that the pod has acknowledged.
    pub fn observe(&mut self, counters: Counters, acked: u64, now: Seconds) {
        let sample = Sample { at: now, acked, counters };
        self.recent.push_back(sample);
        while self.recent.get(1).is_some_and(|next| now - next.at >= ACTIVITY_SPAN) {
            self.recent.pop_front();
        }
        if self.marks.back().is_none_or(|last| acked >= last.acked + MESSAGES_BETWEEN_MARKS) {
            self.marks.push_back(sample);
        }
        while self.marks.get(1).is_some_and(|next| is_long_before(next, &sample)) {
            self.marks.pop_front();
        }
        tracing::trace!(acked, ?counters, "Read the JVM");
    }

    /// A JVM that has only just been seen counts as busy.
    pub fn activity(&self) -> Activity {
        match (self.recent.front(), self.recent.back()) {
            (Some(first), Some(last)) if last.at - first.at >= ACTIVITY_SPAN => {
                let loaded = last.counters.loaded_classes.saturating_sub(first.counters.loaded_classes);
                let compiling = last.counters.compile_seconds - first.counters.compile_seconds;
                Activity {
                    is_loading: loaded as f64 > LOADING_CLASSES_PER_SECOND * (last.at - first.at),
                    is_compiling: compiling > COMPILING_SHARE_OF_TIME * (last.at - first.at),
                }
            }
            _ => Activity { is_loading: true, is_compiling: true },
        }
    }

    pub fn has_settled_under_load(&self) -> bool {
        self.marks.front().zip(self.recent.back()).is_some_and(|(then, now)| {
            let grown_to = now.counters.compiled_bytes as f64 / then.counters.compiled_bytes as f64;
            is_long_before(then, now) && grown_to < 1.0 + GROWTH
        })
    }
}

fn is_long_before(earlier: &Sample, later: &Sample) -> bool {
    later.acked >= earlier.acked + MESSAGES && later.at - earlier.at >= SHORTEST_STRETCH
}
