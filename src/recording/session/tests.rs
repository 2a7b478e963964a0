//! A session with its drain, and no recording around it.

use super::Session;
use crate::outputs::settings::{StreamSettings, WhenBehind};
use crate::outputs::sink::{OpenOutput, Sink};
use crate::recording::extension::{Context, Extension, Given, Occasion, Source};
use crate::recording::running::Settings;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

struct Collector(Sender<Vec<u8>>);

impl Sink for Collector {
    fn write(&mut self, _: u64, packets: &[u8]) -> io::Result<()> {
        self.0.send(packets.to_vec()).map_err(io::Error::other)
    }
}

/// Panics at the first flush, or else gives a piece at the end.
#[derive(Clone, Copy)]
struct Feature {
    panics: bool,
}

impl Extension for Feature {
    fn source(&self, _: &Context) -> Option<Box<dyn Source>> {
        Some(Box::new(*self))
    }
}

impl Source for Feature {
    fn name(&self) -> &'static str {
        "a feature"
    }

    fn goes_first(&self) -> bool {
        true
    }

    fn give(&mut self, occasion: Occasion, out: &mut Given) {
        assert!(!self.panics || occasion == Occasion::Routine, "as the test asks");
        out.pieces.extend((occasion == Occasion::Last).then(|| (9, b"last".to_vec())));
    }
}

#[test]
fn a_source_that_panics_hangs_nothing_and_takes_nothing_else_along() {
    let (collector, written) = mpsc::channel();
    let features = [true, false].map(|panics| Arc::new(Feature { panics }) as Arc<dyn Extension>);
    let session = Session::open(&Settings::default(), features.into(), |_, _| {
        let settings = StreamSettings::for_window(u64::MAX, WhenBehind::Wait);
        Ok(OpenOutput { sink: Box::new(Collector(collector)), settings, runs_users_code: false })
    });
    let session = Arc::new(session.unwrap());
    let drained = session.clone();
    let drain = std::thread::spawn(move || drained.drain(|| None));
    let flushed = session.ask(crate::recording::channel::Request::Flush).unwrap();
    flushed.recv_timeout(Duration::from_secs(60)).expect("the drain has died").unwrap();
    session.channel.exchange.close();
    drain.join().unwrap();
    let warnings = session.await_end().unwrap().warnings;
    assert_eq!(warnings, ["the recording goes on without a feature: it panicked"]);
    assert_eq!(written.try_iter().collect::<Vec<_>>(), [b"last"]);
}
