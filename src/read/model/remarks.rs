//! What a recording has said about an event, with the marks that it adds.

use super::tasks::WakeUp;
use crate::encoding::marks;
use crate::encoding::schema::field::{debug_annotation, log_message, track_event};
use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload::*, each_field, find_varint};
use crate::read::decode::sequences::RawEvent;
use crate::read::event::Data;
use crate::read::warning::Warning;
use std::sync::Arc;

/// All of our own keys start with this.
pub const OWN_PREFIX: &str = "trackevent_";

#[derive(Default)]
pub struct Remarks {
    pub is_moved: bool,
    pub is_adjusted: bool,
    pub is_note: bool,
    pub allocated: Option<u64>,
    pub parent: Option<Arc<str>>,
    pub log_priority: Option<u64>,
    pub wake_up: WakeUp,
}

impl Remarks {
    /// Annotations are decoded only if one of them is ours.
    #[inline(never)]
    pub fn of(event: &RawEvent<'_>) -> Decoded<Self> {
        let (mut remarks, mut has_own_key) = (Self::default(), false);
        let is_own = |number, payload| match (number, payload) {
            (debug_annotation::NAME_IID, Varint(iid)) => event
                .sequence
                .state
                .keys
                .get(&iid)
                .is_some_and(|key| key.text.starts_with(OWN_PREFIX)),
            (debug_annotation::NAME, Bytes(key)) => key.starts_with(OWN_PREFIX.as_bytes()),
            _ => false,
        };
        each_field(event.body, |number, payload| match (number, payload) {
            (track_event::DEBUG_ANNOTATIONS, Bytes(annotation)) => {
                each_field(annotation, |number, payload| {
                    has_own_key |= is_own(number, payload);
                    Ok(())
                })
            }
            (track_event::LOG_MESSAGE, Bytes(line)) => {
                find_varint(line, log_message::PRIO).map(|it| remarks.log_priority = it.or(Some(0)))
            }
            (track_event::TERMINATING_FLOW_IDS, Fixed64(flow)) => {
                remarks.wake_up.flow = Some(flow);
                Ok(())
            }
            _ => Ok(()),
        })?;
        if has_own_key {
            let annotations = event.annotations()?;
            let find = |key: &str| annotations.iter().find(|it| *it.0 == *key).map(|it| &it.1);
            remarks.is_moved = find(marks::MOVED).is_some();
            remarks.is_adjusted = find(marks::ADJUSTED).is_some();
            remarks.is_note = find(marks::NOTE).is_some();
            if let Some(&Data::Uint(bytes)) = find(marks::ALLOCATED_BYTES) {
                remarks.allocated = Some(bytes);
            }
            if let Some(&Data::Uint(nanos)) = find(marks::READY) {
                remarks.wake_up.ready = Some(nanos);
            }
            if let Some(Data::Text(name)) = find(marks::PARENT) {
                remarks.parent = Some(name.clone());
            }
        }
        Ok(remarks)
    }
}

/// Why the figures may differ from what the program did.
#[derive(Default)]
pub struct Losses {
    pub adjusted: u64,
    /// How often another producer's packets were lost in the middle of a sequence.
    pub packet_losses: u64,
    /// The slices that were open at such a loss.
    pub lost_slices: u64,
    /// How many recordings stopped before their programs.
    stops: u64,
    /// How often one of our threads began to drop events.
    gaps: u64,
    in_closed_gaps: u64,
    /// Only a recording that has finished gives its total.
    in_all: u64,
}

impl Losses {
    /// Takes an instant of our own category.
    #[cold]
    pub fn follow(&mut self, mark: &RawEvent<'_>) -> Decoded<()> {
        let count = match mark.annotations()?.iter().find(|it| *it.0 == *"count") {
            Some(&(_, Data::Uint(count))) => count,
            _ => 0,
        };
        match mark.name.text() {
            marks::STOPPED => self.stops += 1,
            marks::GAP_START => self.gaps += 1,
            marks::GAP_END => self.in_closed_gaps = self.in_closed_gaps.saturating_add(count),
            marks::GAP_TOTAL => self.in_all = self.in_all.saturating_add(count),
            _ => {}
        }
        Ok(())
    }

    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        let dropped = self.gaps.max(self.in_closed_gaps).max(self.in_all);
        let dropped = dropped.saturating_add(self.packet_losses);
        let lost = "slices that were open where packets were lost";
        [
            (dropped, Warning::Dropped { count: dropped }),
            (self.lost_slices, Warning::Skipped { what: lost, count: self.lost_slices }),
            (self.stops, Warning::Stopped),
            (self.adjusted, Warning::Adjusted { count: self.adjusted }),
        ]
        .into_iter()
        .filter_map(|(count, warning)| (count > 0).then_some(warning))
    }
}
