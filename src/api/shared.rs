//! The one recording from the environment, when several copies of the library each ask for it.
//!
//! Two plugins cannot know of each other, and the variables name one trace. So the first to ask starts
//! the recording, each gets a [`Share`] of it, and it runs until the last share is finished.

use super::continued;
use super::environment::Variables;
use super::group::Request;
use super::output::Output;
use crate::os::PerProcess;
use crate::recording::filter::Filter;
use crate::recording::running::Running;
use crate::vocabulary::error::Result;
use crate::vocabulary::totals::Totals;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// The copy that this code is part of. Asking twice, it gets no second share.
    Leader,
    /// It has seen to that itself.
    Follower,
}

struct Shared {
    running: Arc<dyn Running>,
    /// Those that are not finished. Once there is none, there will be no more.
    shares: AtomicUsize,
    has_leader: AtomicBool,
}

struct Share {
    shared: Arc<Shared>,
    asker: Asker,
    is_finished: AtomicBool,
}

/// No event takes this lock.
static CURRENT: PerProcess<Weak<Shared>> = PerProcess::new();

pub fn start(
    asker: Asker,
    request: Request,
    outputs: Vec<Output>,
    variables: Variables,
) -> Result<Arc<dyn Running>> {
    let mut current = CURRENT.lock();
    let is_leader = asker == Asker::Leader;
    let add_share = |shared: &Arc<Shared>| {
        let add = |shares: usize| (shares > 0).then_some(shares + 1);
        !(is_leader && shared.has_leader.swap(true, SeqCst))
            && shared.shares.fetch_update(SeqCst, SeqCst, add).is_ok()
    };
    let shared = match current.upgrade().filter(add_share) {
        Some(shared) => shared,
        None => {
            let running = continued::start(request, outputs, variables)?;
            Arc::new(Shared { running, shares: 1.into(), has_leader: is_leader.into() })
        }
    };
    *current = Arc::downgrade(&shared);
    Ok(Arc::new(Share { shared, asker, is_finished: false.into() }))
}

impl Share {
    /// Returns whether no other share is left.
    fn give_up(&self) -> bool {
        if !self.is_finished.swap(true, SeqCst) {
            self.shared.has_leader.fetch_and(self.asker != Asker::Leader, SeqCst);
            return self.shared.shares.fetch_sub(1, SeqCst) == 1;
        }
        self.shared.shares.load(SeqCst) == 0
    }
}

impl Running for Share {
    fn set_filter(&self, filter: &Filter) {
        self.shared.running.set_filter(filter);
    }

    fn flush(&self) -> Result<()> {
        self.shared.running.flush()
    }

    fn snapshot(&self, path: &Path) -> Option<Result<()>> {
        self.shared.running.snapshot(path)
    }

    fn dumps(&self) -> Vec<PathBuf> {
        self.shared.running.dumps()
    }

    fn is_empty(&self) -> bool {
        self.shared.running.is_empty()
    }

    fn is_connected(&self) -> bool {
        self.shared.running.is_connected()
    }

    fn wait_for_session(&self, timeout: Duration) -> bool {
        self.shared.running.wait_for_session(timeout)
    }

    /// The last share gets the totals of the whole recording.
    fn finish(&self) -> Result<Totals> {
        if self.give_up() {
            return self.shared.running.finish();
        }
        self.flush().map(|()| Totals::default())
    }

    fn finish_with_timeout(&self) {
        if self.give_up() {
            self.shared.running.finish_with_timeout();
        }
    }
}
