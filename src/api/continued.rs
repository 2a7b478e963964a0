//! A recording from the environment, which goes on in forked children as it does in programs that it starts.
//!
//! Every process has a [`Group`] of outputs of its own. A child starts that at its first event, from the
//! variables as the parent read them. The `Recording` that the child has inherited then controls it.

use super::environment::{Variables, parse};
use super::group::{Group, Request};
use super::output::Output;
use crate::os::{self, PerProcess};
use crate::recording::filter::Filter;
use crate::recording::forks::{self, Continuation};
use crate::recording::running::Running;
use crate::recording::thread;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::totals::Totals;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, RwLock, Weak};
use std::time::Duration;

pub struct Continued {
    for_children: Variables,
    request: Request,
    /// Has replaced that of the request. A child can inherit this lock held, so nobody waits for it.
    new_filter: RwLock<Option<Filter>>,
    /// `None` in a child that has had no event.
    group: PerProcess<Option<Arc<Group>>>,
    /// That of the process which read the variables.
    fork_generation: u32,
    is_finished: AtomicBool,
}

/// `outputs` are those that the variables give this process.
pub fn start(
    request: Request,
    outputs: Vec<Output>,
    variables: Variables,
) -> Result<Arc<Continued>> {
    if let Some(inherited) = forks::continuation() {
        inherited.give_way();
    }
    let group = match Group::start(&request, outputs) {
        // `trackevent record` has chosen the path, and must not change what the program does.
        Err(error @ Error::Create { .. }) if variables.fallback.is_some() => {
            os::warn(format_args!("this process is not recorded: {error}"));
            Group::default()
        }
        started => started?,
    };
    let continued = Arc::new(Continued {
        for_children: variables.for_forked_children(),
        request,
        new_filter: RwLock::new(None),
        group: PerProcess::new(),
        fork_generation: os::fork_generation(),
        is_finished: AtomicBool::new(false),
    });
    continued.set_group(group);
    let weak: Weak<Continued> = Arc::downgrade(&continued);
    forks::set_continuation(weak);
    Ok(continued)
}

impl Continued {
    fn start_group(&self) {
        if self.is_finished.load(SeqCst) {
            return;
        }
        let mut request = self.request.clone();
        if let Some(filter) = self.new_filter.try_read().ok().and_then(|filter| filter.clone()) {
            request.settings.filter = filter;
        }
        match parse(&self.for_children).and_then(|parsed| Group::start(&request, parsed.outputs)) {
            Ok(group) => self.set_group(group),
            Err(error) => os::warn(format_args!("this forked process is not recorded: {error}")),
        }
    }

    fn set_group(&self, group: Group) {
        let group = Some(Arc::new(group));
        self.group.with(|place| *place = group);
    }

    fn group(&self) -> Option<Arc<Group>> {
        self.group.with(|group| group.clone())
    }

    /// The group that is to be finished. No other will start.
    fn last_group(&self) -> Option<Arc<Group>> {
        self.is_finished.store(true, SeqCst);
        forks::await_start();
        self.group()
    }

    /// For calls that make no sense without a recording, so that they count as a child's first event.
    fn started_group(&self) -> Option<Arc<Group>> {
        forks::resume_if_pending();
        self.group()
    }
}

impl Drop for Continued {
    /// A `PerProcess` never drops its value.
    fn drop(&mut self) {
        drop(self.group.with(Option::take));
    }
}

impl Continuation for Continued {
    fn can_start_on_this_thread(&self) -> bool {
        !thread::is_muted()
    }

    fn start_in_child(&self) {
        // An allocator that emits events must not come back here.
        thread::muted(|| self.start_group());
    }

    fn give_way(&self) {
        if self.fork_generation != os::fork_generation() {
            self.finish_with_timeout();
        }
    }
}

impl Running for Continued {
    fn set_filter(&self, filter: &Filter) {
        if let Ok(mut new_filter) = self.new_filter.try_write() {
            *new_filter = Some(filter.clone());
        }
        if let Some(group) = self.group() {
            group.set_filter(filter);
        }
    }

    fn flush(&self) -> Result<()> {
        self.group().map_or(Ok(()), |group| group.flush())
    }

    fn flush_briefly(&self) {
        if let Some(group) = self.group() {
            group.flush_briefly();
        }
    }

    fn snapshot(&self, path: &Path) -> Option<Result<()>> {
        self.started_group()?.snapshot(path)
    }

    fn dumps(&self) -> Vec<PathBuf> {
        self.group().map(|group| group.dumps()).unwrap_or_default()
    }

    fn is_empty(&self) -> bool {
        self.group().is_some_and(|group| group.is_empty())
    }

    fn is_connected(&self) -> bool {
        self.started_group().is_some_and(|group| group.is_connected())
    }

    fn wait_for_session(&self, timeout: Duration) -> bool {
        self.started_group().is_some_and(|group| group.wait_for_session(timeout))
    }

    fn finish(&self) -> Result<Totals> {
        self.last_group().map_or(Ok(Totals::default()), |group| group.finish())
    }

    fn finish_with_timeout(&self) {
        if let Some(group) = self.last_group() {
            group.finish_with_timeout();
        }
    }
}
