//! What a source's samples show over time. They may be seconds or minutes old.

use super::gauges::{Gauge, Gauges, Slope};
use super::present::{Arrivals, Estimate, LARGEST_READING, Load, Origin, QueueState, Throughput, queueing_threshold};
use super::sample::Sample;
use super::series::{Minutes, Noise};
use crate::clock::Seconds;
use crate::max_age::context::{Context, MINUTE, chance, median};
use crate::max_age::knowledge::Knowledge;
use crate::tuning::{
    MEMORY, MESSAGES_FOR_RATE, QUEUEING_FACTOR, RECENT_MINUTES, RETRY, SHORTEST_QUEUEING, SHORTEST_WAIT, TOLERANCE,
};

#[derive(Clone, Debug, Default)]
pub struct Samples {
    newest: Option<(Sample, Option<Estimate>)>,
    first_at: Option<Seconds>,
    gauges: Gauges,
    arrivals: Minutes,
    done: Minutes,
    /// For each minute without a queue, how long a message took on average.
    transits: Minutes,
    backlogs: Minutes,
    pub noise: Noise,
    queueing_since: Option<Seconds>,
    /// Whether the present queue counts. A source that is read every few seconds shows many that are over at once.
    is_confirmed: bool,
    /// When a queue that counted was last seen.
    last_queued_at: Option<Seconds>,
    counted_until: Option<Seconds>,
}

/// The rates that a backlog's slope shows before the source's own rates do, if it has any.
#[derive(Clone, Copy)]
struct LiveRates {
    seconds: Seconds,
    arrivals: f64,
    done: f64,
}

impl Samples {
    /// The estimate is `None` when the sample does not tell how long messages wait.
    pub fn see(
        &mut self,
        sample: Sample,
        known: &Knowledge,
        context: &Context,
    ) -> (Option<Estimate>, Option<Throughput>) {
        if let Some((_, estimate)) = self.newest.filter(|(newest, _)| *newest == sample) {
            return (estimate, None);
        }
        self.first_at.get_or_insert(sample.at);
        self.arrivals.add(sample.arrivals);
        self.done.add(sample.done);
        self.noise = Noise::of(&self.arrivals);
        let pace = sample.done.and(self.done.series().level());
        let Some(gauge) = self.gauge(&sample, pace) else {
            self.newest = Some((sample, None));
            return (None, None);
        };
        // The next minute of rates is judged by the gauges at its two ends.
        self.gauges.add(gauge, sample.done.map_or(sample.at, |(until, _)| until.min(sample.at)) - 2.0 * MINUTE);

        let is_queueing = self.is_queueing(gauge, pace, &sample, known, context);
        let began = if sample.has_fresh_age() { sample.at - gauge.wait } else { sample.at };
        self.queueing_since = self.queueing_since.or(Some(began)).filter(|_| is_queueing);
        self.is_confirmed = is_queueing && (self.is_confirmed || self.matters(gauge, context));
        self.last_queued_at = self.is_confirmed.then_some(sample.at).or(self.last_queued_at);
        self.backlogs.add(gauge.backlog.filter(|_| !is_queueing).map(|backlog| (gauge.at, backlog)));
        let live_rates = self.live_rates(&sample, context).filter(|_| self.is_confirmed);
        let throughput = self.throughput(&sample, live_rates, known, context);
        let estimate = self.estimate(&sample, gauge, pace, live_rates, known, context);
        self.newest = Some((sample, Some(estimate)));
        (Some(estimate), throughput)
    }

    /// How long a message takes when a worker is free.
    pub fn handling(&self, known: &Knowledge, now: Seconds) -> Option<Seconds> {
        let mut transits: Vec<f64> = self.transits.since(now - MEMORY).collect();
        known.long_handling.or_else(|| (!transits.is_empty()).then(|| median(&mut transits)))
    }

