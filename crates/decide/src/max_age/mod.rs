//! The pods that keep a queue's messages under `maxAge`, in five stages.
//!
//! 1. `estimate` turns samples and gate reports into the queue's present.
//! 2. `learn` finds what one pod can do, and what all pods together can do.
//! 3. `model` gives the pods that keep up, or that clear the backlog in time.
//! 4. `limit` lowers that count where more pods would not help, and holds a scale-in that comes too soon.
//! 5. `explain` puts the arithmetic into words.
//!
//! Each queue is sized from what the whole fleet has done for it, and the policy takes the highest result.
//! The constants are all in `tuning`.

mod context;
mod estimate;
mod explain;
mod knowledge;
mod learn;
mod limit;
mod model;

use std::sync::Arc;

use forewarm_api::{Duration, Learned, Queue};

use self::context::Context;
pub use self::context::Workers;
pub use self::estimate::WorkerHistory;
use self::estimate::{Estimate, Estimator, GateTotals, QueueState, Sample};
use self::knowledge::RateOrigin;
use self::learn::{Learner, StoredRate};
use self::model::Need;
use crate::clock::Clock;
use crate::inputs::Inputs;
use crate::numbers::{significant, whole_pods};
use crate::observation::QueueReadings;
use crate::signal::{Bottleneck, Demand};

/// Leaves room for the rest of `Learned::about`, which the CRD limits to 1,024 characters.
const LONGEST_SOURCE_NAME: usize = 600;

/// What is remembered about one queue between decisions.
#[derive(Clone, Debug)]
pub struct QueueSizer {
    /// It is shared between copies, because the operator copies its state for every decision.
    queue: Arc<Queue>,
    estimator: Estimator,
    learner: Learner,
    /// An estimate is modelled once, so seeing the same sample again never adds pods.
    modelled: Option<(Estimate, Need)>,
}

pub struct Sizing {
    /// Absent when the readings do not tell how long messages wait.
    pub recommendation: Option<Recommendation>,
    pub bottleneck: Option<Bottleneck>,
    pub has_sample: bool,
    pub has_gates: bool,
    /// The age of the oldest message that the pods hold, where the gates tell more than the sample.
    pub oldest_at_gates: Option<f64>,
}

pub struct Recommendation {
    pub replicas: i32,
    pub message: String,
    /// No pod has ever run, so the count rests on an assumed rate.
    pub is_guess: bool,
    /// The count that a scale-in must not go under for now.
    pub hold: Option<i32>,
    pub demand: Option<Demand>,
    /// The messages a second that the pods finish.
    pub pace: Option<f64>,
}

impl QueueSizer {
    pub fn new(queue: &Queue, stored: Option<&Learned>, clock: &Clock) -> Self {
        let stored = stored.filter(|stored| stored.about == about(queue) && stored.rate_per_replica > 0.0);
        let stored = stored.map(|stored| StoredRate {
            per_second: stored.rate_per_replica,
            measured_at: stored.measured_at.map(|at| clock.at(at)),
        });
        let learner = Learner::new(queue.rate_per_replica.map(|rate| rate.0), stored.unwrap_or_default());
        Self { queue: Arc::new(queue.clone()), estimator: Estimator::default(), learner, modelled: None }
    }

    /// Takes an edit of the policy. Another source, or another `ratePerReplica`, starts afresh.
    pub fn follow(&mut self, queue: &Queue, clock: &Clock) {
        if *self.queue == *queue {
            return;
        }
        if about(&self.queue) == about(queue) {
            (self.queue, self.modelled) = (Arc::new(queue.clone()), None);
        } else {
            *self = Self::new(queue, None, clock);
        }
    }

    pub fn queue_name(&self) -> &str {
        &self.queue.name
    }

    pub fn learned(&self, clock: &Clock) -> Option<Learned> {
        let StoredRate { per_second, measured_at } = self.learner.to_store();
        (per_second > 0.0).then(|| Learned {
            rate_per_replica: significant(per_second),
            measured_at: measured_at.and_then(|at| clock.wall_time(at)),
            about: about(&self.queue),
        })
    }

    /// Whether messages were waiting for a worker at the last decision.
    pub fn is_queueing(&self) -> bool {
        self.modelled.is_some_and(|(estimate, _)| estimate.is_queueing())
    }

    pub fn size(
        &mut self,
        goal: Duration,
        readings: &QueueReadings,
        workers: Option<Workers>,
        inputs: &Inputs,
    ) -> Sizing {
        let (clock, now) = (&inputs.clock, inputs.clock.now());
        let context = &Context {
            goal,
            max_age: goal.0.as_secs_f64(),
            semantics: self.queue.semantics(),
            now,
            current: inputs.current.into(),
            fleet: inputs.fleet,
            supply: &inputs.supply,
            workers,
        };
        let (sample, is_partial) = (Sample::read(readings, clock), readings.poll.error.is_some());
        let gates = inputs.pods.and_then(|pods| GateTotals::read(&self.queue.name, pods, clock));
        let estimates = self.estimator.update(sample, is_partial, gates, &self.learner.knowledge(now), context);

        estimates.throughput.iter().for_each(|throughput| self.learner.see(throughput));
        let known = &self.learner.knowledge(now);

        let unchanged = self.modelled.filter(|(estimate, _)| Some(*estimate) == estimates.best);
        self.modelled = unchanged.or_else(|| estimates.best.map(|it| (it, model::need(&it, known, context))));

        let recommendation = self.modelled.as_ref().map(|(estimate, need)| {
            let limit = limit::lowest(need, estimate, known, context);
            let least = i32::from(estimate.state != QueueState::Idle);
            let demand = estimate.arrivals.zip(need.formula.rate().filter(|rate| rate.is_limit()));
            Recommendation {
                replicas: whole_pods(limit.map_or(need.pods, |limit| limit.pods)).max(least),
                message: explain::recommendation(estimate, need, limit, context),
                is_guess: need.formula.rate().is_some_and(|rate| rate.origin == RateOrigin::Assumed),
                hold: limit::hold(need, estimate, known, context).map(whole_pods),
                demand: demand.map(|(arrivals, rate)| Demand {
                    arrivals: arrivals.per_second,
                    rate: rate.per_second,
                    is_given: rate.origin == RateOrigin::Given,
                }),
                pace: estimate.pace,
            }
        });
        if recommendation.as_ref().is_some_and(|it| it.is_guess) {
            self.learner.note_guess();
        }
        Sizing {
            recommendation,
            bottleneck: explain::bottleneck(estimates.from_sample.as_ref(), known, context),
            has_sample: estimates.from_sample.is_some(),
            has_gates: estimates.has_gates,
            oldest_at_gates: estimates
                .best
                .filter(|best| best.origin == estimate::Origin::Gates)
                .and_then(|it| it.oldest),
        }
    }
}

/// Names the source and the `ratePerReplica` that a learned rate belongs to.
fn about(queue: &Queue) -> String {
    let source = queue.source().map(|source| source.identity()).unwrap_or_default();
    let given = queue.rate_per_replica.map(|rate| format!(", given {}", rate.0));
    source.chars().take(LONGEST_SOURCE_NAME).collect::<String>() + &given.unwrap_or_default()
}
