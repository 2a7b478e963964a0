//! What the header's macros call. Only they do, so each pointer is to a static or a temporary of theirs.

use crate::boundary::guarded;
use crate::options;
use std::cell::Cell;
use std::ffi::c_char;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use trackevent::__c::types::{self, Event, Field, Scope, SitePlace, Slice, Text, event_kind};
use trackevent::__c::{ANY_RECORDING, leader};
use trackevent::__private::Site as RustSite;

/// A program may have been linked with room for just this much, so it stays the same in later versions.
const GATE_BYTES: usize = 128;

/// A call site without a category, so any recording wants it. A site starts with the word that says
/// whether it is wanted, and the library resets that whenever the recordings change, in any copy.
#[repr(C)]
pub struct Gate(RustSite, [u8; GATE_BYTES - size_of::<RustSite>()]);

#[unsafe(no_mangle)]
pub static trackevent_detail_gate_1: Gate = Gate(RustSite::new(None, None), [0; _]);

/// One use of a macro. The category and the name are none unless they are literals.
#[repr(C)]
pub struct Site {
    place: SitePlace,
    category: Text<'static>,
    name: Text<'static>,
    file: *const c_char,
    line: u32,
    /// One of [`event_kind`].
    kind: u32,
    /// Any of [`types::event_flag`].
    flags: u32,
}

impl Site {
    /// The site's recipients, if the leader has decided on them.
    #[inline(always)]
    fn decided(&self) -> Option<u64> {
        // SAFETY: the place is empty or has a counterpart, which starts with this word and is never freed.
        let word = unsafe { self.place.load(Acquire).cast::<AtomicI64>().as_ref() }?;
        u64::try_from(word.load(Relaxed)).ok()
    }

    #[cold]
    fn ask(&self) -> u64 {
        // SAFETY: it is `__FILE__`.
        let file = unsafe { Text::terminated(self.file) };
        let site = types::Site { category: self.category, name: self.name, file, line: self.line };
        guarded(|| (leader().wants)(&self.place, &site))
    }
}

const BARE: Event<'static> = Event {
    kind: 0,
    flags: 0,
    site: None,
    recipients: ANY_RECORDING,
    now: 0,
    category: Text::of(b""),
    name: Text::of(b""),
    fields: std::ptr::null(),
    field_count: 0,
    slice: None,
};

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_detail_decide() -> u64 {
    guarded(|| trackevent_detail_gate_1.0.is_enabled().into())
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_detail_wants(site: &Site) -> u64 {
    site.decided().unwrap_or_else(|| site.ask())
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_detail_narrow(recipients: u64, category: Text<'_>) -> u64 {
    guarded(|| (leader().narrow)(recipients, category))
}

/// For a scope that its site describes in full. Returns its key, or zero.
///
/// The table's `open` and `close` keep `errno` themselves, so this and the close are only jumps to those.
#[unsafe(no_mangle)]
pub extern "C" fn trackevent_detail_open(site: &Site) -> u64 {
    #[cold]
    #[inline(never)]
    fn undecided(site: &Site) -> u64 {
        match site.ask() {
            0 => 0,
            recipients => emit(site, recipients, &mut [], Text::NONE, Text::NONE).opened,
        }
    }
    match site.decided() {
        Some(0) => 0,
        // SAFETY: that is what the site's place holds.
        Some(_) => unsafe { (leader().open)(site.place.load(Acquire)) },
        None => undecided(site),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_detail_close(scope: Scope) {
    if scope.track_key == 0 {
        (leader().close)(scope.opened);
    } else {
        close(scope, &mut []);
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn trackevent_detail_close_with(
    scope: Scope,
    fields: *mut Field<'_>,
    count: usize,
) {
    // SAFETY: the macro passes its array.
    close(scope, unsafe { array(fields, count) });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn trackevent_detail_end(fields: *mut Field<'_>, count: usize) {
    // SAFETY: the macro passes its array.
    send(Event { kind: event_kind::END, ..BARE }, unsafe { array(fields, count) });
}

/// `name` and `category` are those that the site lacks. There are no `recipients` for a begin that is
/// filtered out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trackevent_detail_emit(
    site: &Site,
    recipients: u64,
    fields: *mut Field<'_>,
    count: usize,
    name: Text<'_>,
    category: Text<'_>,
) -> Scope {
    // SAFETY: the macro passes its array.
    emit(site, recipients, unsafe { array(fields, count) }, name, category)
}

#[inline(always)]
fn emit(
    site: &Site,
    recipients: u64,
    fields: &mut [Field<'_>],
    name: Text<'_>,
    category: Text<'_>,
) -> Scope {
    let event = match (recipients, site.kind) {
        (0, event_kind::NEXT) => Event { kind: event_kind::SKIP_NEXT, ..BARE },
        (0, _) => Event { kind: event_kind::SKIP_BEGIN, ..BARE },
        (_, kind) => Event {
            kind,
            flags: site.flags,
            site: Some(&site.place),
            recipients,
            category: site.category.or(category),
            name: site.name.or(name),
            ..BARE
        },
    };
    send(event, fields)
}

#[inline(never)]
fn close(scope: Scope, fields: &mut [Field<'_>]) {
    let slice = Cell::new(Slice { scope, ..Slice::default() });
    send(Event { kind: event_kind::CLOSE, slice: Some(&slice), ..BARE }, fields);
}

#[inline(always)]
fn send(event: Event<'_>, fields: &mut [Field<'_>]) -> Scope {
    guarded(|| {
        let counter = (event.kind == event_kind::SAMPLE).then_some(event.name);
        options::translated(fields, counter, |fields| {
            (leader().emit)(&Event { fields: fields.as_ptr(), field_count: fields.len(), ..event })
        })
    })
}

/// # Safety
/// `start` must be null, or the first of `count` fields that nothing else uses during `'a`.
#[inline(always)]
unsafe fn array<'a, 'b>(start: *mut Field<'b>, count: usize) -> &'a mut [Field<'b>] {
    // SAFETY: the caller vouches for it.
    if start.is_null() { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(start, count) } }
}
