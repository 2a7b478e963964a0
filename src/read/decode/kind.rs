//! What an event does.

use crate::encoding::schema::track_event::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Begin,
    End,
    Instant,
    Counter,
    State,
    /// A step of a legacy flow, which is an event of its own.
    Link,
    /// Counted as skipped. It may still carry samples.
    Skipped,
}

impl Kind {
    #[inline(always)]
    pub fn of_type(number: u64) -> Self {
        match Type::try_from(number as i32) {
            Ok(Type::SliceBegin) => Self::Begin,
            Ok(Type::SliceEnd) => Self::End,
            Ok(Type::Instant) => Self::Instant,
            Ok(Type::Counter) => Self::Counter,
            Ok(Type::State) => Self::State,
            Ok(Type::Unspecified) | Err(_) => Self::Skipped,
        }
    }

    /// Whether it starts or ends a slice.
    #[inline(always)]
    pub fn is_edge(self) -> bool {
        matches!(self, Self::Begin | Self::End | Self::Instant)
    }
}
