//! The outputs that one `Recording` has started, controlled as one.

use super::output::Output;
use super::report::SummarySlot;
use super::start::start;
use crate::recording::filter::Filter;
use crate::recording::forks;
use crate::recording::running::{Running, Settings, Signals};
#[cfg(unix)]
use crate::recording::signals::{self, Handling};
use crate::vocabulary::error::Result;
use crate::vocabulary::profile::Profile;
use crate::vocabulary::totals::Totals;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// All that a recording is asked for, apart from its outputs.
#[derive(Clone)]
pub struct Request {
    pub settings: Settings,
    pub profile: Profile,
    pub signals: Signals,
    /// Where an output with a summary leaves it.
    pub summary: SummarySlot,
}

#[derive(Default)]
pub struct Group {
    parts: Vec<Box<dyn Running>>,
    /// `None` once the parts have finished.
    signals: Mutex<Option<Handling>>,
}

/// Starts a recording that the program has described itself.
pub fn start_own(request: &Request, output: Output) -> Result<Group> {
    // It could not run beside the one that a forked child has inherited.
    if !request.settings.is_concurrent
        && !output.is_for_another_tool()
        && let Some(inherited) = forks::continuation()
    {
        inherited.give_way();
    }
    Group::start(request, vec![output])
}

impl Group {
    /// Starts all the outputs, or none.
    pub fn start(request: &Request, outputs: Vec<Output>) -> Result<Self> {
        let mut group = Self::default();
        match group.add(request, outputs) {
            Ok(()) => Ok(group),
            Err(error) => {
                group.finish_with_timeout();
                Err(error)
            }
        }
    }

    fn add(&mut self, request: &Request, outputs: Vec<Output>) -> Result<()> {
        for output in outputs {
            let settings = request.settings.clone();
            self.parts.push(start(output, settings, request.profile, &request.summary)?);
        }
        if !self.parts.is_empty() {
            self.signals = Mutex::new(handle_signals(&request.signals)?);
        }
        Ok(())
    }

    fn release_signals(&self) {
        self.signals.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

#[cfg(unix)]
use signals::install as handle_signals;

#[cfg(not(unix))]
enum Handling {}

/// Windows turns Ctrl-C into an exit, so the default needs no handler there.
#[cfg(not(unix))]
fn handle_signals(signals: &Signals) -> Result<Option<Handling>> {
    use crate::recording::running::AtEndingSignals;
    if signals.ending == AtEndingSignals::Finish || !signals.triggers.is_empty() {
        return Err(crate::vocabulary::error::Error::BadSetting("signals need Unix".to_owned()));
    }
    Ok(None)
}

impl Running for Group {
    fn set_filter(&self, filter: &Filter) {
        self.parts.iter().for_each(|part| part.set_filter(filter));
    }

    fn flush(&self) -> Result<()> {
        self.parts.iter().try_for_each(|part| part.flush())
    }

    fn flush_briefly(&self) {
        self.parts.iter().for_each(|part| part.flush_briefly());
    }

    fn snapshot(&self, path: &Path) -> Option<Result<()>> {
        self.parts.iter().find_map(|part| part.snapshot(path))
    }

    fn dumps(&self) -> Vec<PathBuf> {
        self.parts.iter().flat_map(|part| part.dumps()).collect()
    }

    fn is_empty(&self) -> bool {
        !self.parts.is_empty() && self.parts.iter().all(|part| part.is_empty())
    }

    fn is_connected(&self) -> bool {
        self.parts.iter().any(|part| part.is_connected())
    }

    fn wait_for_session(&self, timeout: Duration) -> bool {
        self.parts.iter().any(|part| part.wait_for_session(timeout))
    }

    fn finish(&self) -> Result<Totals> {
        let results: Vec<Result<Totals>> = self.parts.iter().map(|part| part.finish()).collect();
        self.release_signals();
        let mut totals = Totals::default();
        for result in results {
            totals.add(result?);
        }
        Ok(totals)
    }

    fn finish_with_timeout(&self) {
        self.parts.iter().for_each(|part| part.finish_with_timeout());
        self.release_signals();
    }
}
