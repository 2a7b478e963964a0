//! Keeps the text of a trace harmless in the JSON that we print.
//!
//! `serde_json` escapes only the characters below a space. All the others that matter here can stand
//! only inside strings, so they are escaped in the finished text.

use std::borrow::Cow;
use std::fmt::Write;

/// Control characters, and changes of direction.
pub fn acts_on_terminal(char: char) -> bool {
    char.is_control() || matches!(char, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// The same JSON, with nothing in it that a terminal would act on.
pub fn terminal_safe(json: &str) -> Cow<'_, str> {
    escape(json, acts_on_terminal)
}

/// The same JSON in printable ASCII, which no shell's code page can garble on the way to a file.
#[cfg(feature = "cli")]
pub fn ascii(json: &str) -> Cow<'_, str> {
    escape(json, |_| true)
}

/// `is_unwanted` chooses among the characters that come after printable ASCII.
fn escape(json: &str, is_unwanted: fn(char) -> bool) -> Cow<'_, str> {
    if json.bytes().all(|byte| byte <= b'~') {
        return json.into();
    }
    let mut text = String::with_capacity(json.len());
    for char in json.chars() {
        if char > '~' && is_unwanted(char) {
            for unit in char.encode_utf16(&mut [0; 2]) {
                let _ = write!(text, "\\u{unit:04x}");
            }
        } else {
            text.push(char);
        }
    }
    text.into()
}
