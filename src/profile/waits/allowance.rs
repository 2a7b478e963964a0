//! Bounds how often something is done, and still lets a burst through.

const NANOS_PER_SECOND: f64 = 1e9;

/// It fills at a steady rate, up to one second's worth. It may be overdrawn.
pub struct Allowance {
    per_second: f64,
    left: f64,
    filled_at: u64,
}

impl Allowance {
    pub fn new(per_second: u32) -> Self {
        Self { per_second: per_second.into(), left: per_second.into(), filled_at: 0 }
    }

    pub fn fill(&mut self, now: u64) {
        let seconds = now.saturating_sub(self.filled_at) as f64 / NANOS_PER_SECOND;
        self.left = (self.left + seconds * self.per_second).min(self.per_second);
        self.filled_at = now;
    }

    pub fn spend(&mut self, amount: f64) {
        self.left -= amount;
    }

    /// 1 when it is full, and below 0 when it is overdrawn.
    pub fn level(&self) -> f64 {
        self.left / self.per_second
    }
}
