//! Where a recording's packets go: files, rings and rotated files.
//!
//! Each output is a [`sink::Sink`]. The recording's own thread, the *drain*, calls it with whole
//! packets, so a sink may block and needs no locks. With its [`settings`] an output tells the
//! program's threads how large their chunks are, and what to do when it is behind. Whatever is lost
//! on the way is counted in the recording's [`tally`].
//!
//! [`plain`] writes everything in order, and [`durable`] lets threads write straight into a mapped
//! file. [`ring`] and [`rotating`] make files that start in the middle of a recording, and use
//! [`resume`] to repeat what such a file lacks. A ring becomes a file through a [`snapshot`], which
//! [`dumps`] takes after [`triggers`], at a panic and at the end, and gives to the [`dump_thread`].
//!
//! No output destroys evidence. A file's [`label`] says whether it is any, and [`set_aside`] then gives it
//! a [`numbered`] name before another takes its path. [`retention`] limits those, and the files of
//! [`children`]. Each output notes its [`progress`], so that an exit can tell
//! one that is slow from one that has stalled.

pub mod children;
pub mod dump_thread;
pub mod dumps;
#[cfg(unix)]
pub mod durable;
pub mod file_start;
pub mod label;
pub mod numbered;
pub mod plain;
pub mod progress;
mod resume;
pub mod retention;
pub mod ring;
pub mod rotating;
pub mod set_aside;
pub mod settings;
pub mod sink;
pub mod snapshot;
pub mod tally;
pub mod trigger_files;
pub mod triggers;
mod waiting;
