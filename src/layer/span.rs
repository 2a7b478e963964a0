//! What the layer keeps for one span: its fields, its life, its parent and its last entry.

use super::callsites::Callsite;
use super::fields::Fields;
use crate::encoding::marks;
use crate::os::spare::{Spare, SpareSlot};
use crate::recording::emit::{Content, LaneSlice};
use crate::recording::recipients::{Epoch, Recipients};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::hash;
use crate::vocabulary::text::Text;
use std::sync::Arc;
use std::thread::LocalKey;
use tracing_core::span::Id;

/// Tables of spans are split into this many parts, each with its own lock.
pub const SHARDS: usize = 64;

thread_local!(static SPARE: SpareSlot<Arc<Description>> = const { SpareSlot::new() });

/// A thread's next span gets the memory of the last that closed there.
impl Spare for Arc<Description> {
    const SLOT: &'static LocalKey<SpareSlot<Self>> = &SPARE;
}

/// Names a span. Subscribers number their spans alike, so it also says which layer saw it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key {
    pub id: u64,
    pub layer: u32,
    shard: u32,
}

impl Key {
    #[inline]
    pub fn new(layer: u32, id: &Id) -> Self {
        // The registry reuses the low bits of an id on one thread, which keeps its shard in cache.
        let shard = hash::mix(id.into_u64() & ((1 << 48) - 1), 0) as usize % SHARDS;
        Self { id: id.into_u64(), layer, shard: shard as u32 }
    }

    #[inline(always)]
    pub fn shard_index(self) -> usize {
        self.shard as usize % SHARDS
    }

    /// Multiplying spreads the layer's number over all the bits.
    #[inline(always)]
    pub fn word(self) -> u64 {
        self.id ^ u64::from(self.layer).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
}

pub struct Span {
    pub data: Arc<Description>,
    /// The steps of arrows that wait for the next entry.
    pub flows: Vec<FlowStep>,
    pub life: Option<LaneSlice>,
    /// When `life` was last checked.
    pub life_epoch: Epoch,
    /// The shard's count of amendments just after this span's last one, or zero.
    pub amended_at: u64,
    /// The count after the last amendment that gave it another name, or zero.
    pub renamed_at: u64,
    pub has_unshown_fields: bool,
    pub last_visit: Option<Visit>,
    pub parent: Option<Parent>,
    pub layer: u32,
}

#[derive(Clone, Copy)]
pub struct Parent {
    pub key: Key,
    pub arrow: Arrow,
}

/// The arrow from a parent to the first entry of its child that does not nest in it.
#[derive(Clone, Copy)]
pub enum Arrow {
    /// The child was made inside its parent, whose slice is to carry this flow.
    Prepared(Flow),
    Missing,
    Drawn,
}

impl Span {
    #[inline(always)]
    pub fn new(key: Key, data: Arc<Description>, life_epoch: Epoch) -> Self {
        Self {
            data,
            flows: Vec::new(),
            life: None,
            life_epoch,
            amended_at: 0,
            renamed_at: 0,
            has_unshown_fields: false,
            last_visit: None,
            parent: None,
            layer: key.layer,
        }
    }

    /// What has been recorded since the shard's count of amendments was `amendments`.
    pub fn changes_since(&self, amendments: u64) -> Changes {
        Changes {
            is_amended: self.amended_at > amendments,
            is_renamed: self.renamed_at > amendments,
        }
    }
}

/// What a span has been told since one of its slices began.
#[derive(Clone, Copy)]
pub struct Changes {
    is_amended: bool,
    is_renamed: bool,
}

impl Changes {
    /// Gives `emit` the end of that slice, with the changes added. `data` has the span's fields now.
    pub fn add_to(self, end: &Content<'_>, data: &Description, emit: impl FnOnce(&Content<'_>)) {
        // Perfetto shows the last value of a key, once.
        let (list, name) = (self.is_amended.then_some(&data.fields.args), data.name());
        let renamed = self.is_renamed.then(|| Arg::new(Text::Static(marks::RENAMED), &name));
        emit(&Content { list, args: renamed.as_slice(), ..*end });
    }
}

/// Where and when a span was entered.
#[derive(Clone, Copy)]
pub struct Visit {
    pub epoch: Epoch,
    pub thread: u32,
    pub time: u64,
}

/// A span's call site, and its fields at one time. Recording more of them makes a new one.
#[derive(Clone)]
pub struct Description {
    pub fields: Fields,
    pub callsite: &'static Callsite,
    /// Ties the entries to the life, if the layer shows lives.
    pub correlation: Option<u64>,
}

impl Description {
    #[inline(always)]
    pub fn new(
        callsite: &'static Callsite,
        correlation: Option<u64>,
        record: impl FnOnce(&mut Fields),
    ) -> Arc<Self> {
        let spare = Arc::<Self>::take_spare();
        let mut data = spare
            .unwrap_or_else(|| Arc::new(Self { fields: Fields::default(), callsite, correlation }));
        let fresh = Arc::make_mut(&mut data);
        fresh.callsite = callsite;
        fresh.correlation = correlation;
        fresh.fields.start(callsite);
        record(&mut fresh.fields);
        data
    }

    pub fn name(&self) -> &str {
        self.fields.name_or(self.callsite.metadata.name()).as_str()
    }

    /// What its slices begin with.
    #[inline(always)]
    pub fn content(&self) -> Content<'_> {
        let Callsite { site, metadata, .. } = self.callsite;
        let named =
            Content::named(Text::Fixed(metadata.target()), self.fields.name_or(metadata.name()));
        Content {
            site: Some(site.id()),
            correlation: self.correlation,
            list: Some(&self.fields.args),
            ..named
        }
    }

    #[inline(always)]
    pub fn recipients(&self) -> Option<Recipients> {
        self.callsite.site.recipients()
    }
}
