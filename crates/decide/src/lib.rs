//! `(policy, state, observation) → decision`, with no I/O, clock or logging.

mod behavior;
mod bounds;
mod clock;
mod conditions;
mod decision;
mod fleet_history;
mod forecast;
mod gate_hints;
mod gates;
mod inputs;
mod lead;
mod long_jobs;
mod max_age;
mod numbers;
mod observation;
mod overrides;
mod partitions;
mod pod_counts;
mod queue;
mod replicas;
mod resource;
mod signal;
mod signals;
mod starts;
mod supply;
mod tally;
#[cfg(test)]
mod tests;
mod tuning;
mod waits;
mod warmth;

pub use decision::{Decision, Reason};
pub use forecast::{ArrivalHistory, RecurringSpike, recurring_spikes};
use forewarm_api::{ConditionType, Mode, Pin, Policy, SignalStatus, Status, ZeroedBy};
pub use gate_hints::gate_hints;
pub use observation::{
    Evidence, GateProblem, GateQueue, GateState, Observation, Phase, Pod, PodCpu, PodGate, PodMemory, Poll,
    QueueReadings, Reading, StateEvents,
};
pub use tally::{SecondsByState, Tally};
pub use waits::{QueueWait, Spell, WaitState};

use self::behavior::{History, LastDecision};
use self::bounds::Bounds;
use self::clock::Clock;
use self::fleet_history::FleetHistory;
use self::forecast::Forecasts;
use self::inputs::Inputs;
use self::lead::Openings;
use self::replicas::{hold_within, note_restoring, shape};
use self::signals::{SignalMemory, Signals};
use self::starts::Starts;
use self::supply::Supply;
use self::waits::Waits;
use self::warmth::Warmth;

/// What is carried from one decision to the next.
#[derive(Clone, Debug, Default)]
pub struct State {
    clock: Clock,
    history: History,
    warmth: Warmth,
    fleet: FleetHistory,
    starts: Starts,
    openings: Openings,
    signals: SignalMemory,
    waits: Waits,
    forecasts: Forecasts,
    zeroed_by: Option<ZeroedBy>,
    /// What has happened since the last decision.
    events: StateEvents,
}

impl State {
    pub fn resume(status: &Status) -> Self {
        let lead = status.lead.clone().unwrap_or_default();
        let kept = |signal: &SignalStatus| SignalStatus {
            name: signal.name.clone(),
            unknown_since: signal.unknown_since,
            learned: signal.learned.clone(),
            seen_source: signal.seen_source.clone(),
            ..SignalStatus::default()
        };
        let (signals, zeroed_by) = (status.signals.iter().map(kept).collect(), status.zeroed_by);
        let within_max_age = status.condition(ConditionType::WithinMaxAge).cloned();
        let conditions = Vec::from_iter(within_max_age.clone());
        let used = Status { signals, zeroed_by, lead: status.lead.clone(), conditions, ..Status::default() };
        Self {
            zeroed_by,
            events: StateEvents { resumed_from: Some(Box::new(used)), ..StateEvents::default() },
            signals: SignalMemory::resume(status),
            waits: Waits::resume(within_max_age),
            starts: Starts::resume(&lead.slowest_by_week),
            openings: Openings::resume(&lead.cold_openings),
            ..Self::default()
        }
    }

    /// Tells the state that the last decision's count could not be written.
    pub fn write_failed(&mut self) {
        self.events.write_failed = true;
        self.history.write_failed();
    }

    /// Tells the state that a decision was due and could not be made, as when the API server is down.
    pub fn decision_missed(&mut self) {
        self.events.decision_missed = true;
        self.history.decision_missed();
    }

    /// The arrivals that a queue's forecast goes by, with those that the decisions have collected.
    pub fn arrival_history(&self, queue: &str) -> Option<&ArrivalHistory> {
        self.forecasts.history(queue)
    }

    /// Adds to an observation what a replay of it needs from this state.
    pub fn annotate(&self, observation: &mut Observation) {
        observation.events = self.events.clone();
        for queue in &mut observation.queues {
            queue.learned = self.signals.learned(&queue.name, &self.clock).map(Box::new);
        }
    }

    /// In a replay, this does what the operator did between two decisions. Doing it twice changes nothing.
    fn catch_up_with(&mut self, events: &StateEvents) {
        if let Some(status) = &events.resumed_from {
            *self = Self::resume(status);
        }
        if events.write_failed {
            self.write_failed();
        }
        if events.decision_missed {
            self.decision_missed();
        }
        self.events = StateEvents::default();
    }
}

