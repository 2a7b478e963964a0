//! zstd, and archives of several traces.

use crate::judge::{assert_all, assert_events, assert_json, assert_summary};
use crate::support::*;
use crate::{read, written};

fn names(trace: &[u8]) -> Vec<String> {
    read(trace).unwrap().0.iter().map(|it| format!("{} {}", it.time(), it.name())).collect()
}

#[track_caller]
fn error(file: &[u8]) -> String {
    read(file).unwrap_err().to_string()
}

#[test]
fn zstd_reads_as_the_plain_trace_does() {
    let trace = random_trace(1, 3_000);
    let (perfetto, (front, back)) = (Imported::bytes(&trace), trace.split_at(10_001));
    let skippable = b"\x50\x2A\x4D\x18\x03\0\0\0abc".to_vec();
    for file in [zstd(&trace), [skippable, zstd(front), zstd(back)].concat(), zstd_packet(&trace)] {
        assert_events(&file, &perfetto, "true");
        assert_summary(&file, &perfetto, "true");
        assert_eq!(read(&file).unwrap().1, [""; 0]);
    }
}

#[test]
fn cut_zstd_gives_what_it_has_and_damaged_zstd_is_an_error() {
    let trace = random_trace(1, 30_000);
    let mut file = zstd(&trace);
    let (events, warnings) = read(&file[..file.len() / 2]).unwrap();
    assert!(events.len() > 10_000 && warnings[0].contains("cut short"), "{warnings:?}");

    *file.last_mut().unwrap() ^= 1;
    assert!(error(&file).contains("zstd stream is corrupt"));
    assert!(error(&zstd_packet(&vec![0; 65 << 20])).contains("decompresses to more than"));
    assert!(error(&zstd_packet(&zstd_packet(&trace))).contains("holds another"));
}

#[test]
fn an_archive_reads_as_in_perfetto() {
    let [a, b] = ["clocks 5", "strings 50"].map(built_by_python);
    let files = [("a.pftrace", &a[..]), ("folder/b.pftrace", &b[..])];
    assert_all(&zip_of(&files));
    let perfetto = Imported::bytes(&tar_of(&files));
    for file in [tar_of(&files), zstd(&tar_of(&files)), zip_of(&[("a", &zstd(&a)), ("b", &b)])] {
        assert_events(&file, &perfetto, "true");
        assert_json(&file, &perfetto, "true");
    }
}

#[test]
fn what_else_an_archive_holds_is_counted() {
    let trace = written(|trace| trace.instant("app", "only").at(5).emit());
    let files =
        [("README", &b"Our traces\n"[..]), ("../../trace", &trace), ("a.json.zst", &zstd(b"{}"))];
    assert_eq!(names(&zip_of(&files)), ["5 only"]);
    let expected = "skipped files in the archive that are not traces: 2";
    assert_eq!(read(&zip_of(&files)).unwrap().1, [expected]);
    assert!(error(&tar_of(&files[..1])).starts_with("this is a TAR archive with no trace in it"));
}

#[test]
fn a_bad_archive_is_refused_with_its_cause() {
    let trace = random_trace(1, 30);
    let (zip, damaged) = (zip_of(&[("trace", &trace)]), [&trace[..], b"garbage"].concat());
    let empty = tar_header("empty", 0).as_bytes().repeat(100_001);
    for (file, cause) in [
        (
            tar_of(&[("inner.zip", &zip)]),
            "inner.zip in the archive: this is an archive within another",
        ),
        (zstd(&zip), "an archive within another"),
        (zip_of(&[("good", &trace), ("bad", &damaged)]), "bad in the archive: at byte"),
        (zip[..zip.len() - 30].to_vec(), "the archive cannot be unpacked"),
        (tar_header("huge", 17 << 30).as_bytes().to_vec(), "more than the limit of 16 GiB"),
        (empty, "more files than the limit of 100000"),
    ] {
        assert!(error(&file).contains(cause), "{}", error(&file));
    }
}

#[test]
fn text_that_looks_like_an_archives_magic_is_still_a_trace() {
    let (mut trace, padding) =
        (b"\x0A\x00".to_vec(), [&[0; 252][..], b"ustar", &[0; 300]].concat());
    prost::encoding::bytes::encode(15, &padding, &mut trace);
    assert_eq!(&trace[257..262], b"ustar");
    trace.extend(written(|trace| trace.instant("app", "only").at(5).emit()));
    assert_eq!(names(&trace), ["5 only"]);
}
