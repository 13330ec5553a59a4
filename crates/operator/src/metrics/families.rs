//! Every metric's name and meaning, and where its value comes from.

use forewarm_api::{ConditionStatus, SignalStatus, Spec, Window};
use forewarm_decide::Spell;
use jiff::Timestamp;

use super::encode::{Family, Series};
use super::values::{PolicyValues, ProcessValues};

pub const PROCESS: &[Family<ProcessValues>] = &[
    Family::gauge("forewarm_build_info", "Always 1, while the operator runs.", |_, series| {
        series.add(&[("version", env!("CARGO_PKG_VERSION"))], Some(1));
    }),
    Family::gauge("forewarm_leader", "1 on the replica that may write, and 0 on a standby.", |process, series| {
        series.add(&[], Some(process.is_leading));
    }),
    Family::counter(
        "forewarm_panics_total",
        "Bugs that interrupted a task, which then started again.",
        |process, series| {
            series.add_count(&[], process.panics);
        },
    ),
    Family::counter(
        "forewarm_dropped_lines_total",
        "Lines that were dropped because their reader or disk did not keep up.",
        |process, series| {
            series.add_count(&[("output", "log")], process.dropped_log_lines);
            series.add(&[("output", "recording")], process.dropped_observations.map(|lines| lines as f64));
        },
    ),
    Family::gauge("forewarm_tasks", "Tasks that are alive: a few for each policy.", |process, series| {
        series.add(&[], Some(process.tasks as f64));
    }),
];

/// These also get the labels `policy` and `policy_namespace`.
pub const POLICY: &[&[Family<PolicyValues>]] = &[DECISION, TIME, WINDOWS, PODS, SIGNALS, super::forecast::FORECAST];

const DECISION: &[Family<PolicyValues>] = &[
    Family::gauge("forewarm_current_replicas", "The target's spec.replicas.", |policy, series| {
        series.add(&[], policy.status.current_replicas);
    }),
    Family::gauge("forewarm_desired_replicas", "The count that the policy wants.", |policy, series| {
        series.add(&[], policy.status.desired_replicas);
    }),
    Family::gauge("forewarm_min_replicas", "The floor in force.", |policy, series| {
        series.add(&[], policy.status.bounds.map(|bounds| bounds.min_replicas));
    }),
    Family::gauge("forewarm_max_replicas", "The ceiling in force.", |policy, series| {
        series.add(&[], policy.status.bounds.map(|bounds| bounds.max_replicas));
    }),
    Family::gauge("forewarm_condition", "1 when the condition is True, 0 when False.", |policy, series| {
        for condition in policy.status.conditions.iter().filter(|it| it.status != ConditionStatus::Unknown) {
            let (kind, reason) = (format!("{:?}", condition.kind), condition.reason.to_string());
            series.add(&[("condition", &kind), ("reason", &reason)], Some(condition.status == ConditionStatus::True));
        }
    }),
    Family::counter("forewarm_decisions_total", "Decisions, by what settled them.", |policy, series| {
        for (reason, count) in &policy.decisions {
            series.add_count(&[("reason", &reason.to_string())], *count);
        }
    }),
    Family::counter("forewarm_scales_total", "Changes made to the target's replicas.", |policy, series| {
        series.add_count(&[("direction", "out")], policy.scaled_out);
        series.add_count(&[("direction", "in")], policy.scaled_in);
    }),
];

