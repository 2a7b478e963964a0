//! A browser's profiler markers, whose category, name and timing are all chosen at run time.
//!
//! `TRACKEVENT=markers.perfetto-trace cargo run --example markers`

use std::thread::sleep;
use std::time::{Duration, Instant};
use trackevent::{Recording, begin, end, instant, slice};

enum Timing {
    Instant(Instant),
    Interval(Instant, Instant),
    Start(Instant),
    End(Instant),
}

/// A field that is `None` is left out of the trace.
#[derive(Default)]
struct Payload {
    url: Option<&'static str>,
    blocked: Option<Duration>,
}

fn add_marker(category: &str, name: &str, timing: Timing, Payload { url, blocked }: Payload) {
    match timing {
        Timing::Instant(time) => instant!(cat: category, at: time, name, url, blocked),
        Timing::Interval(start, end) => slice!(cat: category, name, start..end, url, blocked),
        Timing::Start(time) => begin!(cat: category, at: time, name, url, blocked),
        Timing::End(time) => end!(at: time, url, blocked),
    }
}

fn main() -> trackevent::Result<()> {
    let _recording = Recording::from_env()?;
    let work = || (sleep(Duration::from_millis(2)), Instant::now()).1;
    let page = Payload { url: Some("/index.html"), ..Payload::default() };

    add_marker("Network", "Load", Timing::Start(Instant::now()), page);
    let (reflow_start, clicked, reflow_end) = (work(), work(), work());
    add_marker("Layout", "Reflow", Timing::Interval(reflow_start, reflow_end), Payload::default());
    add_marker("DOM", "click", Timing::Instant(clicked), Payload::default());
    let outcome = Payload { blocked: Some(reflow_end - reflow_start), ..Payload::default() };
    add_marker("Network", "Load", Timing::End(work()), outcome);
    Ok(())
}
