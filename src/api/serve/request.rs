//! The settings of a follower's recording, as keys and values.
//!
//! Only what differs from the default is sent, so an older leader takes any recording that does not use
//! a setting which it lacks. It refuses the others, and names the setting.

use super::answer::Entries;
use super::unwinding::contained;
use crate::abi::table::{Answer, Writer};
use crate::abi::types::Text;
use crate::api::group::Request;
use crate::api::output::{AnyWriter, Output, Target};
use crate::recording::filter::Filter;
use crate::recording::running::{AtEndingSignals, Settings, Signals};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::process_label::ProcessLabel;
use crate::vocabulary::profile::Profile;
use crate::vocabulary::viewer::Viewer;
use std::ffi::c_void;
use std::io::{self, Write};

pub fn put_request(out: &mut Entries, request: &Request) {
    let Request { settings, profile, signals: Signals { ending, triggers }, summary: _ } = request;
    // Whether recordings mind each other is up to each copy, for its own.
    let Settings {
        filter,
        process: ProcessLabel { name, rank, id_offset: _ },
        omits_locations,
        is_concurrent: _,
    } = settings;
    out.put_text("filter", filter.text());
    name.iter().for_each(|name| out.put_text("process name", name));
    rank.iter().for_each(|&rank| out.put("process rank", rank as u64));
    out.put_flag("no locations", *omits_locations);
    out.put_text("profile", profile.words());
    out.put_flag("no signals", *ending == AtEndingSignals::DoNothing);
    out.put_flag("signals", *ending == AtEndingSignals::Finish);
    triggers.iter().for_each(|&signal| out.put("trigger signal", signal as u64));
}

pub fn take_request(given: &mut Entries) -> Result<Request> {
    let settings = Settings {
        filter: Filter::parse(&given.take_text("filter").unwrap_or_default())?,
        process: ProcessLabel {
            name: given.take_text("process name"),
            rank: given.take("process rank").map(|rank| rank as i32),
            ..ProcessLabel::default()
        },
        omits_locations: given.take_flag("no locations"),
        is_concurrent: true,
    };
    let ending = match (given.take_flag("no signals"), given.take_flag("signals")) {
        (true, _) => AtEndingSignals::DoNothing,
        (_, true) => AtEndingSignals::Finish,
        _ => AtEndingSignals::default(),
    };
    let triggers =
        std::iter::from_fn(|| given.take("trigger signal").map(|it| it as i32)).collect();
    let profile: Profile = given.take_text("profile").unwrap_or_default().parse()?;
    Ok(Request {
        settings,
        profile,
        signals: Signals { ending, triggers },
        summary: Default::default(),
    })
}

/// The entries have the address of `writer`, which must stay in place until they have been sent.
pub fn put_output(out: &mut Entries, output: Output, writer: &mut Option<Writer>) {
    let Output {
        target,
        is_compressed,
        never_blocks,
        has_summary,
        is_quiet,
        panic_dump,
        finish_dump,
        trigger_dump,
        window,
        dump_limits,
        counts_earlier_files,
        longest_file,
        has_command_line,
        // Only the environment sets these, and the leader reads that itself.
        is_inherited: _,
        has_parents_path: _,
        shared_by: _,
        prefers_durable: _,
        fallback: _,
    } = output;
    match target {
        Target::Nowhere => {}
        Target::File(path) => out.put_path("file", &path),
        Target::Durable(path) => out.put_path("durable", &path),
        Target::Writer(own) => {
            let state: *mut c_void = Box::into_raw(Box::new(own)).cast();
            let writer = writer.insert(Writer { state, write: write_own, free: free_own });
            out.put("writer", std::ptr::from_ref(writer).expose_provenance() as u64);
        }
        Target::Rotating { path, bytes_per_file, files_kept } => {
            out.put_path("rotating", &path);
            out.put("bytes per file", bytes_per_file);
            out.put("files kept", files_kept as u64);
        }
        Target::Ring { bytes } => out.put("ring", bytes as u64),
        Target::System => out.put("system", 1),
        Target::Mirror(Viewer::Atrace) => out.put("atrace", 1),
        Target::Mirror(Viewer::Gpuvis) => out.put("gpuvis", 1),
        Target::Mirror(Viewer::Sysprof(None)) => out.put("sysprof", 1),
        Target::Mirror(Viewer::Sysprof(Some(path))) => out.put_path("sysprof file", &path),
    }
    out.put_flag("compressed", is_compressed);
    out.put_flag("never block", never_blocks);
    out.put_flag("summary", has_summary);
    out.put_flag("quiet", is_quiet);
    out.put_flag("count earlier files", counts_earlier_files);
    out.put_flag("command line", has_command_line);
    panic_dump.iter().for_each(|path| out.put_path("dump on panic", path));
    finish_dump.iter().for_each(|path| out.put_path("dump on finish", path));
    trigger_dump.iter().for_each(|path| out.put_path("dump on trigger", path));
    longest_file.iter().for_each(|&time| out.put_time("rotate every", time));
    if let Some([before, after]) = window {
        out.put_time("window before", before);
        out.put_time("window after", after);
    }
    if let Some((pause, files_kept)) = dump_limits {
        out.put_time("dump pause", pause);
        out.put("dumps kept", files_kept as u64);
    }
}

