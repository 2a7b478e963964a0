//! Recordings for tests, which take turns because a process can have only one.

use super::{Imported, Scratch};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use trackevent::{Recording, Report};

pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[track_caller]
pub fn reported(work: impl FnOnce(&Recording)) -> (Imported, Report) {
    let (scratch, turn) = (Scratch::new(), turn());
    let recording = Recording::start(&scratch.path).unwrap();
    work(&recording);
    let report = recording.finish().unwrap();
    drop(turn);
    (scratch.import(), report)
}

/// Fails unless the trace is exact.
#[track_caller]
pub fn recorded(work: impl FnOnce(&Recording)) -> Imported {
    let (trace, report) = reported(work);
    assert_eq!(counts(&report), [0; 3], "{report:?}");
    trace
}

/// Dropped, cut and adjusted.
pub fn counts(report: &Report) -> [u64; 3] {
    [report.dropped_events(), report.cut_events(), report.adjusted_slices()]
}

/// The limit only turns a hang into a failure.
#[track_caller]
pub fn wait_until(mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn on_thread<T: Send>(name: &str, work: impl FnOnce() -> T + Send) -> T {
    let thread = std::thread::Builder::new().name(name.to_owned());
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).unwrap().join().unwrap())
}

impl Imported {
    /// Each slice in order, indented by its depth. An unfinished one ends in `...`.
    pub fn outline(&self) -> Vec<String> {
        self.rows(
            "select printf('%*s%s%s', depth, '', name, iif(dur < 0, '...', ''))
             from slice order by ts, depth",
        )
    }

    /// The thread of each slice with this name.
    pub fn threads_of(&self, name: &str) -> Vec<String> {
        self.rows(&format!(
            "select thread.name from slice join thread_track on track_id = thread_track.id
             join thread using (utid) where slice.name = '{name}' order by ts"
        ))
    }

    /// The start and end of the one slice with this name.
    #[track_caller]
    pub fn times(&self, name: &str) -> std::ops::Range<u64> {
        let of = |what| self.int(&format!("select {what} from slice where name = '{name}'")) as u64;
        of("ts")..of("ts + dur")
    }

    /// Finished slices whose begin and end give different values for `id`, as `id` and `end_id`.
    pub fn mispaired(&self) -> i64 {
        self.count(
            "dur >= 0 and extract_arg(arg_set_id, 'debug.id')
             is not extract_arg(arg_set_id, 'debug.end_id')",
        )
    }
}

impl Imported {
    /// Whether this Perfetto is v57 or later.
    pub fn has_state_tracks(&self) -> bool {
        self.int("select count(*) from sqlite_master where name in ('state', '__intrinsic_state')")
            > 0
    }
}
