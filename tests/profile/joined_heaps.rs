//! A heap profile that is cut into files, and joined again by `merge`.

use crate::allocations::{churn, heap_under, keep};
use crate::support::{Imported, Scratch, fixture, run, turn};
use std::path::PathBuf;
use std::process::Command;
use trackevent::*;

fn merged(files: &[PathBuf]) -> Imported {
    let out = Scratch::new();
    let mut merge = Command::new(env!("CARGO_BIN_EXE_trackevent"));
    run(merge.arg("merge").args(files).arg("-o").arg(&out.path));
    out.import()
}

#[test]
fn merged_files_have_the_heap_once() {
    let (_turn, rotated, dumps) = (turn(), Scratch::new(), Scratch::new());
    let outputs = [Output::rotating(&rotated.path, 256 << 10, 100), Output::ring(512 << 10)];
    let [rotating, ring] = outputs.map(|output| {
        let builder = Recording::builder().concurrent().profile(Profile::new().allocations());
        builder.start(output).unwrap()
    });
    let mut kept = Vec::new();
    for round in 0..4 {
        kept.push(keep(10));
        churn();
        rotating.flush().unwrap();
        ring.snapshot(dumps.join(&format!("{round}.perfetto-trace"))).unwrap();
        (0..15_000).for_each(|id| instant!("filler", id));
    }
    drop((rotating, ring));

    let (rotated, dumps) = (rotated.files(), dumps.files());
    assert!(rotated.len() > 3, "{rotated:?}");
    let with_a_gap = vec![rotated[0].clone(), rotated[rotated.len() - 1].clone()];
    for files in [rotated, with_a_gap, dumps] {
        let [allocated, live] = heap_under(&merged(&files), "*::keep");
        assert!(allocated == live && (39 << 20..41 << 20).contains(&live), "{live} in {files:?}");
    }
}

/// Version 2's `merge` left a clear between the profiles of each two files.
#[test]
fn merge_mends_a_trace_of_version_2() {
    let totals = |trace: &Imported| {
        trace.rows("select sum(size), sum(max(size, 0)) from heap_profile_allocation")
    };
    let (scratch, pieces) =
        (Scratch::new(), [1, 2, 3].map(|it| format!("heap.{it}.perfetto-trace")));
    let stored = pieces.map(|name| fixture(&format!("v2-heap/{name}")));
    let files = [0, 1, 2].map(|index| scratch.join(&format!("{index}.perfetto-trace")));
    for (file, bytes) in files.iter().zip(&stored) {
        std::fs::write(file, bytes).unwrap();
    }
    let last_alone = totals(&Imported::bytes(&stored[2]));
    assert_eq!(totals(&merged(&files)), last_alone);

    std::fs::write(&scratch.path, fixture("v2-heap/merged.perfetto-trace")).unwrap();
    assert_ne!(totals(&Imported::lenient(&scratch.bytes())), last_alone);
    assert_eq!(totals(&merged(std::slice::from_ref(&scratch.path))), last_alone);
}
