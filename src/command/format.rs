//! The two forms in which most commands can give their result.

use crate::read::escape::terminal_safe;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Indented, safe for a terminal, and ending in a new line.
pub fn json_text(value: &serde_json::Value) -> String {
    format!("{}\n", terminal_safe(&format!("{value:#}")))
}
