//! The kernel's `trace_marker`, which takes one line with each write.

use super::format::{self, Written};
use crate::os::file::CheckedFile;
use crate::vocabulary::error::{Error, Result};
use std::fs::File;
use std::io::{self, Write};

const PATHS: [&str; 2] =
    ["/sys/kernel/tracing/trace_marker", "/sys/kernel/debug/tracing/trace_marker"];
/// Older kernels cut a line at 1,024 bytes, and one line can hold a name and a track.
pub const MAX_NAME_BYTES: usize = 800;
pub const MAX_TRACK_BYTES: usize = 150;

pub struct Marker(CheckedFile);

impl Marker {
    pub fn open() -> Result<Self> {
        let path =
            PATHS.into_iter().find(|it| std::fs::exists(it).unwrap_or(true)).unwrap_or(PATHS[0]);
        let opened = File::options().write(true).open(path).and_then(CheckedFile::new);
        opened.map(Self).map_err(|error| {
            let advice = match error.kind() {
                io::ErrorKind::NotFound => "as root, run `mount -t tracefs nodev /sys/kernel/tracing`",
                _ => "run as root, or as root run `chmod a+x /sys/kernel/tracing; chmod a+w /sys/kernel/tracing/trace_marker`",
            };
            let reason = format!("kernel markers need {path}: {error}; {advice}");
            Error::Io(io::Error::new(error.kind(), reason))
        })
    }

    pub fn write(&self, line: std::fmt::Arguments<'_>, out: &mut Written) {
        // The kernel refuses with this while nobody is tracing, which loses nothing.
        let is_unwanted = |error: &io::Error| error.raw_os_error() == Some(libc::EBADF);
        let mut text = Vec::with_capacity(128);
        let written = text.write_fmt(line).and_then(|()| self.0.get()?.write(&text));
        out.is_dropped |= written.is_err_and(|error| !is_unwanted(&error));
    }
}

/// The text on one line of at most `bytes`, and with a lookalike for each bar that it may not have.
pub fn field(text: &str, bytes: usize, may_have_bars: bool, out: &mut Written) -> String {
    let replace = |char: char| match char {
        '|' if !may_have_bars => '¦',
        _ if char.is_control() => ' ',
        _ => char,
    };
    let line: String = format::shortened(text, bytes, out).chars().map(replace).collect();
    out.is_cut |= line != text;
    if line.len() <= bytes { line } else { format::shortened(&line, bytes, out).to_owned() }
}
