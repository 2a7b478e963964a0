//! Records one closure, on the threads that belong to it.

use super::output::Output;
use super::serve::{self, remote::Remote};
use super::start;
use crate::recording::membership::Membership;
use crate::vocabulary::error::Result;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Sender};

struct Collector(Sender<Vec<u8>>);

impl Write for Collector {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Returns what `work` does, and its trace.
pub fn record<T>(work: impl FnOnce() -> T) -> Result<(T, Vec<u8>)> {
    let (collector, written) = mpsc::channel();
    let output = Output::writer(Collector(collector));
    let (number, started) = match serve::other_leader() {
        Some(leader) => Remote::start_capture(leader, output)?,
        None => start::capture(output)?,
    };
    let value = panic::catch_unwind(AssertUnwindSafe(|| Membership::of(&[number]).during(work)));
    let report = started.finish();
    let value = value.unwrap_or_else(|payload| panic::resume_unwind(payload));
    report.map(|_| (value, written.try_iter().collect::<Vec<_>>().concat()))
}