    fn gauge(&self, sample: &Sample, pace: Option<f64>) -> Option<Gauge> {
        let transit = sample.backlog.and_then(|backlog| transit(backlog, pace));
        let before = self.newest.and_then(|(before, _)| before.oldest.zip(self.gauges.last()));
        // A batch that has just come will take long to clear, but it has not waited for that long yet.
        let by_clock = self.gauges.last().map(|gauge| gauge.wait + (sample.at - gauge.at).max(0.0));
        let is_stalled = sample.backlog > Some(0.0) && pace == Some(0.0);
        let derived = transit.map(|it| it.min(by_clock.unwrap_or(it))).or(by_clock.filter(|_| is_stalled));
        // An age cannot rise faster than the clock. A jump is a requeued job, except as far as the backlog bears it out.
        let wait = sample.oldest.map(|(at, oldest)| {
            let most = before.map_or(oldest, |((then, _), gauge)| gauge.wait + (at - then).max(0.0) + SHORTEST_WAIT);
            let wait = oldest.min(most.max(transit.unwrap_or(0.0)));
            match sample.backlog {
                _ if sample.has_fresh_age() => wait,
                Some(0.0) => 0.0,
                _ => wait.max(derived.unwrap_or(0.0).min(oldest + sample.at - at)),
            }
        });
        Some(Gauge { at: sample.at, backlog: sample.backlog, wait: wait.or(derived)? })
    }

    /// Whether messages were waiting for a worker, given the `pace` at which they were finished then.
    fn is_queueing(
        &self,
        gauge: Gauge,
        pace: Option<f64>,
        sample: &Sample,
        known: &Knowledge,
        context: &Context,
    ) -> bool {
        let (running, wait) = (f64::from(context.fleet.at(gauge.at).running), gauge.wait);
        let handling = self.handling(known, context.now);
        // If messages were acknowledged there were pods, even if none of them is known.
        let had_unknown_pods = context.fleet.at(gauge.at).replicas > 0 && pace > Some(0.0);
        match gauge.backlog.zip(pace) {
            _ if running == 0.0 && !had_unknown_pods => gauge.backlog.map_or(wait > 0.0, |backlog| backlog > 0.0),
            _ if !context.semantics.age_includes_work && sample.oldest.is_some() => wait > SHORTEST_WAIT,
            // Every pod has at least one worker.
            _ if context.semantics.backlog_includes_work && gauge.backlog.is_some_and(|it| it <= running) => false,
            Some((backlog, pace)) if wait > SHORTEST_WAIT => {
                // A few cold pods sit on a second or two of the fleet's work. Only a probe must notice so short a queue.
                let is_probing = known.rate.is_none_or(|rate| !rate.is_limit());
                let margin = if is_probing { SHORTEST_WAIT } else { notable_wait(context) };
                // With 7 jobs usually in progress, 16 are twice as many and still no queue.
                let usual = pace * handling.unwrap_or(0.0);
                let by_chance = (usual + 2.0 * chance(usual)).min(pace * context.max_age);
                backlog > by_chance.max(pace * queueing_threshold(handling, margin, known, context.max_age))
                    || handling.is_none() && sample.is_unbalanced()
            }
            _ => wait > (context.max_age / QUEUEING_FACTOR).max(QUEUEING_FACTOR * known.long_handling.unwrap_or(0.0)),
        }
    }

    fn matters(&self, gauge: Gauge, context: &Context) -> bool {
        let has_lasted =
            self.queueing_since.is_some_and(|since| gauge.at - since >= SHORTEST_QUEUEING.min(context.max_age));
        context.sample_period() > SHORTEST_QUEUEING
            || context.fleet.at(gauge.at).running == 0
            || has_lasted && gauge.wait >= notable_wait(context)
    }

