//! A span's whole life, as a slice on a lane.

use super::entries;
use super::spans::{self, Data, Key, Span};
use crate::recording::default_tracks::LIVES;
use crate::recording::emit::{self, Content, LaneRequest, LaneSlice};

#[inline(always)]
pub fn open(data: &Data, parent: Option<Key>) -> Option<LaneSlice> {
    match parent {
        None => LaneSlice::open_now(data.recipients()?, &data.content(), &LIVES),
        Some(_) => open_under(data, parent, None),
    }
}

#[inline(never)]
fn open_under(data: &Data, parent: Option<Key>, earlier: Option<LaneSlice>) -> Option<LaneSlice> {
    let recipients = data.recipients()?;
    let parent =
        parent.and_then(|key| spans::update(key, |span| Some((span.life?, span.data.clone())))?);
    let (parent, parent_data) = parent.unzip();
    let parent_name = parent_data.as_deref().map(Data::name);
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

#[inline(always)]
pub fn end(life: &LaneSlice, span: &Span) {
    if span.amended_at > 0 || !span.flows.is_empty() || !life.end_at_once() {
        let changes = [span.amended_at, span.renamed_at].map(|at| at > 0);
        let end = Content { flows: &span.flows, ..*Content::EMPTY };
        entries::with_changes(&span.data, changes, &end, |end| {
            life.end(None, end, Some(&span.data.content()))
        });
    }
}
