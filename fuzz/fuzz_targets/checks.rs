//! What holds for any bytes: they give events or an error, and whatever JSON comes of them is valid.

use serde::de::IgnoredAny;
use std::io::Cursor;
use trackevent::Error;
use trackevent::read::{Reader, Summary, write_json_from_zero};

pub fn read_in_every_way(trace: &[u8]) {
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
    assert_eq!(matches!(exported, Ok(_) | Err(Error::NothingRead(_))), events.is_ok());
    if exported.is_ok() {
        serde_json::from_slice::<IgnoredAny>(&json).unwrap();
        // We must be able to read what we wrote.
        Reader::new(&*json).unwrap().for_each(|event| drop(event.unwrap()));
    }
}
