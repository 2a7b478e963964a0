//! The longest slices of a trace, and what is known of each.
//!
//! Two analyses of the [model](super::model) share the work. One [finds](find) the slices, keeping
//! only numbers. The other [describes](describe) those few: it reads their texts and annotations, and
//! asks for their samples. If one of them is a [task], a third looks at the gaps between its polls.
//! If one [waits], a fourth finds the slices around the wait, and those of the thread that ended it.

mod describe;
mod find;
pub mod task;
pub mod waits;

pub use describe::Slow;

use super::model::{Model, Question};
use super::warning::Warning;
use crate::vocabulary::error::{Error, Result};
use describe::Describer;
use find::Longest;
use std::io::{Read, Seek};
use task::Surroundings;
use waits::SlicesAround;

/// The longest come first. `name` is one that a summary prints.
pub fn slowest(
    mut trace: impl Read + Seek,
    name: Option<&str>,
    count: usize,
) -> Result<(Vec<Slow>, Vec<Warning>)> {
    let name = name.map(str::to_owned);
    let mut model = Model::new(Question { name, wants_stacks: true, ..Question::default() });
    let answer = model.run(&mut trace, || Longest::new(count))?;
    let (found, warnings) = (answer.analysis.into_longest_first(), answer.warnings);
    drop(answer.groups);

    let mut answer = model.run(&mut trace, || Describer::new(&found))?;
    let mut slices: Vec<Slow> =
        found.iter().map(|found| describe::slow(found, &mut answer, model.facts())).collect();
    if Surroundings::is_needed(&found) {
        let mut answer = model.run(&mut trace, || Surroundings::new(&found))?;
        for (place, (slow, found)) in slices.iter_mut().zip(&found).enumerate() {
            slow.task = task::times(&found.slice, place, &mut answer, model.facts());
        }
    }
    let mut blocked = waits::of_slices(&found, model.facts());
    if let Some(analysis) = SlicesAround::new(&mut blocked) {
        waits::add_slices(&mut blocked, model.run(&mut trace, || analysis.clone())?);
    }
    for (slow, blocked) in slices.iter_mut().zip(blocked) {
        slow.waits = blocked;
    }
    model.facts().waits.check().map_err(Error::Read)?;
    model.facts().samples.check().map_err(Error::Read)?;
    Ok((slices, warnings))
}
