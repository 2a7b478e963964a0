//! Starts whatever an output needs.

use super::lifecycle::Started;
use super::registry::Sharing;
use super::running::{Running, Settings, Signals};
use crate::outputs::{Output, sinks};
use crate::vocabulary::error::Result;

pub fn start(output: Output, settings: Settings, is_concurrent: bool) -> Result<Box<dyn Running>> {
    sinks::check(&output)?;
    #[cfg(has_daemon)]
    if let crate::outputs::Target::System = output.target {
        return Ok(Box::new(super::producer::Producer::start(settings, output.never_blocks)?));
    }
    let sharing = if is_concurrent || output.is_for_another_tool() {
        Sharing::Concurrent
    } else {
        Sharing::Exclusive
    };
    Ok(Box::new(Started::new(sharing, settings, |start, tally| sinks::open(output, start, tally))?))
}

pub fn handle(signals: &Signals) -> Result<()> {
    #[cfg(unix)]
    return super::signals::install(signals);
    #[cfg(not(unix))]
    match signals.finish || !signals.triggers.is_empty() {
        true => Err(crate::vocabulary::error::Error::BadSetting("signals need Unix".to_owned())),
        false => Ok(()),
    }
}