    /// These serve until the source has a whole minute of rates from within the backlog.
    fn live_rates(&self, sample: &Sample, context: &Context) -> Option<LiveRates> {
        let (since, shortest) = (self.queueing_since?, SHORTEST_QUEUEING.max(2.0 * context.sample_period()));
        let has_own_rates = sample
            .done
            .is_some_and(|(until, _)| since < until - MINUTE - SHORTEST_WAIT || until < sample.at - MINUTE / 2.0);
        if has_own_rates || !sample.has_fresh_age() {
            return None;
        }
        let gauges = self.gauges.since(since.max(sample.at - shortest.max(MINUTE) - SHORTEST_WAIT));
        let is_saturated = |gauge: &Gauge| gauge.wait > SHORTEST_WAIT && context.fleet.at(gauge.at).running > 0;
        let gauges = &gauges[gauges.iter().position(is_saturated)?..];
        let in_progress = context.workers.map_or(0.0, |workers| workers.in_flight);
        let slope = Slope::of(gauges, in_progress).filter(|slope| slope.seconds >= shortest)?;
        // Each of these is the least that the pods can have done.
        let by_arrivals = self.least_arrivals(since, sample);
        let done = sample.done.map_or(slope.served, |(_, done)| done.max(by_arrivals - slope.growth));
        Some(LiveRates { seconds: slope.seconds, arrivals: (done + slope.lasting_growth).max(0.0), done })
    }

    /// What the pods did since the last interval that was counted.
    fn throughput(
        &mut self,
        sample: &Sample,
        live_rates: Option<LiveRates>,
        known: &Knowledge,
        context: &Context,
    ) -> Option<Throughput> {
        let (until, done) = live_rates.map(|live| (sample.at, live.done)).or(sample.done)?;
        let (span, shortest) =
            live_rates.map_or((MINUTE, (1.0 - TOLERANCE) * MINUTE), |it| (it.seconds, SHORTEST_QUEUEING));
        let seconds = Some(self.counted_until.map_or(span, |counted| span.min(until - counted)));
        let (from, seconds) = (until - span, seconds.filter(|seconds| *seconds >= shortest)?);
        self.counted_until = Some(until);

        let ends = [from, until].map(|at| self.gauges.near(at));
        // Without gauges for that minute, as after a restart, a queue now and an imbalance then tell the same.
        let is_unseen_backlog = ends.iter().all(Option::is_none) && sample.is_unbalanced();
        let waited_throughout = self.is_confirmed && (self.queueing_since <= Some(from) || is_unseen_backlog);
        let is_queueing = |gauge: Gauge| self.is_queueing(gauge, Some(done), sample, known, context);
        let first_queued =
            self.gauges.since(from).iter().find(|it| it.at <= until && is_queueing(**it)).map(|it| it.at);
        let [at_start, at_end] = ends.map(|gauge| gauge.map_or(waited_throughout, is_queueing));
        let load = match (at_start, at_end) {
            _ if live_rates.is_some() => Load::Saturated,
            // A source that is read every few seconds would have shown a pause in the queue.
            (true, true) if waited_throughout || context.sample_period() >= MINUTE => Load::Saturated,
            (false, false) if first_queued.is_none() => Load::Light,
            _ => Load::Mixed,
        };
        let backlog = ends.iter().flatten().filter_map(|gauge| gauge.backlog).reduce(f64::max).or(sample.backlog);
        let pace =
            self.done.series().level().filter(|pace| *pace > 0.0 && load == Load::Light && !sample.is_unbalanced());
        // A quiet queue's pace is mostly chance, but jobs in progress are on average half done, so their age is a bound.
        let by_age =
            ends[1].filter(|_| sample.oldest.is_some()).map_or(f64::INFINITY, |it| 2.0 * it.wait + SHORTEST_WAIT);
        self.transits.add(backlog.zip(pace).map(|(backlog, pace)| (until, (backlog / pace).min(by_age))));

        let (running, warm) = context.fleet.pods_throughout(from, until)?;
        // Pods that had not started yet are not slow.
        if done == 0.0 && context.fleet.at(from).running == 0 {
            return None;
        }
        // More acknowledgements than arrivals, with no backlog to take them from, are duplicates.
        let done = sample.arrivals.filter(|_| load == Load::Light).map_or(done, |(_, arrivals)| done.min(arrivals));
        let transit = backlog.and_then(|backlog| transit(backlog, Some(done)));
        // On a quiet queue, the pods beyond one for each message had nothing to do.
        let is_quiet =
            load == Load::Light && done * MINUTE < MESSAGES_FOR_RATE && context.semantics.backlog_includes_work;
        let jobs = ends[1].and_then(|gauge| gauge.backlog).filter(|_| is_quiet);
        let working = jobs.or(self.most_jobs(known, context).filter(|_| load == Load::Light));
        let working = working.map_or(running, |jobs| jobs.clamp(1.0, running));
        let per_warm_pod = (warm == running).then_some(done / running);
        let is_all_warm = |at| context.fleet.at(at).running <= context.fleet.at(at - MINUTE).warm;
        let queued_on_warm_pods = first_queued.is_some_and(is_all_warm);
        let arrived = live_rates.map(|live| live.arrivals).or(sample.arrivals.map(|(_, arrivals)| arrivals));
        Some(Throughput {
            until,
            seconds,
            arrived,
            done,
            running,
            working,
            warm,
            per_warm_pod,
            load,
            queued_on_warm_pods,
            transit,
        })
    }

