//! What a finished recording has lost, and what it has to say. The public `Report` shows it.

use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub dropped_events: u64,
    pub cut_events: u64,
    pub adjusted_slices: u64,
    pub time_waited: Duration,
    pub warnings: Vec<String>,
    pub dumps: Vec<PathBuf>,
}

impl Totals {
    /// Takes in those of another output, or of another session of the daemon.
    pub fn add(&mut self, other: Self) {
        self.dropped_events += other.dropped_events;
        self.cut_events += other.cut_events;
        self.adjusted_slices += other.adjusted_slices;
        self.time_waited += other.time_waited;
        self.dumps.extend(other.dumps);
        for warning in other.warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}
