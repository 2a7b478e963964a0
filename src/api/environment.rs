//! What a recording is, from the texts of `TRACKEVENT` and the variables beside it.

use super::output::{Output, Target};
use crate::os;
use crate::recording::running::{AtEndingSignals, Signals};
use crate::vocabulary::error::{Error, Result};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

const SYNTAX: &str = "give at most one of `durable`, `ring=SIZE` and `rotating=SIZExCOUNT`, and any of \
    `compressed`, `never-block`, `summary`, `window=10s+2s`, `rotate-every=1h`, `count-earlier-files`, `no-signals`, \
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
fn unquoted(text: &str) -> &str {
    text.trim_matches(|char: char| char.is_whitespace() || matches!(char, '"' | '\''))
}

/// The variables as they were when the program asked. A forked child must not read them again: another
/// thread of its parent may have held the lock on them.
pub struct Variables {
    path: OsString,
    output_words: String,
    pub filter: String,
    pub profile: String,
    has_command_line: bool,
    /// `trackevent record` sets this second path, for a process that cannot write to the first.
    pub fallback: Option<OsString>,
    home: Option<PathBuf>,
    /// Random, and the same in forked children.
    run_id: u64,
    /// Only for forked children: the parent's directory, which a daemon leaves.
    parents_directory: Option<PathBuf>,
}

impl Variables {
    pub fn read() -> Self {
        let text = |name: &str| {
            unquoted(&os::user::variable(name).unwrap_or_default().to_string_lossy()).to_owned()
        };
        let path = os::user::variable("TRACKEVENT").unwrap_or_default();
        let path: OsString =
            path.to_str().map_or(&*path, |text| unquoted(text).as_ref()).to_owned();
        // `trackevent record` sets this for programs of any release. As a word in TRACKEVENT_OUTPUT, it
        // would be an error in those that do not know it.
        let command_line = text("TRACKEVENT_COMMAND_LINE").to_lowercase();
        Self {
            home: below_home(Path::new(&path)).and_then(|_| std::env::home_dir()),
            path,
            output_words: text("TRACKEVENT_OUTPUT"),
            filter: text("TRACKEVENT_FILTER"),
            profile: text("TRACKEVENT_PROFILE"),
            has_command_line: matches!(&*command_line, "1" | "on" | "true" | "yes"),
            fallback: os::user::variable("TRACKEVENT_FALLBACK").filter(|it| !it.is_empty()),
            run_id: os::random(),
            parents_directory: None,
        }
    }

    #[cfg(feature = "record")]
    pub fn for_forked_children(self) -> Self {
        Self { parents_directory: Some(std::env::current_dir().unwrap_or_default()), ..self }
    }

    /// The file that this process is to write, for a setting that is a path.
    fn file(&self, setting: &OsStr) -> Result<Output> {
        let mut path = with_pid(setting);
        let is_shared = path == Path::new(setting);
        if let Some(rest) = below_home(&path) {
            let unknown =
                || Error::BadSetting("TRACKEVENT needs a home folder: set HOME".to_owned());
            path = self.home.as_ref().ok_or_else(unknown)?.join(rest);
        }
        if let Some(directory) = &self.parents_directory {
            path = directory.join(path);
        }
        if setting.to_string_lossy().ends_with(std::path::is_separator) || path.is_dir() {
            return Ok(Output::file(default_name_in(&path)?));
        }
        let has_parents_path = is_shared && self.parents_directory.is_some();
        if has_parents_path && path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(Error::BadSetting(format!("its parent is writing to {}", path.display())));
        }
        let shared_by = is_shared.then_some(self.run_id);
        Ok(Output { has_parents_path, shared_by, ..Output::file(path) })
    }
}

/// The rest of a path that starts in the home folder. No shell has expanded one from a unit file.
fn below_home(path: &Path) -> Option<&Path> {
    ["~", "$HOME", "${HOME}"].into_iter().find_map(|home| path.strip_prefix(home).ok())
}

/// All that `TRACKEVENT` and `TRACKEVENT_OUTPUT` ask for.
#[derive(Default)]
pub struct Parsed {
    pub outputs: Vec<Output>,
    pub signals: Signals,
    pub omits_locations: bool,
}

pub fn parse(variables: &Variables) -> Result<Parsed> {
    let setting: &OsStr = &variables.path;
    let lowercase = setting.to_string_lossy().to_lowercase();
    let options = variables.output_words.to_lowercase().replace('_', "-");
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
        "1" | "on" | "true" | "yes" => Some(variables.file(".".as_ref())?),
        _ => Some(variables.file(setting)?),
    };
    let mut has_kind = false;
    for word in words.into_iter().filter(|word| !is_tool(word)) {
        let bad = || Error::BadSetting(format!("bad TRACKEVENT_OUTPUT at `{word}`: {SYNTAX}"));
        let (key, value) =
            word.split_once('=').map_or((word, ""), |(key, value)| (key.trim(), unquoted(value)));
        match (key, &mut own) {
            ("no-locations", _) => parsed.omits_locations = true,
            ("signals", _) => parsed.signals.ending = AtEndingSignals::Finish,
            ("no-signals", _) => parsed.signals.ending = AtEndingSignals::DoNothing,
            ("trigger-signal", _) => parsed.signals.triggers.push(signal(value).ok_or_else(bad)?),
            ("never-block", None) => {}
            (
                "file" | "durable" | "ring" | "rotating",
                Some(Output { target: Target::Nowhere, .. }),
            ) => {
                let reason =
                    "TRACKEVENT=summary writes no file: give a path there, and add `summary` to";
                return Err(Error::BadSetting(format!("{reason} TRACKEVENT_OUTPUT={word}")));
            }
            ("file" | "durable" | "ring" | "rotating", Some(output)) if !has_kind => {
                has_kind = true;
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
    if let Some(mut output) = own {
        output.has_command_line = variables.has_command_line;
        output.is_inherited = true;
        output.fallback = variables.fallback.as_deref().map(with_pid);
        // A forked child tends to leave by `_exit`, which would lose a plain file's last events.
        output.prefers_durable = variables.parents_directory.is_some()
            && matches!(output.target, Target::File(_))
            && !output.is_compressed
            && !output.never_blocks;
        parsed.outputs.insert(0, output);
    }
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
            output.panic_dump = Some(path.clone());
            output.finish_dump = Some(path.clone());
            output.trigger_dump = Some(path);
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

/// Such as `500ms`, `1.5h` or `1d`, as the command takes them.
#[cfg(feature = "record")]
fn duration(text: &str) -> Option<Duration> {
    humantime::parse_duration(text.trim()).ok()
}

/// This build refuses every output, whatever its times.
#[cfg(not(feature = "record"))]
fn duration(_: &str) -> Option<Duration> {
    Some(Duration::ZERO)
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

/// A number of bytes, such as `4096`, `64K` or `1.5GiB`.
fn size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let shift = match text[number.len()..].to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        "T" | "TB" | "TIB" => 40,
        _ => return None,
    };
    let bytes = number.trim().parse::<f64>().ok()? * (1_u64 << shift) as f64;
    (0.0..u64::MAX as f64).contains(&bytes).then_some(bytes as u64)
}

/// For a setting that gives a folder, or no path at all.
fn default_name_in(folder: &Path) -> Result<PathBuf> {
    #[cfg(feature = "writer")]
    os::links::far_end(folder).map_err(Error::creating(folder))?;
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
