//! `forewarm status`: one line for each policy, from a single list call.

use anyhow::Result;
use forewarm_api::{ConditionStatus, ConditionType, Policy, Status, WindowStatus};
use forewarm_operator::{Raw, decode};
use jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;

use super::cluster::{ClusterFlags, TIMEOUT, run_with_timeout};
use super::explain::problems::{self, Problem};
use super::layout::{self, Format, between, format_duration};
use super::policies;
use super::terminal::note;

/// Someone asked for these states, so they come after the real problems.
const INTENDED: [&str; 4] = ["Observing", "OtherAutoscaler", "Pinned", "WindowCeiling"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Show the policies of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    /// Show only the policies with these labels, such as team=ads
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,

    /// Print the list in a machine-readable format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

/// This is also the format of `-o json`.
#[derive(Serialize)]
struct Fleet {
    time: Timestamp,
    policies: Vec<Line>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    namespace: String,
    name: String,
    current_replicas: Option<i32>,
    desired_replicas: Option<i32>,
    reason: String,
    within_max_age: Option<ConditionStatus>,
    /// The queues that have `maxAge`, worst first.
    queues: Vec<Wait>,
    open_windows: Vec<WindowStatus>,
    next_window: Option<WindowStatus>,
    problems: Vec<Problem>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Wait {
    name: String,
    wait_seconds: Option<f64>,
    max_age_seconds: f64,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (objects, namespace) = run_with_timeout(TIMEOUT, async {
        let client = arguments.cluster.connect().await?;
        let namespace = Some(client.default_namespace().to_owned()).filter(|_| !arguments.all_namespaces);
        Ok((policies::list(&client, namespace.as_deref(), arguments.selector.as_deref()).await?, namespace))
    })?;
    if objects.is_empty() {
        let place = namespace.map(|namespace| format!(" in namespace {namespace}; -A shows every namespace"));
        note(&format!("no policies were found{}", place.unwrap_or_default()));
    }
    let fleet = Fleet::new(objects, Timestamp::now());
    layout::print(arguments.output, &fleet, |fleet| fleet.table(arguments.all_namespaces))
}

impl Fleet {
    fn new(objects: Vec<Raw>, time: Timestamp) -> Self {
        let mut policies: Vec<Line> = objects.into_iter().map(|object| Line::new(object, time)).collect();
        policies.sort_by_cached_key(|line| (line.rank(), line.namespace.clone(), line.name.clone()));
        Self { time, policies }
    }

    fn table(&self, has_namespaces: bool) -> String {
        let head = ["NAMESPACE", "NAME", "REPLICAS", "REASON", "WAIT/MAXAGE", "WINDOW", "PROBLEMS"].map(str::to_owned);
        let head = Some(head).filter(|_| !self.policies.is_empty());
        let rows = head.into_iter().chain(self.policies.iter().map(|line| line.cells(self.time)));
        layout::table(rows.map(|row| row[usize::from(!has_namespaces)..].to_vec()))
    }
}

impl Line {
    fn new(object: Raw, now: Timestamp) -> Self {
        let status = Status::from_stored(decode(object.status.as_deref()));
        let stored = Policy::from_stored(&decode(object.spec.as_deref()), object.annotations());
        let checked = stored.as_ref().and_then(|policy| policy.problems.as_ref().map_or(Ok(policy), Err));
        let mut problems = problems::find(&status, checked, (object.metadata.generation, None), now);
        problems.extend(problems::misspelled_pins(object.annotations()));
        let waits = stored.iter().flat_map(|policy| &policy.spec.queues).filter_map(|queue| {
            let signal = status.signals.iter().rfind(|signal| signal.name == queue.name);
            let (wait_seconds, max_age) = (signal.and_then(|signal| signal.wait_seconds), queue.max_age?);
            Some(Wait { name: queue.name.clone(), wait_seconds, max_age_seconds: max_age.0.as_secs_f64() })
        });
        let mut queues: Vec<Wait> = waits.collect();
        queues.sort_by(|a, b| b.share_of_max_age().total_cmp(&a.share_of_max_age()));
        Self {
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
            within_max_age: status.condition(ConditionType::WithinMaxAge).map(|condition| condition.status),
            current_replicas: status.current_replicas,
            desired_replicas: status.desired_replicas,
            reason: status.reason,
            open_windows: status.open_windows,
            next_window: status.next_window,
            queues,
            problems,
        }
    }

    fn rank(&self) -> u8 {
        match self.within_max_age {
            Some(ConditionStatus::False) => 0,
            _ if self.problems.iter().any(|problem| !INTENDED.contains(&problem.reason.as_str())) => 1,
            Some(ConditionStatus::Unknown) => 2,
            _ if !self.problems.is_empty() => 3,
            _ => 4,
        }
    }

    fn cells(&self, now: Timestamp) -> [String; 7] {
        let replicas = match (self.current_replicas, self.desired_replicas) {
            (Some(current), Some(desired)) if current != desired => format!("{current}, wants {desired}"),
            (current, _) => current.map(|current| current.to_string()).unwrap_or_default(),
        };
        let wait = self.queues.first().map(|worst| {
            let name = if self.queues.len() > 1 { format!(" ({})", worst.name) } else { String::new() };
            format!("{}/{}{name}", worst.wait_seconds.map_or("?".to_owned(), seconds), seconds(worst.max_age_seconds))
        });
        let window = match (self.open_windows.iter().find(|open| open.opens_at <= now), &self.next_window) {
            (Some(open), _) => format!("{} open for {}", open.name, between(now, open.closes_at)),
            (_, Some(next)) => format!("{} in {}", next.name, between(now, next.opens_at)),
            _ => String::new(),
        };
        let mut problems: Vec<&str> = Vec::new();
        for problem in &self.problems {
            problems.extend((problem.condition == Some(ConditionType::WithinMaxAge)).then_some("Late"));
            if !problems.contains(&problem.reason.as_str()) {
                problems.push(&problem.reason);
            }
        }
        let Self { namespace, name, reason, .. } = self;
        [
            namespace.clone(),
            name.clone(),
            replicas,
            reason.clone(),
            wait.unwrap_or_default(),
            window,
            problems.join(", "),
        ]
        .map(|cell| if cell.is_empty() { "-".to_owned() } else { cell })
    }
}

impl Wait {
    /// An unknown wait ranks below a late queue, and with the fullest that a queue on time can be.
    fn share_of_max_age(&self) -> f64 {
        self.wait_seconds.map_or(1.0, |wait| wait / self.max_age_seconds)
    }
}

fn seconds(seconds: f64) -> String {
    if seconds < 100.0 { format!("{}s", (seconds * 100.0).round() / 100.0) } else { format_duration(seconds as i64) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn policy(name: &str, edit: impl FnOnce(&mut Value)) -> Raw {
        let mut object: Value = serde_saphyr::from_str(include_str!("explain/night.yaml")).unwrap();
        object["metadata"]["name"] = name.into();
        object["status"]["signals"][1]["waitSeconds"] = 0.5.into();
        object["status"]["conditions"][2] =
            json!({"type": "WithinMaxAge", "status": "True", "reason": "OnTime", "message": ""});
        edit(&mut object);
        serde_json::from_str(&object.to_string()).unwrap()
    }

    #[test]
    fn late_policies_come_first_and_no_text_can_forge_a_line() {
        let late = policy("late", |policy| {
            policy["status"]["signals"][1]["waitSeconds"] = 130.into();
            policy["status"]["conditions"][2]["status"] = "False".into();
            policy["status"]["conditions"][2]["reason"] = "MaxReplicas".into();
        });
        let new = policy("new", |policy| policy["status"] = Value::Null);
        let wild = policy("fine", |policy| policy["status"]["reason"] = "\u{1b}[2J\nx".into());
        let table = Fleet::new(vec![wild, new, late], "2026-06-10T14:40:00Z".parse().unwrap()).table(false);
        let expected = [
            "NAME   REPLICAS   REASON   WAIT/MAXAGE   WINDOW                PROBLEMS",
            "late   23         MaxAge   2m10s/10s     budget-reset in 20m   Late, MaxReplicas",
            "new    -          -        ?/10s         -                     StatusOutOfDate",
            "fine   23         \u{fffd}[2J x   0.5s/10s      budget-reset in 20m   -",
        ];
        assert_eq!(table.lines().collect::<Vec<_>>(), expected);
    }
}
