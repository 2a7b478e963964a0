//! What a recording has to say at its end.

use crate::vocabulary::totals::Totals;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Where an output with a summary leaves it when the recording ends.
#[cfg(feature = "read")]
pub type SummarySlot = Arc<OnceLock<crate::read::Summary>>;
#[cfg(not(feature = "read"))]
pub type SummarySlot = Arc<OnceLock<()>>;

/// What a finished [`Recording`](crate::Recording) could not write as it was given. In an exact
/// trace, every count is zero.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    totals: Totals,
    summary: SummarySlot,
}

impl Report {
    /// Events that are missing: a [never-blocking](crate::Output::never_block) output was behind,
    /// the output's own writer emitted them, a track had 512 open slices, a time was impossible,
    /// or a [mirror](crate::Output::atrace) has no form for them.
    ///
    /// A begin that is dropped takes its end along, and counts as two.
    pub fn dropped_events(&self) -> u64 {
        self.totals.dropped_events
    }

    /// Events that lost part of their name or annotations: over 16 MiB, nested deeper than 64, or
    /// an end in a never-blocking output's gap. A text that starts with `[cut` marks the place.
    /// A mirror also counts here what its format cannot hold in full.
    pub fn cut_events(&self) -> u64 {
        self.totals.cut_events
    }

    /// Slices that do not end when they were told to, because they would have crossed another on
    /// their track, as in `begin!("a"); scope!("b"); end!();`. Each has the annotation
    /// `trackevent_adjusted`, which says why.
    pub fn adjusted_slices(&self) -> u64 {
        self.totals.adjusted_slices
    }

    /// How long the program's threads waited for a slow output, added up. Each wait shows in the
    /// trace as a slice named `waiting for the output`.
    pub fn time_waited(&self) -> Duration {
        self.totals.time_waited
    }

    /// What the recording also said on standard error, such as that its filter let nothing through.
    pub fn warnings(&self) -> &[String] {
        &self.totals.warnings
    }

    /// The files that [triggers](crate::Output::dump_on_trigger) have caused and that were kept, oldest first.
    pub fn dumps(&self) -> &[PathBuf] {
        &self.totals.dumps
    }

    /// Where the time went, if the output had a [summary](crate::Output::summary).
    #[cfg(feature = "read")]
    pub fn summary(&self) -> Option<&crate::read::Summary> {
        self.summary.get()
    }

    pub(super) fn new(totals: Totals, summary: SummarySlot) -> Self {
        Self { totals, summary }
    }
}
