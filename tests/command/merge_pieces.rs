//! `merge` on the files of one recording: they add up to what one file beside them has.

use crate::merging::merge;
use crate::support::{Imported, Scratch, fixture, turn};
use crate::{folder_of, printed};
use trackevent::*;

const ROWS: [&str; 3] = [
    "select name, extract_arg(arg_set_id, 'debug.id'), dur < 0, depth from slice order by 1",
    "select value from counter order by ts",
    "select count(*) from thread_track",
];

#[track_caller]
fn assert_whole(merged: &Imported, scratch: &Scratch) {
    let whole = scratch.import();
    for sql in ROWS {
        let (ours, all) = (merged.rows(sql), whole.rows(sql));
        let same = ours.iter().zip(&all).take_while(|(a, b)| a == b).count();
        assert_eq!(ours.get(same), all.get(same), "{sql}");
    }
    assert_eq!(merged.mispaired(), 0);
}

/// Records `batches` to the output and to the scratch file, and calls `between` inside each.
fn record(scratch: &Scratch, output: Output, batches: u64, between: impl Fn(&Recording, u64)) {
    let _turn = turn();
    let whole = Recording::builder().concurrent().start(&scratch.path).unwrap();
    let recording = Recording::start(output).unwrap();
    begin!("session", id = 0);
    counter!("set once", -1);
    for batch in 0..batches {
        begin!("batch", id = batch);
        let work =
            |from| (from..from + 100).for_each(|id| _ = (begin!("work", id), end!(end_id = id)));
        std::thread::scope(|threads| {
            _ = (threads.spawn(|| work(batch * 200)), work(batch * 200 + 100))
        });
        counter!("batches", batch);
        between(&recording, batch);
        end!(end_id = batch);
    }
    end!(end_id = 0);
    between(&recording, batches);
    recording.finish().and(whole.finish()).unwrap();
}

#[test]
fn snapshots_of_one_ring_give_what_they_share_once() {
    let scratch = Scratch::new();
    record(&scratch, Output::ring(64 << 10), 12, |recording, batch| {
        recording.snapshot(scratch.join(&format!("{}", 30 - batch))).unwrap()
    });
    assert_eq!(Imported::file(&scratch.join("18")).count("name = 'record begins'"), 1);
    for step in [1, 3] {
        let names: Vec<_> = (18..=30).step_by(step).map(|it: u32| it.to_string()).collect();
        let (trace, said) = merge(&scratch, &names.join(" "));
        assert_eq!(said, "");
        assert_whole(&trace, &scratch);
        let summary = printed(&scratch, &format!("summary {} --format csv", names.join(" ")));
        assert!(summary.contains("\nwork,2400,") && summary.contains("\nsession,1,"), "{summary}");
        let slowest = printed(&scratch, &format!("slowest {} batch -n 99", names.join(" ")));
        assert_eq!(slowest.matches("  batch\n").count(), 12, "{slowest}");
    }

    let trace = merge(&scratch, "30 18").0;
    assert_eq!((trace.count("name = 'record begins'"), trace.mispaired()), (1, 0));
    assert_eq!(trace.count("name = 'session' and dur > 0"), 1);
}

#[test]
fn rotated_files_repeat_no_sample_and_keep_a_mark_only_at_a_gap() {
    let (scratch, folder) = (Scratch::new(), Scratch::new());
    record(&scratch, Output::rotating(folder.join("app"), 8 << 10, 999), 10, |_, _| {});
    let mut names: Vec<_> = folder.files().iter().map(|it| it.display().to_string()).collect();
    assert_whole(&merge(&scratch, &names.join(" ")).0, &scratch);

    names.remove(5);
    let trace = merge(&scratch, &names.join(" ")).0;
    assert_eq!(trace.count("name = 'record begins'"), 1);
    assert_eq!(trace.int("select count(*) from counter where value = -1"), 1);
}

#[test]
fn a_copy_of_a_released_dump_adds_nothing() {
    let ring = fixture("v1/ring.perfetto-trace");
    let scratch = folder_of(&[
        ("test.perfetto-trace", &ring),
        ("start", &ring[..ring.len() / 2]),
        ("copy", &ring),
    ]);
    assert_whole(&merge(&scratch, "start copy test.perfetto-trace").0, &scratch);
}
