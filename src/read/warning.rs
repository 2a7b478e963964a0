//! What a reader had to leave out.

use std::fmt;

/// Something to know about a trace that could still be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// The trace is empty or ends inside a packet, as after a crash.
    #[non_exhaustive]
    Cut {
        /// Where the whole packets end.
        offset: u64,
    },
    /// Some packets or events were passed over.
    #[non_exhaustive]
    Skipped {
        /// What they are, such as `legacy events`.
        what: &'static str,
        /// How many there are.
        count: u64,
    },
    /// The recording says that it lost events.
    #[non_exhaustive]
    Dropped {
        /// At least this many.
        count: u64,
    },
    /// A recording stopped before its program did, so that the program's later events are missing.
    Stopped,
    /// Some slices do not end when the program ended them.
    #[non_exhaustive]
    Adjusted {
        /// How many.
        count: u64,
    },
    /// Exported times pass 50 days, as those of a wall clock do. The JSON has them exactly, but
    /// viewers read them as floats, and may then drop slices that seem to overlap.
    LargeTimes,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut { offset: 0 } => write!(f, "the trace is empty, or cut in its first packet"),
            Self::Cut { offset } => {
                write!(f, "the trace is cut short: its whole packets end at byte {offset}")
            }
            Self::Skipped { what, count } => write!(f, "skipped {what}: {count}"),
            Self::Dropped { count } => {
                write!(f, "the recording dropped events, which no row counts: {count}")
            }
            Self::Stopped => {
                write!(f, "a recording stopped early, and lacks the events after that")
            }
            Self::Adjusted { count } => write!(
                f,
                "slices whose end was adjusted, so that their times are not exact: {count}"
            ),
            Self::LargeTimes => {
                write!(f, "viewers will round times as large as these: export them from zero")
            }
        }
    }
}

/// Counts what is skipped, by its description.
#[derive(Debug, Default)]
pub struct Skips(Vec<(&'static str, u64)>);

impl Skips {
    #[cold]
    pub fn count(&mut self, what: &'static str) {
        match self.0.iter_mut().find(|(known, _)| *known == what) {
            Some((_, count)) => *count += 1,
            None => self.0.push((what, 1)),
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.0.iter().map(|&(what, count)| Warning::Skipped { what, count })
    }
}
