//! A span's whole life, as a slice on a lane.

use super::span::{Description, Key, Span};
use super::spans;
use crate::recording::default_tracks::LIVES;
use crate::recording::emit::{self, Content, LaneRequest, LaneSlice};

#[inline(always)]
pub fn open(data: &Description, parent: Option<Key>) -> Option<LaneSlice> {
    match parent {
        None => LaneSlice::open_now(data.recipients()?, &data.content(), &LIVES),
        Some(_) => open_under(data, parent, None),
    }
}

#[inline(never)]
fn open_under(
    data: &Description,
    parent: Option<Key>,
    earlier: Option<LaneSlice>,
) -> Option<LaneSlice> {
    let recipients = data.recipients()?;
    let parent =
        parent.and_then(|key| spans::update(key, |span| Some((span.life?, span.data.clone())))?);
    let (parent, parent_data) = parent.unzip();
    let parent_name = parent_data.as_deref().map(Description::name);
    LaneSlice::open(
        recipients,
        &data.content(),
        &LaneRequest { parent, parent_name, earlier, ..LaneRequest::on(&LIVES) },
    )
}

/// Opens the life of a span that is older than the recording or the filter.
#[cold]
pub fn catch_up(key: Key, parent: Option<Key>) -> Option<()> {
    let epoch = emit::running().epoch();
    let (data, life) = spans::update(key, |span| {
        (std::mem::replace(&mut span.life_epoch, epoch) != epoch)
            .then(|| (span.data.clone(), span.life))
    })??;
    let life = open_under(&data, parent, life).or(life);
    spans::update(key, |span| span.life = life)
}

/// Ends the life of a span that has been told nothing since it was made.
#[inline(always)]
pub fn end(life: &LaneSlice, data: &Description) {
    if !life.end_at_once() {
        life.end(None, Content::EMPTY, Some(&data.content()));
    }
}

/// Ends a life with the fields and the arrows that its span has been given meanwhile.
pub fn end_with_changes(life: &LaneSlice, span: &Span) {
    if span.amended_at == 0 && span.flows.is_empty() {
        return end(life, &span.data);
    }
    let end = Content { flows: &span.flows, ..*Content::EMPTY };
    let begin = span.data.content();
    span.changes_since(0).add_to(&end, &span.data, |end| life.end(None, end, Some(&begin)));
}
