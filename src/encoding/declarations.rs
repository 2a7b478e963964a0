//! What a sequence has told Perfetto, or is about to: its interned strings and its tracks.
//!
//! A new declaration waits in `pending` and goes out ahead of the next event that is written. So an
//! event that fails has nothing to roll back.

use super::event::Place;
use super::intern::{self, InternTable, Namespace, Reference};
use super::schema::trace_packet::Data;
use super::schema::{TracePacket, TrackDescriptor, field};
use super::tracks::{self, EncodedUuid, TraceIds};
use super::wire::Out;
use crate::vocabulary::counter::Counter;
use crate::vocabulary::hash::{self, KeySet};
use crate::vocabulary::site_id::{self, SiteId};
use crate::vocabulary::track::Track;

const RECENT_TRACKS: usize = 32;

/// Declared tracks and lanes that were used lately, which spares working out their uuids.
#[derive(Default)]
struct RecentTracks(Option<Box<[(u64, EncodedUuid); RECENT_TRACKS]>>);

impl RecentTracks {
    /// `key` is a hash, which no other track or lane has.
    #[inline(always)]
    fn get(&self, key: u64) -> Option<EncodedUuid> {
        let (own, uuid) = self.0.as_ref()?[key as usize % RECENT_TRACKS];
        (own == key).then_some(uuid)
    }

    fn set(&mut self, key: u64, uuid: u64) -> EncodedUuid {
        let entry = (key, EncodedUuid::new(uuid));
        self.0.get_or_insert_with(|| Box::new([entry; _]))[key as usize % RECENT_TRACKS] = entry;
        entry.1
    }
}

pub struct Declarations {
    pub ids: TraceIds,
    pub sequence_id: u32,
    /// Whole packets.
    pub pending: Vec<u8>,
    /// Set once the sequence has declared its budget, and must start afresh to bound its memory.
    pub is_full: bool,
    pub omits_locations: bool,
    pub strings: InternTable,
    /// The revisions of tracks, and the uuids of lanes.
    described: KeySet,
    recent: RecentTracks,
    /// Room to put a location together, which is kept so that looking one up does not allocate.
    location_text: Vec<u8>,
    declared_bytes: usize,
    budget_bytes: usize,
}

impl Declarations {
    pub fn new(ids: TraceIds, sequence_id: u32, budget_bytes: usize) -> Self {
        Self {
            strings: InternTable::new(ids.salt),
            ids,
            sequence_id,
            pending: Vec::new(),
            is_full: true,
            omits_locations: false,
            described: KeySet::default(),
            recent: RecentTracks::default(),
            location_text: Vec::new(),
            declared_bytes: 0,
            budget_bytes,
        }
    }

    pub fn clear(&mut self) {
        self.pending.clear();
        self.strings.clear();
        self.described.clear();
        self.recent = RecentTracks::default();
        (self.declared_bytes, self.is_full) = (0, false);
    }

    /// `None` if the text has to be written in place.
    #[inline]
    pub fn intern(&mut self, namespace: Namespace, text: &str) -> Option<Reference> {
        let text = text.as_bytes();
        self.strings.get(namespace, text).or_else(|| self.declare_string(namespace, text))
    }

    /// Most keys are in a template, so the loop over them should not make room for this search.
    #[inline(never)]
    pub fn known_key(&self, key: &str) -> Option<Reference> {
        self.strings.get(Namespace::Key, key.as_bytes())
    }

    #[cold]
    fn declare_string(&mut self, namespace: Namespace, text: &[u8]) -> Option<Reference> {
        if self.is_full || text.len() > intern::MAX_TEXT_BYTES {
            return None;
        }
        Some(self.add_string(namespace, text))
    }

    /// The place in the source that the site's events come from, unless the sequence leaves it out.
    pub fn location(&mut self, site: SiteId) -> Option<Reference> {
        let (file, line) = site.location.filter(|_| !self.omits_locations)?;
        let file = site_id::without_cargo_home(file).as_bytes();
        let mut text = std::mem::take(&mut self.location_text);
        text.clear();
        [file, &line.to_le_bytes()].iter().for_each(|part| text.extend_from_slice(part));
        // An event may pass the budget by its location, and the ids have room for that.
        let reference = self.strings.get(Namespace::Location, &text).or_else(|| {
            (text.len() <= intern::MAX_TEXT_BYTES)
                .then(|| self.add_string(Namespace::Location, &text))
        });
        self.location_text = text;
        reference
    }

    /// Declares a log message's body for one use, and returns its id. A body cannot stand in place.
    #[cold]
    pub fn single_log_body(&mut self, text: &str) -> u64 {
        // This grows with each declaration, and stays clear of the ids in the table.
        let iid = (2 * intern::MAX_ENTRIES + self.declared_bytes) as u64;
        self.declare_entries(&[field::interned_data::LOG_MESSAGE_BODY], iid, text.as_bytes(), None);
        iid
    }

