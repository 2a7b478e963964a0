//! Finds the calls in copies of stacks, by the code that each process had mapped at the time.

use super::address_space::AddressSpace;
use super::frame::Frame;
use super::live_stacks::LiveStacks;
use super::loader::Loader;
use super::walk::{Code, RuleCache, Stop, Walk};
use crate::encoding::marks;
use crate::os::procfs::{Procfs, Region};
use crate::os::stack::StackCopy;
use crate::vocabulary::hash::KeyMap;

/// A deeper stack keeps this many of its innermost and outermost frames.
const INNER_FRAMES: usize = 192;
const OUTER_FRAMES: usize = 64;
/// An address that is further above the stack pointer is in no stack.
const LARGEST_STACK_BYTES: u64 = 1 << 32;

/// What has happened to the code of a process.
pub enum CodeChange {
    Mapped {
        time: u64,
        region: Box<Region>,
    },
    /// `/proc` listed these at that time.
    Listed {
        time: u64,
        regions: Vec<Region>,
    },
    ForkedFrom(u32),
    /// The process has exited, or has executed another program.
    Gone,
}

/// The last frame of a stack that does not reach the root.
pub struct Stuck {
    pub frame: Frame,
    /// These are addresses in the process.
    pub function_start: u64,
    pub stack_pointer: u64,
}

pub struct Unwinder {
    /// By pid.
    spaces: KeyMap<AddressSpace>,
    loader: Loader,
    cache: RuleCache,
    live_stacks: LiveStacks,
}

impl Unwinder {
    pub fn new(procfs: Procfs) -> Self {
        Self {
            spaces: KeyMap::default(),
            loader: Loader::new(procfs),
            cache: RuleCache::default(),
            live_stacks: LiveStacks::new(procfs),
        }
    }

    pub fn follow(&mut self, pid: u32, change: CodeChange) {
        let space = self.spaces.entry(pid.into()).or_insert_with(|| AddressSpace::new(pid));
        match change {
            CodeChange::Mapped { time, region } => space.map(*region, time),
            CodeChange::Listed { time, regions } => space.catch_up(regions, time),
            CodeChange::ForkedFrom(parent) => {
                let copy = self.spaces.get(&parent.into()).map(|it| it.forked_as(pid));
                self.spaces.extend(copy.map(|copy| (pid.into(), copy)));
            }
            CodeChange::Gone => _ = self.spaces.remove(&pid.into()),
        }
    }

    /// Whether any code of the process is known.
    pub fn knows(&self, pid: u32) -> bool {
        self.spaces.contains_key(&pid.into())
    }

    /// The calls from the innermost out. Unless they reach the root, the last is [`marks::STACK_CUT`].
    pub fn unwind(
        &mut self,
        pid: u32,
        time: u64,
        stack: &StackCopy<impl AsRef<[u8]>>,
    ) -> Vec<Frame> {
        self.unwind_with(pid, None, time, stack)
    }

    /// As [`unwind`](Self::unwind), but where the copy ends it may go on in the thread's real stack.
    /// Call [`end_round`](Self::end_round) after each batch of these.
    pub fn unwind_sample(
        &mut self,
        pid: u32,
        tid: u32,
        time: u64,
        stack: &StackCopy,
    ) -> Vec<Frame> {
        self.unwind_with(pid, Some(tid), time, stack)
    }

    /// Where [`unwind`](Self::unwind) stops, unless that is only where the copy of a deep stack ends.
    pub fn stuck_at(&mut self, pid: u32, time: u64, stack: &StackCopy) -> Option<Stuck> {
        let space = self.spaces.get_mut(&pid.into())?;
        let mut code = Code { space, time, loader: &mut self.loader, cache: &mut self.cache };
        let mut walk = Walk::start(stack, &mut code)?;
        let mut last_read = 0;
        walk.finish(&mut code, &mut |address| {
            last_read = address;
            stack.word_at(address)
        });
        let is_past_copy = stack.word_at(last_read).is_none()
            && (stack.stack_pointer..stack.stack_pointer + LARGEST_STACK_BYTES)
                .contains(&last_read);
        if is_past_copy {
            return None;
        }
        let (function_start, stack_pointer) = (walk.function_start()?, walk.stack_pointer());
        Some(Stuck { frame: walk.frames.pop()?, function_start, stack_pointer })
    }

    pub fn end_round(&mut self) {
        self.live_stacks.end_round();
    }

    fn unwind_with(
        &mut self,
        pid: u32,
        live_tid: Option<u32>,
        time: u64,
        stack: &StackCopy<impl AsRef<[u8]>>,
    ) -> Vec<Frame> {
        let cut = Frame::MadeUp(marks::STACK_CUT);
        let Some(space) = self.spaces.get_mut(&pid.into()) else { return vec![cut] };
        let mut code = Code { space, time, loader: &mut self.loader, cache: &mut self.cache };
        let Some(mut walk) = Walk::start(stack, &mut code) else { return vec![cut] };
        let mut read = |address: u64| stack.word_at(address);
        let is_whole = match (walk.finish(&mut code, &mut read), live_tid) {
            (Stop::EndOfCopy, Some(tid)) => {
                self.live_stacks.complete(pid, tid, &mut walk, &mut code)
            }
            (stop, _) => stop == Stop::Root,
        };

        let mut frames = walk.frames;
        if !is_whole {
            frames.truncate(INNER_FRAMES + OUTER_FRAMES);
            frames.push(cut);
        } else if frames.len() > INNER_FRAMES + OUTER_FRAMES {
            let middle = INNER_FRAMES..frames.len() - OUTER_FRAMES;
            frames.splice(middle, [Frame::MadeUp(marks::FRAMES_LEFT_OUT)]);
        }
        frames
    }
}
