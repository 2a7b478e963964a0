//! A follower's handle on a recording that the leader runs for it.

use super::answer::Entries;
use super::request::{put_output, put_request};
use crate::abi::table::Table;
use crate::api::group::Request;
use crate::api::output::Output;
use crate::os;
use crate::recording::filter::Filter;
use crate::recording::recipients::Slot;
use crate::recording::registry::{self, Sharing};
use crate::recording::running::Running;
use crate::vocabulary::error::Result;
use crate::vocabulary::totals::Totals;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

pub struct Remote {
    leader: &'static Table,
    /// The leader's address for it.
    recording: usize,
    claim: Option<Claim>,
    /// Whether the program expects a summary in its report, which cannot pass between copies.
    wants_summary: bool,
}

/// Keeps this copy from starting a second recording that is not concurrent.
struct Claim {
    slot: Slot,
    fork_generation: u32,
    is_released: AtomicBool,
}

impl Claim {
    fn new() -> Result<Self> {
        let slot = registry::claim(Sharing::Exclusive)?;
        Ok(Self { slot, fork_generation: os::fork_generation(), is_released: false.into() })
    }

    fn release(&self) {
        if !self.is_released.swap(true, Relaxed) && self.fork_generation == os::fork_generation() {
            registry::release(self.slot);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.release();
    }
}

impl Remote {
    pub fn start(leader: &'static Table, request: &Request, output: Output) -> Result<Self> {
        let is_exclusive = !request.settings.is_concurrent && !output.is_for_another_tool();
        let claim = is_exclusive.then(Claim::new).transpose()?;
        let wants_summary = output.is_quiet;
        let mut settings = Entries::default();
        put_request(&mut settings, request);
        let recording = start_output(leader, "start", settings, output)?.take("recording");
        Ok(Self { leader, recording: recording.unwrap_or(0) as usize, claim, wants_summary })
    }

    /// `outputs` are those that this copy has read from the variables. The leader reads them again.
    pub fn start_from_environment(
        leader: &'static Table,
        request: &Request,
        outputs: &[Output],
    ) -> Result<Self> {
        let is_exclusive = outputs.iter().any(|output| !output.is_for_another_tool());
        let claim = is_exclusive.then(Claim::new).transpose()?;
        let mut settings = Entries::default();
        put_request(&mut settings, request);
        let recording = call(leader, 0, "start from the environment", &settings)?.take("recording");
        Ok(Self { leader, recording: recording.unwrap_or(0) as usize, claim, wants_summary: false })
    }

    /// Also returns the capture's number.
    pub fn start_capture(
        leader: &'static Table,
        output: Output,
    ) -> Result<(u64, Arc<dyn Running>)> {
        let mut answer = start_output(leader, "start a capture", Entries::default(), output)?;
        let recording = answer.take("recording").unwrap_or(0) as usize;
        let capture = Self { leader, recording, claim: None, wants_summary: false };
        Ok((answer.take("number").unwrap_or(0), Arc::new(capture)))
    }

    fn call(&self, verb: &str, fill: impl FnOnce(&mut Entries)) -> Result<Entries> {
        let mut given = Entries::default();
        fill(&mut given);
        call(self.leader, self.recording, verb, &given)
    }

    fn ask(&self, verb: &str, fill: impl FnOnce(&mut Entries)) -> Result<bool> {
        Ok(self.call(verb, fill)?.take_flag("yes"))
    }
}

fn start_output(
    leader: &Table,
    verb: &str,
    mut settings: Entries,
    output: Output,
) -> Result<Entries> {
    let mut writer = None;
    put_output(&mut settings, output, &mut writer);
    if writer.is_some() {
        os::stay_loaded();
    }
    call(leader, 0, verb, &settings)
}

fn call(leader: &Table, recording: usize, verb: &str, given: &Entries) -> Result<Entries> {
    let (recording, fields) = (std::ptr::with_exposed_provenance_mut(recording), given.fields());
    // SAFETY: the recording is null, or what the leader has answered and has not been told to free.
    let ask = |answer, context| unsafe {
        (leader.control)(recording, verb.into(), fields.as_ptr(), fields.len(), answer, context);
    };
    Entries::answered(ask).checked()
}

impl Running for Remote {
    fn set_filter(&self, filter: &Filter) {
        if let Err(error) = self.call("set filter", |given| given.put_text("filter", filter.text()))
        {
            os::warn(format_args!("the filter stays as it was: {error}"));
        }
    }

    fn flush(&self) -> Result<()> {
        self.call("flush", |_| {}).map(drop)
    }

    fn snapshot(&self, path: &Path) -> Option<Result<()>> {
        let is_ring = self.ask("snapshot", |given| given.put_path("path", path));
        is_ring.map(|is_ring| is_ring.then_some(())).transpose()
    }

    fn dumps(&self) -> Vec<PathBuf> {
        self.call("dumps", |_| {}).unwrap_or_default().take_paths("dump")
    }

    fn is_connected(&self) -> bool {
        self.ask("is connected", |_| {}).unwrap_or(false)
    }

    fn wait_for_session(&self, timeout: Duration) -> bool {
        self.ask("wait for session", |given| given.put_time("timeout", timeout)).unwrap_or(false)
    }

    fn finish(&self) -> Result<Totals> {
        let answer = self.call("finish", |_| {});
        self.claim.iter().for_each(Claim::release);
        let mut totals = answer?.take_totals();
        if self.wants_summary {
            let reason =
                "the report has no summary: another copy of trackevent records in this process";
            os::warn(reason);
            totals.warnings.push(reason.to_owned());
        }
        Ok(totals)
    }

    fn finish_with_timeout(&self) {
        // The leader prints any error itself.
        let _ = self.call("finish with timeout", |_| {});
        self.claim.iter().for_each(Claim::release);
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        let _ = self.call("free", |_| {});
    }
}
