//! Adds flows or fields to a span whose slice has been written, and so cannot take them. An instant
//! inside that slice stands for it.

use super::span::{Description, Visit};
use crate::encoding::marks;
use crate::recording::emit::{self, Content};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::flow::FlowStep;
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

/// Without a visit in the recordings that run now, the instant is here and now.
pub fn write(data: &Description, visit: Option<Visit>, flows: &[FlowStep], has_fields: bool) {
    let Some(recipients) = data.recipients() else { return };
    let (begin, args) = (data.content(), &[Arg::new(Text::Static(marks::NOTE), &true)]);
    let note = Content { flows, args, list: begin.list.filter(|_| has_fields), ..begin };
    match visit.filter(|visit| visit.epoch == emit::running().epoch()) {
        Some(Visit { thread, time, .. }) => {
            let thread = Track::thread(std::process::id(), thread, "");
            let track = data.fields.track().unwrap_or(&thread);
            emit::write_instant(recipients, &note, Some(track), Some(Timestamp((time + 1).into())));
        }
        None => _ = emit::write_instant(recipients, &note, None, None),
    }
}
