//! atrace's markers and the scheduler's events, in a system trace.

use crate::judge::{assert_json, assert_same_set, assert_self_times, assert_summary};
use crate::support::{Imported, built_by_python, fixture};
use crate::{read, summarized};
use std::io::Cursor;
use trackevent::read::Summary;

/// The daemon recorded these with `traced_probes` v56, with and without `compact_sched`. Three
/// threads write every kind of marker, and one of them has track events between its markers.
#[test]
fn a_system_trace_reads_as_in_perfetto() {
    for name in ["system", "system-compact"] {
        let trace = fixture(&format!("others/{name}.perfetto-trace.gz"));
        let perfetto = Imported::lenient(&trace);
        assert_eq!(perfetto.count("true"), 113);
        assert_summary(&trace, &perfetto, "true");
        assert_self_times(&trace, &perfetto);
        if name == "system" {
            assert_json(&trace, &perfetto, "true");
        }

        let summary = summarized(&trace);
        let busy =
            summary.by_name().iter().filter(|it| it.running().is_some_and(|it| !it.is_zero()));
        let states = busy.map(|row| {
            let states = [row.running(), row.sleeping(), row.preempted()];
            let [running, sleeping, preempted] = states.map(|time| time.unwrap().as_nanos());
            format!("{}|{running}|{sleeping}|{preempted}", row.name())
        });
        let shared = "(min(s.ts + s.dur, t.ts + t.dur) - max(s.ts, t.ts))";
        let sql = format!(
            "select s.name, sum((state = 'Running') * {shared}), sum((state in ('S', 'D')) * {shared}),
                sum((state in ('R', 'R+')) * {shared})
             from slice s join thread_track on thread_track.id = track_id join thread_state t using (utid)
             where s.dur > 0 and {shared} > 0 group by s.name"
        );
        assert_same_set(name, states.collect(), perfetto.rows(&sql));

        let events = read(&trace).unwrap().0;
        let job = events.iter().find(|it| it.name() == "job").unwrap();
        assert!(job.track().name().starts_with("worker "));
    }
}

#[test]
fn no_slice_spans_what_the_kernel_lost_or_an_earlier_session_left() {
    let summary = summarized(&built_by_python("lossy_kernel"));
    let rows: Vec<_> =
        summary.by_name().iter().map(|it| (it.name(), it.count(), it.sum().as_nanos())).collect();
    assert_eq!(rows, [("frame", 2, 20)]);
    let warnings = format!("{:?}", summary.warnings());
    assert!(warnings.contains("Dropped") && warnings.contains("before all CPUs"), "{warnings}");
}

#[test]
fn a_trace_of_which_nothing_can_be_read_is_an_error() {
    for (trace, reason) in [
        (built_by_python("other_kernel_events"), "skipped kernel events that are not markers"),
        // One packet, with a field that we do not know.
        (b"\x0A\x03\xF2\x02\x00".to_vec(), "it has no slice, instant or counter"),
        (Vec::new(), "the trace is empty"),
    ] {
        let error = Summary::read(Cursor::new(trace)).unwrap_err().to_string();
        assert!(
            error.starts_with("nothing in the trace could be read") && error.contains(reason),
            "{error}"
        );
    }
    assert!(summarized(&crate::written(|_| Ok(()))).by_name().is_empty());
}
