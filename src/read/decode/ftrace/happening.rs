//! The kernel's events that we read, in the form in which they wait in a sorter.

use crate::encoding::wire::{Out, take_varint};

/// Something that happened on one CPU. Each number but a state is the id of a thread.
#[derive(Clone, Copy)]
pub enum Happening<'a> {
    /// A thread wrote a line to `trace_marker`.
    Marker { thread: u32, line: &'a [u8] },
    /// The CPU left one thread in `state`, and went to `next`. The compact form does not say which
    /// thread it left.
    Switch { previous: Option<u32>, state: u64, next: u32 },
    /// A thread was woken, or was created.
    Waking(u32),
    /// A stretch starts or ends here in which events are missing.
    Loss,
}

const MARKER: u64 = 0;
const SWITCH: u64 = 1;
const WAKING: u64 = 2;
const LOSS: u64 = 3;
const NO_THREAD: u64 = u64::MAX;

impl<'a> Happening<'a> {
    /// As varints: the CPU, the kind, and the kind's numbers. A marker's line comes last.
    pub fn write(self, cpu: u32, out: &mut Vec<u8>) {
        let (numbers, line): (&[u64], &[u8]) = match self {
            Self::Marker { thread, line } => (&[MARKER, thread.into()], line),
            Self::Switch { previous, state, next } => {
                (&[SWITCH, previous.map_or(NO_THREAD, u64::from), state, next.into()], &[])
            }
            Self::Waking(thread) => (&[WAKING, thread.into()], &[]),
            Self::Loss => (&[LOSS], &[]),
        };
        out.varint(cpu.into());
        numbers.iter().for_each(|&number| out.varint(number));
        out.bytes(line);
    }

    /// Takes what [`write`](Self::write) wrote, and also returns the CPU.
    pub fn read(mut bytes: &'a [u8]) -> (Self, u32) {
        let mut number = || take_varint(&mut bytes).unwrap_or(0);
        let cpu = number() as u32;
        let happening = match number() {
            MARKER => Self::Marker { thread: number() as u32, line: bytes },
            SWITCH => Self::Switch {
                previous: number().try_into().ok(),
                state: number(),
                next: number() as u32,
            },
            WAKING => Self::Waking(number() as u32),
            _ => Self::Loss,
        };
        (happening, cpu)
    }
}
