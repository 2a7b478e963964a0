//! What the leader answers about a recording: a list of keys and values, of which a follower ignores
//! those that it does not know.

use crate::abi::table::Answer;
use crate::abi::types::{Field, Value, value_kind};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::totals::Totals;
use std::ffi::c_void;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Keys and values that one copy owns, on their way to or from another.
#[derive(Default)]
pub struct Entries(pub Vec<(String, Entry)>);

pub enum Entry {
    Number(u64),
    Bytes(Vec<u8>),
}

/// The kinds of I/O error that keep their kind when they have no code from the system.
const ERROR_KINDS: [io::ErrorKind; 9] = {
    use io::ErrorKind::*;
    [
        Other,
        NotFound,
        PermissionDenied,
        BrokenPipe,
        InvalidInput,
        TimedOut,
        StorageFull,
        ResourceBusy,
        Unsupported,
    ]
};

impl Entries {
    pub fn put(&mut self, key: &str, number: u64) {
        self.0.push((key.to_owned(), Entry::Number(number)));
    }

    pub fn put_flag(&mut self, key: &str, is_set: bool) {
        if is_set {
            self.put(key, 1);
        }
    }

    pub fn put_time(&mut self, key: &str, time: Duration) {
        self.put(key, time.as_nanos().try_into().unwrap_or(u64::MAX));
    }

    pub fn put_text(&mut self, key: &str, text: impl AsRef<[u8]>) {
        self.0.push((key.to_owned(), Entry::Bytes(text.as_ref().to_owned())));
    }

    pub fn put_path(&mut self, key: &str, path: &Path) {
        self.put_text(key, path.as_os_str().as_encoded_bytes());
    }

    /// Removes the first entry with this key, so that what is left at the end is what nobody knows.
    fn take_entry(&mut self, key: &str) -> Option<Entry> {
        let position = self.0.iter().position(|(own, _)| own == key)?;
        Some(self.0.remove(position).1)
    }

    pub fn take(&mut self, key: &str) -> Option<u64> {
        if let Entry::Number(number) = self.take_entry(key)? { Some(number) } else { None }
    }

    pub fn take_flag(&mut self, key: &str) -> bool {
        self.take(key).is_some()
    }

    pub fn take_time(&mut self, key: &str) -> Option<Duration> {
        self.take(key).map(Duration::from_nanos)
    }

    fn take_bytes(&mut self, key: &str) -> Option<Vec<u8>> {
        if let Entry::Bytes(bytes) = self.take_entry(key)? { Some(bytes) } else { None }
    }

    pub fn take_text(&mut self, key: &str) -> Option<String> {
        self.take_bytes(key).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn take_path(&mut self, key: &str) -> Option<PathBuf> {
        #[cfg(unix)]
        return self
            .take_bytes(key)
            .map(<std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec)
            .map(PathBuf::from);
        // Copies only find each other on Unix.
        #[cfg(not(unix))]
        self.take_text(key).map(PathBuf::from)
    }

    pub fn take_paths(&mut self, key: &str) -> Vec<PathBuf> {
        std::iter::from_fn(|| self.take_path(key)).collect()
    }

    pub fn fields(&self) -> Vec<Field<'_>> {
        let fields = self.0.iter().map(|(key, entry)| Field {
            key: key.as_str().into(),
            value: match entry {
                Entry::Number(number) => Value::number(value_kind::UINT, *number),
                Entry::Bytes(bytes) => Value::bytes(value_kind::TEXT, bytes),
            },
        });
        fields.collect()
    }

    pub fn add(&mut self, field: &Field<'_>) {
        let key = field.key.lossy().unwrap_or_default();
        match field.value.text().bytes() {
            Some(bytes) => self.put_text(&key, bytes),
            None => self.put(&key, field.value.bits),
        }
    }

    /// Collects what another copy answers during `ask`.
    pub fn answered(ask: impl FnOnce(Answer, *mut c_void)) -> Self {
        unsafe extern "C" fn add(entries: *mut c_void, field: &Field<'_>) {
            // SAFETY: the other copy passes back the pointer from below, during the call.
            unsafe { &mut *entries.cast::<Entries>() }.add(field);
        }
        let mut entries = Self::default();
        ask(add, (&raw mut entries).cast());
        entries
    }

    /// # Safety
    /// The two must be what another copy has passed to the call that is running.
    pub unsafe fn give(&self, answer: Answer, context: *mut c_void) {
        // SAFETY: the caller vouches for it.
        self.fields().iter().for_each(|field| unsafe { answer(context, field) });
    }

    pub fn put_totals(&mut self, totals: &Totals) {
        let Totals { dropped_events, cut_events, adjusted_slices, time_waited, warnings, dumps } =
            totals;
        self.put("dropped events", *dropped_events);
        self.put("cut events", *cut_events);
        self.put("adjusted slices", *adjusted_slices);
        self.put_time("time waited", *time_waited);
        warnings.iter().for_each(|warning| self.put_text("warning", warning));
        dumps.iter().for_each(|path| self.put_path("dump", path));
    }

    pub fn take_totals(&mut self) -> Totals {
        Totals {
            dropped_events: self.take("dropped events").unwrap_or(0),
            cut_events: self.take("cut events").unwrap_or(0),
            adjusted_slices: self.take("adjusted slices").unwrap_or(0),
            time_waited: self.take_time("time waited").unwrap_or_default(),
            warnings: std::iter::from_fn(|| self.take_text("warning")).collect(),
            dumps: self.take_paths("dump"),
        }
    }

    pub fn put_error(&mut self, error: &Error) {
        let (kind, message) = match error {
            Error::Create { path, cause } => {
                self.put_path("error path", path);
                return self.put_io_error(cause);
            }
            Error::Io(cause) => return self.put_io_error(cause),
            Error::TooManyRecordings => ("too many", error.to_string()),
            Error::AlreadyRecording => ("already recording", error.to_string()),
            Error::Forked => ("forked", error.to_string()),
            Error::MissingFeature(feature) => (
                "setting",
                format!(
                    "another copy of trackevent started recording first, and so records for the whole \
                     process, but it was built without its `{feature}` feature"
                ),
            ),
            _ => ("setting", error.to_string()),
        };
        self.put_text("error", message);
        self.put_text("error kind", kind);
    }

    pub fn put_io_error(&mut self, cause: &io::Error) {
        self.put_text("error", cause.to_string());
        self.put_text("error kind", "io");
        if let Some(code) = cause.raw_os_error() {
            self.put("error code", code as u64);
        }
        let kind = ERROR_KINDS.iter().position(|kind| *kind == cause.kind());
        self.put("io error kind", kind.unwrap_or(0) as u64);
    }

    /// The entries, unless they have an error.
    pub fn checked(mut self) -> Result<Self> {
        let Some(message) = self.take_text("error") else { return Ok(self) };
        Err(match self.take_text("error kind").as_deref() {
            Some("too many") => Error::TooManyRecordings,
            Some("already recording") => Error::AlreadyRecording,
            Some("forked") => Error::Forked,
            Some("io") => {
                let kind =
                    self.take("io error kind").and_then(|index| ERROR_KINDS.get(index as usize));
                let cause = match self.take("error code") {
                    Some(code) => io::Error::from_raw_os_error(code as i32),
                    None => io::Error::new(*kind.unwrap_or(&io::ErrorKind::Other), message),
                };
                match self.take_path("error path") {
                    Some(path) => Error::Create { path, cause },
                    None => Error::Io(cause),
                }
            }
            _ => Error::BadSetting(message),
        })
    }
}