pub fn decide(policy: &Policy, state: &mut State, observation: &Observation) -> Decision {
    state.catch_up_with(&observation.events);
    state.clock.advance(observation.time);
    let (spec, seen, clock, now) = (&policy.spec, observation.replicas, state.clock, state.clock.now());
    let steering = spec.mode == Mode::Active && observation.other_autoscaler.is_none();
    let (bounds, pin) = (Bounds::at(policy, observation.time), policy.pin_at(observation.time));
    let starts_under_floor_of_zero = state.history.is_first_sight() && bounds.lowest() == 0;
    let zero_owner = overrides::zero_owner(policy, observation, state.zeroed_by, starts_under_floor_of_zero);
    let hand_over = overrides::hand_over(policy, observation, state.zeroed_by).filter(|_| state.history.was_steering());
    let current = state.history.starting_count(seen, steering, spec, now);

    let pods = observation.pods.as_ref().map(|pods| state.warmth.classify(pods, &spec.warmup, &clock));
    state.fleet.update(seen, pods.as_deref(), now);
    state.starts.update(pods.as_deref().unwrap_or_default(), &clock);
    let supply = Supply::new(seen, pods.as_deref(), state.starts.typical(&spec.warmup), &clock);
    let may_reach_zero = bounds.lowest() == 0 || spec.min_replicas == 0;
    let inputs = Inputs {
        policy,
        observation,
        clock,
        pods: pods.as_deref(),
        fleet: &state.fleet,
        supply,
        current,
        may_reach_zero,
    };
    let mut signals = Signals::read(&inputs, &mut state.signals);
    let forecast = state.forecasts.update(&mut signals.all, &state.starts, &inputs);
    let (warmup, gate_working) = gates::report(&inputs);
    state.openings.update(&bounds, steering && pin.is_none(), &inputs);
    let (lead, lead_warnings) = state.openings.report(&state.starts.slowest, &inputs);
    let pod_counts = pod_counts::count(&inputs);

    let floor =
        signals.fallback.as_ref().filter(|fallback| fallback.replicas > bounds.floor.replicas).unwrap_or(&bounds.floor);
    let recommended = signals.highest_recommendation();
    let wanted = recommended.as_ref().map_or(0, |recommended| recommended.replicas).max(floor.replicas);
    let shaped = shape(recommended.clone(), &signals, &mut state.history, &inputs);
    let bounded = hold_within(floor, &bounds.ceiling, shaped.clone(), recommended.as_ref());
    // A limit holds nothing back while a pin keeps all the pods that are wanted.
    let unmet = if overrides::pinned_count(pin, seen) >= Some(wanted) { 0 } else { wanted };
    let limited = conditions::scaling_limited(unmet, &bounded, &shaped, &signals);
    let without_forecast = bounded.replicas;
    let most = || state.history.most_allowed(current, spec, now).min(bounds.ceiling.replicas);
    let bounded = forecast::raise(bounded, forecast, most);
    let choice = hand_over
        .unwrap_or_else(|| overrides::apply(policy, observation, zero_owner, note_restoring(bounded, seen, current)));

    let is_own_zero = choice.replicas == 0 && choice.reason != Reason::ZeroedByOther && pin != Some(&Pin::Current);
    state.zeroed_by = zero_owner.or((is_own_zero && steering).then_some(ZeroedBy::Forewarm));
    state.history.record_decision(LastDecision {
        at: now,
        seen,
        from: current,
        desired: choice.replicas,
        added_by_forecast: if choice.reason == Reason::Forecast { choice.replicas - without_forecast } else { 0 },
        steering,
        was_overruled: steering && matches!(choice.reason, Reason::Pinned | Reason::InvalidPin | Reason::InvalidSpec),
        had_stale_readings: signals.uses_stale_readings(),
    });
    let mut conditions = vec![
        conditions::scaling_active(policy, observation, &choice),
        conditions::signals_available(&signals),
        limited,
        conditions::scaling_effective(&signals, &inputs.supply),
    ];
    conditions.extend(gate_working);
    let (waits, within_max_age) = state.waits.update(&signals, &conditions, choice.replicas, &inputs);
    conditions.extend(within_max_age);
    let pin_expires = pin.and(policy.pin_expires);
    Decision {
        time: observation.time,
        desired_replicas: choice.replicas,
        reason: choice.reason,
        message: conditions::sentence(policy, observation, &signals, &choice),
        conditions,
        waits,
        bounds: (floor.replicas.min(bounds.ceiling.replicas), bounds.ceiling.replicas),
        is_live: signals.all.iter().any(|signal| signal.is_live),
        signals: signals.all.into_iter().map(|signal| signal.status).collect(),
        open_windows: bounds.open_windows,
        next_window: bounds.next_window,
        zeroed_by: state.zeroed_by,
        warmup,
        lead,
        lead_warnings,
        pods: pod_counts,
        steering: steering || choice.reason == Reason::HandOver,
        next_edge: bounds.next_edge.into_iter().chain(pin_expires).min(),
    }
}
