//! Scopes at the rates of real programs, each timed alone.

use crate::harness::{Case, Run, case, report};
use std::hint::black_box;
use std::time::{Duration, Instant};

pub const SHORT_GAPS: [u64; 5] = [1, 10, 30, 100, 300];
pub const LONG_GAPS: [u64; 3] = [1_000, 5_000, 16_000];

/// What happens between one timed call and the next.
#[derive(Clone, Copy)]
pub enum Gap {
    None,
    /// The thread computes for this many microseconds.
    Busy(u64),
    Asleep(u64),
    /// The thread reads 4 MiB, as a program with much data would. That empties the core's own caches.
    Reading,
}

impl Gap {
    fn pass(self, memory: &[u8]) {
        let started = Instant::now();
        match self {
            Self::None => {}
            Self::Busy(micros) => while started.elapsed() < Duration::from_micros(micros) {},
            Self::Asleep(micros) => std::thread::sleep(Duration::from_micros(micros)),
            Self::Reading => _ = black_box(memory.iter().step_by(64).fold(0, |all, it| all ^ it)),
        }
    }

    fn samples(self) -> u64 {
        match self {
            Self::None => 3_000_000,
            Self::Busy(micros) => (100_000 / micros).clamp(500, 20_000),
            Self::Asleep(micros) => (300_000 / micros).max(60),
            Self::Reading => 1_000,
        }
    }
}

/// Waits for all earlier instructions, and holds back all later ones.
#[inline(always)]
fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instructions.
    unsafe {
        use std::arch::x86_64::{_mm_lfence, _rdtsc};
        (_mm_lfence(), _rdtsc(), _mm_lfence()).1
    }
    #[cfg(not(target_arch = "x86_64"))]
    trackevent::now()
}

/// Makes functions that time a scope's begin and end: together, or apart with a gap between them.
macro_rules! timed {
    ($($scope:tt)*) => {
        |is_around: bool| -> fn(&dyn Fn()) -> u64 {
            if is_around {
                return |gap| {
                    let (first, second, third);
                    {
                        first = ticks();
                        $($scope)*
                        second = ticks();
                        gap();
                        third = ticks();
                    }
                    (second - first) + (ticks() - third)
                };
            }
            |gap| {
                gap();
                let first = ticks();
                {
                    $($scope)*
                }
                ticks() - first
            }
        }
    };
}

pub fn cases() -> Vec<Case> {
    let mut works = vec![("each call".to_owned(), Gap::None, false)];
    for (word, is_around) in [("after", false), ("around", true)] {
        works.extend(SHORT_GAPS.map(|it| (format!("{word} {it} µs"), Gap::Busy(it), is_around)));
        works.extend(
            LONG_GAPS.map(|it| (format!("{word} {} ms", it / 1000), Gap::Asleep(it), is_around)),
        );
        works.push((format!("{word} reading 4 MiB"), Gap::Reading, is_around));
    }
    let all_of = |(work, gap, is_around): (String, Gap, bool)| {
        let cases = [
            case(format!("{work}: the timer alone"), 0, move |run| {
                time_each(run, gap, timed!()(is_around))
            }),
            case(format!("{work}: trackevent"), 2, move |run| {
                let timed = timed!(trackevent::scope!("work");)(is_around);
                crate::ours::recording(run.path().into(), || time_each(run, gap, timed));
            }),
            case(format!("{work}: perfetto-recorder"), 2, move |run| {
                let timed = timed!(perfetto_recorder::scope!("work");)(is_around);
                crate::peers::recording(run.path(), || time_each(run, gap, timed));
            }),
        ];
        cases.map(|case| case.times(gap.samples()).warm_up(10))
    };
    works.into_iter().flat_map(all_of).collect()
}

/// Reports figures that include the timer's own cost.
fn time_each(run: &Run, gap: Gap, timed: fn(&dyn Fn()) -> u64) {
    let (memory, mut samples) =
        (vec![1; 4 << 20], vec![1; (run.warm_up + run.iterations) as usize]);
    let (started, first_tick) = (Instant::now(), ticks());
    samples.fill_with(|| black_box(timed)(&|| gap.pass(&memory)));
    let nanos_per_tick = started.elapsed().as_nanos() as f64 / (ticks() - first_tick) as f64;

    let samples = &mut samples[run.warm_up as usize..];
    samples.sort_unstable();
    let mean = |part: &[u64]| part.iter().sum::<u64>() as f64 / part.len() as f64 * nanos_per_tick;
    let len = samples.len();
    // Some processors count in steps of 10 ns, so a single middle sample would be too coarse.
    report("typical", mean(&samples[len / 4..len * 3 / 4]));
    report("mean", mean(samples));
    report("p99.9", mean(&samples[len * 999 / 1000..][..1]));
    report("longest", mean(&samples[len - 1..]));
}
