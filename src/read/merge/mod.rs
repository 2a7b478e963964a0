//! Joins traces packet by packet, so that even what we cannot read comes along.
//!
//! A [survey](survey) reads every input, and puts the files of one recording together. From that,
//! [`pieces`] finds what those files repeat, [`machines`] gives each recording its place in time, and
//! [`ids`] and [`processes`] keep apart what only seems to be the same. If short slices are to go,
//! another [pass](short) finds those. The last [copies](copy) all the rest.

mod anchors;
mod copy;
mod ids;
mod input;
mod machines;
mod observed;
mod open_slices;
mod overlap;
mod pieces;
mod processes;
mod recording;
mod rewrite;
mod short;
mod snapshots;
mod survey;

pub use input::{Anchor, Failure, Input, Placement};
#[cfg(feature = "cli")]
pub use survey::files_by_recording;

use super::warning::Warning;
use std::io;

#[derive(Default)]
pub struct Options {
    pub min_duration_nanos: u64,
    /// The index of an input, and the nanoseconds by which to move its machine later.
    pub offsets: Vec<(usize, i64)>,
    /// Even where that loses the arrows between them.
    pub keeps_machines_apart: bool,
}

pub struct Outcome {
    /// For each input.
    pub warnings: Vec<Vec<Warning>>,
    /// What had to be changed for Perfetto to show the whole.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub notes: Vec<String>,
}

/// `write` gets whole packets, a few hundred kilobytes at a time.
pub fn merge(
    inputs: &[impl Input],
    options: &Options,
    write: &mut dyn FnMut(&[u8]) -> io::Result<()>,
) -> Result<Outcome, Failure> {
    let inputs: Vec<&dyn Input> = inputs.iter().map(|it| it as _).collect();
    let (mut recordings, mut notes) = (survey::survey(&inputs)?, Vec::new());
    recordings.iter_mut().try_for_each(pieces::leave_out_repeats)?;
    machines::place(&mut recordings, &options.offsets, options.keeps_machines_apart, &mut notes)?;
    anchors::apply(&mut recordings);
    // The first snapshot names the clock of the timeline. Ours can follow any, and others' may not.
    recordings.sort_by_key(|it| {
        (it.renaming.machine, it.header.is_some(), it.is_observer(), it.span.first)
    });
    ids::rename(&mut recordings);
    observed::join(&mut recordings);
    let opening = processes::keep_apart(&mut recordings, &mut notes)?;
    let short = short::find(&recordings, options.min_duration_nanos)?;
    copy::copy(&recordings, opening, &short, write)?;

    let mut warnings = vec![Vec::new(); inputs.len()];
    for piece in recordings.into_iter().flat_map(|it| it.pieces) {
        warnings[piece.file.index] = piece.warnings;
    }
    Ok(Outcome { warnings, notes })
}

/// Merges the parts between the bytes `|||`, and checks that the result can be read.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    struct Part<'a>(&'a [u8]);
    impl Input for Part<'_> {
        fn open(&self) -> io::Result<Box<dyn io::Read + '_>> {
            Ok(Box::new(self.0))
        }

        fn name(&self) -> &str {
            "part"
        }
    }
    let ends = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"|||")).chain([bytes.len()]);
    let mut start = 0;
    let part = |end: usize| Part(&bytes[std::mem::replace(&mut start, end + 3).min(end)..end]);
    let mut parts: Vec<_> = ends.map(part).collect();
    if let [Part(only)] = parts[..] {
        parts.push(Part(only));
    }
    let options = Options {
        min_duration_nanos: bytes.len() as u64 % 2 * 1000,
        offsets: Vec::from_iter((bytes.len() % 5 == 0).then_some((1, -1000))),
        keeps_machines_apart: bytes.len() % 3 == 0,
    };
    let mut merged = Vec::new();
    if merge(&parts, &options, &mut |packets| Ok(merged.extend(packets))).is_ok()
        && let Ok(mut frames) = super::decode::framing::Frames::new(&merged[..])
    {
        while frames.next(|_| Ok(())).unwrap().is_some() {}
    }
}
