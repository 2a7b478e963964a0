//! Finds out whether the two sides were run in turn.
//!
//! A shared machine changes its speed from second to second, by more than most rules allow. Two runs
//! that followed one another mostly met the same speed, so their difference says more than the two
//! sides' spreads do.

use crate::command::summary::figures::Run;

/// With fewer, no odd pair could be set aside.
const MIN_PAIRS: usize = 4;

/// A new run, and the run of the baseline that was next to it in time, by their places.
#[derive(Clone, Copy)]
pub struct Pair {
    pub now: usize,
    pub before: usize,
}

/// Empty, unless all the runs fall into such pairs.
pub fn pairs(now: &[Run], before: &[Run]) -> Vec<Pair> {
    if now.len() != before.len() || now.len() < MIN_PAIRS {
        return Vec::new();
    }
    let by_start = |runs: &[Run]| {
        let mut places = Vec::from_iter(0..runs.len());
        places.sort_by_key(|&at| runs[at].start);
        places
    };
    let places = by_start(now).into_iter().zip(by_start(before));
    let pairs: Vec<_> = places.map(|(now, before)| Pair { now, before }).collect();
    let starts = |pair: &Pair| [now[pair.now].start, before[pair.before].start];
    // A run that does not know its start comes first, and so never after another.
    let precedes = |a: &Pair, b: &Pair| starts(a).iter().max() < starts(b).iter().min();
    if pairs.is_sorted_by(precedes) { pairs } else { Vec::new() }
}
