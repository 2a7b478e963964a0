//! `merge` and `json` on what other tools write.

use crate::merging::merge;
use crate::support::*;
use crate::{folder_of, printed, refusal};
use trackevent::*;

const SLICES: &str = "select ts, dur, name from slice order by ts, dur, name";

#[test]
fn the_daemons_flushes_discard_nothing_in_either_order() {
    let (daemon, early) = (built_by_python("daemon 50"), built_by_python("strings"));
    let ours = random_trace(1, 300);
    let count = 20 + Imported::bytes(&ours).count("true") + 3;
    let scratch = folder_of(&[("daemon", &daemon), ("early", &early), ("ours", &ours)]);
    for order in ["daemon early ours", "ours early daemon"] {
        assert_eq!(merge(&scratch, order).0.count("true"), count, "{order}");
    }
}

#[test]
fn any_codecs_come_out_as_one() {
    let [a, b] = ["strings 5", "clocks 50"].map(built_by_python);
    let scratch =
        folder_of(&[("a", &a), ("b", &b), ("a.zst", &zstd(&a)), ("packets", &zstd_packet(&b))]);
    let expected = merge(&scratch, "a b").0.rows(SLICES);
    printed(&scratch, "merge a -o zlib --compress");
    for line in ["a.zst packets", "zlib packets", "zlib packets --compress"] {
        assert_eq!(merge(&scratch, line).0.rows(SLICES), expected, "{line}");
    }
}

#[test]
fn an_archive_gives_its_traces() {
    let [a, b, c] = ["strings 5", "clocks 50", "strings 500"].map(built_by_python);
    let (zip, bad) =
        (zip_of(&[("a", &a), ("b", &b)]), tar_of(&[("bad", &[&a[..], b"garbage"].concat())]));
    let scratch =
        folder_of(&[("a", &a), ("b", &b), ("c", &c), ("two.zip", &zip), ("bad.tar", &bad)]);
    assert_eq!(
        merge(&scratch, "two.zip c").0.rows(SLICES),
        merge(&scratch, "a b c").0.rows(SLICES)
    );
    assert!(printed(&scratch, "slowest two.zip").contains("long"));
    assert!(refusal(&scratch, "merge c bad.tar -o out").contains("bad.tar/bad: at byte"));
}

#[test]
fn traces_with_one_seed_keep_their_own_ends() {
    let seeded = |name, times: [u64; 2]| {
        let mut trace = TraceWriter::with_seed(Vec::new(), 1);
        for track in [Track::new("GPU"), Track::thread(7, 8, "worker")] {
            trace.begin("app", name).on(&track).at(times[0]).emit().unwrap();
            trace.end().on(&track).at(times[1]).emit().unwrap();
        }
        trace.finish().unwrap()
    };
    let files = [seeded("a", [0, 600]), seeded("b", [300, 900]), seeded("c", [1_000, 1_600])];
    let scratch = folder_of(&[("a", &files[0]), ("b", &files[1]), ("c", &files[2])]);
    let trace = merge(&scratch, "a b c").0;
    let sql = "select name, dur, count(*) from slice group by name, dur";
    assert_eq!(trace.rows(sql), ["a|600|2", "b|600|2", "c|600|2"]);
    assert_eq!(trace.int("select count(*) from process where pid = 7"), 1);
}

#[test]
fn json_has_chromiums_marks_too() {
    let scratch = folder_of(&[("trace", &built_by_python("legacy"))]);
    let json = Imported::bytes(printed(&scratch, "json trace").as_bytes());
    assert_eq!(json.rows(SLICES), Imported::file(&scratch.join("trace")).rows(SLICES));
}
