//! The standard library's types as annotation values.

use super::annotation::{Annotate, Plain, Value, display};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::{CStr, CString, OsStr, OsString};
use std::fmt;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

#[inline(always)]
fn text(text: &str) -> Plain<'_> {
    Plain::Text(text.as_bytes())
}

/// Each group gives the plain value, and for when there is none, a stand-in.
macro_rules! plain {
    ($($([$($generics:tt)*] $type:ty),+ => |$this:ident| $plain:expr $(, else $other:expr)?;)+) => {
        $(plain!(@group [$([$($generics)*] $type),+] $this, $plain, ($($other)?));)+
    };
    (@group [$([$($generics:tt)*] $type:ty),+] $this:ident, $plain:expr, $other:tt) => {$(
        impl<$($generics)*> Annotate for $type {
            fn annotate(&self, value: Value<'_>) {
                if let Some(plain) = self.plain() {
                    return value.sink.plain(plain);
                }
                plain!(@other self, value, $this, $other);
            }

            #[inline]
            fn plain(&self) -> Option<Plain<'_>> {
                let $this = self;
                $plain.into()
            }
        }
    )+};
    (@other $self:ident, $value:ident, $this:ident, ()) => {};
    (@other $self:ident, $value:ident, $this:ident, ($other:expr)) => {
        let $this = $self;
        $value.set($other);
    };
}

plain! {
    [] bool => |this| Plain::Bool(*this);
    [] i8, [] i16, [] i32, [] i64, [] isize => |this| Plain::Int(*this as _);
    [] u8, [] u16, [] u32, [] u64, [] usize => |this| Plain::Uint(*this as _);
    [] NonZero<u8>, [] NonZero<u16>, [] NonZero<u32>, [] NonZero<u64>, [] NonZero<usize> =>
        |this| Plain::Uint(this.get() as _);
    [] f32, [] f64 => |this| Plain::Float(*this as _);
    [] str, [] String => |this| text(this);
    [T: ?Sized] *const T, [T: ?Sized] *mut T => |this| Plain::Pointer(this.addr() as u64);
    [T: ?Sized] NonNull<T> => |this| Plain::Pointer(this.addr().get() as u64);

    // What does not fit 64 bits is written in decimal.
    [] i128 => |this| i64::try_from(*this).ok().map(Plain::Int), else display(this);
    [] u128 => |this| u64::try_from(*this).ok().map(Plain::Uint), else display(this);
    [] Duration => |this| u64::try_from(this.as_nanos()).ok().map(Plain::Uint), else this.as_nanos();

    [] Path, [] PathBuf, [] OsStr, [] OsString =>
        |this| this.to_str().map(text), else this.to_string_lossy();
    [] CStr, [] CString => |this| this.to_str().ok().map(text), else this.to_string_lossy();
}

impl Annotate for char {
    fn annotate(&self, value: Value<'_>) {
        value.set(&*self.encode_utf8(&mut [0; 4]));
    }
}

impl Annotate for fmt::Arguments<'_> {
    fn annotate(&self, value: Value<'_>) {
        value.sink.formatted(*self);
    }
}

impl<T: Annotate> Annotate for Option<T> {
    fn annotate(&self, value: Value<'_>) {
        if let Some(inner) = self {
            inner.annotate(value);
        }
    }

    #[inline]
    fn plain(&self) -> Option<Plain<'_>> {
        self.as_ref().map_or(Some(Plain::Nothing), T::plain)
    }
}

macro_rules! pointers {
    ($($type:ty $(where $bound:ident)?),+) => {$(
        impl<T: Annotate + ?Sized $(+ $bound)?> Annotate for $type {
            fn annotate(&self, value: Value<'_>) {
                T::annotate(self, value);
            }

            #[inline]
            fn plain(&self) -> Option<Plain<'_>> {
                T::plain(self)
            }
        }
    )+};
}

pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>, Cow<'_, T> where ToOwned);

macro_rules! sequences {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<T: Annotate, $($generics)*> Annotate for $type {
            fn annotate(&self, value: Value<'_>) {
                value.array(self);
            }
        }
    )+};
}

sequences!([] [T], [const N: usize] [T; N], [] Vec<T>, [] VecDeque<T>, [] BTreeSet<T>, [S] HashSet<T, S>);

macro_rules! maps {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<K: AsRef<str>, V: Annotate, $($generics)*> Annotate for $type {
            fn annotate(&self, value: Value<'_>) {
                value.dict(|dict| {
                    for (key, entry) in self {
                        dict.entry(key.as_ref(), entry);
                    }
                });
            }
        }
    )+};
}

maps!([] BTreeMap<K, V>, [S] HashMap<K, V, S>);