    fn add_string(&mut self, namespace: Namespace, text: &[u8]) -> Reference {
        use field::interned_data::*;
        let reference = self.strings.insert(namespace, text);
        let (lists, text, line): (&[_], _, _) = match (namespace, text.split_last_chunk()) {
            (Namespace::Location, Some((file, line))) => {
                (&[SOURCE_LOCATIONS], file, Some(u32::from_le_bytes(*line)))
            }
            (Namespace::Location, None) => (&[], text, None),
            (Namespace::Category, _) => (&[EVENT_CATEGORIES], text, None),
            (Namespace::Name, _) => (&[EVENT_NAMES], text, None),
            (Namespace::Key, _) => (&[DEBUG_ANNOTATION_NAMES], text, None),
            (Namespace::LogLine, _) => (&[EVENT_NAMES, LOG_MESSAGE_BODY], text, None),
        };
        self.declare_entries(lists, reference.iid(), text, line);
        reference
    }

    /// The entries of all the lists have their id and their text in the same two fields.
    fn declare_entries(&mut self, lists: &[u32], iid: u64, text: &[u8], line: Option<u32>) {
        let out = &mut self.pending;
        let start = out.len();
        let packet = out.open(field::trace::PACKET);
        out.varint_field(field::trace_packet::TRUSTED_PACKET_SEQUENCE_ID, self.sequence_id.into());
        let data = out.open(field::trace_packet::INTERNED_DATA);
        for &list in lists {
            let entry = out.open(list);
            out.varint_field(field::event_name::IID, iid);
            out.bytes_field(field::event_name::NAME, text);
            line.inspect(|&line| {
                out.varint_field(field::source_location::LINE_NUMBER, line.into())
            });
            out.close(entry);
        }
        [data, packet].into_iter().for_each(|nested| out.close(nested));
        self.count_since(start);
    }

    /// `None` unless the place has been declared. The default track needs no uuid.
    #[inline(always)]
    pub fn known_place(
        &mut self,
        place: Place<'_>,
        default_track: Option<&Track>,
    ) -> Option<Option<EncodedUuid>> {
        let (track, lane, key) = match place {
            Place::Default => return Some(None),
            Place::Track(track) => (track, None, track.0.revision),
            Place::Lane(track, lane) => {
                let track = track.or(default_track)?;
                (track, Some(lane), track.key().wrapping_add(lane + 1))
            }
            Place::NamedCounter => return None,
        };
        self.recent.get(key).or_else(|| self.find(track, lane, key)).map(Some)
    }

    /// The uuid of the counter that has only this name, if it has been declared.
    #[inline(never)]
    pub fn known_counter(&self, name: &str) -> Option<EncodedUuid> {
        let key = Counter::key_of(name);
        self.described.contains(&key).then(|| EncodedUuid::new(self.ids.salted(key)))
    }

    #[cold]
    fn find(&mut self, track: &Track, lane: Option<u64>, key: u64) -> Option<EncodedUuid> {
        let uuid = match lane {
            None => self.described.contains(&track.0.revision).then(|| self.ids.uuid(track))?,
            Some(lane) => *self.described.get(&self.lane_uuid(track, lane))?,
        };
        Some(self.recent.set(key, uuid))
    }

    /// Declares the track if need be, and returns its uuid.
    pub fn track(&mut self, track: &Track) -> u64 {
        if !self.described.contains(&track.0.revision) {
            self.declare_track(track);
        }
        self.ids.uuid(track)
    }

    /// Declares a lane of the track if need be, and returns its uuid.
    pub fn lane(&mut self, track: &Track, lane: u64) -> u64 {
        let uuid = self.lane_uuid(track, lane);
        if self.described.insert(uuid) {
            self.track(track);
            self.declare(self.ids.describe_lane(track, uuid));
        }
        uuid
    }

    /// Declares the counter that has only this name if need be, and returns its uuid.
    pub fn counter(&mut self, name: &str) -> u64 {
        let key = Counter::key_of(name);
        if !self.described.contains(&key) {
            self.declare_track(&Counter::new(name).0);
        }
        self.ids.salted(key)
    }

    /// Lanes of different sequences never share a uuid, so each numbers its own.
    #[inline]
    fn lane_uuid(&self, track: &Track, lane: u64) -> u64 {
        self.ids.salted(hash::combine(track.key() ^ u64::from(self.sequence_id), lane))
    }

    #[cold]
    fn declare_track(&mut self, track: &Track) {
        let chain = std::iter::successors(Some(track), |track| self.ids.parent(track));
        let unknown = chain.take_while(|track| self.described.insert(track.0.revision));
        let descriptors: Vec<_> = unknown.map(|track| self.ids.describe(track)).collect();
        descriptors.into_iter().rev().for_each(|descriptor| self.declare(descriptor));
    }

    /// A thread's descriptor on our own sequence would add a stray argument to some of its events.
    fn declare(&mut self, descriptor: TrackDescriptor) {
        tracks::ranking_for(&descriptor).into_iter().for_each(|root| self.declare(root));
        let start = self.pending.len();
        let packet = TracePacket {
            trusted_packet_sequence_id: Some(self.ids.sequence_id(0)),
            data: Some(Data::TrackDescriptor(descriptor)),
            ..Default::default()
        };
        packet.append_to(&mut self.pending);
        self.count_since(start);
    }

    fn count_since(&mut self, start: usize) {
        self.declared_bytes += self.pending.len() - start;
        self.is_full |=
            self.declared_bytes >= self.budget_bytes || self.strings.len() >= intern::MAX_ENTRIES;
    }
}
