//! `trackevent merge`, judged by Perfetto.

use crate::support::{Imported, Scratch, built_by_python, random_trace, run, turn};
use crate::{command, folder_of, written};
use trackevent::*;

const SLICES: &str = "select ts, dur, name from slice order by ts, dur, name";

/// The merged trace, and the warnings.
#[track_caller]
fn merged(scratch: &Scratch, arguments: &str) -> (Vec<u8>, String) {
    let output = run(&mut command(scratch, &format!("merge {arguments} -o -")));
    (output.stdout, String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_cut_trace_joins_a_whole_one() {
    let flow = Flow::new();
    let process = |pid, time| {
        written(|trace| {
            let thread = Track::thread(pid, pid, "main");
            trace
                .slice("ipc", &format!("in {pid}"), time..time + 5)
                .on(&thread)
                .flow(flow)
                .emit()?;
            trace.instant("ipc", "last").on(&thread).at(time + 9).emit()
        })
    };
    let (sender, receiver) = (process(1, 10), process(2, 30));
    // The receiver started first, so its clock snapshot is older than the one before it.
    let scratch = folder_of(&[("cut", &receiver[..receiver.len() - 3]), ("whole", &sender)]);
    let (trace, warnings) = merged(&scratch, "cut whole");
    assert!(warnings.starts_with("warning: cut: the trace is cut short"), "{warnings}");
    let trace = Imported::bytes(&trace);
    assert_eq!(trace.rows(SLICES), ["10|5|in 1", "19|0|last", "30|5|in 2"]);
    assert_eq!(trace.flows(), ["in 1|in 2"]);
}

#[test]
fn traces_that_use_the_same_ids_stay_apart() {
    let [a, b] = ["clocks 5", "clocks 50"].map(built_by_python);
    let (scratch, alone) = (folder_of(&[("a", &a), ("b", &b)]), Imported::bytes(&a).rows(SLICES));
    let trace = Imported::bytes(&merged(&scratch, "a b").0);
    for pid in [5, 50] {
        let sql = format!(
            "select ts, dur, slice.name from slice join thread_track on track_id = thread_track.id
             join thread using (utid) join process using (upid) where pid = {pid} order by ts"
        );
        assert_eq!(trace.rows(&sql), alone);
    }
}

/// Returns the names of the pieces.
fn record_rotating(scratch: &Scratch) -> Vec<String> {
    let _turn = turn();
    let recording =
        Recording::start(Output::rotating(scratch.join("app.trace"), 8 << 10, 999)).unwrap();
    let work = || {
        begin!("session", id = 0);
        for batch in 1..=5 {
            begin!("batch", id = batch);
            let upload = span!("upload");
            (0..300).for_each(|id| _ = (begin!("work", id), end!(end_id = id)));
            upload.end();
            end!(end_id = batch);
        }
        end!(end_id = 0);
    };
    std::thread::scope(|threads| _ = (threads.spawn(work), work()));
    recording.finish().unwrap();
    scratch.files().iter().map(|it| it.file_name().unwrap().to_str().unwrap().to_owned()).collect()
}

const COUNTS: &str = "select name, count(*), sum(dur < 0) from slice group by name";

#[test]
fn the_pieces_of_a_rotated_trace_give_each_slice_once() {
    let scratch = Scratch::new();
    let mut pieces = record_rotating(&scratch);
    assert!(pieces.len() > 10);
    fastrand::Rng::with_seed(1).shuffle(&mut pieces);
    let (trace, warnings) = merged(&scratch, &pieces.join(" "));
    let trace = Imported::bytes(&trace);
    assert_eq!(trace.rows(COUNTS), ["batch|10|0", "session|2|0", "upload|10|0", "work|3000|0"]);
    assert_eq!((trace.mispaired(), &*warnings), (0, ""));
}

#[test]
fn missing_pieces_mispair_nothing() {
    let scratch = Scratch::new();
    let pieces = record_rotating(&scratch);
    let kept: Vec<_> = pieces.iter().rev().step_by(3).cloned().collect();
    let (trace, warnings) = merged(&scratch, &kept.join(" "));
    assert!(warnings.contains("missing piece"), "{warnings}");
    let trace = Imported::bytes(&trace);
    assert_eq!(trace.mispaired(), 0);
    assert!(trace.count("name = 'work' and dur > 0") > 500);
}

#[test]
fn short_slices_go_and_the_rest_is_unchanged() {
    for (original, minimum, nanos) in
        [(random_trace(1, 5_000), "50us", 50_000), (built_by_python("clocks"), "1ms", 1_000_000)]
    {
        let scratch = folder_of(&[("trace", &original)]);
        let smaller = merged(&scratch, &format!("trace --compress --min-duration {minimum}")).0;
        assert!(smaller.len() < original.len());
        let (original, smaller) = (Imported::bytes(&original), Imported::bytes(&smaller));
        let long = format!(
            "select ts, dur, name, extract_arg(arg_set_id, 'debug.id') from slice
             where dur >= {nanos} or dur < 0 order by ts, dur, name"
        );
        let short = format!("dur between 1 and {nanos} - 1");
        assert!(original.count(&short) > 0 && !original.rows(&long).is_empty());
        assert_eq!((smaller.rows(&long), smaller.count(&short)), (original.rows(&long), 0));

        let samples = "select ts, value from counter order by ts, value";
        let (all, kept) = (original.rows(samples), smaller.rows(samples));
        assert!(!kept.is_empty() && kept.iter().all(|sample| all.contains(sample)), "{kept:?}");
    }
}
