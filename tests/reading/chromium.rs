//! A real multi-process trace, from Perfetto's own C++ SDK.

use crate::judge::{assert_json, assert_same_set, assert_summary};
use crate::support::{Imported, recorded_by_chromium};
use crate::written;
use trackevent::Track;

#[test]
#[ignore = "needs `chromium` on the PATH"]
fn chromiums_trace_reads_as_in_perfetto() {
    let trace = recorded_by_chromium();
    let perfetto = Imported::lenient(&trace);
    println!("{} slices", perfetto.count("true"));
    assert_summary(&trace, &perfetto, "true");
    assert_json(&trace, &perfetto, "true");
}

#[test]
#[ignore = "needs `chromium` on the PATH"]
fn chromiums_thread_slices_survive_being_written_again() {
    let sql = "select ts, dur, slice.name, pid, tid, ifnull(thread.name, '') from slice
        join thread_track on track_id = thread_track.id join thread using (utid)
        join process using (upid) where dur >= 0 and slice.name is not null order by slice.id";
    let original = Imported::lenient(&recorded_by_chromium());
    let copy = Imported::bytes(&written(|trace| {
        original.cells(sql).iter().try_for_each(|row| {
            let [ts, dur, pid, tid] = [0, 1, 3, 4].map(|at| row[at].as_u64().unwrap());
            let [name, thread] = [2, 5].map(|at| row[at].as_str().unwrap());
            let track = Track::thread(pid as u32, tid as u32, thread);
            trace.slice("chromium", name, ts..ts + dur).on(&track).emit()
        })
    }));
    let threads = copy.int("select count(distinct utid) from thread_track");
    println!("{} slices on {threads} threads", copy.count("true"));
    assert!(threads > 1);
    assert_same_set("slices", copy.rows(sql), original.rows(sql));
}
