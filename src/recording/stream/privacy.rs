//! Keeps out of an event what a session of the daemon has asked not to see.

use crate::encoding::event::{Content, Event, Kind};
use crate::outputs::settings::Privacy;
use crate::vocabulary::text::Text;

/// As in Perfetto's SDK.
const HIDDEN_NAME: &str = "FILTERED";

pub fn apply<'a>(privacy: Privacy, event: &Event<'a>) -> Content<'a> {
    let mut content = *event.content;
    if privacy.hides_annotations {
        (content.list, content.args) = (None, &[]);
    }
    // A counter's name is that of a track, and two of them must not become one.
    if privacy.hides_chosen_names
        && !matches!(event.kind, Kind::Sample(_))
        && let Text::Chosen(_) = content.name
    {
        content.name = Text::Static(HIDDEN_NAME);
    }
    content
}
