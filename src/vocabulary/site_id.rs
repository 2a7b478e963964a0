//! Call sites, by number.

use std::num::NonZeroU32;

/// Names one call site in this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SiteId(pub NonZeroU32);

impl SiteId {
    /// For the site that was reached as number `count`, from 1 up.
    pub fn nth(count: u32) -> Option<Self> {
        // Multiplying by 2^32 over the golden ratio spreads any run of numbers evenly over a table.
        NonZeroU32::new(count.wrapping_mul(0x9E37_79B9)).map(Self)
    }
}
