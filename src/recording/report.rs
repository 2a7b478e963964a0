//! What a recording has to say at its end.

use std::path::PathBuf;
use std::time::Duration;

/// What a finished [`Recording`](crate::Recording) could not write as it was given. In an exact
/// trace, every count is zero.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    pub(crate) dropped_events: u64,
    pub(crate) cut_events: u64,
    pub(crate) adjusted_slices: u64,
    pub(crate) time_waited: Duration,
    pub(crate) warnings: Vec<String>,
    pub(crate) dumps: Vec<PathBuf>,
    #[cfg(feature = "read")]
    pub(crate) summary: Option<std::sync::Arc<crate::read::Summary>>,
}

impl Report {
    /// Events that are missing: a [never-blocking](crate::Output::never_block) output was behind,
    /// the output's own writer emitted them, a track had 512 open slices, a time was impossible,
    /// or a [mirror](crate::Output::atrace) has no form for them.
    ///
    /// A begin that is dropped takes its end along, and counts as two.
    pub fn dropped_events(&self) -> u64 {
        self.dropped_events
    }

    /// Events that lost part of their name or annotations: over 16 MiB, nested deeper than 64, or
    /// an end in a never-blocking output's gap. A text that starts with `[cut` marks the place.
    /// A mirror also counts here what its format cannot hold in full.
    pub fn cut_events(&self) -> u64 {
        self.cut_events
    }

    /// Slices that do not end when they were told to, because they would have crossed another on
    /// their track, as in `begin!("a"); scope!("b"); end!();`. Each has the annotation
    /// `trackevent_adjusted`, which says why.
    pub fn adjusted_slices(&self) -> u64 {
        self.adjusted_slices
    }

    /// How long the program's threads waited for a slow output, added up. Each wait shows in the
    /// trace as a slice named `waiting for the output`.
    pub fn time_waited(&self) -> Duration {
        self.time_waited
    }

    /// What the recording also said on standard error, such as that its filter let nothing through.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The files that [triggers](crate::Output::dump_on_trigger) have caused and that were kept, oldest first.
    pub fn dumps(&self) -> &[PathBuf] {
        &self.dumps
    }

    /// Where the time went, if the output had a [summary](crate::Output::summary).
    #[cfg(feature = "read")]
    pub fn summary(&self) -> Option<&crate::read::Summary> {
        self.summary.as_deref()
    }

    #[cfg(feature = "record")]
    pub(crate) fn of(tally: &crate::outputs::tally::Tally) -> Self {
        Self {
            dropped_events: tally.dropped.get(),
            cut_events: tally.truncated.get(),
            adjusted_slices: tally.adjusted.get(),
            time_waited: Duration::from_nanos(tally.waited_nanos.get()),
            warnings: tally.warnings(),
            dumps: tally.dumps(),
            ..Self::default()
        }
    }

    /// For a [`Recording`](crate::Recording) that has had several outputs or sessions.
    pub(crate) fn add(&mut self, other: Self) {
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
        #[cfg(feature = "read")]
        {
            self.summary = self.summary.take().or(other.summary);
        }
    }

    /// The summary as a table, or nothing if there is none.
    pub(crate) fn summary_text(&self) -> String {
        #[cfg(feature = "read")]
        if let Some(summary) = &self.summary {
            return summary.to_string();
        }
        String::new()
    }
}
