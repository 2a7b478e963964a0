//! What the fronts other than the macros pass to the engine.

use super::engine::Notes;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::flow::FlowStep;

/// All that a begin or an instant says.
#[derive(Clone, Copy)]
pub struct Description<'a> {
    pub category: &'a str,
    pub name: &'a str,
    /// Only its annotations are used.
    pub notes: Option<&'a Notes>,
    /// All of them plain.
    pub args: &'a [Arg<'a>],
    pub flows: &'a [FlowStep],
}

impl<'a> Description<'a> {
    #[inline]
    pub fn bare(category: &'a str, name: &'a str) -> Self {
        Self { category, name, notes: None, args: &[], flows: &[] }
    }

    #[inline]
    pub fn new(category: &'a str, name: &'a str, notes: &'a Notes) -> Self {
        Self { notes: Some(notes), ..Self::bare(category, name) }
    }
}
