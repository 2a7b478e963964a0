//! An output from the texts of `TRACKEVENT` and `TRACKEVENT_OUTPUT`.

use super::Output;
use crate::os;
use crate::vocabulary::error::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

const SYNTAX: &str = "give at most one of `durable`, `ring=SIZE` and `rotating=SIZExCOUNT`, and any \
    of `compressed`, `never-block`, `summary`, `system`, `atrace`, `gpuvis` and `sysprof`, \
    with commas between: for example `rotating=64Mx8,compressed`";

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

impl Output {
    /// All that the two settings ask for.
    pub(crate) fn parse(setting: &OsStr, options: &str) -> Result<Vec<Self>> {
        let setting = setting.to_str().map_or(setting, |text| unquoted(text).as_ref());
        let options = options.to_lowercase().replace('_', "-");
        let mut words: Vec<_> =
            options.split(',').map(unquoted).filter(|word| !word.is_empty()).collect();
        let lowercase = setting.to_string_lossy().to_lowercase();
        let names_a_tool = TOOLS.iter().any(|(name, _)| *name == lowercase);
        let tools = TOOLS.iter().filter(|(name, _)| words.contains(name) || *name == lowercase);
        let never_blocks = words.contains(&"never-block");
        let tools: Vec<_> = tools.map(|(_, tool)| Self { never_blocks, ..tool() }).collect();
        words.retain(|word| TOOLS.iter().all(|(name, _)| name != word));

        let path = match &*lowercase {
            "0" | "off" | "false" | "no" | "none" => return Ok(Vec::new()),
            _ if lowercase.is_empty() || names_a_tool => return Ok(tools),
            "summary" => None,
            "1" | "on" | "true" | "yes" => Some(default_name_in(Path::new("."))?),
            text if text.ends_with(std::path::is_separator) || Path::new(setting).is_dir() => {
                Some(default_name_in(&with_pid(setting))?)
            }
            _ => Some(with_pid(setting)),
        };
        Ok([Self::parse_options(path, &words)?].into_iter().chain(tools).collect())
    }

    /// With no `path`, the output is a summary.
    fn parse_options(path: Option<PathBuf>, words: &[&str]) -> Result<Self> {
        let bad = |word| Error::BadSetting(format!("bad TRACKEVENT_OUTPUT at `{word}`: {SYNTAX}"));

        let mut kinds =
            words.iter().filter(|word| !matches!(**word, "compressed" | "never-block" | "summary"));
        let mut output = match (path, kinds.next(), kinds.next()) {
            (None, None, _) => Self::summary(),
            (None, Some(kind), _) => {
                let reason =
                    "TRACKEVENT=summary writes no file: give a path there, and add `summary` to";
                return Err(Error::BadSetting(format!("{reason} TRACKEVENT_OUTPUT={kind}")));
            }
            (Some(path), None, _) => Self::file(path),
            (Some(path), Some(kind), None) => Self::of_kind(kind, path).ok_or_else(|| bad(kind))?,
            (_, _, Some(second)) => return Err(bad(second)),
        };
        output.is_compressed = words.contains(&"compressed");
        output.never_blocks = words.contains(&"never-block");
        output.has_summary |= words.contains(&"summary");
        Ok(output)
    }

    fn of_kind(word: &str, path: PathBuf) -> Option<Self> {
        match word.split_once('=').map(|(kind, value)| (kind.trim(), unquoted(value))) {
            None if word == "file" => Some(Self::file(path)),
            None if word == "durable" => Some(Self::durable(path)),
            Some(("ring", bytes)) => Some(
                Self::ring(size(bytes)?.try_into().ok()?).dump_on_panic(&path).dump_on_finish(path),
            ),
            Some(("rotating", sizes)) => {
                let (bytes, count) = sizes.split_once('x')?;
                Some(Self::rotating(path, size(bytes.trim())?, count.trim().parse().ok()?))
            }
            _ => None,
        }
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

fn with_pid(path: &OsStr) -> PathBuf {
    let replace = |part: &OsStr| match part.to_str() {
        Some(part) => part.replace("%p", &os::process_id().to_string()).into(),
        None => OsString::from(part),
    };
    Path::new(path).iter().map(replace).collect()
}
