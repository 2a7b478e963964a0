//! What a viewer's format is given, and what it answers.

use crate::encoding::event::Content;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::track::Track;

pub struct Slice {
    pub category: String,
    pub name: String,
    /// Its annotations as text, if the format has a place for that.
    pub message: String,
    pub start: u64,
    /// `None` if it nests on the calling thread's own track.
    pub track: Option<Track>,
    /// No other open slice has the same.
    pub number: u32,
}

/// What became of one event.
#[derive(Default)]
pub struct Written {
    /// For the output's sink.
    pub bytes: Vec<u8>,
    pub is_cut: bool,
    pub is_dropped: bool,
}

pub trait Format: Send + Sync {
    /// Whether each event happens when it is written, and an end closes the thread's innermost slice.
    fn is_live(&self) -> bool {
        false
    }

    /// Adds the details to a slice's message, or says that they are lost.
    fn describe(&self, content: &Content<'_>, _message: &mut String, out: &mut Written) {
        out.is_cut |= content.has_details();
    }

    /// Returns false if nothing shows until the slice ends.
    fn begin(&self, slice: &Slice, out: &mut Written) -> bool;

    fn end(&self, slice: &Slice, time: u64, out: &mut Written);

    fn instant(&self, instant: &Slice, out: &mut Written);

    fn sample(&self, counter: &str, time: u64, value: Number, out: &mut Written);
}

/// The start of the text that fits in `bytes`.
pub fn shortened<'a>(text: &'a str, bytes: usize, out: &mut Written) -> &'a str {
    let len = (0..=bytes.min(text.len())).rfind(|&len| text.is_char_boundary(len)).unwrap_or(0);
    out.is_cut |= len < text.len();
    &text[..len]
}
