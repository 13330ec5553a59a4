//! `forewarm explain`. It shows what the operator reported. It runs the decision itself only on a recording.

mod explanation;
mod fetch;
mod forecast;
mod past;
pub mod problems;
mod screen;
#[cfg(test)]
mod tests;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use kube::api::DynamicObject;

use self::explanation::Explanation;
use super::cluster::{ClusterFlags, TIMEOUT, run_with_timeout};
use super::layout::{self, Format};
use super::policies::{self, policy_name};
use super::recordings::RecordingFlags;
use super::times::{self, TypedTime};

#[derive(clap::Args)]
pub struct Arguments {
    /// The ScalingPolicy
    #[arg(value_name = "NAME", value_parser = policy_name)]
    policy: String,

    /// Explain a past time, such as 00:04 or '2027-02-11 00:04' in the policy's time zone
    #[arg(long, value_name = "TIME", value_parser = times::time)]
    at: Option<TypedTime>,

    /// List the scales and problems of this long before now, or before --at, such as 12h or 2d
    #[arg(long, value_name = "DURATION", value_parser = times::period)]
    since: Option<SignedDuration>,

    #[command(flatten)]
    recording: RecordingFlags,

    /// Print the whole explanation in a machine-readable format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.at.is_some() || arguments.since.is_some() || arguments.recording.is_given() {
        return layout::print(arguments.output, &past::find(arguments)?, past::render);
    }
    let (policy, replicas, events) = run_with_timeout(TIMEOUT, async {
        let client = arguments.cluster.connect().await?;
        let policy: DynamicObject = policies::get(&client, &arguments.policy).await?;
        let (replicas, events) = tokio::join!(fetch::replicas(&client, &policy), fetch::events(&client, &policy));
        Ok((policy, replicas, events))
    })?;
    layout::print(arguments.output, &Explanation::new(&policy, replicas, events, Timestamp::now())?, screen::render)
}
