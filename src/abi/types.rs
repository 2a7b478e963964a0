//! The values that pass through the table. `capi/include/trackevent.h` declares those that its macros
//! build, and `tests/c/drift.rs` holds the two against each other.
//!
//! Every pointer here is only borrowed for one call, unless its field says otherwise.
#![allow(missing_docs, reason = "only the C interface sees these from outside")]

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicPtr;

/// What an [`Event`] is.
pub mod event_kind {
    /// A slice that `CLOSE` ends.
    pub const SCOPE: u32 = 1;
    /// Ends the scope in the event's `slice`.
    pub const CLOSE: u32 = 2;
    pub const BEGIN: u32 = 3;
    pub const NEXT: u32 = 4;
    pub const END: u32 = 5;
    pub const INSTANT: u32 = 6;
    /// A finished slice, from its `TIME` to its `END_TIME`.
    pub const INTERVAL: u32 = 7;
    /// The first annotation is the value. The track is the counter, or else the counter's parent.
    pub const SAMPLE: u32 = 8;
    pub const STATE: u32 = 9;
    /// A slice that any thread may end. It is stored in the event's `slice`, which may have it already.
    pub const OPEN_LANE: u32 = 10;
    pub const CLOSE_LANE: u32 = 11;
    /// A `BEGIN` or a `NEXT` that no recording wants, whose `END` must not close another slice.
    pub const SKIP_BEGIN: u32 = 12;
    pub const SKIP_NEXT: u32 = 13;
    /// Asks whether the next `END` needs its annotations. If not, this has stood in for it.
    pub const WANTS_END: u32 = 14;
}

pub mod event_flag {
    /// The name, and the key at each place among the annotations, are the same in all events of the site.
    pub const IS_FIXED: u32 = 1;
    /// The name is part of the program, and so is not private.
    pub const HAS_PUBLIC_NAME: u32 = 2;
    /// One of the values passed a limit, and a mark stands in its place.
    pub const IS_CUT: u32 = 4;
}

/// What a [`Value`] is. Up to `ENCODED` it is an annotation, and after that an option of its event.
pub mod value_kind {
    pub const NOTHING: u32 = 0;
    pub const BOOL: u32 = 1;
    pub const INT: u32 = 2;
    pub const UINT: u32 = 3;
    pub const FLOAT: u32 = 4;
    pub const POINTER: u32 = 5;
    pub const TEXT: u32 = 6;
    /// The bytes of the fields of Perfetto's `DebugAnnotation`, without its name.
    pub const ENCODED: u32 = 7;
    /// Points to a [`Track`](super::Track).
    pub const TRACK: u32 = 64;
    /// Nanoseconds on the trace's clock.
    pub const TIME: u32 = 65;
    pub const END_TIME: u32 = 66;
    pub const FLOW: u32 = 67;
    pub const FLOW_END: u32 = 68;
    pub const CORRELATION: u32 = 69;
    /// Perfetto's priority of a line of the log.
    pub const LOG: u32 = 70;
    /// Points to the [`Slice`](super::Slice) on a lane that this one should nest in.
    pub const PARENT: u32 = 71;
    pub const PARENT_NAME: u32 = 72;
    /// For an end: points to the [`Event`](super::Event) of its begin, in case the slice has to move.
    pub const BEGIN: u32 = 73;
}

pub mod track_role {
    pub const CUSTOM: u32 = 0;
    pub const PROCESS: u32 = 1;
    pub const THREAD: u32 = 2;
    pub const COUNTER: u32 = 3;
    pub const STATE: u32 = 4;
}

/// The size of a text that ends at its first zero.
pub const TERMINATED: usize = usize::MAX;

/// Any bytes, or none if `data` is null. The reader mends what is not UTF-8.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Text<'a> {
    data: *const c_char,
    size: usize,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Text<'a> {
    pub const NONE: Self = Self { data: ptr::null(), size: 0, borrowed: PhantomData };

    #[inline]
    pub const fn of(bytes: &'a [u8]) -> Self {
        Self { data: bytes.as_ptr().cast(), size: bytes.len(), borrowed: PhantomData }
    }

    /// # Safety
    /// `data` must be null, or a C string that lives for `'a`.
    pub const unsafe fn terminated(data: *const c_char) -> Self {
        Self { data, size: TERMINATED, borrowed: PhantomData }
    }

    /// This text, or `other` if this is none.
    #[inline]
    pub fn or(self, other: Self) -> Self {
        if self.data.is_null() { other } else { self }
    }

    #[inline]
    pub fn bytes(self) -> Option<&'a [u8]> {
        // SAFETY: whoever made the text has vouched for its bytes.
        (!self.data.is_null()).then(|| unsafe {
            match self.size {
                TERMINATED => CStr::from_ptr(self.data).to_bytes(),
                size => std::slice::from_raw_parts(self.data.cast(), size),
            }
        })
    }

    pub fn lossy(self) -> Option<std::borrow::Cow<'a, str>> {
        self.bytes().map(String::from_utf8_lossy)
    }
}

