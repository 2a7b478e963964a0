//! Chooses the one copy that records, and has the others follow it.
//!
//! There is no leader until some copy starts a recording. That copy [offers](elect) its table to the
//! copy that was loaded first, with a compare-and-swap, and whichever table is there then wins. It hands
//! the winner on to every other copy. A copy that is loaded later [looks](arrive) for it.

use super::followers;
use super::table::{Listener, Table, notice};
use crate::clock;
use crate::os::{self, Callback, copies};
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// Null unless this copy follows another.
static FOLLOWED: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());
/// This copy's own table, once it has stood for election.
static CANDIDATE: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());
/// This copy's, from its arrival on.
static LISTENER: Callback<Listener> = Callback::new();
/// What the leader's `join` gave, or [`HAS_LEFT`].
static MEMBERSHIP: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
const HAS_LEFT: *mut c_void = ptr::dangling_mut();

/// The leader's table, if the leader is another copy.
#[inline(always)]
pub fn followed() -> Option<&'static Table> {
    // SAFETY: a leader is never unloaded.
    unsafe { FOLLOWED.load(Acquire).as_ref() }
}

/// Call this when the copy is loaded. From then on `listener` hears from any leader.
pub fn arrive(listener: Listener) {
    let own = copies::own();
    LISTENER.set(listener);
    // An election that the walk below is too early for will find the function.
    own.follow.set(follow);
    own.is_alone.store(true, SeqCst);
    let mut leader: *mut c_void = ptr::null_mut();
    copies::each(&mut |copy| {
        if !ptr::eq(copy, own) {
            own.is_alone.store(false, SeqCst);
            copy.is_alone.store(false, SeqCst);
        }
        if leader.is_null() {
            leader = copy.leader.load(SeqCst);
        }
    });
    if !leader.is_null() {
        own.leader.store(leader, SeqCst);
        follow(leader);
        listener(notice::CHANGED);
    }
}

/// Call this when the copy is unloaded, or the process exits. Its later events still reach the leader.
pub fn depart() {
    copies::own().follow.clear();
    let membership = MEMBERSHIP.swap(HAS_LEFT, SeqCst);
    if let Some(leader) = followed().filter(|_| !membership.is_null() && membership != HAS_LEFT) {
        // SAFETY: it came from that leader's `join`, and the swap has taken it.
        unsafe { (leader.leave)(membership) };
    }
}

/// Call this before starting a recording. Returns the leader's table, unless this copy is the leader.
pub fn elect(own: &'static Table) -> Option<&'static Table> {
    static IS_SETTLED: AtomicBool = AtomicBool::new(false);
    if followed().is_some() || IS_SETTLED.load(SeqCst) {
        return followed();
    }
    // Others may call the table as soon as they have seen it.
    os::stay_loaded();
    CANDIDATE.store(ptr::from_ref(own).cast_mut(), SeqCst);
    let mut winner: *mut c_void = ptr::from_ref(own).cast_mut().cast();
    let mut offer_to = |copy: &copies::Presence| {
        if let Err(earlier) = copy.leader.compare_exchange(ptr::null_mut(), winner, SeqCst, SeqCst)
        {
            winner = earlier;
        }
        copy.follow.get().inspect(|follow| follow(winner));
    };
    // A copy that is alone does without the loader's lock, which a forked child may have inherited held.
    let presence = copies::own();
    if presence.is_alone.load(SeqCst) {
        offer_to(presence);
    }
    if !presence.is_alone.load(SeqCst) {
        copies::each(&mut offer_to);
    }
    // The walk may have missed this copy, if a linker script has dropped its note.
    follow(winner);
    followers::tell(notice::CHANGED);
    IS_SETTLED.store(true, SeqCst);
    followed()
}

/// Several threads may call this at once, and all with the same table. The loader may be locked.
extern "C" fn follow(table: *mut c_void) {
    let table = table.cast::<Table>();
    if table == CANDIDATE.load(SeqCst) {
        return;
    }
    // SAFETY: copies show each other nothing but a leader's table, and a leader is never unloaded.
    let leader = unsafe { &*table };
    clock::follow(leader.now);
    FOLLOWED.store(table, SeqCst);
    let Some(listener) = LISTENER.get().filter(|_| MEMBERSHIP.load(SeqCst).is_null()) else {
        return;
    };
    let membership = (leader.join)(listener);
    if MEMBERSHIP.compare_exchange(ptr::null_mut(), membership, SeqCst, SeqCst).is_err() {
        // SAFETY: it has just come from `join`.
        unsafe { (leader.leave)(membership) };
    }
    listener(notice::CHANGED_QUIETLY);
}
