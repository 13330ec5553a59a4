//! Limits the status writes of all policies together to about four a second, with counts and conditions first.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const WRITES_PER_SECOND: f64 = 4.0;
/// Routine writes may run this far ahead of the rate.
const ROUTINE_BURST: f64 = 20.0;
const ROUTINE_PAUSE: Duration = Duration::from_secs(1);
/// Important writes may run further ahead, so that a window which scales every policy is reported at once.
const IMPORTANT_BURST_PER_POLICY: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Reasons, messages and readings.
    Routine,
    /// A count or a condition has changed.
    Important,
    /// Something waits for the write, as a deploy tool does after an edit.
    Immediate,
}

#[derive(Default)]
pub struct StatusBudget {
    spent: Mutex<Spent>,
    /// Writes of one priority queue up on these locks. Tokio's mutex serves them in order.
    routine: tokio::sync::Mutex<()>,
    important: tokio::sync::Mutex<()>,
}

/// How many writes ahead of the rate the operator is, and as of when.
#[derive(Default)]
struct Spent(Option<(f64, Instant)>);

impl StatusBudget {
    /// Waits until a write of this priority fits in the budget, and counts it.
    pub async fn spend(&self, priority: Priority, policies: usize) {
        let _next = match priority {
            Priority::Routine => Some(self.routine.lock().await),
            Priority::Important => Some(self.important.lock().await),
            Priority::Immediate => None,
        };
        let try_now =
            || self.spent.lock().unwrap_or_else(PoisonError::into_inner).spend(priority, policies, Instant::now());
        while let Err(wait) = try_now() {
            // Routine writes go a few at a time, which takes less CPU than a wake for each.
            tokio::time::sleep(if priority == Priority::Routine { wait.max(ROUTINE_PAUSE) } else { wait }).await;
        }
    }
}

impl Spent {
    /// On a refusal, returns how long to wait before trying again.
    fn spend(&mut self, priority: Priority, policies: usize, now: Instant) -> Result<(), Duration> {
        let spent = self.0.map_or(0.0, |(spent, at)| (spent - (now - at).as_secs_f64() * WRITES_PER_SECOND).max(0.0));
        let reserve = if priority == Priority::Important { IMPORTANT_BURST_PER_POLICY * policies as f64 } else { 0.0 };
        let excess = spent + 1.0 - (ROUTINE_BURST + reserve);
        match priority {
            _ if excess <= 0.0 => self.0 = Some((spent + 1.0, now)),
            // These never use the reserve, or a restart's first writes would hold up the counts after them.
            Priority::Immediate => self.0 = Some((spent.max(ROUTINE_BURST), now)),
            _ => return Err(Duration::from_secs_f64(excess / WRITES_PER_SECOND) + Duration::from_millis(1)),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routine_writes_keep_to_the_rate_and_leave_room_for_counts() {
        let (mut spent, start) = (Spent::default(), Instant::now());
        let mut writes = |priority, second| {
            (0..1000).filter(|_| spent.spend(priority, 100, start + Duration::from_secs(second)).is_ok()).count()
        };
        assert_eq!([writes(Priority::Routine, 0), writes(Priority::Routine, 1)], [20, 4]);
        assert_eq!([writes(Priority::Immediate, 1), writes(Priority::Important, 1)], [1000, 200]);
        assert_eq!([writes(Priority::Routine, 2), writes(Priority::Important, 2)], [0, 4]);
    }
}
