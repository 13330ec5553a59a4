//! Checks what the operator reads: the metrics API, the gates and the queues.
//!
//! Only the operator has its own credentials and its own place in the network. So the gates and the queues are judged by
//! what it reports in each policy's status, which covers every kind of source.

use std::collections::{BTreeMap, BTreeSet};

use forewarm_api::ConditionReason::{AutoscalersUnknown, InternalError, ScaleFailed, TargetUnreadable};
use forewarm_api::{ConditionStatus, ConditionType, Policy, Status};
use forewarm_gate_core::layout::METER_PORT;
use forewarm_operator::{Raw, decode};
use jiff::Timestamp;
use kube::{Client, ResourceExt};

use super::finding::{Finding, Outcome, code, some_of, unknown};
use super::installation::Installation;
use crate::cli::cluster::cause;
use crate::cli::explain::problems;
use crate::cli::policies;

pub struct Policies(Vec<Reported>);

struct Reported {
    namespace: String,
    /// As `namespace/name`.
    name: String,
    policy: Policy,
    status: Status,
    is_out_of_date: bool,
}

/// The queues of one kind of source.
#[derive(Default)]
struct Queues<'a> {
    read: usize,
    /// The policy of each queue that cannot be read, and the cause.
    failing: Vec<(String, &'a str)>,
}

pub async fn check_metrics_api(client: &Client, policies: Option<&Policies>) -> Finding {
    const CHECK: &str = "Metrics API";
    let error = match client.list_api_group_resources("metrics.k8s.io/v1beta1").await {
        Ok(_) => return Outcome::Ok.of(CHECK, "The cluster serves metrics.k8s.io."),
        Err(error) if matches!(code(&error), Some(404 | 500..)) => error,
        Err(error) => return unknown(CHECK, "ask for metrics.k8s.io", &error),
    };
    let state =
        format!("The cluster does not serve metrics.k8s.io ({}), so CPU and memory cannot be read.", cause(&error));
    let is_unused = |all: &Policies| !all.0.is_empty() && all.0.iter().all(|it| !it.policy.spec.needs_pod_metrics());
    if policies.is_some_and(is_unused) {
        return Outcome::Note
            .of(CHECK, format!("{state} No policy uses them. Install metrics-server before one does."));
    }
    let cure = "Install metrics-server, or read `kubectl describe apiservice v1beta1.metrics.k8s.io`.";
    Outcome::Problem.of(CHECK, format!("{state} {cure}"))
}

impl Policies {
    /// Reads the policies that the installations serve, or all of them if none was found.
    pub async fn read(client: &Client, installations: &[Installation]) -> Result<Self, Finding> {
        let mut scopes: BTreeSet<Option<&str>> = installations.iter().flat_map(Installation::scopes).collect();
        if scopes.is_empty() || scopes.contains(&None) {
            scopes = BTreeSet::from([None]);
        }
        let mut objects = Vec::new();
        for scope in scopes {
            let listed = policies::list(client, scope, None).await;
            objects.extend(listed.map_err(|error| Outcome::Unknown.of("Policies", format!("{error}.")))?);
        }
        Ok(Self::new(&objects, Timestamp::now()))
    }

    fn new(objects: &[Raw], now: Timestamp) -> Self {
        let reported = objects.iter().filter_map(|object| {
            let policy = Policy::from_stored(&decode(object.spec.as_deref()), object.annotations()).ok()?;
            let (status, namespace) = (Status::from_stored(decode(object.status.as_deref())), object.namespace()?);
            let is_out_of_date =
                problems::why_stale(&status, Some(&policy), (object.metadata.generation, None), now).is_some();
            Some(Reported {
                name: format!("{namespace}/{}", object.name_any()),
                namespace,
                policy,
                status,
                is_out_of_date,
            })
        });
        Self(reported.collect())
    }

    pub fn namespaces_that_protect_pods(&self) -> impl Iterator<Item = &str> {
        let protecting = self.0.iter().filter(|it| it.policy.spec.windows.iter().any(|window| window.protect_pods));
        protecting.map(|it| it.namespace.as_str())
    }