    fn estimate(
        &self,
        sample: &Sample,
        gauge: Gauge,
        pace: Option<f64>,
        live_rates: Option<LiveRates>,
        known: &Knowledge,
        context: &Context,
    ) -> Estimate {
        let (handling, state) = (self.handling(known, context.now), self.state(sample, gauge, pace, known, context));
        let lag = context.now - sample.at + context.sample_period().max(SHORTEST_QUEUEING);
        let mut estimate = Estimate {
            origin: Origin::Sample,
            at: sample.at,
            lag,
            watched: self.first_at.map_or(0.0, |first| sample.at - first),
            backlog: gauge.backlog,
            waiting: 0.0,
            oldest: sample.oldest.map(|(_, oldest)| oldest),
            wait: gauge.wait,
            arrivals: live_rates
                .map(|live| Arrivals::steady(live.arrivals))
                .or(self.arrivals(sample, lag, known, context)),
            pace: live_rates.map(|live| live.done).or(pace),
            recent_rate: 0.0,
            handling,
            usual_jobs: self.usual_jobs(context),
            state,
        };
        if let Some(backlog) = gauge.backlog.filter(|_| estimate.is_queueing()) {
            let by_handling = pace.unwrap_or(0.0) * handling.unwrap_or(0.0);
            let in_progress = context.workers.map_or(by_handling, |workers| workers.in_flight);
            let in_progress = if context.semantics.backlog_includes_work { in_progress } else { 0.0 };
            estimate.waiting = (backlog - in_progress).max(backlog.min(1.0));
        }
        let done = sample.handled_arrivals().filter(|_| !estimate.is_queueing()).or(sample.done);
        if let Some(((until, done), (_, arrivals))) = done.zip(sample.arrivals)
            && let Some((running, _)) = context.fleet.pods_throughout(until - MINUTE, until)
        {
            let messages = MINUTE * if estimate.is_queueing() { done } else { done.min(arrivals) };
            let luck = if estimate.is_queueing() && messages >= MESSAGES_FOR_RATE { 0.0 } else { chance(messages) };
            estimate.recent_rate = (messages - luck).max(0.0) / MINUTE / running;
        }
        if live_rates.is_none() && known.rate.is_none_or(|rate| !rate.is_limit()) {
            let by_jobs = self.most_jobs(known, context).filter(|_| !estimate.is_queueing());
            let by_jobs = estimate.arrivals.zip(by_jobs).map(|(arrivals, jobs)| arrivals.per_second / jobs);
            let others = [self.rate_by_backlog(sample, context), by_jobs].into_iter().flatten();
            estimate.recent_rate = others.fold(estimate.recent_rate, f64::max);
        }
        estimate
    }

