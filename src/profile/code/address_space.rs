//! The code that one process has mapped, now and a little earlier.
//!
//! The kernel reports a mapping, but not its end. So one holds until another takes its place.

use super::loader::Loader;
use super::module::Module;
use crate::os::procfs::Region;
use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

/// Samples of the heap reach the unwinder later than the mappings do, so replaced ones are kept a while.
const HISTORY_NANOS: u64 = 10_000_000_000;
const MAX_REPLACED: usize = 128;

/// A module, and how much higher than in its file the process has its addresses.
pub type Loaded = (Arc<Module>, u64);

#[derive(Clone)]
struct Mapping {
    region: Region,
    /// From when on it may have been there, and when it was known to be.
    since: u64,
    seen_at: u64,
    /// Is filled when a stack first passes through it, in this process or in a fork.
    loaded: Arc<OnceLock<Loaded>>,
}

#[derive(Clone)]
pub struct AddressSpace {
    pid: u32,
    /// In the order of their addresses. No two overlap.
    current: Vec<Mapping>,
    /// Each with the time of its end, the oldest first.
    replaced: VecDeque<(Mapping, u64)>,
    generated_code: Option<Loaded>,
}

impl AddressSpace {
    pub fn new(pid: u32) -> Self {
        Self { pid, current: Vec::new(), replaced: VecDeque::new(), generated_code: None }
    }

    pub fn forked_as(&self, pid: u32) -> Self {
        Self { current: self.current.clone(), ..Self::new(pid) }
    }

    /// Adds a mapping that was made at `time`.
    pub fn map(&mut self, region: Region, time: u64) {
        self.insert(Mapping { region, since: time, seen_at: time, loaded: Arc::default() });
    }

    /// Adds what `/proc` listed at `time`, where that is news.
    pub fn catch_up(&mut self, regions: Vec<Region>, time: u64) {
        for region in regions.into_iter().filter(|it| it.is_code) {
            let since = match &self.current[self.overlapping(&region)] {
                [] => 0,
                [known] if known.region == region => continue,
                _ => time,
            };
            self.insert(Mapping { region, since, seen_at: time, loaded: Arc::default() });
        }
    }

    fn overlapping(&self, region: &Region) -> std::ops::Range<usize> {
        let first =
            self.current.partition_point(|it| it.region.addresses.end <= region.addresses.start);
        first..self.current.partition_point(|it| it.region.addresses.start < region.addresses.end)
    }

    fn insert(&mut self, new: Mapping) {
        let (places, time) = (self.overlapping(&new.region), new.since);
        let (start, end) = (new.region.addresses.start, new.region.addresses.end);
        let old = &self.current[places.clone()];
        let below = old.first().filter(|it| it.region.addresses.start < start).map(|it| {
            let mut part = it.clone();
            part.region.addresses.end = start;
            part
        });
        let above = old.last().filter(|it| it.region.addresses.end > end).map(|it| {
            let mut part = it.clone();
            part.region.file_offset += end - part.region.addresses.start;
            part.region.addresses.start = end;
            part
        });
        let old = self.current.splice(places, below.into_iter().chain([new]).chain(above));
        self.replaced.extend(old.map(|mapping| (mapping, time)));
        while self.replaced.len() > MAX_REPLACED
            || self.replaced.front().is_some_and(|(_, end)| end + HISTORY_NANOS < time)
        {
            self.replaced.pop_front();
        }
    }

    /// What was mapped at this address at that time.
    pub fn code_at(&mut self, address: u64, time: u64, loader: &mut Loader) -> Option<&Loaded> {
        let held = |it: &&Mapping| it.since <= time && it.region.addresses.contains(&address);
        let place = self.current.partition_point(|it| it.region.addresses.end <= address);
        let earlier =
            || self.replaced.iter().filter(|(_, end)| time < *end).map(|it| &it.0).find(held);
        let Mapping { region, seen_at, loaded, .. } =
            self.current.get(place).filter(held).or_else(earlier)?;
        if Loader::is_generated(region) {
            return Some(
                self.generated_code.get_or_insert_with(|| (loader.generated_code(self.pid), 0)),
            );
        }
        Some(loaded.get_or_init(|| {
            let module = loader.load(self.pid, region, *seen_at);
            let bias = region.addresses.start.wrapping_sub(address_in_file(&module, region));
            (module, bias)
        }))
    }
}

/// The address that the module's file gives to the start of the region.
fn address_in_file(module: &Module, region: &Region) -> u64 {
    // A mapping starts at a page, which may be before its segment.
    let end = region.file_offset + (region.addresses.end - region.addresses.start);
    let segment = (module.segments.iter()).find(|it| {
        it.file_offset < end && region.file_offset < it.file_offset.saturating_add(it.bytes)
    });
    region.file_offset.wrapping_add(segment.map_or(0, |it| it.address.wrapping_sub(it.file_offset)))
}
