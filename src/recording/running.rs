//! What the public handle asks of each thing that it has started.

use super::filter::Filter;
use crate::vocabulary::error::Result;
use crate::vocabulary::process_label::ProcessLabel;
use crate::vocabulary::totals::Totals;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What a recording is to record, whatever its output.
#[derive(Clone, Default)]
pub struct Settings {
    pub filter: Filter,
    pub process: ProcessLabel,
    pub omits_locations: bool,
    /// Whether it may run beside a recording that is not concurrent.
    pub is_concurrent: bool,
}

/// The signals that a recording handles.
#[derive(Clone, Debug, Default)]
pub struct Signals {
    pub ending: AtEndingSignals,
    pub triggers: Vec<i32>,
}

/// What to do at SIGTERM, SIGINT and SIGHUP, where they would kill the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AtEndingSignals {
    DoNothing,
    /// As `Finish`, but not where a handler of ours would change an embedded Python.
    #[default]
    FinishIfHarmless,
    Finish,
}

/// A recording, or the producer that starts one for each session of Perfetto's daemon. The methods
/// are those of the public `Handle`.
pub trait Running: Send + Sync {
    fn set_filter(&self, filter: &Filter);

    fn flush(&self) -> Result<()>;

    /// For when the process may be about to vanish, but must not be held up.
    fn flush_briefly(&self) {}

    /// `None` if the output is no ring.
    fn snapshot(&self, _path: &Path) -> Option<Result<()>> {
        None
    }

    fn dumps(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether it is known to have had no event.
    fn is_empty(&self) -> bool {
        false
    }

    fn is_connected(&self) -> bool {
        false
    }

    fn wait_for_session(&self, _timeout: Duration) -> bool {
        false
    }

    fn finish(&self) -> Result<Totals>;

    /// For where nobody can take a result, and the program must not hang.
    fn finish_with_timeout(&self);
}
