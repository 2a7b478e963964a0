//! Counters: tracks that plot a number over time.

use super::scale::{Scale, Unit};
use super::track::{self, Role, Track};
use std::time::Duration;

/// A track that plots a number over time.
///
/// Like a [`Track`], it is a plain value. Counters with the same parent, name, id, multiplier and
/// axis are one counter.
///
/// ```
/// use trackevent::{Counter, Unit};
///
/// let heap = Counter::new("heap").unit(Unit::Bytes).multiplier(1024).share_y_axis("memory");
/// let load = Counter::new("load").unit_name("%");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Counter(pub(crate) Track);

impl Counter {
    /// A counter in this process's group.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Track::with_role(Role::Counter(Scale::default()), name.into()))
    }

    /// Sets the unit of the values.
    #[must_use]
    pub fn unit(self, unit: Unit) -> Self {
        self.scale(|scale| (scale.unit, scale.unit_name) = (Some(unit), None))
    }

    /// Sets a unit of your own, such as `"fps"`.
    #[must_use]
    pub fn unit_name(self, name: impl Into<String>) -> Self {
        self.scale(|scale| (scale.unit, scale.unit_name) = (None, Some(name.into())))
    }

    /// Has Perfetto multiply every value, so that you can give KiB for bytes. 0 counts as 1.
    #[must_use]
    pub fn multiplier(self, factor: u32) -> Self {
        self.scale(|scale| scale.multiplier = Some(factor).filter(|&factor| factor > 1))
    }

    /// Plots this counter on one scale with those of its siblings that give the same `key`.
    #[must_use]
    pub fn share_y_axis(self, key: impl Into<String>) -> Self {
        self.scale(|scale| scale.y_axis = Some(key.into()))
    }

    /// See [`Track::child_of`].
    #[must_use]
    pub fn child_of(self, parent: &Track) -> Self {
        Self(self.0.child_of(parent))
    }

    /// See [`Track::id`].
    #[must_use]
    pub fn id(self, id: u64) -> Self {
        Self(self.0.id(id))
    }

    /// See [`Track::rank`].
    #[must_use]
    pub fn rank(self, rank: i32) -> Self {
        Self(self.0.rank(rank))
    }

    /// See [`Track::description`].
    #[must_use]
    pub fn description(self, text: impl Into<String>) -> Self {
        Self(self.0.description(text))
    }

    fn scale(self, change: impl FnOnce(&mut Scale)) -> Self {
        Self(self.0.edit(|track| {
            if let Role::Counter(scale) = &mut track.role {
                change(scale);
            }
        }))
    }

    /// The key of `Counter::new(name)`, without building it.
    #[inline]
    pub(crate) fn key_of(name: &str) -> u64 {
        track::named_key(Scale::PLAIN_KEY, 0, name, 0)
    }
}

/// A counter's value: any integer or float, or a [`Duration`] as nanoseconds.
///
/// Perfetto keeps values as `f64`, so integers are exact up to 2^53.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number that a counter can plot")]
pub trait CounterValue: sealed::Sealed {}

pub(crate) mod sealed {
    #[derive(Clone, Copy, Debug)]
    pub enum Number {
        Int(i64),
        Float(f64),
    }

    pub trait Sealed {
        fn number(&self) -> Number;
    }
}
use sealed::{Number, Sealed};

macro_rules! counter_values {
    ($($($type:ty),+ => |$value:ident| $number:expr;)+) => {$($(
        impl CounterValue for $type {}
        impl Sealed for $type {
            #[inline]
            fn number(&self) -> Number {
                let $value = *self;
                $number
            }
        }
    )+)+};
}

/// What does not fit is kept as `nearest`, never wrapped.
#[inline(always)]
fn integer(value: impl TryInto<i64>, nearest: f64) -> Number {
    value.try_into().map_or(Number::Float(nearest), Number::Int)
}

counter_values! {
    i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize =>
        |value| integer(value, value as f64);
    f32 => |value| Number::Float(value.into());
    f64 => |value| Number::Float(value);
    Duration => |value| value.as_nanos().number();
}

impl<T: CounterValue> CounterValue for &T {}
impl<T: CounterValue> Sealed for &T {
    #[inline]
    fn number(&self) -> Number {
        T::number(self)
    }
}