/// # Safety
/// The entries must come from [`put_output`], in any version, during the call that is running.
pub unsafe fn take_output(given: &mut Entries) -> Output {
    let target = if let Some(path) = given.take_path("file") {
        Target::File(path)
    } else if let Some(path) = given.take_path("durable") {
        Target::Durable(path)
    } else if let Some(address) = given.take("writer") {
        // SAFETY: the caller vouches for it.
        let writer: Writer = unsafe { *std::ptr::with_exposed_provenance(address as usize) };
        Target::Writer(AnyWriter(Box::new(FollowersWriter(writer))))
    } else if let Some(path) = given.take_path("rotating") {
        let bytes_per_file = given.take("bytes per file").unwrap_or(0);
        Target::Rotating {
            path,
            bytes_per_file,
            files_kept: given.take("files kept").unwrap_or(0) as usize,
        }
    } else if let Some(bytes) = given.take("ring") {
        Target::Ring { bytes: bytes as usize }
    } else if given.take_flag("system") {
        Target::System
    } else if given.take_flag("atrace") {
        Target::Mirror(Viewer::Atrace)
    } else if given.take_flag("gpuvis") {
        Target::Mirror(Viewer::Gpuvis)
    } else if given.take_flag("sysprof") {
        Target::Mirror(Viewer::Sysprof(None))
    } else if let Some(path) = given.take_path("sysprof file") {
        Target::Mirror(Viewer::Sysprof(Some(path)))
    } else {
        Target::Nowhere
    };
    Output {
        is_compressed: given.take_flag("compressed"),
        never_blocks: given.take_flag("never block"),
        has_summary: given.take_flag("summary"),
        is_quiet: given.take_flag("quiet"),
        counts_earlier_files: given.take_flag("count earlier files"),
        has_command_line: given.take_flag("command line"),
        panic_dump: given.take_path("dump on panic"),
        finish_dump: given.take_path("dump on finish"),
        trigger_dump: given.take_path("dump on trigger"),
        longest_file: given.take_time("rotate every"),
        window: given
            .take_time("window before")
            .zip(given.take_time("window after"))
            .map(Into::into),
        dump_limits: given
            .take_time("dump pause")
            .zip(given.take("dumps kept").map(|it| it as usize)),
        ..Output::to(target)
    }
}

/// Call this after taking all that this version knows.
pub fn refuse_the_rest(given: &Entries) -> Result<()> {
    given.0.first().map_or(Ok(()), |(key, _)| {
        Err(Error::BadSetting(format!(
            "another copy of trackevent started recording first, and so records for the whole process, \
             but its version {} does not know the setting `{key}`",
            env!("CARGO_PKG_VERSION")
        )))
    })
}

unsafe extern "C" fn write_own(
    state: *mut c_void,
    bytes: Text<'_>,
    answer: Answer,
    context: *mut c_void,
) {
    // SAFETY: the leader passes back the box from `put_output`, on one thread at a time.
    let AnyWriter(writer) = unsafe { &mut *state.cast() };
    let result = contained(|| {
        Some(match bytes.bytes() {
            Some(bytes) => writer.write_all(bytes),
            None => writer.flush(),
        })
    });
    if let Err(cause) =
        result.unwrap_or_else(|| Err(io::Error::other("the output's writer panicked")))
    {
        let mut entries = Entries::default();
        entries.put_io_error(&cause);
        // SAFETY: the leader has passed the two to this call.
        unsafe { entries.give(answer, context) };
    }
}

unsafe extern "C" fn free_own(state: *mut c_void) {
    // SAFETY: as in `write_own`, and this is the last call.
    contained(|| drop(unsafe { Box::from_raw(state.cast::<AnyWriter>()) }));
}

struct FollowersWriter(Writer);

// SAFETY: the writer behind it is `Send`, and its library stays loaded.
unsafe impl Send for FollowersWriter {}

impl FollowersWriter {
    fn call(&mut self, bytes: Text<'_>) -> io::Result<()> {
        let Writer { state, write, .. } = self.0;
        // SAFETY: the state is the function's own.
        match Entries::answered(|answer, context| unsafe { write(state, bytes, answer, context) })
            .checked()
        {
            Ok(_) => Ok(()),
            Err(Error::Io(cause)) => Err(cause),
            Err(other) => Err(other.into()),
        }
    }
}

impl Write for FollowersWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.call(Text::of(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.call(Text::NONE)
    }
}

impl Drop for FollowersWriter {
    fn drop(&mut self) {
        // SAFETY: the state is the function's own, and is not used again.
        unsafe { (self.0.free)(self.0.state) };
    }
}
