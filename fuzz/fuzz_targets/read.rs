//! Any bytes give events or an error, and whatever JSON comes of them is valid.
#![no_main]

use serde::de::IgnoredAny;
use std::io::Cursor;
use trackevent::read::{Reader, Summary, write_json_from_zero};

libfuzzer_sys::fuzz_target!(|trace: &[u8]| {
    let events = Reader::new(trace).and_then(|reader| reader.collect::<Result<Vec<_>, _>>());

    if let Ok(summary) = Summary::read(Cursor::new(trace)) {
        for row in summary.by_name() {
            assert!(row.total() <= row.sum() && row.self_time() <= row.sum(), "{row:?}");
            assert!(row.p50() <= row.p99() && row.p99() <= row.max(), "{row:?}");
        }
        assert!(!summary.to_string().contains('\x1B'));
    }

    let mut json = Vec::new();
    let exported = write_json_from_zero(Cursor::new(trace), &mut json);
    assert_eq!(exported.is_ok(), events.is_ok());
    if exported.is_ok() {
        serde_json::from_slice::<IgnoredAny>(&json).unwrap();
    }
});
