use super::super::streams::{Streams, Traffic, UNLIMITED};
use crate::meter::{Held, Lease};
use crate::wire::AckKey;

fn holding(outstanding: u64, quiet_for: f64) -> Traffic<'static> {
    let held = Box::leak(Box::<Held>::default());
    for number in 0..outstanding {
        held.insert(AckKey::of(&number.to_be_bytes()), Lease { published: 0.0, expires: 99.0, stream: Some(0) });
    }
    Traffic { held, peak_outstanding: outstanding, quiet_for }
}

fn one_stream_of(limit: u64) -> Streams {
    let mut streams = Streams::default();
    assert_eq!(streams.open(0, 1000, limit), limit);
    streams
}

#[test]
fn the_limit_is_divided_among_the_streams_seen_while_holding() {
    let mut streams = Streams::default();
    assert_eq!([0, 1, 2, 3].map(|id| streams.open(id, 1000, 0)), [0; 4]);
    streams.tick(8, &holding(0, 0.0), 1.0);
    for id in 0..4 {
        assert!(streams.is_cut(id));
        streams.close(id);
        assert_eq!(streams.open(id + 4, 1000, 8), 2);
    }
}

#[test]
fn the_gate_never_asks_for_more_than_the_application_did() {
    let mut streams = Streams::default();
    assert_eq!(streams.open(0, 5, 8), 5);
    assert!(!streams.lag_behind(UNLIMITED));
}

#[test]
fn a_stream_is_cut_only_when_it_is_full_and_quiet() {
    let mut streams = one_stream_of(8);
    for (now, traffic) in [(1.0, holding(8, 0.0)), (1.1, holding(7, 0.1)), (1.2, holding(8, 0.01))] {
        streams.tick(16, &traffic, now);
        assert!(streams.delays_acks(now) && !streams.is_cut(0));
    }
    streams.tick(16, &holding(8, 0.06), 1.25);
    assert!(streams.is_cut(0));
    streams.close(0);
    streams.tick(16, &holding(8, 0.1), 1.3);
    assert!(!streams.delays_acks(1.3));
}

#[test]
fn messages_of_an_earlier_stream_make_a_stream_full_only_after_a_long_silence() {
    let mut streams = Streams::default();
    streams.open(1, 1000, 8);
    for (now, quiet_for, is_cut) in [(1.0, 0.0, false), (1.3, 0.3, false), (1.6, 0.6, true)] {
        streams.tick(16, &holding(8, quiet_for), now);
        assert_eq!(streams.is_cut(1), is_cut);
    }
}

#[test]
fn a_stream_that_does_not_fill_is_left_open_and_acknowledgements_wait_a_second_at_most() {
    let mut streams = one_stream_of(8);
    streams.tick(16, &holding(6, 0.0), 1.0);
    assert!(!streams.delays_acks(2.0));
    streams.tick(16, &holding(7, 0.3), 2.0);
    assert!(!streams.is_cut(0) && !streams.is_changing());
}

#[test]
fn a_limit_that_does_not_bind_is_lifted_when_the_subscription_goes_idle() {
    let mut streams = one_stream_of(64);
    streams.tick(UNLIMITED, &holding(3, 1.0), 1.0);
    assert!(!streams.is_changing());
    streams.tick(UNLIMITED, &holding(0, 30.0), 40.0);
    assert!(streams.is_cut(0));
}
