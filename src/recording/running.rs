//! What the public handle asks of each thing that it has started.

use super::filter::Filter;
use super::report::Report;
use crate::vocabulary::error::Result;
use crate::vocabulary::process_label::ProcessLabel;
use crate::vocabulary::profile::Profile;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What a recording is to record, whatever its output.
#[derive(Clone)]
pub struct Settings {
    pub filter: Filter,
    pub profile: Profile,
    pub process: ProcessLabel,
    pub omits_locations: bool,
}

/// The signals that a program has asked us to handle.
#[derive(Clone, Debug, Default)]
pub struct Signals {
    pub finish: bool,
    pub triggers: Vec<i32>,
}

pub trait Running: Send + Sync {
    fn set_filter(&self, filter: &Filter);

    fn flush(&self) -> Result<()>;

    /// `None` if the output is no ring.
    fn snapshot(&self, _path: &Path) -> Option<Result<()>> {
        None
    }

    fn dumps(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn is_connected(&self) -> bool {
        false
    }

    fn wait_for_session(&self, _timeout: Duration) -> bool {
        false
    }

    fn finish(&self) -> Result<Report>;

    /// For where nobody can take a result, and the program must not hang.
    fn finish_with_timeout(&self);
}
