//! What a sequence has told Perfetto, or is about to: its interned strings and its tracks.
//!
//! A new declaration waits in `pending` and goes out ahead of the next event that is written. So an
//! event that fails has nothing to roll back.

use super::TraceIds;
use super::intern::{self, AddressCache, InternTable, Namespace, Reference};
use super::schema::trace_packet::Data;
use super::schema::{TracePacket, TrackDescriptor, field};
use super::wire::Out;
use crate::vocabulary::counter::Counter;
use crate::vocabulary::hash::{self, KeySet};
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;

const CACHED_LANES: usize = 32;

pub struct Declarations {
    pub ids: TraceIds,
    pub sequence_id: u32,
    /// Whole packets.
    pub pending: Vec<u8>,
    /// Set once the sequence has declared its budget, and must start afresh to bound its memory.
    pub is_full: bool,
    pub strings: InternTable,
    references: [AddressCache<Option<Reference>>; 3],
    counter_uuids: AddressCache<u64>,
    /// Each lane that was used lately: its track's key, its number and its uuid.
    lanes: [(u64, u64, u64); CACHED_LANES],
    /// The revisions of tracks, and the uuids of lanes.
    described: KeySet,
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
            references: Default::default(),
            counter_uuids: Default::default(),
            lanes: Default::default(),
            described: KeySet::default(),
            declared_bytes: 0,
            budget_bytes,
        }
    }

    pub fn clear(&mut self) {
        self.pending.clear();
        self.strings.clear();
        (self.references, self.counter_uuids, self.lanes) = Default::default();
        self.described.clear();
        (self.declared_bytes, self.is_full) = (0, false);
    }

    /// `None` if the text has to be written in place.
    #[inline(always)]
    pub fn intern(&mut self, namespace: Namespace, text: &Text<'_>) -> Option<Reference> {
        match self.cached(namespace, text.string) {
            reference @ Some(_) => reference,
            _ if namespace == Namespace::Key => self.intern_key(text.string, text.is_static),
            _ => self.intern_by_content(namespace, text.string, text.is_static),
        }
    }

    /// For a static text that was used lately.
    #[inline(always)]
    pub fn cached(&self, namespace: Namespace, text: &str) -> Option<Reference> {
        self.references[namespace as usize].get(text).flatten()
    }

    /// Most keys are static, so their loop should not make room for this call.
    #[cold]
    #[inline(never)]
    fn intern_key(&mut self, string: &str, is_static: bool) -> Option<Reference> {
        self.intern_by_content(Namespace::Key, string, is_static)
    }

    #[inline(never)]
    fn intern_by_content(
        &mut self,
        namespace: Namespace,
        string: &str,
        is_static: bool,
    ) -> Option<Reference> {
        let bytes = string.as_bytes();
        let iid =
            self.strings.get(namespace, bytes).or_else(|| self.declare_string(namespace, bytes))?;
        let reference = Reference::new(namespace, iid);
        self.references[namespace as usize].set(Text { string, is_static }, reference);
        reference
    }

    #[cold]
    fn declare_string(&mut self, namespace: Namespace, text: &[u8]) -> Option<u16> {
        if self.is_full || text.len() > intern::MAX_TEXT_BYTES {
            return None;
        }
        use field::{debug_annotation_name as key, event_category as category, event_name as name};
        let (list, iid_field, text_field) = match namespace {
            Namespace::Category => {
                (field::interned_data::EVENT_CATEGORIES, category::IID, category::NAME)
            }
            Namespace::Name => (field::interned_data::EVENT_NAMES, name::IID, name::NAME),
            Namespace::Key => (field::interned_data::DEBUG_ANNOTATION_NAMES, key::IID, key::NAME),
        };
        let iid = self.strings.insert(namespace, text);
        let out = &mut self.pending;
        let start = out.len();
        let packet = out.open(field::trace::PACKET);
        out.varint_field(field::trace_packet::TRUSTED_PACKET_SEQUENCE_ID, self.sequence_id.into());
        let data = out.open(field::trace_packet::INTERNED_DATA);
        let entry = out.open(list);
        out.varint_field(iid_field, iid.into());
        out.bytes_field(text_field, text);
        [entry, data, packet].into_iter().for_each(|nested| out.close(nested));
        self.count_since(start);
        Some(iid)
    }

    /// Returns the uuid, as do the two below.
    #[inline]
    pub fn track(&mut self, track: &Track) -> u64 {
        if !self.described.contains(&track.0.revision) {
            self.declare_track(track);
        }
        self.ids.uuid(track)
    }

    #[inline]
    pub fn lane(&mut self, track: &Track, lane: u64) -> u64 {
        let slot = (track.key() ^ lane) as usize % CACHED_LANES;
        if (self.lanes[slot].0, self.lanes[slot].1) != (track.key(), lane) {
            self.lanes[slot] = (track.key(), lane, self.find_lane(track, lane));
        }
        self.lanes[slot].2
    }

    /// Lanes of different sequences never share a uuid, so each numbers its own.
    #[inline(never)]
    fn find_lane(&mut self, track: &Track, lane: u64) -> u64 {
        let uuid = self.ids.salted(hash::combine(track.key() ^ u64::from(self.sequence_id), lane));
        if self.described.insert(uuid) {
            self.track(track);
            self.declare(self.ids.describe_lane(track, uuid));
        }
        uuid
    }

    #[inline]
    pub fn counter_named(&mut self, name: &Text<'_>) -> u64 {
        self.counter_uuids.get(name.string).unwrap_or_else(|| self.find_counter(name))
    }

    #[inline(never)]
    fn find_counter(&mut self, name: &Text<'_>) -> u64 {
        let key = Counter::key_of(name.string);
        if !self.described.contains(&key) {
            self.declare_track(&Counter::new(name.string).0);
        }
        self.counter_uuids.set(*name, self.ids.salted(key));
        self.ids.salted(key)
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
            self.declared_bytes >= self.budget_bytes || self.strings.len() == intern::MAX_ENTRIES;
    }
}
