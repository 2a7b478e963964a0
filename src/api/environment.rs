//! What a recording is, from the texts of `TRACKEVENT` and `TRACKEVENT_OUTPUT`.

use super::output::{Output, Target};
use crate::os;
use crate::vocabulary::error::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

const SYNTAX: &str = "give at most one of `durable`, `ring=SIZE` and `rotating=SIZExCOUNT`, and any of \
    `compressed`, `never-block`, `summary`, `window=10s+2s`, `rotate-every=1h`, `count-earlier-files`, `signals`, \
    `trigger-signal=USR1`, `no-locations`, `system`, `atrace`, `gpuvis` and `sysprof`, with commas between: for example \
    `rotating=64Mx8,compressed`";

type Tool = (&'static str, fn() -> Output);

/// The outputs that need no path.
const TOOLS: [Tool; 4] = [
    ("system", Output::system),
    ("atrace", Output::atrace),
    ("gpuvis", Output::gpuvis),
    ("sysprof", Output::sysprof),
];

/// A variable's text, without the spaces and quotes that scripts and `.env` files leave around it.
pub fn unquoted(text: &str) -> &str {
    text.trim_matches(|char: char| char.is_whitespace() || matches!(char, '"' | '\''))
}

/// All that the two settings ask for.
#[derive(Default)]
pub struct Parsed {
    pub outputs: Vec<Output>,
    pub finishes_on_signals: bool,
    pub trigger_signal: Option<i32>,
    pub omits_locations: bool,
}

pub fn parse(setting: &OsStr, options: &str) -> Result<Parsed> {
    let setting = setting.to_str().map_or(setting, |text| unquoted(text).as_ref());
    let (lowercase, options) =
        (setting.to_string_lossy().to_lowercase(), options.to_lowercase().replace('_', "-"));
    let words: Vec<_> = options.split(',').map(unquoted).filter(|word| !word.is_empty()).collect();
    let is_tool = |word: &str| TOOLS.iter().any(|(name, _)| *name == word);
    let tools = TOOLS.iter().filter(|(name, _)| words.contains(name) || *name == lowercase);
    let never_blocks = words.contains(&"never-block");
    let mut parsed = Parsed {
        outputs: tools.map(|(_, tool)| Output { never_blocks, ..tool() }).collect(),
        ..Parsed::default()
    };

    let mut own = match &*lowercase {
        "0" | "off" | "false" | "no" | "none" => return Ok(Parsed::default()),
        "" if parsed.outputs.is_empty() => return Ok(parsed),
        text if text.is_empty() || is_tool(text) => None,
        "summary" => Some(Output::summary()),
        "1" | "on" | "true" | "yes" => Some(Output::file(default_name_in(Path::new("."))?)),
        text if text.ends_with(std::path::is_separator) || Path::new(setting).is_dir() => {
            Some(Output::file(default_name_in(&with_pid(setting))?))
        }
        _ => Some(Output::file(with_pid(setting))),
    };
    let mut has_kind = false;
    for word in words.into_iter().filter(|word| !is_tool(word)) {
        let bad = || Error::BadSetting(format!("bad TRACKEVENT_OUTPUT at `{word}`: {SYNTAX}"));
        let (key, value) =
            word.split_once('=').map_or((word, ""), |(key, value)| (key.trim(), unquoted(value)));
        match (key, &mut own) {
            ("no-locations", _) => parsed.omits_locations = true,
            ("signals", _) => parsed.finishes_on_signals = true,
            ("trigger-signal", _) => parsed.trigger_signal = Some(signal(value).ok_or_else(bad)?),
            ("never-block", None) => {}
            (
                "file" | "durable" | "ring" | "rotating",
                Some(Output { target: Target::Nowhere, .. }),
            ) => {
                let reason =
                    "TRACKEVENT=summary writes no file: give a path there, and add `summary` to";
                return Err(Error::BadSetting(format!("{reason} TRACKEVENT_OUTPUT={word}")));
            }
            ("file" | "durable" | "ring" | "rotating", Some(output))
                if !std::mem::replace(&mut has_kind, true) =>
            {
                set_kind(output, key, value).ok_or_else(bad)?
            }
            (_, Some(output)) => set_option(output, key, value).ok_or_else(bad)?,
            (_, None) => {
                return Err(Error::BadSetting(format!(
                    "`{word}` in TRACKEVENT_OUTPUT needs a path in TRACKEVENT: {SYNTAX}"
                )));
            }
        }
    }
    // `trackevent record` sets this for programs of any release. As a word in TRACKEVENT_OUTPUT, it
    // would be an error in those that do not know it.
    let asked = std::env::var("TRACKEVENT_COMMAND_LINE").unwrap_or_default().to_lowercase();
    let has_command_line = matches!(unquoted(&asked), "1" | "on" | "true" | "yes");
    let own = own.map(|output| Output { has_command_line, is_inherited: true, ..output });
    parsed.outputs.splice(..0, own);
    Ok(parsed)
}

/// Changes a file to another kind of output with the same path.
fn set_kind(output: &mut Output, kind: &str, value: &str) -> Option<()> {
    let Target::File(path) = &output.target else { return None };
    let path = path.clone();
    output.target = match (kind, value) {
        ("file", "") => Target::File(path),
        ("durable", "") => Target::Durable(path),
        ("ring", bytes) => {
            [output.panic_dump, output.finish_dump, output.trigger_dump] =
                [(); 3].map(|()| Some(path.clone()));
            Target::Ring { bytes: size(bytes)?.try_into().ok()? }
        }
        ("rotating", sizes) => {
            let (bytes, count) = sizes.split_once('x')?;
            Target::Rotating {
                path,
                bytes_per_file: size(bytes.trim())?,
                files_kept: count.trim().parse().ok()?,
            }
        }
        _ => return None,
    };
    Some(())
}

fn set_option(output: &mut Output, key: &str, value: &str) -> Option<()> {
    match (key, value) {
        ("compressed", "") => output.is_compressed = true,
        ("never-block", "") => output.never_blocks = true,
        ("summary", "") => output.has_summary = true,
        ("count-earlier-files", "") => output.counts_earlier_files = true,
        ("rotate-every", time) => output.longest_file = Some(duration(time)?),
        ("window", times) => {
            let (before, after) = times.split_once('+').unwrap_or((times, "0s"));
            output.window = Some([duration(before)?, duration(after)?]);
        }
        _ => return None,
    }
    Some(())
}

/// Such as `500ms` or `1.5h`.
fn duration(text: &str) -> Option<Duration> {
    let (text, number) = (text.trim(), text.trim().trim_end_matches(char::is_alphabetic));
    let seconds = match &text[number.len()..] {
        "ms" => 0.001,
        "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        "" if number == "0" => 0.0,
        _ => return None,
    };
    Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * seconds).ok()
}

