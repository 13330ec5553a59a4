//! Prometheus metrics. Each scrape is made afresh from the policies that exist, so a deleted policy leaves no series.

mod encode;
mod families;
mod forecast;
mod values;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use forewarm_api::{Policy, Status};
use forewarm_decide::Decision;
use forewarm_sources::SourceError;
use prometheus::{HistogramOpts, HistogramVec, Registry, TextEncoder};

use self::encode::{Family, policy_labels};
use self::values::PolicyValues;
pub use self::values::ProcessValues;
use crate::kube_api::Key;

const POLL_BUCKETS: [f64; 9] = [0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
/// A scrape of 1,000 policies has 6 MB, so it is written and sent in pieces.
const POLICIES_PER_PIECE: usize = 50;

pub struct Metrics {
    policies: Mutex<BTreeMap<Key, Weak<Entry>>>,
    poll_seconds: HistogramVec,
    registry: Registry,
}

/// A policy has series for as long as a clone of this exists.
#[derive(Clone)]
pub struct PolicyMetrics(Arc<Entry>);

struct Entry {
    key: Key,
    labels: Box<str>,
    values: Mutex<PolicyValues>,
    metrics: Arc<Metrics>,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let options = HistogramOpts::new("forewarm_source_poll_duration_seconds", "How long a poll of a source took.");
        let poll_seconds = HistogramVec::new(options.buckets(POLL_BUCKETS.into()), &["source"])?;
        let registry = Registry::new();
        registry.register(Box::new(poll_seconds.clone()))?;
        Ok(Self { policies: Mutex::default(), poll_seconds, registry })
    }

    pub fn for_policy(self: &Arc<Self>, key: Key) -> PolicyMetrics {
        let labels = policy_labels(&key);
        let entry = Arc::new(Entry { key: key.clone(), labels, values: Mutex::default(), metrics: self.clone() });
        lock(&self.policies).insert(key, Arc::downgrade(&entry));
        PolicyMetrics(entry)
    }

    /// How many policies this replica is reconciling.
    pub fn policy_count(&self) -> usize {
        lock(&self.policies).len()
    }

    /// The text of a scrape, in pieces that are encoded as they are read.
    pub fn render(&self, process: ProcessValues) -> impl Iterator<Item = prometheus::Result<String>> + use<> {
        // A leader that is cut off must not show its old values beside those of its successor.
        let policies: Arc<[_]> = lock(&self.policies).values().filter(|_| process.is_leading).cloned().collect();
        let of_process = families::PROCESS.iter().map(move |family| {
            let mut text = family.header();
            family.write(&process, "", &mut text);
            text
        });
        let of_policies = families::POLICY.iter().copied().flatten();
        let polls = TextEncoder::new().encode_to_string(&self.registry.gather());
        let of_policies = of_policies.flat_map(move |family| render_family(family, policies.clone()));
        of_process.chain(of_policies).map(Ok).chain([polls])
    }
}

/// A family with no series has no header either.
fn render_family(family: &'static Family<PolicyValues>, policies: Arc<[Weak<Entry>]>) -> impl Iterator<Item = String> {
    let mut last_length = 0;
    let pieces = (0..policies.len()).step_by(POLICIES_PER_PIECE).map(move |start| {
        let mut text = String::with_capacity(last_length + last_length / 8);
        for entry in policies[start..].iter().take(POLICIES_PER_PIECE).filter_map(Weak::upgrade) {
            family.write(&lock(&entry.values), &entry.labels, &mut text);
        }
        last_length = text.len();
        text
    });
    let with_header = |(index, text): (usize, String)| if index == 0 { family.header() + &text } else { text };
    pieces.filter(|text| !text.is_empty()).enumerate().map(with_header)
}

impl PolicyMetrics {
    pub fn decided(&self, policy: &Arc<Policy>, decision: &Decision, replicas: i32) {
        let mut values = lock(&self.0.values);
        values.tally.add(decision, replicas);
        values.policy = Some(policy.clone());
        *values.decisions.entry(decision.reason).or_default() += 1;
        values.source_errors.retain(|(name, _), _| decision.signals.iter().any(|signal| signal.name == *name));
    }

    pub fn reported(&self, status: Arc<Status>) {
        lock(&self.0.values).status = status;
    }

    /// How many policies this replica is reconciling, this one included.
    pub fn policy_count(&self) -> usize {
        self.0.metrics.policy_count()
    }

    pub fn scaled(&self, is_out: bool) {
        let mut values = lock(&self.0.values);
        *(if is_out { &mut values.scaled_out } else { &mut values.scaled_in }) += 1;
    }

    pub fn polled(&self, source: &str, signal: &str, took: Duration, error: Option<&SourceError>) {
        self.0.metrics.poll_seconds.with_label_values(&[source]).observe(took.as_secs_f64());
        if let Some(error) = error {
            *lock(&self.0.values).source_errors.entry((signal.to_owned(), error.cause)).or_default() += 1;
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut policies = lock(&self.metrics.policies);
        // A new policy of the same name may have replaced this entry already.
        if policies.get(&self.key).is_some_and(|entry| entry.strong_count() == 0) {
            policies.remove(&self.key);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_that_spans_several_pieces_has_one_header_and_every_series() {
        let metrics = Arc::new(Metrics::new().unwrap());
        let key = |index| Key::new("a\"b\\\n", format!("{index:03}"));
        let policies: Vec<_> = (0..350).map(|index| metrics.for_policy(key(index))).collect();
        // The first piece has no series of this family.
        for policy in &policies[150..] {
            policy.reported(Arc::new(Status { current_replicas: Some(7), ..Status::default() }));
        }
        let process =
            ProcessValues { is_leading: true, panics: 0, dropped_log_lines: 0, dropped_observations: None, tasks: 0 };
        let text: String = metrics.render(process).map(Result::unwrap).collect();
        let lines: Vec<_> = text.lines().filter(|line| line.contains("forewarm_current_replicas")).collect();
        assert_eq!(lines[1], "# TYPE forewarm_current_replicas gauge");
        assert_eq!(lines[2], r#"forewarm_current_replicas{policy="150",policy_namespace="a\"b\\\n"} 7"#);
        assert_eq!(lines.len(), 2 + 200);
    }
}
