//! Writes a ring's dumps one after another, away from the drain, so that the ring goes on taking events.

use super::tally::Tally;
use crate::os;
use crate::vocabulary::error::Result;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

thread_local!(static IS_WRITING_DUMP: Cell<bool> = const { Cell::new(false) });

/// A thread that panics while it writes a dump must not ask for another, and wait behind itself.
pub fn is_writing_dump() -> bool {
    IS_WRITING_DUMP.get()
}

pub struct DumpThread {
    tally: Arc<Tally>,
    /// Each dump has a thread, which first waits for that of the dump before.
    latest: Option<JoinHandle<()>>,
}

impl DumpThread {
    pub fn new(tally: Arc<Tally>) -> Self {
        Self { tally, latest: None }
    }

    /// A failure becomes a warning, which calls the dump `what`.
    pub fn start(
        &mut self,
        what: &'static str,
        write: impl FnOnce() -> Result<()> + Send + 'static,
    ) {
        let (tally, before) = (self.tally.clone(), self.latest.take());
        tally.progress.begin_dump();
        let job = move || {
            let _ = before.map(JoinHandle::join);
            IS_WRITING_DUMP.set(true);
            match catch_unwind(AssertUnwindSafe(write)) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tally.warn(format!("{what} has failed: {error}")),
                Err(_) => tally.warn(format!("{what} has failed: its thread panicked")),
            }
            IS_WRITING_DUMP.set(false);
            tally.progress.end_dump();
        };
        // A program that is out of threads may be panicking for that very reason. The caller then does
        // the job, so both it and the new thread have a way to it.
        let job = Arc::new(Mutex::new(Some(job)));
        let run = move || {
            if let Some(job) = job.lock().ok().and_then(|mut job| job.take()) {
                job();
            }
        };
        let builder = thread::Builder::new().name("trackevent".to_owned());
        self.latest = os::signals::without_signals(|| builder.spawn(run.clone())).ok();
        if self.latest.is_none() {
            run();
        }
    }

    /// Waits until every dump has been written.
    pub fn wait(&mut self) {
        let _ = self.latest.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A flush waits for as long as `is_dumping` holds.
    #[test]
    fn a_dump_that_panics_is_a_warning_and_holds_up_nothing() {
        let tally = Arc::<Tally>::default();
        let (mut thread, (written, dumps)) =
            (DumpThread::new(tally.clone()), std::sync::mpsc::channel());
        thread.start("the first", || panic!("as asked"));
        thread.start("the second", move || {
            written.send("second").unwrap();
            Ok(())
        });
        thread.wait();
        assert!(!tally.progress.is_dumping());
        assert_eq!(tally.totals().warnings, ["the first has failed: its thread panicked"]);
        assert_eq!(dumps.try_recv(), Ok("second"));
    }
}
