//! What the command says on standard error.

use crate::read::Warning;
use std::io::{self, Write};

/// For a trace in which a command that is about slices has found none.
pub const NO_SLICES: &str =
    "no slices were found. For a profile, `trackevent top` shows where the time went";

/// Unlike `eprintln!`, this cannot panic.
pub fn say(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn warn(input: &impl std::fmt::Display, warnings: &[Warning]) {
    warnings.iter().for_each(|warning| say(format_args!("warning: {input}: {warning}")));
}
