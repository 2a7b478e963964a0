//! Finds the calls in a copy of a stack, from the tables that exceptions use. It needs no frame pointers.

use super::module::{Module, Region};
use crate::os::stack::StackCopy;
use framehop::{
    CacheNative, FrameAddress, MayAllocateDuringUnwind, UnwindRegsNative, Unwinder as _,
    UnwinderNative,
};
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_FRAMES: usize = 256;
/// A bad stack has addresses that are nowhere, and must not have the maps read for each.
const REFRESH_PAUSE: Duration = Duration::from_millis(100);

pub struct Loaded {
    /// No other has had the same.
    pub number: u64,
    pub path: String,
    pub module: Module,
}

/// A function, or an address in code whose functions have no names.
pub struct Frame {
    pub code: Arc<Loaded>,
    /// As in the module's file.
    pub address: u64,
}

#[derive(Default)]
pub struct Unwinder {
    /// Each is loaded when a stack first has an address in it.
    regions: Vec<(Region, Option<Arc<Loaded>>)>,
    /// `None` if the regions are known to be out of date.
    refreshed: Option<Instant>,
    loaded: u64,
    tables: UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
}

impl Unwinder {
    pub fn code_was_mapped(&mut self) {
        self.refreshed = None;
    }

    /// From the innermost call out, as far as the copy and the tables reach.
    pub fn unwind(&mut self, stack: &StackCopy) -> Vec<Frame> {
        let mut read = |address: u64| {
            let offset = address.checked_sub(stack.stack_pointer).ok_or(())? as usize;
            stack
                .bytes
                .get(offset..)
                .and_then(<[u8]>::first_chunk)
                .map(|it| u64::from_ne_bytes(*it))
                .ok_or(())
        };
        #[cfg(target_arch = "x86_64")]
        let mut registers =
            UnwindRegsNative::new(stack.instruction, stack.stack_pointer, stack.frame_pointer);
        #[cfg(target_arch = "aarch64")]
        let mut registers = UnwindRegsNative::new_with_ptr_auth_mask(
            framehop::aarch64::PtrAuthMask::from_max_known_address(
                stack.stack_pointer.max(stack.instruction),
            ),
            stack.link,
            stack.stack_pointer,
            stack.frame_pointer,
        );
        let (mut frames, mut next) =
            (Vec::new(), Some(FrameAddress::from_instruction_pointer(stack.instruction)));
        // Anything that is not an address of code ends the stack, so none of its data gets out.
        while let Some(place) = next.filter(|_| frames.len() < MAX_FRAMES)
            && let Some(code) = self.code_at(place.address_for_lookup())
        {
            let address = place.address_for_lookup().wrapping_sub(code.module.bias);
            frames.push(Frame {
                address: code.module.function_start(address).unwrap_or(address),
                code,
            });
            let caller =
                self.tables.unwind_frame(place, &mut registers, &mut self.cache, &mut read);
            next = caller.ok().flatten().and_then(FrameAddress::from_return_address);
        }
        frames
    }

    fn position(&self, address: u64) -> Option<usize> {
        let position = self.regions.partition_point(|(it, _)| it.addresses.end <= address);
        self.regions.get(position)?.0.addresses.contains(&address).then_some(position)
    }

    fn code_at(&mut self, address: u64) -> Option<Arc<Loaded>> {
        if self
            .refreshed
            .is_none_or(|it| self.position(address).is_none() && it.elapsed() > REFRESH_PAUSE)
        {
            self.refresh();
        }
        let position = self.position(address)?;
        let (region, loaded) = &mut self.regions[position];
        let load = || {
            let mut module = Module::default();
            module.bias = region.addresses.start;
            if let Some((found, tables)) = Module::load(region) {
                // framehop takes addresses from its base up, in 32 bits.
                let base = region.addresses.start;
                let tables = framehop::ExplicitModuleSectionInfo {
                    base_svma: base.wrapping_sub(found.bias),
                    ..tables
                };
                self.tables.add_module(framehop::Module::new(
                    String::new(),
                    region.addresses.clone(),
                    base,
                    tables,
                ));
                module = found;
            }
            self.loaded += 1;
            Arc::new(Loaded { number: self.loaded, path: region.path.clone(), module })
        };
        Some(loaded.get_or_insert_with(load).clone())
    }

    fn refresh(&mut self) {
        let mut old = std::mem::take(&mut self.regions);
        old.retain(|(_, loaded)| loaded.is_some());
        let mut with_loaded = |region: Region| {
            let loaded =
                old.iter().position(|(it, _)| *it == region).and_then(|at| old.swap_remove(at).1);
            (region, loaded)
        };
        self.regions = Region::all().into_iter().map(&mut with_loaded).collect();
        old.iter().for_each(|(gone, _)| self.tables.remove_module(gone.addresses.start));
        self.refreshed = Some(Instant::now());
    }
}
