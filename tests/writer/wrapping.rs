//! A device's counter that wraps.

use trackevent::Clock;

const WRAP: u64 = 1 << 36;

#[test]
fn readings_on_both_sides_of_a_wrap_keep_their_times() {
    let at = |nanos: u64| Clock::new(0, 1_000_000 + nanos).at(0);
    let mut clock = Clock::new(WRAP - 1000, 1_000_000).nanos_per_tick(50.0).counter_bits(36);
    clock.sync(1000, 1_100_000);
    let readings = [WRAP - 700, WRAP - 100, 100, 100 + 5 * WRAP, 1100];
    assert_eq!(readings.map(|it| clock.at(it)), [15_000, 45_000, 55_000, 55_000, 105_000].map(at));

    // After a pause of three turns.
    clock.sync(1000, 1_100_000 + 3 * WRAP * 50);
    assert_eq!(clock.at(990), at(99_500 + 3 * WRAP * 50));

    let full = Clock::new(u64::MAX, 1_000_000).counter_bits(64);
    assert_eq!(full.at(9), at(10));
}
