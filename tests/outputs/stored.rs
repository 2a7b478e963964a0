//! A trace from each output, as each release's format wrote it, still opens whole.
//!
//! Each has a slice `session` around 150 numbered slices `work`, and one sample of a counter.

use crate::run_of;
use crate::support::{Imported, fixture};

fn assert_whole(version: &str, kinds: &[&str]) {
    for kind in kinds {
        let trace = Imported::bytes(&fixture(&format!("{version}/{kind}.perfetto-trace")));
        let (count, last) = run_of(&trace, "work");
        let is_window = matches!(*kind, "ring" | "rotating" | "dump");
        assert_eq!((last, count < 150), (149, is_window), "{kind}");
        assert_eq!(trace.count("depth = 1 and dur > 0"), count, "{kind}");
        // Only in version 1 does an end repeat the number of its begin.
        if version == "v1" {
            assert_eq!(trace.mispaired(), 0, "{kind}");
        }
        assert_eq!(trace.rows("select value from counter"), ["3.0"], "{kind}");
    }
}

#[test]
fn every_outputs_fixture_opens() {
    assert_whole("v1", &["file", "compressed", "durable", "ring", "rotating"]);
}

#[test]
fn every_outputs_fixture_of_version_2_opens() {
    let kinds = ["file", "writer", "compressed", "durable", "ring", "dump", "rotating", "system"];
    assert_whole("v2", &kinds);
}

/// `merged` joins `file` and `profile`.
#[test]
fn the_profile_of_version_2_opens_alone_and_merged() {
    for (kind, works) in [("profile", 150), ("merged", 300)] {
        let trace = Imported::bytes(&fixture(&format!("v2/{kind}.perfetto-trace")));
        assert_eq!(trace.count("name = 'work'"), works);
        assert_eq!(trace.int("select count(*) from perf_sample"), 53);
        assert_eq!(trace.int("select count(*) from thread_state"), 146);
        assert_eq!(trace.int("select sum(size) from heap_profile_allocation"), 13_265_221);
    }
}

#[test]
#[cfg(feature = "read")]
fn our_own_reader_finds_in_each_fixture_what_perfetto_does() {
    let whole =
        ["file", "writer", "compressed", "durable", "system", "profile"].map(|it| (it, 150));
    for (kind, works) in whole.into_iter().chain([("merged", 300)]) {
        let trace = std::io::Cursor::new(fixture(&format!("v2/{kind}.perfetto-trace")));
        let summary = trackevent::read::Summary::read(trace).unwrap();
        assert_eq!(summary.get("work").unwrap().count(), works, "{kind}");
    }
}