    pub fn namespaces_that_boost_pods(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|it| it.policy.spec.warmup.cpu_boost.is_some()).map(|it| it.namespace.as_str())
    }

    pub fn check(&self) -> Vec<Finding> {
        [self.check_reports(), self.check_gates()].into_iter().chain(self.check_sources()).collect()
    }

    fn current(&self) -> impl Iterator<Item = &Reported> {
        self.0.iter().filter(|it| !it.is_out_of_date)
    }

    fn check_reports(&self) -> Finding {
        const CHECK: &str = "Policies";
        let stale: Vec<_> = self.0.iter().filter(|it| it.is_out_of_date).map(|it| it.name.clone()).collect();
        if !stale.is_empty() {
            let cure = "If that lasts, check that an operator serves the namespace, and read its log";
            return Outcome::Problem.of(CHECK, format!("The status of {} is out of date. {cure}.", some_of(&stale)));
        }
        // These reasons point at the installation, and the others at the policy.
        let failing = self.0.iter().filter_map(|it| {
            let active = it.status.condition(ConditionType::ScalingActive)?;
            let is_failing =
                matches!(active.reason, TargetUnreadable | ScaleFailed | AutoscalersUnknown | InternalError);
            is_failing.then(|| (it.name.clone(), active.message.as_str()))
        });
        match (failure(failing), self.0.len()) {
            (Some(failure), _) => Outcome::Problem.of(CHECK, format!("The operator cannot scale {failure}")),
            (_, 0) => Outcome::Note.of(CHECK, "There are none yet."),
            (_, all) => Outcome::Ok.of(CHECK, format!("The operator reports on every policy, {all} in all.")),
        }
    }

    fn check_gates(&self) -> Finding {
        const CHECK: &str = "Gates";
        let counts = || self.current().filter_map(|it| Some((it, it.status.warmup?)));
        let unreadable: Vec<_> =
            counts().filter(|(_, gates)| gates.unreadable_gates > 0).map(|(it, _)| it.name.clone()).collect();
        if !unreadable.is_empty() {
            let message = format!(
                "The operator cannot read the gates of {}. Let it reach port {METER_PORT} of those pods, in any \
                 NetworkPolicy or service mesh. `forewarm explain` names the pods.",
                some_of(&unreadable)
            );
            return Outcome::Problem.of(CHECK, message);
        }
        match counts()
            .map(|(_, gates)| i64::from(gates.judged_by_ack_times) + i64::from(gates.judged_by_compiler_counters))
            .sum::<i64>()
        {
            0 => Outcome::Note.of(CHECK, "No gate has been read, so there is nothing to check yet."),
            read => Outcome::Ok.of(CHECK, format!("The operator reads every gate, {read} in all.")),
        }
    }

    /// One finding for each kind of source that is in use.
    fn check_sources(&self) -> Vec<Finding> {
        const CHECK: &str = "Sources";
        let mut kinds = BTreeMap::<&str, Queues>::new();
        for Reported { name, policy, status, .. } in self.current() {
            let available = status.condition(ConditionType::SignalsAvailable);
            for queue in &policy.spec.queues {
                let signal = status.signals.iter().rfind(|signal| signal.name == queue.name);
                let (Some(source), Some(signal), Some(available)) = (queue.source(), signal, available) else {
                    continue;
                };
                let Queues { read, failing } = kinds.entry(source.kind()).or_default();
                match signal.unknown_since {
                    None => *read += 1,
                    Some(_) if available.status == ConditionStatus::False => {
                        failing.push((name.clone(), &available.message));
                    }
                    Some(_) => {}
                }
            }
        }
        if kinds.is_empty() {
            let advice = "To try the operator's credentials, apply a policy with a queue and mode: Observe";
            return vec![Outcome::Note.of(CHECK, format!("No queue is being read. {advice}."))];
        }
        let finding = |(kind, Queues { read, failing }): (&str, Queues)| match failure(failing) {
            Some(failure) => Outcome::Problem.of(CHECK, format!("The operator cannot read {kind} for {failure}")),
            None if read == 0 => {
                Outcome::Unknown.of(CHECK, format!("The first poll of {kind} is under way. Try again."))
            }
            None => Outcome::Ok.of(CHECK, format!("The operator reads every {kind} queue, {read} in all.")),
        };
        kinds.into_iter().map(finding).collect()
    }
}

/// Names the policies that fail, and quotes the first one's message, which has the cure.
fn failure<'a>(failing: impl IntoIterator<Item = (String, &'a str)>) -> Option<String> {
    let (mut names, messages): (Vec<_>, Vec<_>) = failing.into_iter().unzip();
    names.dedup();
    let others = match messages.iter().any(|message| *message != messages[0]) {
        true => " The others have other causes, which `forewarm status -A` lists.",
        false => "",
    };
    Some(format!("{}. The status of {} says: {}{others}", some_of(&names), names.first()?, messages.first()?))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn gates_are_judged_by_what_the_operator_reports() {
        let outcome = |read: i32, unreadable: i32| {
            let mut object: Value = serde_saphyr::from_str(include_str!("../explain/night.yaml")).unwrap();
            object["status"]["warmup"] = json!({
                "warmPods": 3, "warmingPods": 0, "timedOutPods": 0, "ungatedPods": 0,
                "unreadableGates": unreadable, "judgedByCompilerCounters": read, "judgedByAckTimes": 0,
            });
            let objects = [serde_json::from_str(&object.to_string()).unwrap()];
            Policies::new(&objects, "2026-06-10T14:40:00Z".parse().unwrap()).check_gates().outcome
        };
        assert_eq!([outcome(3, 0), outcome(2, 1), outcome(0, 0)], [Outcome::Ok, Outcome::Problem, Outcome::Note]);
    }
}
