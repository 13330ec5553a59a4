//! Reads a Pub/Sub subscription's past from Cloud Monitoring.

use std::ops::Range;

use forewarm_api::PubSub;

use super::pubsub::{ACKS, BACKLOG, PUBLISHES};
use crate::backfill::{PastDay, Points};
use crate::egress::EgressPolicy;
use crate::error::{Cause, SourceError};
use crate::google::Google;
use crate::google::subscriptions::Topic;

pub(crate) struct PubSubPast {
    spec: PubSub,
    has_looked_up: bool,
    /// The topic, if all that is published to it reaches the subscription, and its metrics may be read.
    topic: Option<Topic>,
}

impl PubSubPast {
    pub fn new(spec: PubSub) -> Self {
        Self { spec, has_looked_up: false, topic: None }
    }

    pub async fn read(
        &mut self,
        google: &Google,
        egress: Option<&EgressPolicy>,
        minutes: Range<i64>,
        with_load: bool,
    ) -> Result<PastDay, SourceError> {
        let (project, id) = match self.spec.project_and_id() {
            (Some(project), id) => (project, id),
            (None, id) => (Box::pin(google.own_project()).await?, id),
        };
        let check = |project: &str| egress.map_or(Ok(()), |egress| egress.check_project(project));
        check(project)?;
        let client = Box::pin(google.client()).await?;
        if !self.has_looked_up {
            // The operator's polls have usually made the lookup already.
            let settings = match google.subscriptions.known(project, id) {
                Some(settings) => Ok(settings),
                None => {
                    let _permit = google.past.lookups.acquire().await;
                    Box::pin(google.subscriptions.look_up(&client, project, id)).await
                }
            };
            self.topic = match settings {
                Ok(settings) => settings.topic.clone().filter(|(project, _)| check(project).is_ok()),
                Err(error) if error.cause == Cause::Denied => None,
                Err(error) if error.cause == Cause::NotFound => {
                    let message = format!("subscription {id} does not exist in project {project}; check both names");
                    return Err(SourceError::new(Cause::NotFound, message));
                }
                Err(error) => return Err(error),
            };
            self.has_looked_up = true;
        }

        let mut day = PastDay { first_minute: minutes.start, ..PastDay::default() };
        if let Some((project, topic)) = &self.topic {
            match google.past.read(&client, project, &PUBLISHES, topic, minutes.clone()).await {
                // The topic may be in a project that only its publishers can read.
                Err(error) if error.cause == Cause::Denied => self.topic = None,
                published => day.arrivals = published?,
            }
        }
        if with_load || self.topic.is_none() {
            day.acknowledged = google.past.read(&client, project, &ACKS, id, minutes.clone()).await?;
            day.backlog = google.past.read(&client, project, &BACKLOG, id, minutes.clone()).await?;
            for points in [&mut day.acknowledged, &mut day.backlog] {
                points.resize((minutes.end - minutes.start) as usize, None);
            }
        }
        if self.topic.is_none() {
            day.arrivals = arrivals_from_backlog(&day.acknowledged, &day.backlog);
        }
        Ok(day)
    }
}

/// Arrivals are the acknowledgements plus the backlog's growth over the same minute.
fn arrivals_from_backlog(acknowledged: &[Option<f32>], backlog: &[Option<f32>]) -> Points {
    let arrivals = |(index, acknowledged): (usize, &Option<f32>)| {
        let growth = index.checked_sub(1).and_then(|before| Some(backlog[index]? - backlog[before]?));
        acknowledged.or(growth.filter(|growth| *growth > 0.0))?;
        Some((acknowledged.unwrap_or(0.0) + growth.unwrap_or(0.0)).max(0.0))
    };
    acknowledged.iter().enumerate().map(arrivals).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_is_dated_by_when_it_came_and_not_by_when_it_was_worked_off() {
        let acknowledged = [Some(100.0), None, Some(600.0), Some(500.0), None];
        let backlog = [Some(0.0), Some(900.0), Some(400.0), Some(0.0), Some(0.0)];
        let expected = [Some(100.0), Some(900.0), Some(100.0), Some(100.0), None];
        assert_eq!(arrivals_from_backlog(&acknowledged, &backlog), expected);
    }
}