    /// The pods have done at least what arrived, less the backlog's growth. A live backlog shows that before any rate.
    fn rate_by_backlog(&self, sample: &Sample, context: &Context) -> Option<f64> {
        let since = self.queueing_since.unwrap_or(sample.at);
        let arrivals = self.least_arrivals(since, sample);
        let rate_since = |first: Gauge| {
            let (seconds, pod_seconds) = (sample.at - first.at, context.fleet.running_seconds(first.at, sample.at));
            let luck = if self.is_confirmed { 0.0 } else { chance(arrivals * seconds) };
            let done = arrivals * seconds - luck + first.backlog? - sample.backlog?;
            (seconds.min(pod_seconds) >= SHORTEST_QUEUEING).then(|| done / pod_seconds)
        };
        // A batch may have come after the previous gauge.
        [self.gauges.previous(), self.gauges.peak_since(since)]
            .into_iter()
            .flatten()
            .filter_map(rate_since)
            .reduce(f64::max)
    }

    /// What has arrived each second since a queue began, unless arrivals have just fallen.
    fn least_arrivals(&self, since: Seconds, sample: &Sample) -> f64 {
        self.arrivals.before(since).zip(sample.arrivals).map_or(0.0, |(then, (_, now))| then.min(now))
    }

    /// Whether the last messages of a backlog are still being worked on. One that never ends is given up on.
    fn is_finishing(&self, sample: &Sample, context: &Context) -> bool {
        let Some((ended, backlog)) = self.last_queued_at.zip(sample.backlog) else { return false };
        let (aged_at, since) = (sample.oldest.map_or(sample.at, |(at, _)| at), sample.at - ended);
        let is_from_backlog = match sample.oldest {
            Some((at, oldest)) => at - oldest < ended,
            None => sample.arrivals.is_some_and(|(_, arrivals)| backlog > arrivals * since),
        };
        context.semantics.age_includes_work
            && backlog > 0.0
            && is_from_backlog
            && aged_at - ended < context.max_age.min(RETRY)
    }

    /// While no message waits, the backlog is the jobs in progress.
    fn usual_jobs(&self, context: &Context) -> Option<f64> {
        let series = self.backlogs.series();
        let jobs = series.mean(MEMORY, 0.0)?.max(series.mean(RECENT_MINUTES as f64 * MINUTE, 0.0)?);
        // A backlog that is always 0 may be one that leaves work in progress out.
        (jobs > 0.0 && context.semantics.backlog_includes_work).then_some(jobs)
    }

    /// Samples can miss quick jobs, so this is not enough to take pods from a fleet that someone has sized. A fleet that
    /// was only guessed may be a hundred times too large, and would take hours to probe.
    fn most_jobs(&self, known: &Knowledge, context: &Context) -> Option<f64> {
        let jobs = self.backlogs.series().mean(RECENT_MINUTES as f64 * MINUTE, 0.0)?;
        (known.was_guessed && context.semantics.backlog_includes_work).then(|| jobs + chance(jobs + 1.0))
    }

    fn state(
        &self,
        sample: &Sample,
        gauge: Gauge,
        pace: Option<f64>,
        known: &Knowledge,
        context: &Context,
    ) -> QueueState {
        let is_empty = |gauge: &Gauge| gauge.backlog.unwrap_or(gauge.wait) == 0.0;
        let is_idle = match sample.arrivals {
            Some((_, arrivals)) => is_empty(&gauge) && arrivals == 0.0,
            None => gauge.backlog.is_some() && self.gauges.since(sample.at - MINUTE).iter().all(is_empty),
        };
        // The last messages of a backlog are old too.
        let follows_backlog = self.newest.and_then(|(_, estimate)| estimate).is_some_and(|it| it.is_queueing());
        let is_old = self.queueing_since.is_none() && !follows_backlog && gauge.wait > context.max_age;
        let transit = gauge.backlog.and_then(|backlog| transit(backlog, pace)).filter(|_| is_old);
        let is_always_slow = self.handling(known, context.now).is_some_and(|handling| handling > context.max_age);
        match transit {
            _ if self.is_confirmed && self.gauges.is_falling() => QueueState::Draining,
            _ if self.is_confirmed => QueueState::Queueing,
            _ if is_idle => QueueState::Idle,
            _ if !is_always_slow && self.is_finishing(sample, context) => QueueState::Finishing,
            Some(transit) if QUEUEING_FACTOR * transit <= context.max_age => QueueState::Stuck,
            Some(transit) if transit > context.max_age && is_always_slow => QueueState::Slow,
            _ => QueueState::Flowing,
        }
    }

