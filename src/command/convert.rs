//! `trackevent json` and `trackevent merge`.

use super::files::{self, Content, Input};
use super::messages::{say, warn};
use crate::encoding::compress::Compressor;
use crate::outputs::label::Label;
use crate::read::archive::{self, Member};
use crate::read::decode::framing::{Frames, Opened};
use crate::read::json::{self, Origin};
use crate::read::merge;
use crate::vocabulary::error::Error;
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
pub struct JsonArguments {
    /// The trace to convert
    trace: PathBuf,
    /// Where the JSON goes
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Counts times from the first event, so that viewers do not round large ones
    #[arg(long)]
    from_zero: bool,
}

pub fn json(JsonArguments { trace, output, from_zero }: JsonArguments) -> Result<()> {
    let inputs @ [input] = &[Input::new(&trace)?];
    let warnings = files::write(&output, Content::Text, inputs, |out| {
        let trace = input.read().map_err(Error::Read);
        let origin = if from_zero { Origin::FirstEvent } else { Origin::Clock };
        trace
            .and_then(|trace| json::convert(trace, out, origin))
            .map_err(|error| input.blame(error))
    })?;
    warn(input, &warnings);
    Ok(())
}

#[derive(clap::Args)]
pub struct MergeArguments {
    /// Traces of several processes or machines, the pieces of one recording, or archives of them
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Where the merged trace goes
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    settings: MergeSettings,
}

#[derive(clap::Args, Default)]
pub struct MergeSettings {
    /// Compresses the trace, which Perfetto still opens as it is
    #[arg(short, long)]
    pub compress: bool,
    /// Leaves out slices that are shorter than this, such as 1ms or 10us
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub min_duration: Option<Duration>,
    /// Moves the machine of a trace whose wall clock is off, such as db.perfetto-trace=-20ms
    #[arg(long, value_name = "TRACE=TIME", value_parser = offset)]
    pub offset: Vec<(PathBuf, i64)>,
    /// Keeps each machine its own in Perfetto, even where that loses the arrows between them
    #[arg(long)]
    pub separate_machines: bool,
    /// What a later trace at the same path is to know of this one.
    #[arg(skip)]
    pub label: Option<Label>,
}

fn offset(text: &str) -> Result<(PathBuf, i64)> {
    let (trace, time) =
        text.rsplit_once('=').context("give a trace and a time, as in db.perfetto-trace=-20ms")?;
    let length = humantime::parse_duration(time.strip_prefix(['+', '-']).unwrap_or(time))?;
    let nanos = i64::try_from(length.as_nanos()).context("the time is too long")?;
    Ok((trace.into(), if time.starts_with('-') { -nanos } else { nanos }))
}

pub fn merge(MergeArguments { traces, output, settings }: MergeArguments) -> Result<()> {
    merge_files(&traces, &output, settings)
}

pub fn merge_files(traces: &[PathBuf], output: &Path, settings: MergeSettings) -> Result<()> {
    let mut seen = HashSet::new();
    for path in traces {
        ensure!(seen.insert(real(path)), "{path:?} is given twice");
    }
    let inputs: Vec<_> = traces.iter().map(|path| Input::new(path)).collect::<Result<_>>()?;
    let mut parts = Vec::new();
    for input in &inputs {
        parts.extend(Part::all_in(input).map_err(|error| input.blame(error))?);
    }
    if let [first, ..] = &*parts
        && parts.iter().all(|part| part.holds_nothing)
    {
        return Err(first.blame(Error::NothingRead("it has no whole packet or event".to_owned())));
    }
    let locate = |(path, nanos): &(PathBuf, i64)| {
        let at = parts.iter().position(|it| it.is(path));
        at.zip(Some(*nanos))
            .with_context(|| format!("--offset names {path:?}, which is not one of the traces"))
    };
    let options = merge::Options {
        min_duration_nanos: settings
            .min_duration
            .unwrap_or_default()
            .as_nanos()
            .try_into()
            .unwrap_or(u64::MAX),
        offsets: settings.offset.iter().map(locate).collect::<Result<_>>()?,
        keeps_machines_apart: settings.separate_machines,
    };
    let outcome = files::write(output, Content::Binary, &inputs, |out| {
        out.write_all(&settings.label.map(Label::packet).unwrap_or_default())
            .context("cannot write the output")?;
        let mut compressor = settings.compress.then(Compressor::new);
        let mut write = |packets: &[u8]| {
            match &mut compressor {
                Some(compressor) => out.write_all(&compressor.compress(packets)?)?,
                None => out.write_all(packets)?,
            }
            out.flush()
        };
        merge::merge(&parts, &options, &mut write)
            .map_err(|merge::Failure(at, error)| parts[at].blame(error))
    })?;
    parts.iter().zip(outcome.warnings).for_each(|(part, warnings)| warn(&part.name, &warnings));
    outcome.notes.iter().for_each(|note| say(format_args!("note: {note}")));
    Ok(())
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// A file that is a trace, or one trace of a file that is an archive.
struct Part<'a> {
    input: &'a Input,
    /// Its packets, unless the file can be read as it is.
    member: Option<Member>,
    is_in_archive: bool,
    /// Whether it gives not even a packet for Perfetto to read.
    holds_nothing: bool,
    name: String,
}

impl<'a> Part<'a> {
    fn all_in(input: &'a Input) -> Result<Vec<Self>, Error> {
        let whole = |member, holds_nothing| {
            vec![Self {
                input,
                member,
                is_in_archive: false,
                holds_nothing,
                name: input.to_string(),
            }]
        };
        let in_archive = |member: Member| Self {
            input,
            name: format!("{input}/{}", merge::Input::name(&member)),
            member: Some(member),
            is_in_archive: true,
            holds_nothing: false,
        };
        let (parts, warnings) = match Frames::open(input.read().map_err(Error::Read)?)? {
            Opened::Trace(mut frames) => {
                (whole(None, frames.next(|_| Ok(()))?.is_none()), Vec::new())
            }
            Opened::Json(json) => {
                let (member, warnings) = Member::of_json(json)?;
                let mut frames = Frames::new(merge::Input::open(&member).map_err(Error::Read)?)?;
                let mut holds_nothing = !warnings.is_empty();
                while holds_nothing
                    && let Some(is_event) = frames.next(|it| Ok(it.event.is_some()))?
                {
                    holds_nothing = !is_event;
                }
                drop(frames);
                (whole(Some(member), holds_nothing), warnings)
            }
            Opened::Archive(kind, bytes) => {
                let (members, warnings) = archive::unpack(kind, bytes)?;
                (members.into_iter().map(in_archive).collect(), warnings)
            }
        };
        warn(input, &warnings);
        Ok(parts)
    }

    /// A trace in an archive goes by its name there, with or without the archive's in front.
    fn is(&self, path: &Path) -> bool {
        match self.is_in_archive {
            true => Path::new(&self.name).ends_with(path),
            false => real(&self.input.path) == real(path),
        }
    }

    fn blame(&self, error: Error) -> anyhow::Error {
        match (&self.member, error) {
            (None, error) | (_, error @ Error::Io(_)) => self.input.blame(error),
            (Some(_), error) => anyhow::Error::new(error).context(self.name.clone()),
        }
    }
}

impl merge::Input for Part<'_> {
    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        match &self.member {
            Some(member) => member.open(),
            None => Ok(Box::new(self.input.read()?)),
        }
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn placement(&self) -> merge::Placement {
        self.member.as_ref().map(Member::placement).unwrap_or_default()
    }
}
