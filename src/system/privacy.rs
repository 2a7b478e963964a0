//! Keeps out of an event what a session of the daemon has asked not to see.

use crate::encoding::event::{Event, Kind};
use crate::recording::extension::{Context, Extension};
use crate::recording::tap::{Next, Pairing, Tap};
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;

/// As in Perfetto's SDK.
const HIDDEN_NAME: &str = "FILTERED";

/// What must be kept out of the trace.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Privacy {
    pub hides_annotations: bool,
    pub hides_chosen_names: bool,
}

impl Extension for Privacy {
    fn tap(&self, _: &Context, _: &Track) -> Option<Box<dyn Tap>> {
        (*self != Self::default()).then(|| Box::new(*self) as Box<dyn Tap>)
    }
}

impl Tap for Privacy {
    fn pass(&mut self, event: &Event<'_>, pairing: Pairing, next: Next<'_>) -> bool {
        let mut content = *event.content;
        if self.hides_annotations {
            (content.list, content.args) = (None, &[]);
        }
        // A counter's name is that of a track, and two of them must not become one.
        if self.hides_chosen_names
            && !matches!(event.kind, Kind::Sample(_))
            && let Text::Chosen(_) = content.name
        {
            content.name = Text::Static(HIDDEN_NAME);
        }
        next.pass(&Event { content: &content, ..*event }, pairing)
    }
}