/// `forewarm report` reads these.
const TIME: &[Family<PolicyValues>] = &[
    Family::counter("forewarm_pod_seconds_total", "The target's replicas, added up over time.", |policy, series| {
        series.add(&[], Some(policy.tally.pod_seconds));
    }),
    Family::counter("forewarm_policy_seconds_total", "Time, by whether all queues kept maxAge.", |policy, series| {
        let seconds = Some(policy.tally.policy).filter(|_| !policy.tally.queues.is_empty());
        series.add(&[("state", "within")], seconds.map(|seconds| seconds.within));
        series.add(&[("state", "late")], seconds.map(|seconds| seconds.late));
        series.add(&[("state", "unknown")], seconds.map(|seconds| seconds.unknown));
    }),
    Family::counter("forewarm_queue_late_seconds_total", "Time with a wait over maxAge.", |policy, series| {
        for (wait, seconds) in &policy.tally.queues {
            series.add(&[("signal", &wait.queue)], Some(seconds.late));
        }
    }),
    Family::counter("forewarm_queue_unknown_seconds_total", "Time with an unknown wait.", |policy, series| {
        for (wait, seconds) in &policy.tally.queues {
            series.add(&[("signal", &wait.queue)], Some(seconds.unknown));
        }
    }),
    Family::gauge("forewarm_late_spell_start_timestamp_seconds", "When the queue became late.", |policy, series| {
        for_each_spell(policy, series, |spell| spell.since.as_duration().as_secs_f64());
    }),
    Family::gauge("forewarm_late_spell_end_timestamp_seconds", "When the queue was last late.", |policy, series| {
        for_each_spell(policy, series, |spell| spell.until.as_duration().as_secs_f64());
    }),
    Family::gauge("forewarm_late_spell_worst_wait_seconds", "The longest wait in the spell.", |policy, series| {
        for_each_spell(policy, series, |spell| spell.worst_wait_seconds);
    }),
];

const WINDOWS: &[Family<PolicyValues>] = &[
    Family::gauge("forewarm_window_min_replicas", "The window's minReplicas.", |policy, series| {
        for_each_window(policy, series, |min_replicas, _| min_replicas);
    }),
    Family::gauge("forewarm_window_open", "1 while the window is open or in its lead.", |policy, series| {
        for_each_window(policy, series, |_, opens_at| Some(opens_at.is_some().into()));
    }),
    Family::gauge("forewarm_window_in_lead", "1 during the window's lead.", |policy, series| {
        for_each_window(policy, series, |_, opens_at| Some((opens_at > Some(Timestamp::now())).into()));
    }),
    Family::gauge("forewarm_next_window_timestamp_seconds", "When the next window opens.", |policy, series| {
        let next = policy.status.next_window.as_ref().filter(|_| has_decided(policy));
        series.add(&[], next.map(|next| next.opens_at.as_second() as f64));
    }),
    Family::gauge("forewarm_slowest_start_seconds", "From asking for a pod to its being warm.", |policy, series| {
        series.add(&[], policy.status.lead.as_ref().and_then(|lead| lead.slowest_start_seconds));
    }),
    Family::gauge("forewarm_protected_pods", "Pods marked against node scale-down.", |policy, series| {
        series.add(&[], policy.status.protected_pods);
    }),
];

const PODS: &[Family<PolicyValues>] = &[
    Family::gauge("forewarm_target_pods", "Pods, by whether they can take load.", |policy, series| {
        let pods = policy.status.pods;
        series.add(&[("state", "serving")], pods.map(|pods| pods.serving));
        series.add(&[("state", "warming")], pods.map(|pods| pods.warming));
        series.add(&[("state", "unready")], pods.map(|pods| pods.unready));
        series.add(&[("state", "not_running")], pods.map(|pods| pods.not_running));
    }),
    Family::gauge("forewarm_pods", "Running pods, by how warm they are.", |policy, series| {
        let warmup = policy.status.warmup;
        series.add(&[("state", "warm")], warmup.map(|warmup| warmup.warm_pods));
        series.add(&[("state", "warming")], warmup.map(|warmup| warmup.warming_pods));
        series.add(&[("state", "timed_out")], warmup.map(|warmup| warmup.timed_out_pods));
    }),
    Family::gauge("forewarm_gates", "Gates, by how they tell warm.", |policy, series| {
        let warmup = policy.status.warmup;
        series.add(&[("judged_by", "compiler_counters")], warmup.map(|warmup| warmup.judged_by_compiler_counters));
        series.add(&[("judged_by", "ack_times")], warmup.map(|warmup| warmup.judged_by_ack_times));
    }),
    Family::gauge("forewarm_ungated_pods", "Pods with no gate.", |policy, series| {
        series.add(&[], policy.status.warmup.map(|warmup| warmup.ungated_pods));
    }),
    Family::gauge("forewarm_unreadable_gates", "Gates that do not answer.", |policy, series| {
        series.add(&[], policy.status.warmup.map(|warmup| warmup.unreadable_gates));
    }),
    Family::gauge("forewarm_rollout_warnings", "Rollout settings that work against the gate.", |policy, series| {
        series.add(&[], policy.status.warmup.map(|_| policy.status.rollout_warnings.len() as f64));
    }),
];

