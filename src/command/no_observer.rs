//! Stands in for `observer.rs` on the systems that have no profiler.

use super::messages::say;
use crate::vocabulary::profile::Profile;
use anyhow::{Result, bail};
use std::path::{Path, PathBuf};
use std::time::Duration;

const REASON: &str = "another process can be profiled only on Linux, for x86-64 and 64-bit Arm";

pub fn attach(_: Profile, _pid: u32, _length: Option<Duration>, _: &Path) -> Result<()> {
    bail!(REASON)
}

pub struct Observer;

impl Observer {
    pub fn start<T>(
        profile: Profile,
        _: PathBuf,
        launch: impl FnOnce(bool) -> Result<T>,
    ) -> Result<(Self, T)> {
        if profile != Profile::new() {
            say(format_args!("warning: {REASON}"));
        }
        Ok((Self, launch(false)?))
    }

    pub fn finish(self) -> Result<()> {
        Ok(())
    }
}
