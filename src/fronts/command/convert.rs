//! `trackevent json` and `trackevent merge`.

use super::files::{self, Content, Input};
use super::messages::warn;
use crate::read::decode::framing::Packets;
use crate::read::{merge, write_json, write_json_from_zero};
use crate::vocabulary::error::Error;
use anyhow::{Result, ensure};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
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
        let convert = if from_zero { write_json_from_zero } else { write_json };
        trace.and_then(|trace| convert(trace, out)).map_err(|error| input.blame(error))
    })?;
    warn(input, &warnings);
    Ok(())
}

#[derive(clap::Args)]
pub struct MergeArguments {
    /// Traces of several processes, or the pieces of a rotated one
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// Where the merged trace goes
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Compresses the trace, which Perfetto still opens as it is
    #[arg(short, long)]
    compress: bool,
    /// Leaves out slices that are shorter than this, such as 1ms or 10us
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    min_duration: Option<Duration>,
}

pub fn merge(
    MergeArguments { traces, output, compress, min_duration }: MergeArguments,
) -> Result<()> {
    let mut seen = HashSet::new();
    for path in &traces {
        let real = path.canonicalize().unwrap_or_else(|_| path.clone());
        ensure!(seen.insert(real), "{path:?} is given twice");
    }
    let inputs = in_order(traces.iter().map(|path| Input::new(path)).collect::<Result<_>>()?)?;
    let min_duration_nanos =
        min_duration.unwrap_or_default().as_nanos().try_into().unwrap_or(u64::MAX);
    let warnings = files::write(&output, Content::Binary, &inputs, |out| {
        merge::merge(&inputs, &merge::Options { min_duration_nanos, compress }, out)
            .map_err(|merge::Failure(at, error)| inputs[at].blame(error))
    })?;
    inputs.iter().zip(warnings).for_each(|(input, warnings)| warn(input, &warnings));
    Ok(())
}

/// The pieces of one recording share their first packet. They go together, in order of name.
fn in_order(inputs: Vec<Input>) -> Result<Vec<Input>> {
    let (mut recordings, mut keyed) = (HashMap::new(), Vec::new());
    for input in inputs {
        let packets = input.file().map_err(Error::Read).and_then(Packets::new);
        let first = packets.and_then(|mut it| it.next(|packet| Ok(packet.bytes.to_vec())));
        let count = recordings.len();
        let recording =
            *recordings.entry(first.map_err(|error| input.blame(error))?).or_insert(count);
        // The length comes first, so that piece 1000000 follows 999999.
        let name = input.path.file_name().unwrap_or_default().to_owned();
        keyed.push(((recording, name.len(), name), input));
    }
    keyed.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(keyed.into_iter().map(|(_, input)| input).collect())
}
