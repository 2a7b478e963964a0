//! One call in a stack.

use super::module::Module;
use std::sync::Arc;

#[derive(Clone)]
pub enum Frame {
    /// `address` is the instruction that was running, or the last byte of a call. It is as the module's
    /// file has it, wherever a process has mapped that.
    Code { module: Arc<Module>, address: u64 },
    /// Stands for what has no address, under one of the names in `encoding::marks`.
    MadeUp(&'static str),
}

impl Frame {
    /// The module's number and the function's address, or the frame's own where that is not known.
    pub fn function(&self) -> Option<(u64, u64)> {
        let Self::Code { module, address } = self else { return None };
        Some((module.number, module.function_start(*address).unwrap_or(*address)))
    }
}
