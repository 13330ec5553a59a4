//! The values that a scrape is made from.

use std::collections::BTreeMap;
use std::sync::Arc;

use forewarm_api::{Policy, Status};
use forewarm_decide::{Reason, Tally};
use forewarm_sources::Cause;

#[derive(Clone, Copy)]
pub struct ProcessValues {
    pub is_leading: bool,
    pub panics: u64,
    pub dropped_log_lines: u64,
    /// This is `None` without `--record`.
    pub dropped_observations: Option<u64>,
    pub tasks: usize,
}

#[derive(Default)]
pub struct PolicyValues {
    pub status: Arc<Status>,
    /// The policy as of the last decision.
    pub policy: Option<Arc<Policy>>,
    pub decisions: BTreeMap<Reason, u64>,
    pub tally: Tally,
    pub scaled_out: u64,
    pub scaled_in: u64,
    /// The failed polls, by signal and cause.
    pub source_errors: BTreeMap<(String, Cause), u64>,
}
