//! This copy's table of C functions, which C programs and other copies call once it leads.
//!
//! `abi` says what the table is, and how a copy comes to lead. Here [`sites`] keeps a counterpart of each
//! caller's call site, [`tracks`] rebuilds the tracks, [`incoming`] reads an event, and [`events`] gives
//! it to `recording::emit`. [`recordings`] starts and controls the recordings of followers, whose
//! settings and answers are in [`request`] and [`answer`]. [`remote`] is the follower's end of those.
#![allow(unsafe_code, reason = "all that crosses between copies is C types")]

mod answer;
mod events;
mod incoming;
mod recordings;
pub mod remote;
mod request;
mod sites;
mod tracks;
mod unwinding;

use crate::abi::kept::{self, KeptText};
use crate::abi::table::{Answer, Table};
use crate::abi::types::{Text, slice_at};
use crate::abi::{followers, leader, panics};
use crate::clock;
use crate::recording::membership::Membership;
use crate::recording::recipients::Recipients;
use crate::recording::{categories, emit, hooks, thread};
use answer::Entries;
use std::ffi::c_void;
use unwinding::contained;

static TABLE: Table = Table {
    size: size_of::<Table>(),
    wants: sites::wants,
    narrow,
    open: events::open,
    close: events::close,
    emit: events::emit,
    open_at: events::open_at,
    close_at: events::close_at,
    emit_values: events::emit_values,
    now,
    running,
    note_category,
    count_dropped,
    trigger,
    label_thread,
    thread_label,
    keep_text,
    panicked,
    runtime: panics::runtime,
    join: followers::join,
    leave: followers::leave,
    control: recordings::control,
    in_captures,
};

/// Call this before starting a recording. Returns the copy that has to run it, unless that is this one.
pub fn other_leader() -> Option<&'static Table> {
    leader::elect(&TABLE)
}

/// The table that C's events go to. Until some copy leads, that is this copy's, which records nothing.
#[inline(always)]
pub fn leading_table() -> &'static Table {
    leader::followed().unwrap_or(&TABLE)
}

extern "C" fn narrow(recipients: u64, category: Text<'_>) -> u64 {
    contained(|| {
        let category = category.lossy().unwrap_or(incoming::NULL_TEXT.into());
        let wanting = thread::narrow(Recipients::from_bits(recipients), &category);
        if wanting.is_empty() { 0 } else { wanting.to_bits() }
    })
}

extern "C" fn now(tick: u64) -> u64 {
    clock::at_tick(tick).get()
}

extern "C" fn running() -> u64 {
    contained(|| emit::running().to_bits())
}

extern "C" fn note_category(category: Text<'_>) {
    contained(|| categories::note_of_follower(&category.lossy().unwrap_or_default()));
}

extern "C" fn count_dropped(recipients: u64, events: u64) {
    contained(|| emit::count_dropped(Recipients::from_bits(recipients), events));
}

extern "C" fn trigger(name: Text<'_>) {
    crate::outputs::triggers::add(name.bytes().unwrap_or_default());
}

extern "C" fn label_thread(name: Text<'_>, rank: Option<&i32>) {
    contained(|| super::thread::label_thread(name.lossy().map(Into::into), rank.copied()));
}

unsafe extern "C" fn thread_label(answer: Answer, context: *mut c_void) {
    let label = contained(|| {
        let (track, mut label) = (thread::own_track(), Entries::default());
        label.put_text("name", &track.0.name);
        track.0.rank.inspect(|&rank| label.put("rank", rank as u64));
        label
    });
    // SAFETY: the follower has passed the two to this call.
    unsafe { label.give(answer, context) };
}

extern "C" fn keep_text(text: Text<'_>) -> &'static KeptText {
    thread::muted(|| kept::keep(&text.lossy().unwrap_or_default()))
}

extern "C" fn panicked(message: Text<'_>, location: Text<'_>) {
    contained(|| {
        hooks::note_panic(message.lossy().as_deref(), || location.lossy().map(Into::into))
    });
}

unsafe extern "C" fn in_captures(
    captures: *const u64,
    count: usize,
    work: unsafe extern "C" fn(*mut c_void),
    context: *mut c_void,
) {
    // SAFETY: the follower passes a slice, and the context that its function expects.
    unsafe { Membership::of(slice_at(captures, count)).during(|| work(context)) }
}