fn signal(name: &str) -> Option<i32> {
    match name.trim_start_matches("sig") {
        #[cfg(all(unix, feature = "writer"))]
        "usr1" => Some(libc::SIGUSR1),
        #[cfg(all(unix, feature = "writer"))]
        "usr2" => Some(libc::SIGUSR2),
        number => number.parse().ok(),
    }
}

/// A number of bytes, such as `4096`, `64K` or `1GiB`.
fn size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let shift = match text[number.len()..].to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        _ => return None,
    };
    number.trim().parse::<u64>().ok()?.checked_mul(1 << shift)
}

/// For a setting that gives a folder, or no path at all.
fn default_name_in(folder: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(folder).map_err(Error::creating(folder))?;
    let program = os::process_name();
    let program = program.trim_end_matches(std::env::consts::EXE_SUFFIX);
    Ok(folder.join(format!("{program}.{}.perfetto-trace", os::process_id())))
}

/// Replaces `%p` with the pid, and `%{random}` with a random word, for where pids repeat.
fn with_pid(path: &OsStr) -> PathBuf {
    let (pid, random) = (os::process_id().to_string(), format!("{:016x}", os::random()));
    let replace = |part: &OsStr| match part.to_str() {
        Some(part) => part.replace("%p", &pid).replace("%{random}", &random).into(),
        None => OsString::from(part),
    };
    Path::new(path).iter().map(replace).collect()
}
