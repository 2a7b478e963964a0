//! Cut, damaged and mistaken files.

use crate::support::random_trace;
use crate::{read, written};
use flate2::{Compression, write::GzEncoder, write::ZlibEncoder};
use prost::encoding::{WireType, encode_key, encode_varint};
use std::io::{Cursor, Write};
use trackevent::Error;
use trackevent::read::{Summary, write_json};

fn field(number: u32, body: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut bytes);
    encode_varint(body.len() as u64, &mut bytes);
    [&bytes, body].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn compressed_packet(packets: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(packets).unwrap();
    field(1, &field(50, &encoder.finish().unwrap()))
}

#[track_caller]
fn error(trace: &[u8]) -> String {
    read(trace).unwrap_err().to_string()
}

#[test]
fn a_cut_anywhere_gives_the_whole_packets_and_a_warning() {
    let trace = random_trace(1, 30);
    let (mut whole_until, mut events) = (0, 0);
    for len in 1..=trace.len() {
        let (found, warnings) = read(&trace[..len]).unwrap();
        match &*warnings {
            [] => (whole_until, events) = (len, found.len()),
            [cut] if whole_until == 0 => assert!(cut.contains("cut in its first packet")),
            [cut] => assert!(cut.ends_with(&format!("end at byte {whole_until}")), "{cut}"),
            _ => panic!("{warnings:?}"),
        }
        assert_eq!(found.len(), events);
    }
    assert!(whole_until == trace.len() && events >= 30);
}

#[test]
fn a_cut_gzip_file_gives_what_it_has() {
    let file = gzip(&random_trace(1, 3_000));
    let (events, warnings) = read(&file[..file.len() / 2]).unwrap();
    assert!(events.len() > 1_000 && warnings[0].contains("cut short"), "{warnings:?}");
}

#[test]
fn damage_is_an_error_with_its_offset() {
    let good = written(|trace| trace.instant("app", "fine").emit());
    for (bad, cause) in [
        (b"garbage".to_vec(), "no packet starts here"),
        (field(1, &[0x5A, 0x09, 0]), "runs past the end"),
        (field(1, &field(50, b"not zlib")), "compressed packet is corrupt"),
        (compressed_packet(&compressed_packet(&good)), "holds another"),
    ] {
        let message = error(&[&good[..], &bad].concat());
        let start = format!("at byte {}: the trace is damaged", good.len());
        assert!(message.starts_with(&start) && message.contains(cause), "{message}");
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let json = b"\n{\"name\": \"a package\"}";
    let other_json = "JSON with no trace events";
    for (file, kind) in [
        (&json[..], other_json),
        (&gzip(json), other_json),
        (format!("[{}{{}}]", "{\"ts\": 1.5, \"ok\": true},".repeat(50)).as_bytes(), other_json),
        (b"# tracer: nop\n", "text"),
        (b"[package]\n", "text"),
        (b"[2026-01-01 12:00] started\n", "text"),
        (b"PK\x03\x04\x14\0", "a ZIP archive"),
    ] {
        assert_eq!(error(file), format!("this is {kind}, and not a Perfetto protobuf trace"));
    }
}

#[test]
fn each_limit_is_a_clear_error() {
    assert!(
        error(&[0x0A, 0xFF, 0xFF, 0xFF, 0xFF, 0x07]).contains("larger than the limit of 64 MiB")
    );
    assert!(error(&compressed_packet(&vec![0; 65 << 20])).contains("decompresses to more than"));

    let nested = |depth| {
        let annotation = (0..depth).fold(vec![0x10, 1], |inner, _| field(12, &inner));
        let instant = [&[0x48, 3][..], &field(4, &annotation)].concat();
        field(1, &[&[0x40, 1][..], &field(11, &instant)].concat())
    };
    assert_eq!(read(&nested(128)).unwrap().0[0].annotations().len(), 1);
    assert!(error(&nested(129)).contains("nested deeper than the limit of 128"));
}

/// A quick relative of the fuzzer in `fuzz/`.
#[test]
fn changed_bytes_never_panic_or_give_invalid_json() {
    let (original, mut random) = (random_trace(2, 60), fastrand::Rng::with_seed(2));
    let mut exports = 0;
    for _ in 0..2_000 {
        let mut trace = original.clone();
        (0..3).for_each(|_| trace[random.usize(..original.len())] = random.u8(..));
        let (_, mut json) = (Summary::read(Cursor::new(&trace)), Vec::new());
        let export = write_json(Cursor::new(&trace), &mut json);
        assert_eq!(matches!(export, Ok(_) | Err(Error::NothingRead(_))), read(&trace).is_ok());
        if !json.is_empty() {
            serde_json::from_slice::<serde_json::Value>(&json).unwrap();
            exports += 1;
        }
    }
    assert!(exports > 100);
}