impl<'a> From<&'a str> for Text<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::of(text.as_bytes())
    }
}

impl<'a> From<Option<&'a str>> for Text<'a> {
    #[inline]
    fn from(text: Option<&'a str>) -> Self {
        text.map_or(Self::NONE, Self::from)
    }
}

/// A number, or in `bits` the address of a text or a struct.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Value<'a> {
    pub kind: u32,
    /// That of a text.
    size: usize,
    pub bits: u64,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Value<'a> {
    #[inline]
    pub(crate) const fn number(kind: u32, bits: u64) -> Self {
        Self { kind, size: 0, bits, borrowed: PhantomData }
    }

    #[inline]
    pub(crate) fn bytes(kind: u32, bytes: &'a [u8]) -> Self {
        Self { size: bytes.len(), ..Self::number(kind, bytes.as_ptr().expose_provenance() as u64) }
    }

    #[inline]
    pub(crate) fn pointing_to<T>(kind: u32, target: &'a T) -> Self {
        Self::number(kind, ptr::from_ref(target).expose_provenance() as u64)
    }

    /// None, unless it is of a kind that has a text.
    #[inline]
    pub(crate) fn text(self) -> Text<'a> {
        use value_kind::{ENCODED, PARENT_NAME, TEXT};
        if !matches!(self.kind, TEXT | ENCODED | PARENT_NAME) {
            return Text::NONE;
        }
        // SAFETY: each of those kinds has one.
        unsafe { self.as_text() }
    }

    /// # Safety
    /// Its kind must be one that has a text.
    #[inline]
    pub unsafe fn as_text(self) -> Text<'a> {
        let data = ptr::with_exposed_provenance(self.bits as usize);
        Text { data, size: self.size, borrowed: PhantomData }
    }

    /// # Safety
    /// Its kind must be one that points to a `T`.
    #[inline]
    pub(crate) unsafe fn target<T>(self) -> Option<&'a T> {
        // SAFETY: the caller vouches for it.
        unsafe { ptr::with_exposed_provenance::<T>(self.bits as usize).as_ref() }
    }
}

/// An annotation or an option of an event, a setting of a recording, or a part of an answer.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Field<'a> {
    pub key: Text<'a>,
    pub value: Value<'a>,
}

/// A track, in full each time, so that nobody has to free one. Zeros are the defaults.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Track<'a> {
    pub name: Text<'a>,
    pub id: u64,
    pub parent: Option<&'a Track<'a>>,
    pub role: u32,
    pub pid: u32,
    pub tid: u32,
    /// 1 is by name, 2 by first event, and 3 by rank.
    pub child_order: u32,
    pub has_rank: u32,
    pub rank: i32,
    /// 1 is a count, 2 bytes, and 3 nanoseconds.
    pub unit: u32,
    pub multiplier: u32,
    pub description: Text<'a>,
    pub unit_name: Text<'a>,
    pub y_axis: Text<'a>,
}

/// Where a caller keeps the leader's counterpart of one of its call sites. The counterpart is never
/// freed, and starts with the word in which a site remembers whether it is wanted. The leader writes
/// here only during a call that is given this place, so the caller may be unloaded at any other time.
pub type SitePlace = AtomicPtr<c_void>;

/// What the leader copies from a call site.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Site<'a> {
    /// None if each event chooses its own.
    pub category: Text<'a>,
    pub name: Text<'a>,
    pub file: Text<'a>,
    pub line: u32,
}

/// An open scope, or zeros for none.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Scope {
    pub opened: u64,
    /// Zero for the thread's own track.
    pub track_key: u64,
}

/// An open scope or slice on a lane, or zeros for none.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Slice {
    pub scope: Scope,
    /// For a slice on a lane. Only the leader knows what these two mean, and each fits in 32 bits.
    pub shard: usize,
    pub index: u32,
}

#[derive(Debug)]
#[repr(C)]
pub struct Event<'a> {
    pub kind: u32,
    pub flags: u32,
    pub site: Option<&'a SitePlace>,
    /// The recordings that want it, or zero to have the leader ask the site or the filters.
    pub recipients: u64,
    /// What the table's `now` has just given on this thread, or zero.
    pub now: u64,
    pub category: Text<'a>,
    pub name: Text<'a>,
    pub fields: *const Field<'a>,
    pub field_count: usize,
    pub slice: Option<&'a std::cell::Cell<Slice>>,
}

impl<'a> Event<'a> {
    #[inline]
    pub(crate) fn fields(&self) -> &'a [Field<'a>] {
        // SAFETY: whoever made the event has vouched for its fields.
        unsafe { slice_at(self.fields, self.field_count) }
    }
}

/// # Safety
/// `start` must be null, or the first of `count` values that live for `'a`.
#[inline]
pub(crate) unsafe fn slice_at<'a, T>(start: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller vouches for it.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}
