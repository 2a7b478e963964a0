//! Starts the recording of a mirror.

use super::atrace::Atrace;
use super::format::Format;
use super::gpuvis::Gpuvis;
use super::marker::Marker;
use super::sysprof::Frames;
use super::sysprof_sink::Sysprof;
use super::tap::Mirror;
use crate::outputs::settings::{StreamSettings, WhenBehind};
use crate::outputs::sink::{Nowhere, OpenOutput, Sink};
use crate::recording::extension::Extension;
use crate::recording::lifecycle::Started;
use crate::recording::registry::Sharing;
use crate::recording::running::{Running, Settings};
use crate::vocabulary::error::Result;
use crate::vocabulary::viewer::Viewer;
use std::sync::Arc;

pub fn start(
    viewer: &Viewer,
    settings: Settings,
    mut extensions: Vec<Arc<dyn Extension>>,
    when_behind: WhenBehind,
) -> Result<Box<dyn Running>> {
    let format: Box<dyn Format> = match viewer {
        Viewer::Atrace => Box::new(Atrace::new(Marker::open()?)),
        Viewer::Gpuvis => Box::new(Gpuvis(Marker::open()?)),
        Viewer::Sysprof(_) => Box::new(Frames::new()),
    };
    let for_streams = StreamSettings {
        takes_packets: false,
        takes_given_times: !format.is_live(),
        ..StreamSettings::for_window(u64::MAX, when_behind)
    };
    extensions.push(Arc::new(Mirror::new(format)));
    let started = Started::new(Sharing::Concurrent, settings, extensions, |_, _| {
        let sink: Box<dyn Sink> = match viewer {
            Viewer::Sysprof(path) => Box::new(Sysprof::open(path.clone())?),
            Viewer::Atrace | Viewer::Gpuvis => Box::new(Nowhere),
        };
        Ok(OpenOutput { sink, settings: for_streams, runs_users_code: false })
    })?;
    Ok(Box::new(started))
}
