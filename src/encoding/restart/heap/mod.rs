//! Why a sequence of heap profiles cannot restart as others do.
//!
//! Each profile has the totals since the recording began, and Perfetto subtracts those of the profile
//! before. A packet that clears the sequence makes it forget them, and it then counts the whole heap once
//! more. It also expects the profiles since the last clear to be numbered from zero. So within one trace
//! such a sequence is cleared once, and each file numbers its own profiles.

#[cfg(feature = "read")]
pub use joining::Joiner;
#[cfg(feature = "record")]
pub use writing::{LastProfile, renumbered};

#[cfg(feature = "read")]
mod joining;
#[cfg(feature = "record")]
mod writing;
