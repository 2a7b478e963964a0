//! What this copy of the library does when it follows another, and hears from that leader.

use super::{forks, site};
use crate::abi::table::{Table, notice};
use crate::abi::{leader, panics, thread_label};
use crate::clock;
use crate::os::identity::{LABEL_OF_LEADER, ThreadLabel, take_thread_label};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

pub extern "C" fn listen(notice: u32) {
    let Some(leader) = leader::followed() else { return };
    match notice {
        notice::CHANGED | notice::CHANGED_QUIETLY => {
            forks::leave_to_leader();
            LABEL_OF_LEADER.set(thread_label::of_leader);
            site::reset_all();
            if notice == notice::CHANGED {
                panics::pass_on();
                site::tell_listener();
            }
        }
        notice::LIST_CATEGORIES => list_categories(leader),
        notice::NEW_THREAD => {
            clock::forget_segment();
            if let Some(ThreadLabel { name, rank }) = take_thread_label() {
                (leader.label_thread)(name.as_deref().into(), rank.as_ref());
            }
        }
        _ => {}
    }
}

fn list_categories(leader: &Table) {
    static SITES_LISTED: AtomicU32 = AtomicU32::new(0);
    let reached = site::reached();
    if SITES_LISTED.load(SeqCst) != reached {
        site::fixed_categories().for_each(|category| (leader.note_category)(category.into()));
        SITES_LISTED.store(reached, SeqCst);
    }
}
