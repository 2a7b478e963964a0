//! What a recording has lost or has to say, noted by whichever thread finds out.

use super::progress::Progress;
use crate::os;
use crate::vocabulary::totals::Totals;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

const MAX_WARNINGS: usize = 32;

/// A stream that is dropping events writes this all the time, so it shares no cache line.
#[derive(Default)]
#[repr(align(64))]
pub struct Tally {
    pub dropped: Count,
    pub truncated: Count,
    pub adjusted: Count,
    pub waited_nanos: Count,
    warnings: Mutex<Vec<String>>,
    /// The files that triggers have caused and that are still there, oldest first.
    dumps: Mutex<Vec<PathBuf>>,
    pub progress: Progress,
    /// What goes to standard error when the recording has ended, such as a summary's table.
    pub closing_text: OnceLock<String>,
}

impl Tally {
    /// Says this on standard error, unless it has been said.
    pub fn warn(&self, warning: String) {
        let mut said = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if said.len() < MAX_WARNINGS && !said.contains(&warning) {
            said.push(warning.clone());
            drop(said);
            os::warn(warning);
        }
    }

    pub fn set_dumps(&self, paths: Vec<PathBuf>) {
        *self.dumps.lock().unwrap_or_else(PoisonError::into_inner) = paths;
    }

    pub fn dumps(&self) -> Vec<PathBuf> {
        self.dumps.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn totals(&self) -> Totals {
        Totals {
            dropped_events: self.dropped.get(),
            cut_events: self.truncated.get(),
            adjusted_slices: self.adjusted.get(),
            time_waited: Duration::from_nanos(self.waited_nanos.get()),
            warnings: self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone(),
            dumps: self.dumps(),
        }
    }
}

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
