//! Traces in the wrappings that other tools put them in.

use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use std::io::{Cursor, Write};

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

/// One packet that holds all of these.
pub fn zstd_packet(packets: &[u8]) -> Vec<u8> {
    let (mut packet, mut trace) = (Vec::new(), Vec::new());
    prost::encoding::bytes::encode(133, &zstd(packets), &mut packet);
    prost::encoding::bytes::encode(1, &packet, &mut trace);
    trace
}

pub fn zip_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn tar_header(name: &str, len: u64) -> tar::Header {
    let mut header = tar::Header::new_ustar();
    header.set_path(name).unwrap();
    header.set_entry_type(tar::EntryType::Regular);
    header.set_size(len);
    header.set_cksum();
    header
}

pub fn tar_of(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        tar.append(&tar_header(name, bytes.len() as u64), *bytes).unwrap();
    }
    tar.into_inner().unwrap()
}
