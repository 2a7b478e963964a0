//! Opens the sink that an [`Output`] describes.

use super::output::{Output, Target};
use crate::encoding::codec::Codec;
use crate::os::{draft, file};
use crate::outputs::dumps::{LastDumps, PanicDumps, TriggerDumps};
#[cfg(unix)]
use crate::outputs::durable::Durable;
use crate::outputs::file_start::FileStart;
use crate::outputs::label::Run;
use crate::outputs::numbered::{Numbered, with_word};
use crate::outputs::plain::Plain;
use crate::outputs::retention::Retention;
use crate::outputs::ring::Ring;
use crate::outputs::rotating::Rotating;
use crate::outputs::set_aside::{DumpPath, FILES_KEPT};
use crate::outputs::settings::{StreamSettings, WhenBehind};
use crate::outputs::sink::{Nowhere, OpenOutput, Sink};
use crate::outputs::tally::Tally;
use crate::outputs::trigger_files::TriggerFiles;
use crate::vocabulary::error::{Error, Result};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// Between a ring's dumps in a storm, unless the program says otherwise.
const DUMP_PAUSE: Duration = Duration::from_secs(10);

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
    let sink: Box<dyn Sink> = match output.target {
        Target::Nowhere => Box::new(Nowhere),
        Target::System => return Err(unsupported("system", cfg!(feature = "system"))),
        Target::Mirror(_) => return Err(unsupported("mirrors", cfg!(feature = "mirrors"))),
        Target::File(path) => {
            let file = Plain::create(&path, start.header, codec, tally.clone());
            Box::new(file.map_err(Error::creating(&path))?)
        }
        Target::Writer(writer) => {
            Box::new(Plain::to_writer(writer.0, start.header, codec, tally.clone()))
        }
        #[cfg(unix)]
        Target::Durable(path) => {
            let mut file = Durable::create(&path, start).map_err(Error::creating(&path))?;
            file.is_collected = output.fallback.is_some();
            settings.source = Some(file.source());
            Box::new(file)
        }
        #[cfg(not(unix))]
        Target::Durable(path) => {
            let reason = format!("a durable output needs Unix: {}", path.display());
            return Err(Error::BadSetting(reason));
        }
        Target::Rotating { path, bytes_per_file, files_kept } => {
            let counts = |path: &Path| output.counts_earlier_files && !file::is_claimed(path);
            let files = Numbered::new(&absolute(&path)?, Retention::Newest(files_kept), counts);
            let files = files.map_err(Error::creating(&path))?;
            let rotating = Rotating::create(files, bytes_per_file, start, codec, tally.clone());
            let mut rotating = rotating.map_err(Error::creating(&path))?;
            rotating.longest_file = output.longest_file;
            Box::new(rotating)
        }
        Target::Ring { bytes } => Box::new(ring(bytes, &output, start, tally)?),
    };
    Ok(OpenOutput { sink, settings, runs_users_code })
}

fn ring(bytes: usize, output: &Output, start: FileStart, tally: &Arc<Tally>) -> Result<Ring> {
    let (pause, files_kept) = output.dump_limits.unwrap_or((DUMP_PAUSE, FILES_KEPT));
    // The moment of a crash is too late to learn that a dump cannot be written.
    let dump_path = |path: &Path| -> Result<DumpPath> {
        draft::check_writable(path).map_err(Error::creating(path))?;
        Ok(DumpPath { path: absolute(path)?, files_kept, is_parents: output.has_parents_path })
    };
    let mut ring = Ring::new(bytes, start, output.is_compressed, tally.clone());
    if let Some(path) = &output.panic_dump {
        ring.dumps.on_panic = Some(PanicDumps::new(dump_path(path)?, pause));
    }
    if let Some(path) = &output.finish_dump {
        ring.dumps.on_finish = Some(LastDumps::new(dump_path(path)?, pause));
    }
    if let Some(path) = &output.trigger_dump {
        let retention = match output.dump_limits {
            Some(_) => Retention::Newest(files_kept),
            None => Retention::Evidence(files_kept),
        };
        // That path has been checked, and may be a device such as `/dev/null`.
        if output.finish_dump.as_ref() != Some(path) {
            draft::check_writable(&with_word(path, "0")).map_err(Error::creating(path))?;
        }
        let files = TriggerFiles {
            base: absolute(path)?,
            retention,
            run: output.shared_by.map_or_else(Run::new, Run),
            counts_earlier_files: output.counts_earlier_files,
            newest: None,
        };
        // Each dump has to list the folder.
        Numbered::new(&files.base, retention, |_| false).map_err(Error::creating(path))?;
        ring.dumps.on_trigger = Some(TriggerDumps::new(files, output.window, pause));
    }
    Ok(ring)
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
