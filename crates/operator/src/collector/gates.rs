//! Reads the gates of a target's pods, round after round.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use forewarm_decide::PodGate;
use forewarm_sources::gate;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::sync::{Notify, watch};

use crate::latest::Latest;
use crate::metrics::PolicyMetrics;
use crate::pods::Pods;

const BETWEEN_ROUNDS: Duration = Duration::from_secs(3);
const MAX_CONCURRENT_READS: usize = 64;

/// The latest read of each gate, by pod name.
pub type Gates = BTreeMap<String, GateRead>;

pub struct GateRead {
    pub gate: PodGate,
    address: IpAddr,
    tried: Instant,
}

pub async fn poll_gates(
    mut pods: watch::Receiver<Pods>,
    seen: Latest<Gates>,
    wake: Arc<Notify>,
    metrics: PolicyMetrics,
) {
    loop {
        let addresses: BTreeMap<String, IpAddr> =
            pods.borrow_and_update().addresses().map(|(name, address)| (name.clone(), address)).collect();
        seen.lock().retain(|name, read| addresses.get(name) == Some(&read.address));
        if addresses.is_empty() {
            if pods.wait_for(|pods| pods.addresses().next().is_some()).await.is_err() {
                return;
            }
            continue;
        }
        let due = due(addresses, &seen.lock());
        let read = |(name, address)| async move { (name, address, Instant::now(), gate::read(address).await) };
        let (mut answers, mut has_changed) =
            (stream::iter(due).map(read).buffer_unordered(MAX_CONCURRENT_READS), false);
        while let Some((name, address, tried, answer)) = answers.next().await {
            metrics.polled("gate", "", tried.elapsed(), None);
            let mut gates = seen.lock();
            let before = gates.remove(&name).map(|read| read.gate).unwrap_or_default();
            let gate = answer.unwrap_or_else(|error| failed(&before, error));
            has_changed |= differs_beyond_rates(&before, &gate);
            gates.insert(name, GateRead { gate, address, tried });
        }
        // Rates change at every read, and can wait for the next decision.
        if has_changed {
            wake.notify_one();
        }
        tokio::time::sleep(BETWEEN_ROUNDS).await;
    }
}

/// Failing gates come last and take turns, so that however many there are, they add one timeout to a round.
fn due(addresses: BTreeMap<String, IpAddr>, gates: &Gates) -> Vec<(String, IpAddr)> {
    let last_failure = |name: &String| gates.get(name).filter(|read| read.gate.error.is_some()).map(|read| read.tried);
    let mut due: Vec<_> = addresses.into_iter().collect();
    due.sort_by_key(|(name, _)| (last_failure(name), !gates.contains_key(name)));
    due.truncate(due.partition_point(|(name, _)| last_failure(name).is_none()) + MAX_CONCURRENT_READS);
    due
}

fn failed(before: &PodGate, error: String) -> PodGate {
    PodGate { error: Some(error), failing_since: before.failing_since.or(Some(Timestamp::now())), ..before.clone() }
}

fn differs_beyond_rates(a: &PodGate, b: &PodGate) -> bool {
    (a.state, a.timed_out, a.judged_by, &a.problems, &a.error)
        != (b.state, b.timed_out, b.judged_by, &b.problems, &b.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_reads_every_answering_gate_first_and_the_failing_ones_in_turn() {
        let (address, start) = (IpAddr::from([127, 0, 0, 1]), Instant::now());
        let read = |index: u64| {
            let gate = PodGate { error: (index < 500).then(String::new), ..PodGate::default() };
            (index.to_string(), GateRead { gate, address, tried: start + Duration::from_secs(999 - index) })
        };
        let gates: Gates = (0..600).map(read).collect();
        let due = due((0..601).map(|index| (index.to_string(), address)).collect(), &gates);
        assert_eq!(due.len(), 101 + MAX_CONCURRENT_READS);
        assert_eq!([0, 100, 101].map(|place| due[place].0.as_str()), ["500", "600", "499"]);
    }
}
