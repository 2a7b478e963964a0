//! Makes whole slices of a thread's `B` and `E` events, which then nest as its `X` events do.

use super::event::Event;
use super::record::{self, ENDLESS, Record};
use crate::encoding::schema::track_event::Type;
use crate::encoding::wire::Out;
use crate::read::decode::translation::{SortKey, Sorter};
use crate::read::warning::Skips;
use crate::vocabulary::hash::{self, KeyMap};
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use std::io;

#[derive(Default)]
pub struct Pairs {
    /// A record's `last` has the hashes of its name and its category, or zero for none.
    edges: Sorter,
    /// The key of each thread's last edge in the file.
    latest: KeyMap<SortKey>,
}

struct OpenSlice {
    begin: SortKey,
    labels: [u64; 2],
    fields: Vec<u8>,
}

impl Pairs {
    /// `fields` are those of its track event.
    pub fn add(&mut self, event: &Event<'_>, track: u64, time: u64, index: u64, fields: &[u8]) {
        let kind = if event.phase == b'B' { Type::SliceBegin } else { Type::SliceEnd };
        // Perfetto puts an end ahead of the begins of its time. But an end that directly follows such
        // a begin in the file is that of a slice of no length, and must stay behind it.
        let follows_begin =
            self.latest.get(&track).is_some_and(|it| (it.time, it.rank) == (time, 1));
        let key =
            SortKey { time, rank: u64::from(kind == Type::SliceBegin || follows_begin), index };
        self.latest.insert(track, key);

        let mut labels = Vec::new();
        for text in [&event.name, &event.category] {
            labels.word(if text.is_empty() { 0 } else { hash::text(0, text.as_bytes()) }, 8);
        }
        Record { track, kind, first: fields, last: &labels }.add_to(&mut self.edges, key);
    }

    /// Adds each slice to `slices`.
    pub fn finish(self, slices: &mut Sorter, skips: &mut Skips) -> io::Result<()> {
        let mut threads = KeyMap::<Vec<OpenSlice>>::default();
        let mut add = |track, slice: OpenSlice, end: Option<u64>, last: &[u8]| {
            let SortKey { time, index, .. } = slice.begin;
            let key = record::key(time, end.map_or(ENDLESS, |end| end - time), index);
            Record { track, kind: Type::SliceBegin, first: &slice.fields, last }
                .add_to(slices, key);
        };
        self.edges.each_in_order(|key, bytes| {
            let Record { track, kind, first, last } = Record::read(bytes);
            let labels = [0, 1].map(|at| u64::from_le_bytes(last.as_chunks().0[at]));
            let open = threads.entry(track).or_default();
            if kind == Type::SliceBegin {
                open.push(OpenSlice { begin: key, labels, fields: first.to_vec() });
                return Ok(());
            }
            // An end closes the innermost slice that has its name and category, where it gives those.
            let fits =
                |slice: &OpenSlice| (0..2).all(|at| [0, slice.labels[at]].contains(&labels[at]));
            match open.iter().rev().take(MAX_OPEN_SLICES).position(fits) {
                Some(inside) => {
                    add(track, open.remove(open.len() - 1 - inside), Some(key.time), first)
                }
                None => skips.count("ends that have no begin"),
            }
            Ok(())
        })?;
        for (track, open) in threads {
            open.into_iter().for_each(|slice| add(track, slice, None, &[]));
        }
        Ok(())
    }
}
