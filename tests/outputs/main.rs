//! Each output, with real processes and signals, judged by Perfetto.
#![cfg(unix)]
#![allow(unsafe_code, reason = "signals, limits and fork")]

mod compressed;
mod durable;
mod exits;
mod fork;
mod lasting;
mod never_block;
mod ring;
mod rotating;
mod settings;
mod signals;
mod standing_alone;
mod stored;
#[path = "../support/mod.rs"]
mod support;
mod triggers;

use trackevent::{begin, end};

/// A slice that `Imported::mispaired` can check.
fn numbered(name: &str, id: u64) {
    begin!(name, id);
    end!(end_id = id);
}

/// The number of slices with this name, which must have consecutive ids, and the last id.
#[track_caller]
fn run_of(trace: &support::Imported, name: &str) -> (i64, i64) {
    let id = "extract_arg(arg_set_id, 'debug.id')";
    let of = |what: &str| trace.int(&format!("select {what} from slice where name = '{name}'"));
    let (count, last) = (of("count(*)"), of(&format!("max({id})")));
    assert_eq!(of(&format!("count(distinct {id})")), count, "{name} has repeats");
    assert_eq!(last - of(&format!("min({id})")) + 1, count, "{name} has holes");
    (count, last)
}
