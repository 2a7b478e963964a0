//! Keeps out of an event what a session of the daemon has asked not to see.

use crate::encoding::event::{Content, Event, Kind};
use crate::vocabulary::text::Text;

/// As in Perfetto's SDK.
const HIDDEN_NAME: &str = "FILTERED";

/// What must be kept out of the trace.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Privacy {
    pub hides_annotations: bool,
    pub hides_chosen_names: bool,
}

impl Privacy {
    pub fn apply<'a>(self, event: &Event<'a>) -> Content<'a> {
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
        content
    }
}
