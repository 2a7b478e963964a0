//! Refuses an [`Output`] whose settings cannot work together, before any file is touched.

use super::output::{Output, Target};
use crate::vocabulary::error::{Error, Result};

/// The smallest ring, and the smallest cap on a rotated file.
const MIN_WINDOW_BYTES: u64 = 4 << 10;

pub fn check(output: &Output) -> Result<()> {
    if output.has_summary && cfg!(not(feature = "read")) {
        return Err(Error::MissingFeature("read"));
    }
    find_conflict(output).map_err(|reason| Error::BadSetting(reason.to_owned()))
}

fn find_conflict(output: &Output) -> Result<(), &'static str> {
    let dumps = output.panic_dump.is_some()
        || output.finish_dump.is_some()
        || output.trigger_dump.is_some();
    let rotates = matches!(output.target, Target::Rotating { .. });
    match output.target {
        _ if output.is_quiet && !output.has_summary => Err("only a summary can be quiet"),
        _ if output.window.is_some() && output.trigger_dump.is_none() => {
            Err("a window needs a ring that dumps on a trigger")
        }
        _ if output.dump_limits.is_some() && !dumps => {
            Err("limits on dumps need a ring that dumps")
        }
        _ if matches!(output.dump_limits, Some((_, 0))) => Err("at least one dump must be kept"),
        _ if output.longest_file.is_some() && !rotates => {
            Err("only a rotating output can rotate by time")
        }
        _ if output.counts_earlier_files && !rotates && output.trigger_dump.is_none() => {
            Err("only a rotating output and a ring's dumps have earlier files to count")
        }
        Target::System | Target::Mirror(_) if output.is_compressed || output.has_summary => {
            Err("an output for another tool can have neither compression nor a summary")
        }
        Target::Nowhere if output.is_compressed => Err("a summary writes no file to compress"),
        Target::Ring { bytes } if (bytes as u64) < MIN_WINDOW_BYTES => {
            Err("a ring needs at least 4 KiB")
        }
        Target::Ring { .. } => Ok(()),
        _ if dumps => Err("only a ring can be dumped: other outputs are written as they go"),
        Target::Durable(_) if output.is_compressed => {
            Err("a durable output cannot be compressed: each event goes straight into the file")
        }
        Target::Durable(_) if output.never_blocks => {
            Err("a durable output cannot promise never to block: each event may wait for the disk")
        }
        Target::Rotating { bytes_per_file: ..MIN_WINDOW_BYTES, .. } => {
            Err("a rotating output needs at least 4 KiB for each file")
        }
        Target::Rotating { files_kept: 0, .. } => {
            Err("a rotating output must keep at least one file")
        }
        _ => Ok(()),
    }
}
