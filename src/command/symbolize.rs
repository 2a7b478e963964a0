//! `trackevent symbolize`: stores the inlined functions, files and lines of a trace's stacks in the trace.

use super::files::{self, Content, Input};
use super::messages::{say, warn};
use crate::encoding::compress::Compressor;
use crate::encoding::schema::field::trace;
use crate::encoding::wire::Out;
use crate::read::Warning;
use crate::read::decode::framing::{Frames, Opened};
use crate::read::model::used_frames::UsedFrames;
use crate::read::names::symbolizer::Symbolizer;
use crate::read::names::{Frame, Function, Module, recorded};
use crate::read::summary::table::printable;
use crate::vocabulary::error::{self, Error};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Perfetto's schema asks that a compressed packet stay under 512 KB.
const BATCH_BYTES: usize = 256 << 10;
const ADDRESSES_IN_PACKET: usize = 64;

#[derive(clap::Args)]
pub struct Arguments {
    /// A trace with stacks
    trace: PathBuf,
    /// Also searches this folder, at any depth, for programs and debug files. It can be repeated
    #[arg(long = "debug-dir", value_name = "DIR")]
    debug_folders: Vec<PathBuf>,
    /// Where the trace with the names goes
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Compresses the trace, which Perfetto still opens as it is
    #[arg(short, long)]
    compress: bool,
}

pub fn run(Arguments { trace, debug_folders, output, compress }: Arguments) -> Result<()> {
    for folder in &debug_folders {
        let shown = printable(&folder.to_string_lossy());
        ensure!(!folder.is_file(), "--debug-dir takes a folder, and {shown} is a file");
        folder.read_dir().with_context(|| format!("cannot search {shown}"))?;
    }
    let inputs @ [input] = &[Input::new(&trace)?];
    let (warnings, outcomes) = files::write(&output, Content::Binary, inputs, |out| {
        let mut out = Batches::new(out, compress);
        let (frames, warnings) = read(input, Some(&mut out)).map_err(|error| input.blame(error))?;
        let outcomes = add_symbols(&frames, Symbolizer::new(debug_folders), &mut out);
        Ok((warnings, outcomes.context("cannot write the output")?))
    })?;
    warn(input, &warnings);
    if outcomes.is_empty() {
        say("note: the trace has no stacks: record it with the profile `stacks` or `allocations`");
    }
    outcomes.iter().for_each(|outcome| say(printable(outcome)));
    Ok(())
}

/// Appends the names to a whole trace that we have just written, from the files of this machine.
pub fn in_place(path: &Path, is_compressed: bool) -> Result<()> {
    // What went to a pipe or a device cannot be read again.
    if !path.is_file() {
        return Ok(());
    }
    let input = Input::new(path)?;
    let (frames, _) = read(&input, None).map_err(|error| input.blame(error))?;
    let mut packets = Vec::new();
    add_symbols(&frames, Symbolizer::default(), &mut Batches::new(&mut packets, is_compressed))?;
    let append = || {
        let mut file = File::options().append(true).open(path)?;
        let len = file.metadata()?.len();
        file.write_all(&packets).inspect_err(|_| _ = file.set_len(len))
    };
    append().with_context(|| format!("cannot add names to {input}"))
}

/// Reads the whole trace, and passes its packets on to `copy`.
fn read(
    input: &Input,
    mut copy: Option<&mut Batches<'_>>,
) -> error::Result<(UsedFrames, Vec<Warning>)> {
    let Opened::Trace(mut packets) = Frames::open(input.read().map_err(Error::Read)?)? else {
        return Err(Error::NotATrace("an archive or JSON, which `trackevent merge` converts"));
    };
    let mut frames = UsedFrames::default();
    loop {
        let taken = packets.next(|packet| {
            if let Some(copy) = &mut copy {
                copy.packets.bytes_field(trace::PACKET, packet.bytes);
            }
            frames.follow(packet)
        })?;
        if taken.is_none() {
            return Ok((frames, Vec::from_iter(packets.warning())));
        }
        if let Some(copy) = &mut copy {
            copy.write_if_full().map_err(Error::Io)?;
        }
    }
}

/// Writes what the symbolizer knows beyond the trace. Returns a line for the user on each module.
fn add_symbols(
    frames: &UsedFrames,
    mut symbolizer: Symbolizer,
    out: &mut Batches<'_>,
) -> io::Result<Vec<String>> {
    let mut modules = BTreeMap::<&Module, BTreeMap<u64, &Frame>>::new();
    // A made-up frame, such as `[kernel]`, is in no file.
    for frame in frames.all().filter(|frame| !frame.module.file_name().is_empty()) {
        let at_address = modules.entry(&frame.module).or_default().entry(frame.address);
        at_address.or_insert(frame);
    }
    let has_lines = |functions: &[Function]| functions.iter().any(|it| it.line.is_some());
    let (lifetime, mut outcomes) = (frames.stacks.lifetime(), Vec::new());
    for (module, addresses) in modules {
        let (mut new, mut named, mut with_lines) = (Vec::new(), 0, 0);
        for (&address, frame) in &addresses {
            let recorded = frames.stacks.recorded.at(frame).unwrap_or_default();
            let found = match has_lines(recorded) {
                true => Vec::new(),
                false => symbolizer.functions_at(frame, &lifetime),
            };
            named +=
                usize::from(!frame.name.is_empty() || !recorded.is_empty() || !found.is_empty());
            with_lines += usize::from(has_lines(recorded) || has_lines(&found));
            if !found.is_empty() && found != recorded && frames.can_have_symbols(frame) {
                new.push((address, found));
            }
        }
        for part in new.chunks(ADDRESSES_IN_PACKET) {
            recorded::append_packet(&mut out.packets, module, part);
            out.write_if_full()?;
        }
        let origin = symbolizer.origin(module).map(|it| format!(": {it}")).unwrap_or_default();
        let (name, all) = (module.file_name(), addresses.len());
        outcomes.push(format!(
            "{name}: {named} of {all} addresses have names, and {with_lines} lines{origin}"
        ));
    }
    out.write_all()?;
    Ok(outcomes)
}

/// Gathers whole packets, and writes them a few hundred kilobytes at a time.
struct Batches<'a> {
    packets: Vec<u8>,
    compressor: Option<Compressor>,
    out: &'a mut dyn Write,
}

impl<'a> Batches<'a> {
    fn new(out: &'a mut dyn Write, compresses: bool) -> Self {
        Self { packets: Vec::new(), compressor: compresses.then(Compressor::new), out }
    }

    fn write_if_full(&mut self) -> io::Result<()> {
        if self.packets.len() >= BATCH_BYTES { self.write_all() } else { Ok(()) }
    }

    fn write_all(&mut self) -> io::Result<()> {
        match &mut self.compressor {
            _ if self.packets.is_empty() => {}
            Some(compressor) => self.out.write_all(&compressor.compress(&self.packets)?)?,
            None => self.out.write_all(&self.packets)?,
        }
        self.packets.clear();
        self.out.flush()
    }
}
