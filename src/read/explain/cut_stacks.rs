//! Makes one path of the stacks that differ only in where they were cut.
//!
//! A stack that is too deep for a sample lacks its outer calls, and how many varies. They cannot be
//! made up, so the other stacks lose theirs too.

use crate::encoding::marks::STACK_CUT;
use crate::read::top::paths::{Path, crate_of, is_framework, is_plumbing};
use std::sync::Arc;

/// Which outer calls the stacks of one group lose. None, if none of them is cut.
pub struct Trimming<'a> {
    has_cut_stack: bool,
    /// The function that is the group's cause, and how many of its callers every cut stack has.
    cause: Option<(&'a Arc<str>, usize)>,
}

impl<'a> Trimming<'a> {
    pub fn new(stacks: impl Iterator<Item = Path>, cause: Option<&'a Arc<str>>) -> Self {
        let cut =
            Vec::from_iter(stacks.filter(|it| it.first().is_some_and(|it| **it == *STACK_CUT)));
        let callers = |stack: &Path| stack[1..].iter().position(|it| Some(it) == cause);
        Self {
            has_cut_stack: !cut.is_empty(),
            cause: cause.zip(cut.iter().filter_map(callers).min()),
        }
    }

    pub fn apply(&self, mut stack: Path) -> Path {
        if let Some((cause, callers)) = self.cause
            && let Some(at) = stack.iter().position(|function| function == cause)
        {
            stack.drain(..at.saturating_sub(callers));
        }
        if self.has_cut_stack {
            stack.drain(..stack.iter().position(|it| !is_outside_the_program(it)).unwrap_or(0));
        }
        stack
    }
}

fn is_outside_the_program(function: &str) -> bool {
    function == STACK_CUT || is_plumbing(function) || crate_of(function).is_some_and(is_framework)
}