    fn arrivals(&self, sample: &Sample, lag: Seconds, known: &Knowledge, context: &Context) -> Option<Arrivals> {
        // A live source's rate cannot tell a batch from a surge, and the backlog's slope will within seconds.
        let is_new_queue = self.is_confirmed && self.queueing_since > Some(sample.at - MINUTE);
        if is_new_queue && context.sample_period() <= SHORTEST_QUEUEING && sample.has_fresh_age() {
            return None;
        }
        let ((until, _), series) = (sample.arrivals?, self.arrivals.series());
        let (level, deviation) = (series.level()?, self.noise.deviation);
        let by_backlog = self.arrivals_by_backlog(sample, known, context).filter(|_| sample.at - until >= MINUTE / 2.0);
        // Where messages can wait, a short peak is a batch that the queue absorbs, and no rate to keep up with.
        let absorbed = (context.max_age - lag - context.supply.delay) / 2.0;
        if absorbed > MINUTE {
            let per_second = by_backlog.unwrap_or(level).min(series.mean(absorbed, 0.0)?);
            return Some(Arrivals { per_second, growth: 0.0, deviation });
        }
        // A steep rise is over by the time that samples show it, so only a gentle one is followed ahead.
        let per_second = by_backlog.unwrap_or(level);
        let Some(rise) = series.gentle_rise(self.noise) else {
            return Some(Arrivals { per_second: self.noise.smooth(per_second), growth: 0.0, deviation });
        };
        let ahead = context.now + context.supply.delay - (until - MINUTE / 2.0);
        let growth = rise * ahead;
        Some(Arrivals { per_second, growth: (level + growth - per_second).clamp(0.0, growth), deviation })
    }

    /// The backlog is sampled sooner than the rates, so it has the first news of a surge, and of a batch's end.
    fn arrivals_by_backlog(&self, sample: &Sample, known: &Knowledge, context: &Context) -> Option<f64> {
        let (since, before, gauge) = (self.queueing_since?, self.gauges.previous()?, self.gauges.last()?);
        let ((_, told), (until, done), backlog) = (sample.arrivals?, sample.done?, sample.backlog?);
        let (seconds, grown) = (sample.at - before.at, backlog - before.backlog?);
        let rate = known.rate.map_or(0.0, |rate| rate.per_second);
        let could = done.max(context.capacity(rate, known.most_per_second(), before.at, sample.at) / seconds);
        if grown <= chance(backlog + before.backlog?) {
            return Some((could + grown / seconds).max(0.0)).filter(|most| QUEUEING_FACTOR * most < told);
        }
        // Once the pods have been saturated for a minute, what they did is known better than what they could do.
        let by_growth = if since <= until - MINUTE { done } else { could } + grown / seconds;
        // All of the backlog came since its oldest message. This shows a surge that began late in the minute.
        let by_age =
            if sample.has_fresh_age() { backlog / (gauge.wait + SHORTEST_WAIT).max(SHORTEST_QUEUEING) } else { 0.0 };
        Some(by_growth.max(by_age)).filter(|rate| *rate > told)
    }
}

/// A shorter wait than this is no threat to `maxAge`.
fn notable_wait(context: &Context) -> Seconds {
    (TOLERANCE * context.max_age).clamp(SHORTEST_WAIT, SHORTEST_QUEUEING)
}

/// How long most messages take, by Little's law: a backlog of 8 at 500 a second is 16 ms for each.
fn transit(backlog: f64, pace: Option<f64>) -> Option<Seconds> {
    pace.filter(|pace| *pace > 0.0)
        .map(|pace| (backlog / pace).min(LARGEST_READING))
        .or((backlog == 0.0).then_some(0.0))
}