const SIGNALS: &[Family<PolicyValues>] = &[
    Family::gauge("forewarm_signal_known", "1 when the signal has a recent reading.", |policy, series| {
        for_each_signal(policy, series, |signal| Some(signal.replicas.is_some().into()));
    }),
    Family::gauge("forewarm_signal_replicas", "The count that the signal asks for.", |policy, series| {
        for_each_signal(policy, series, |signal| signal.replicas.map(f64::from));
    }),
    Family::gauge(
        "forewarm_signal_value",
        "CPU or memory in its target's unit, or a queue's backlog.",
        |policy, series| {
            for_each_signal(policy, series, |signal| signal.value);
        },
    ),
    Family::gauge("forewarm_signal_sample_timestamp_seconds", "When the signal's value was true.", |policy, series| {
        for_each_signal(policy, series, |signal| signal.sampled_at.map(|at| at.as_second() as f64));
    }),
    Family::gauge(
        "forewarm_queue_oldest_age_seconds",
        "The age of the oldest unacknowledged message.",
        |policy, series| {
            for_each_signal(policy, series, |signal| signal.oldest_age_seconds);
        },
    ),
    Family::gauge("forewarm_queue_max_age_seconds", "The queue's maxAge.", |policy, series| {
        for queue in decided_spec(policy).iter().flat_map(|spec| &spec.queues) {
            series.add(&[("signal", &queue.name)], queue.max_age.map(|max_age| max_age.0.as_secs_f64()));
        }
    }),
    Family::gauge("forewarm_queue_in_per_second", "Messages arriving.", |policy, series| {
        for_each_signal(policy, series, |signal| signal.in_per_second);
    }),
    Family::gauge("forewarm_queue_out_per_second", "Messages acknowledged.", |policy, series| {
        for_each_signal(policy, series, |signal| signal.out_per_second);
    }),
    Family::gauge(
        "forewarm_queue_rate_per_replica",
        "The messages a second that one warm pod can handle.",
        |policy, series| {
            for_each_signal(policy, series, |signal| {
                signal.learned.as_ref().and_then(|learned| learned.measured_at.and(Some(learned.rate_per_replica)))
            });
        },
    ),
    Family::counter("forewarm_source_errors_total", "Failed polls.", |policy, series| {
        for ((signal, cause), count) in &policy.source_errors {
            series.add_count(&[("cause", &format!("{cause:?}")), ("signal", signal)], *count);
        }
    }),
];

/// A policy that cannot decide has no bounds in its status. Its windows and queues may then be out of date.
fn has_decided(policy: &PolicyValues) -> bool {
    policy.status.bounds.is_some()
}

fn decided_spec(policy: &PolicyValues) -> Option<&Spec> {
    policy.policy.as_ref().filter(|_| has_decided(policy)).map(|policy| &policy.spec)
}

pub fn for_each_signal(policy: &PolicyValues, series: &mut Series, value: fn(&SignalStatus) -> Option<f64>) {
    policy.status.signals.iter().for_each(|signal| series.add(&[("signal", &signal.name)], value(signal)));
}

/// A spell outlasts its last late moment by a minute or more, so a scrape sees even the shortest one whole.
fn for_each_spell(policy: &PolicyValues, series: &mut Series, value: fn(&Spell) -> f64) {
    let queues = policy.tally.queues.iter().filter(|_| has_decided(policy));
    for (queue, spell) in queues.filter_map(|(wait, _)| Some((&wait.queue, wait.spell.as_ref()?))) {
        series.add(&[("cause", &spell.cause.to_string()), ("signal", queue)], Some(value(spell)));
    }
}

/// `value` gets the window's `minReplicas`, and its opening time while it is open or in its lead.
fn for_each_window(
    policy: &PolicyValues,
    series: &mut Series,
    value: fn(Option<i32>, Option<Timestamp>) -> Option<i32>,
) {
    for Window { name, min_replicas, .. } in decided_spec(policy).iter().flat_map(|spec| &spec.windows) {
        let open = policy.status.open_windows.iter().find(|open| open.name == *name);
        series.add(&[("window", name)], value(*min_replicas, open.map(|open| open.opens_at)));
    }
}
