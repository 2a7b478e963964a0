//! The macros that write a begin or an instant on a track itself. They share both ways to emit.

use crate::encoding::event::Kind;
use crate::encoding::sequence::SiteKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// A slice that its guard ends.
    Scope,
    /// A slice that `end!` or `next!` ends.
    Begin,
    /// The end of the innermost `Begin`, and at the same time another `Begin`.
    Next,
    Instant,
}

impl Opening {
    #[inline(always)]
    pub fn kind(self) -> Kind {
        if self == Self::Instant { Kind::Instant } else { Kind::Begin }
    }

    #[inline(always)]
    pub fn site_kind(self) -> SiteKind {
        if self == Self::Instant { SiteKind::Instant } else { SiteKind::Begin }
    }
}
