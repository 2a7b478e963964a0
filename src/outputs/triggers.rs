//! The latest triggers, which each recording reads at its own pace.
//!
//! Adding one takes no lock and allocates nothing, so a signal handler may do it. A reader checks a
//! slot's number before and after, and so notices when it was overwritten meanwhile.

use crate::os;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, fence};
use std::time::{Duration, Instant};

const SLOTS: usize = 512;
const MAX_NAME_BYTES: usize = 200;
/// A slot's number while it is being written.
const BUSY: u64 = u64::MAX;
/// How long a reader waits for a thread that was stopped halfway.
const WAIT_FOR_WRITER: Duration = Duration::from_secs(1);

struct Slot {
    /// The number of the trigger that it holds. Triggers count from one.
    number: AtomicU64,
    time: AtomicU64,
    tid: AtomicU32,
    /// The length of the whole name, which may be more than is kept.
    name_len: AtomicU32,
    name: [AtomicU8; MAX_NAME_BYTES],
}

impl Slot {
    fn is_after(&self, number: u64) -> bool {
        (number + 1..BUSY).contains(&self.number.load(Relaxed))
    }
}

static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);
static LOG: [Slot; SLOTS] = [const {
    let name = [const { AtomicU8::new(0) }; MAX_NAME_BYTES];
    Slot {
        number: AtomicU64::new(0),
        time: AtomicU64::new(0),
        tid: AtomicU32::new(0),
        name_len: AtomicU32::new(0),
        name,
    }
}; SLOTS];

pub struct Trigger {
    pub name: String,
    pub is_cut: bool,
    pub time: u64,
    pub tid: u32,
}

pub fn add(name: impl AsRef<[u8]>) {
    let name = name.as_ref();
    let number = LAST_NUMBER.fetch_add(1, Relaxed) + 1;
    let slot = &LOG[number as usize % SLOTS];
    if slot.number.swap(BUSY, Acquire) == BUSY {
        return;
    }
    fence(Release);
    slot.time.store(os::boot_time(), Relaxed);
    slot.tid.store(os::uncached_thread_id(), Relaxed);
    slot.name_len.store(name.len().try_into().unwrap_or(u32::MAX), Relaxed);
    slot.name.iter().zip(name).for_each(|(place, &byte)| place.store(byte, Relaxed));
    slot.number.store(number, Release);
}

/// Gets the triggers that are added after it is made.
pub struct Reader {
    /// The number of the first trigger that it has not looked at.
    next: u64,
    /// The earlier ones that were half written then, and when that was. They hold up no other.
    unfinished: Vec<(u64, Instant)>,
}

impl Reader {
    pub fn new() -> Self {
        Self { next: LAST_NUMBER.load(Relaxed) + 1, unfinished: Vec::new() }
    }

    /// Returns the new triggers, and how many others it will never get.
    pub fn take(&mut self, is_last: bool) -> (Vec<Trigger>, u64) {
        let (end, now) = (LAST_NUMBER.load(Relaxed) + 1, Instant::now());
        let mut missed = end.saturating_sub(SLOTS as u64).saturating_sub(self.next);
        self.unfinished.extend((self.next + missed..end).map(|number| (number, now)));
        self.next = end;
        let mut triggers = Vec::new();
        self.unfinished.retain(|&(number, since)| {
            let may_come = || {
                !is_last
                    && !LOG[number as usize % SLOTS].is_after(number)
                    && now - since < WAIT_FOR_WRITER
            };
            match read(number) {
                Some(trigger) => triggers.push(trigger),
                None if may_come() => return true,
                None => missed += 1,
            }
            false
        });
        (triggers, missed)
    }
}

fn read(number: u64) -> Option<Trigger> {
    let slot = &LOG[number as usize % SLOTS];
    if slot.number.load(Acquire) != number {
        return None;
    }
    let time = slot.time.load(Relaxed);
    let tid = slot.tid.load(Relaxed);
    let len = slot.name_len.load(Relaxed) as usize;
    let bytes: Vec<_> = slot.name.iter().take(len).map(|byte| byte.load(Relaxed)).collect();
    fence(Acquire);
    // A name from C may be any bytes, and the limit may fall inside a character.
    let mut name = String::from_utf8_lossy(&bytes).into_owned();
    if len > MAX_NAME_BYTES && name.ends_with(char::REPLACEMENT_CHARACTER) {
        name.pop();
    }
    (slot.number.load(Relaxed) == number).then_some(Trigger {
        name,
        is_cut: len > MAX_NAME_BYTES,
        time,
        tid,
    })
}

#[test]
fn a_thread_that_is_stopped_halfway_holds_up_no_later_trigger() {
    let mut reader = Reader::new();
    let mut take = |is_last| {
        let (triggers, missed) = reader.take(is_last);
        (Vec::from_iter(triggers.into_iter().map(|it| it.name)), missed)
    };
    LAST_NUMBER.fetch_add(1, Relaxed);
    add("later");
    assert_eq!(take(false), (vec!["later".to_owned()], 0));
    assert_eq!(take(true), (vec![], 1));
}
