//! An output from the texts of `TRACKEVENT` and `TRACKEVENT_OUTPUT`.

use super::Output;
use crate::vocabulary::error::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

const SYNTAX: &str = "give at most one of `durable`, `ring=SIZE` and `rotating=SIZExCOUNT`, and any \
    of `compressed`, `never-block` and `summary`, with commas between: for example `rotating=64Mx8,compressed`";

impl Output {
    pub(crate) fn parse(path: &OsStr, options: &str) -> Result<Self> {
        let (is_summary, path) = (path == "summary", with_pid(path));
        let words: Vec<_> =
            options.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
        let bad = |word| Error::BadSetting(format!("bad TRACKEVENT_OUTPUT at `{word}`: {SYNTAX}"));

        let mut kinds =
            words.iter().filter(|word| !matches!(**word, "compressed" | "never-block" | "summary"));
        let mut output = match (kinds.next(), kinds.next()) {
            (None, _) if is_summary => Self::summary(),
            (Some(kind), _) if is_summary => {
                let reason =
                    "TRACKEVENT=summary writes no file: give a path there, and add `summary` to";
                return Err(Error::BadSetting(format!("{reason} TRACKEVENT_OUTPUT={kind}")));
            }
            (None, _) => Self::file(path),
            (Some(kind), None) => Self::of_kind(kind, path).ok_or_else(|| bad(kind))?,
            (_, Some(second)) => return Err(bad(second)),
        };
        output.is_compressed = words.contains(&"compressed");
        output.never_blocks = words.contains(&"never-block");
        output.has_summary |= words.contains(&"summary");
        Ok(output)
    }

    fn of_kind(word: &str, path: PathBuf) -> Option<Self> {
        match word.split_once('=') {
            None if word == "file" => Some(Self::file(path)),
            None if word == "durable" => Some(Self::durable(path)),
            Some(("ring", bytes)) => Some(
                Self::ring(size(bytes)?.try_into().ok()?).dump_on_panic(&path).dump_on_finish(path),
            ),
            Some(("rotating", sizes)) => {
                let (bytes, count) = sizes.split_once(['x', 'X'])?;
                Some(Self::rotating(path, size(bytes)?, count.parse().ok()?))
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

fn with_pid(path: &OsStr) -> PathBuf {
    let replace = |part: &OsStr| match part.to_str() {
        Some(part) => part.replace("%p", &std::process::id().to_string()).into(),
        None => OsString::from(part),
    };
    std::path::Path::new(path).iter().map(replace).collect()
}
