//! Opens the sink that an [`Output`] describes.

use super::output::{Output, Target};
use crate::encoding::codec::Codec;
use crate::outputs::dumps::Dumps;
#[cfg(unix)]
use crate::outputs::durable::Durable;
use crate::outputs::file_start::FileStart;
use crate::outputs::numbered::Numbered;
use crate::outputs::plain::Plain;
use crate::outputs::ring::Ring;
use crate::outputs::rotating::Rotating;
use crate::outputs::settings::{StreamSettings, WhenBehind};
use crate::outputs::sink::{Nowhere, OpenOutput, Sink};
use crate::outputs::tally::Tally;
use crate::vocabulary::error::{Error, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// By default: the pause between a ring's dumps, and how many stay.
const DUMP_LIMITS: (Duration, usize) = (Duration::from_secs(10), 10);

pub fn when_behind(output: &Output) -> WhenBehind {
    if output.never_blocks { WhenBehind::Drop } else { WhenBehind::Wait }
}

/// The output must have no [conflicts](super::conflicts). The daemon and the mirrors open their own
/// sinks, so here they are errors.
pub fn open(output: Output, start: FileStart, tally: &Arc<Tally>) -> Result<OpenOutput> {
    let window_bytes = match output.target {
        Target::Rotating { bytes_per_file, .. } => bytes_per_file,
        Target::Ring { bytes } => bytes as u64,
        _ => u64::MAX,
    };
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut settings = StreamSettings::for_window(window_bytes, when_behind(&output));
    let runs_users_code = matches!(output.target, Target::Writer(_));
    let codec = Codec::new(output.is_compressed)?;
    let numbered = |path: &Path, files_kept| {
        Numbered::new(&absolute(path)?, files_kept, output.counts_earlier_files)
            .map_err(Error::creating(path))
    };
    let sink: Box<dyn Sink> = match output.target {
        Target::Nowhere => Box::new(Nowhere),
        Target::System => return Err(unsupported("system", cfg!(feature = "system"))),
        Target::Mirror(_) => return Err(unsupported("mirrors", cfg!(feature = "mirrors"))),
        Target::File(path) => {
            Box::new(Plain::create(&path, start.header, codec).map_err(Error::creating(&path))?)
        }
        Target::Writer(writer) => Box::new(Plain::new(writer.0, start.header, codec)),
        #[cfg(unix)]
        Target::Durable(path) => {
            let file = Durable::create(&path, &start.header).map_err(Error::creating(&path))?;
            settings.source = Some(file.source());
            Box::new(file)
        }
        #[cfg(not(unix))]
        Target::Durable(path) => {
            let reason = format!("a durable output needs Unix: {}", path.display());
            return Err(Error::BadSetting(reason));
        }
        Target::Rotating { path, bytes_per_file, files_kept } => {
            let files = numbered(&path, files_kept)?;
            let rotating = Rotating::create(files, bytes_per_file, start, codec, tally.clone());
            let mut rotating = rotating.map_err(Error::creating(&path))?;
            rotating.longest_file = output.longest_file;
            Box::new(rotating)
        }
        Target::Ring { bytes } => {
            let mut ring = Ring::new(bytes, start, output.is_compressed);
            ring.on_panic = output.panic_dump.as_deref().map(dump_path).transpose()?;
            ring.on_finish = output.finish_dump.as_deref().map(dump_path).transpose()?;
            if let Some(path) = output.trigger_dump {
                let (pause, files_kept) = output.dump_limits.unwrap_or(DUMP_LIMITS);
                let files = numbered(&path, files_kept)?;
                ring.on_trigger = Some(Dumps::new(files, output.window, pause, tally.clone()));
            }
            Box::new(ring)
        }
    };
    Ok(OpenOutput { sink, settings, runs_users_code })
}

/// Why an output cannot be used that this build has left out.
fn unsupported(feature: &'static str, is_enabled: bool) -> Error {
    match is_enabled {
        true => {
            Error::BadSetting(format!("the `{feature}` feature works only on Linux and Android"))
        }
        false => Error::MissingFeature(feature),
    }
}

/// For a file that is created later, when the program may have changed its directory.
fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::creating(path))
}

/// The moment of a crash is too late to learn that the folder is missing.
fn dump_path(path: &Path) -> Result<PathBuf> {
    let full = absolute(path)?;
    full.parent().map(Path::metadata).transpose().map_err(Error::creating(path))?;
    Ok(full)
}
