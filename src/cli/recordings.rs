//! Makes a recording's decisions again, for `explain` and `report`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use forewarm_api::{Policy, Problems};
use forewarm_decide::{Decision, State, decide};
use forewarm_operator::decode;
use kube::ResourceExt;

use super::cluster::{ClusterFlags, TIMEOUT, run_with_timeout};
use super::manifests::read_policies;
use super::observations::{for_all, is_same_policy};
use super::terminal::note;
use super::{input, policies};

const MAX_NAMES: usize = 10;

#[derive(clap::Args)]
pub struct RecordingFlags {
    /// Read this file from `run --record`, or - for stdin. Repeat it for rotated files, oldest first
    #[arg(long, value_name = "FILE")]
    recording: Vec<PathBuf>,

    /// A YAML or JSON file with the recorded policies [default: the cluster's]
    #[arg(short = 'f', long = "filename", value_name = "POLICY", requires = "recording")]
    policy_file: Option<PathBuf>,
}

pub struct Step<'a> {
    /// The policy's `namespace/name`, or its name alone if neither the recording nor the file has a namespace.
    pub name: &'a str,
    pub policy: &'a Policy,
    /// The target's count before the decision.
    pub replicas: i32,
    pub decision: Decision,
}

/// Each policy with its `[namespace/]name`.
type Policies = Vec<(String, Result<Policy, Problems>)>;

struct Replay {
    /// The policy as it was given, and with the pin that the last line had.
    given: Policy,
    pinned: Option<Policy>,
    state: State,
}

impl RecordingFlags {
    pub fn is_given(&self) -> bool {
        !self.recording.is_empty()
    }

    /// Calls `take` with each decision of the policies that have this name and the namespace of `-n`, where given.
    pub fn replay(
        &self,
        cluster: &ClusterFlags,
        name: Option<&str>,
        mut take: impl FnMut(Step) -> Result<()>,
    ) -> Result<()> {
        let from_stdin = self.recording.iter().chain(&self.policy_file).filter(|path| input::is_stdin(path));
        ensure!(from_stdin.count() <= 1, "only one file can come from stdin; name the others");
        let is_wanted = |full: &str| {
            let (own_namespace, own) = full.rsplit_once('/').map_or((None, full), |(a, b)| (Some(a), b));
            name.is_none_or(|name| name == own)
                && cluster.namespace.as_deref().zip(own_namespace).is_none_or(|(a, b)| a == b)
        };
        let mut policies = self.policies(cluster, name)?;
        policies.retain(|(full, _)| is_wanted(full));
        ensure!(!policies.is_empty(), "no policy matches; check the name, -n and -f");
        let only = Some(&policies[0].0).filter(|_| policies.len() == 1);

        let mut replays = BTreeMap::<String, Option<Replay>>::new();
        let mut unknown_queues = BTreeSet::new();
        for path in &self.recording {
            for_all(input::open(path)?, &input::name(path), |observation, place| {
                let recorded = observation.policy.as_ref().or(only);
                let recorded = recorded.with_context(|| format!("{place} names no policy; give the policy's name"))?;
                if !replays.contains_key(recorded) {
                    let replay = if is_wanted(recorded) { Replay::of(recorded, &policies)? } else { None };
                    replays.insert(recorded.clone(), replay);
                }
                let Some(Some(replay)) = replays.get_mut(recorded) else { return Ok(()) };
                replay.pinned = observation.pin.as_deref().map(|pin| {
                    let mut pinned = replay.pinned.take().unwrap_or_else(|| replay.given.clone());
                    pinned.set_pin(Some(pin).filter(|pin| !pin.is_empty()));
                    pinned
                });
                let policy = replay.pinned.as_ref().unwrap_or(&replay.given);
                for seen in &observation.queues {
                    let is_known = policy.spec.queues.iter().any(|queue| queue.name == seen.name);
                    if !is_known && unknown_queues.len() < MAX_NAMES && unknown_queues.insert(seen.name.clone()) {
                        note(&format!(
                            "{place}: the policy has no queue named {:?}, so its readings are not used",
                            seen.name
                        ));
                    }
                }
                let decision = decide(policy, &mut replay.state, observation);
                take(Step { name: recorded, policy, replicas: observation.replicas, decision })
            })?;
        }

        let some = |names: Vec<&str>| names[..names.len().min(MAX_NAMES)].join(", ");
        let all = some(replays.keys().map(String::as_str).collect());
        ensure!(!all.is_empty(), "the recording is empty");
        ensure!(replays.values().any(Option::is_some), "the recording has none of these policies; it has {all}");
        let left_out = replays.iter().filter(|(recorded, replay)| replay.is_none() && is_wanted(recorded));
        let left_out = some(left_out.map(|(recorded, _)| recorded.as_str()).collect());
        if !left_out.is_empty() {
            note(&format!("recorded policies with no spec are left out: {left_out}; give their specs with -f"));
        }
        Ok(())
    }

    fn policies(&self, cluster: &ClusterFlags, name: Option<&str>) -> Result<Policies> {
        if let Some(path) = &self.policy_file {
            return Ok(read_policies(path)?.into_iter().map(|each| (each.to_string(), each.policy)).collect());
        }
        let objects = run_with_timeout(TIMEOUT, async {
            let client = cluster.connect().await?;
            match name {
                Some(name) => Ok(vec![policies::get(&client, name).await?]),
                None => policies::list(&client, cluster.namespace.as_deref(), None).await,
            }
        })
        .context("the recorded policies are needed too, so give them with -f, or let them be read from the cluster")?;
        let edited = objects.iter().filter(|object| object.metadata.generation > Some(1));
        let edited = Vec::from_iter(edited.map(ResourceExt::name_any).take(MAX_NAMES)).join(", ");
        if !edited.is_empty() {
            note(&format!(
                "today's spec is used for {edited}; if it changed since the recording, give the old one with -f"
            ));
        }
        // Today's pin says nothing about the past, so the annotations are left out.
        let policies = objects.iter().map(|object| {
            let name = format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any());
            (name, Policy::from_stored(&decode(object.spec.as_deref()), &BTreeMap::new()))
        });
        Ok(policies.collect())
    }
}

impl Replay {
    /// Returns `None` if no policy has that name.
    fn of(recorded: &str, policies: &Policies) -> Result<Option<Self>> {
        let exact = policies.iter().find(|(name, _)| name == recorded);
        let found = exact.or_else(|| policies.iter().find(|(name, _)| is_same_policy(name, recorded)));
        let Some((name, policy)) = found else { return Ok(None) };
        let given = policy.clone().map_err(|problems| anyhow!("policy {name}: {problems}"))?;
        Ok(Some(Self { given, pinned: None, state: State::default() }))
    }
}
