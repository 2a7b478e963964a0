//! What the crate in `capi/` needs beside the public API. None of it is stable.

use super::recording::Recording;
use crate::recording::recipients::Recipients;
use crate::vocabulary::time::Timestamp;

pub use super::serve::leading_table as leader;
pub use crate::abi::types;
pub use crate::os::errno::kept_during as keeping_errno;

/// The recipients of an end, which belongs wherever its begin went.
pub const ANY_RECORDING: u64 = Recipients::ANY.to_bits();

/// A time that is impossible stays so.
pub fn nanos(time: Timestamp) -> u64 {
    crate::abi::send::time(types::value_kind::TIME, time).bits
}

/// Whether the environment has asked for no recording.
pub fn is_idle(recording: &Recording) -> bool {
    recording.handle().is_idle()
}
