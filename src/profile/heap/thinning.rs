//! Decides which candidates become samples, so that a busy site cannot crowd out a quiet one.
//!
//! A sample costs microseconds, and one loop can allocate gigabytes a second. With one rate for all, such
//! a loop either slows the program down or leaves a leak beside it unseen. So each site has its own rate,
//! which falls as its recent bytes grow. A site that has long freed its blocks may begin to keep them, so it
//! has further rates for the candidates at which its thread holds more memory than before.
//!
//! A candidate is kept with some chance, and its weight is divided by that chance, which keeps every sum
//! right in the mean. A site's chances are added up, and a candidate is kept each time that the sum passes
//! a whole number. So a site is off by one sample at most, and not by the root of their number.
//!
//! Threads share the state without a lock. A race can only make a sample come early or late.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

/// No sample stands for fewer bytes.
pub const LEAST_WEIGHT_BYTES: u64 = 8 << 10;
/// A sample stands for at most this part of its site's recent bytes.
const RECENT_BYTES_PER_SAMPLE: f64 = 1.0 / 64.0;
/// The recent bytes fade in about this time.
const RECENT_NANOS: f64 = 500e6;
/// A site gives a sample this often, however much it has allocated before.
const LONGEST_PAUSE_NANOS: f64 = 50e6;

/// All sites together may give a sample this often. Beyond that they run into debt.
const NANOS_PER_SAMPLE: u64 = 1_000_000;
/// With each such debt, the least that a sample stands for doubles, up to 256 KiB.
const DEBT_PER_DOUBLING_NANOS: u64 = 2048 * NANOS_PER_SAMPLE;
const MAX_DOUBLINGS: u64 = 5;

/// The time by which the samples so far are paid for.
static IN_DEBT_UNTIL: AtomicU64 = AtomicU64::new(0);
/// By a site's hash. A site that loses its slot to another starts afresh.
static SITES: [Site; 4096] = [const { Site::new() }; 4096];

pub struct Candidate {
    /// A hash that is mostly equal for the allocations of one call stack, and differs for others.
    pub site: u64,
    pub time: u64,
    /// How many allocated bytes it stands for.
    pub bytes: u64,
    /// The bytes that its thread has allocated and not freed.
    pub balance: i64,
}

struct Site {
    hash: AtomicU64,
    /// The thread's balance at the site's last candidate, and the highest at any.
    last_balance: AtomicI64,
    peak_balance: AtomicI64,
    /// For a balance that is above neither of those, above the first, and above both.
    rates: [Rate; 3],
}

struct Rate {
    last_time: AtomicU64,
    recent_bytes: AtomicF64,
    /// The sum of the chances since its last sample. It starts at random, and stays below one.
    credit: AtomicF64,
}

impl Site {
    const fn new() -> Self {
        Self {
            hash: AtomicU64::new(0),
            last_balance: AtomicI64::new(0),
            peak_balance: AtomicI64::new(0),
            rates: [const {
                Rate {
                    last_time: AtomicU64::new(0),
                    recent_bytes: AtomicF64(AtomicU64::new(0)),
                    credit: AtomicF64(AtomicU64::new(0)),
                }
            }; 3],
        }
    }

    fn rate_for(&self, &Candidate { site: hash, balance, .. }: &Candidate, random: u64) -> &Rate {
        if self.hash.load(Relaxed) != hash {
            self.hash.store(hash, Relaxed);
            self.last_balance.store(i64::MIN, Relaxed);
            self.peak_balance.store(i64::MIN, Relaxed);
            for rate in &self.rates {
                rate.recent_bytes.set(0.0);
                rate.credit.set(f64::from(random as u16) / 65_536.0);
            }
        }
        let (last, peak) = (self.last_balance.load(Relaxed), self.peak_balance.load(Relaxed));
        self.last_balance.store(balance, Relaxed);
        self.peak_balance.store(peak.max(balance), Relaxed);
        &self.rates[usize::from(balance > last) + usize::from(balance > peak)]
    }
}

struct AtomicF64(AtomicU64);

impl AtomicF64 {
    fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

/// If the candidate is to be a sample: how many bytes it then stands for.
///
/// `crowding` is how many times the least that a sample stands for must double, for lack of memory.
pub fn keep(candidate: Candidate, crowding: u32, random: u64) -> Option<u64> {
    let Candidate { site, time, bytes, .. } = candidate;
    let rate = SITES[site as usize % SITES.len()].rate_for(&candidate, random);
    let pause = time.saturating_sub(rate.last_time.load(Relaxed)) as f64;
    rate.last_time.store(time, Relaxed);
    let recent_bytes = rate.recent_bytes.get() / (1.0 + pause / RECENT_NANOS) + bytes as f64;
    rate.recent_bytes.set(recent_bytes);

    let debt = IN_DEBT_UNTIL.load(Relaxed).saturating_sub(time);
    let doublings = (debt / DEBT_PER_DOUBLING_NANOS).min(MAX_DOUBLINGS) as u32;
    let least_weight = LEAST_WEIGHT_BYTES << doublings.max(crowding);
    let wanted =
        bytes as f64 / (recent_bytes * RECENT_BYTES_PER_SAMPLE) + pause / LONGEST_PAUSE_NANOS;
    let chance = wanted.min(bytes as f64 / least_weight as f64).min(1.0);

    let credit = rate.credit.get() + chance;
    if credit < 1.0 {
        rate.credit.set(credit);
        return None;
    }
    rate.credit.set(credit - 1.0);
    let most_debt = (MAX_DOUBLINGS + 1) * DEBT_PER_DOUBLING_NANOS;
    IN_DEBT_UNTIL.store(time + (debt + NANOS_PER_SAMPLE).min(most_debt), Relaxed);
    Some((bytes as f64 / chance).round() as u64)
}
