//! Steps through one stack, from each frame to its caller. It needs no frame pointers.

use super::address_space::AddressSpace;
use super::frame::Frame;
use super::loader::Loader;
use crate::os::stack::StackCopy;
use framehop::{CacheNative, FrameAddress, MayAllocateDuringUnwind, UnwindRegsNative, Unwinder};

/// Bounds the time that a runaway recursion can take.
const MAX_STEPS: usize = 4096;

/// Remembers how to step from the addresses that were seen lately.
pub type RuleCache = CacheNative<MayAllocateDuringUnwind>;

/// The code of one process at one time.
pub struct Code<'a> {
    pub space: &'a mut AddressSpace,
    pub time: u64,
    pub loader: &'a mut Loader,
    pub cache: &'a mut RuleCache,
}

/// Why a walk went no further.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// The thread began in the last frame.
    Root,
    /// The last frame's return address could not be read.
    EndOfCopy,
    /// The tables gave no caller, or one that is not code.
    Lost,
}

pub struct Walk {
    /// From the innermost call out.
    pub frames: Vec<Frame>,
    /// Where the last frame is in the process, and what its registers held.
    place: FrameAddress,
    registers: UnwindRegsNative,
    /// How much higher than in its file the last frame's address is in the process.
    bias: u64,
}

impl Walk {
    /// Has the innermost frame. `None` if that is in no known code.
    pub fn start<Bytes>(stack: &StackCopy<Bytes>, code: &mut Code<'_>) -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        let registers =
            UnwindRegsNative::new(stack.instruction, stack.stack_pointer, stack.frame_pointer);
        #[cfg(target_arch = "aarch64")]
        let registers = UnwindRegsNative::new_with_ptr_auth_mask(
            framehop::aarch64::PtrAuthMask::from_max_known_address(
                stack.stack_pointer.max(stack.instruction),
            ),
            stack.link,
            stack.stack_pointer,
            stack.frame_pointer,
        );
        let place = FrameAddress::from_instruction_pointer(stack.instruction);
        let mut walk = Self { frames: Vec::with_capacity(32), place, registers, bias: 0 };
        walk.enter(place, registers, code)?;
        Some(walk)
    }

    /// Anything that is not an address of code ends the stack, so none of its data gets out.
    fn enter(
        &mut self,
        place: FrameAddress,
        registers: UnwindRegsNative,
        code: &mut Code<'_>,
    ) -> Option<()> {
        let address = place.address_for_lookup();
        let (module, bias) = code.space.code_at(address, code.time, code.loader)?;
        self.frames
            .push(Frame::Code { module: module.clone(), address: address.wrapping_sub(*bias) });
        (self.place, self.registers, self.bias) = (place, registers, *bias);
        Some(())
    }

    /// The last frame's instruction or return address, in the process.
    pub fn address(&self) -> u64 {
        self.place.address()
    }

    pub fn stack_pointer(&self) -> u64 {
        self.registers.sp()
    }

    /// Where the last frame's function starts in the process.
    pub fn function_start(&self) -> Option<u64> {
        let Frame::Code { module, address } = self.frames.last()? else { return None };
        Some(module.function_start(*address)?.wrapping_add(self.bias))
    }

    /// Adds all the callers that can be found. `read` gives the word of the stack at an address.
    pub fn finish(
        &mut self,
        code: &mut Code<'_>,
        read: &mut impl FnMut(u64) -> Option<u64>,
    ) -> Stop {
        while self.frames.len() < MAX_STEPS {
            if let Err(stop) = self.step(code, read) {
                return stop;
            }
        }
        Stop::Lost
    }

    /// Adds the last frame's caller. After an error the walk is as it was.
    pub fn step(
        &mut self,
        code: &mut Code<'_>,
        read: &mut impl FnMut(u64) -> Option<u64>,
    ) -> Result<(), Stop> {
        let Some(Frame::Code { module, address }) = self.frames.last() else {
            return Err(Stop::Lost);
        };
        if self.frames.len() > 1 && module.is_bare_entry(*address) {
            return Err(Stop::Root);
        }
        let in_file = match self.place {
            FrameAddress::InstructionPointer(_) => FrameAddress::from_instruction_pointer(*address),
            FrameAddress::ReturnAddress(_) => {
                FrameAddress::from_return_address(address.wrapping_add(1)).ok_or(Stop::Lost)?
            }
        };
        let (mut registers, mut is_past_copy) = (self.registers, false);
        // After some failed reads, framehop would use frame pointers at this address for good.
        let mut read_or_note = |address: u64| match read(address) {
            Some(word) => Ok(word),
            None if address < self.registers.sp() => Err(()),
            None => {
                is_past_copy = true;
                Ok(0)
            }
        };
        let caller =
            module.tables.unwind_frame(in_file, &mut registers, code.cache, &mut read_or_note);
        match caller {
            _ if is_past_copy => Err(Stop::EndOfCopy),
            Ok(Some(caller)) => {
                let place = FrameAddress::from_return_address(caller).ok_or(Stop::Lost)?;
                self.enter(place, registers, code).ok_or(Stop::Lost)
            }
            // A thread's first function always calls another. In code without tables, a frame pointer
            // of zero can also be a register that holds something else.
            Ok(None) if self.frames.len() > 1 => Err(Stop::Root),
            Ok(None) | Err(_) => Err(Stop::Lost),
        }
    }
}
