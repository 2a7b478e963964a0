//! Makes the summary of a stored trace.

use super::Summary;
use super::by_value::ByValue;
use super::figures::Figures;
use super::heaviest::Weigher;
use super::row::Row;
use super::tally::Tally;
use crate::read::model::groups::Grouping;
use crate::read::model::{Answer, Model, Question};
use crate::read::symbols::Symbol;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::hash::KeySet;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

/// How the command's summaries can differ from the library's.
#[derive(Clone, Default)]
pub struct Options {
    pub grouping: Grouping,
    /// Whether a name has a row even if none of its slices finished.
    pub lists_unfinished: bool,
    /// The key of an annotation. The rows by name are then split by its values, and there are no others.
    pub by: Option<String>,
    /// Only the slices count that ended within this many nanoseconds of the trace's end.
    pub last: Option<u64>,
}

impl Options {
    fn has_row(&self, figures: &Figures) -> bool {
        figures.count > 0 || self.lists_unfinished && figures.unfinished > 0
    }
}

impl Summary {
    /// Summarizes a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(File::open(path).map_err(Error::Read)?)
    }

    /// Summarizes any source. It is read again only if events or thread states are far out of order,
    /// or if it has more names than a summary has rows.
    pub fn read(trace: impl Read + Seek) -> Result<Self> {
        Self::read_with(trace, &Options::default())
    }

    pub(crate) fn read_with(mut trace: impl Read + Seek, options: &Options) -> Result<Self> {
        let mut model = Model::new(Question { grouping: options.grouping, ..Question::default() });
        let since = match options.last {
            Some(nanos) => model.run(&mut trace, || ())?.end.saturating_sub(nanos),
            None => 0,
        };
        if let Some(key) = &options.by {
            let mut answer = model.run(&mut trace, || ByValue::new(key, since, None))?;
            let kept = answer.analysis.heaviest.kept();
            if answer.analysis.has_overflowed {
                answer = model.run(&mut trace, || ByValue::new(key, since, Some(&kept)))?;
            }
            return Ok(Self {
                by_name: ByValue::rows(&answer, |figures| options.has_row(figures)),
                by_category: Vec::new(),
                tree: Vec::new(),
                unfinished: answer.analysis.unfinished,
                warnings: answer.warnings,
                start: answer.start,
            });
        }
        let answer = model.run(&mut trace, || Tally::new(since, None))?;
        if !answer.analysis.has_overflowed() || !model.can_read_again(&mut trace) {
            return Ok(Self::of(answer, options));
        }
        drop(answer);

        model.question.kept_names = Some(KeySet::default());
        model.question.kept_categories = Some(KeySet::default());
        let Weigher { names, categories, places, .. } =
            model.run(&mut trace, || Weigher { since, ..Weigher::default() })?.analysis;
        model.question.kept_names = Some(names.kept());
        model.question.kept_categories = Some(categories.kept());
        Ok(Self::of(model.run(&mut trace, || Tally::new(since, Some(places.kept())))?, options))
    }

    pub(super) fn of(answer: Answer<Tally>, options: &Options) -> Self {
        let Answer { analysis: tally, names, categories, groups, known, warnings, start, .. } =
            answer;
        let has_row = |figures: &Figures| options.has_row(figures);
        let of_group = |group: Symbol, figures: &Figures| {
            let (name, category) = groups.label(group, &names, &categories);
            Row { category, ..figures.row(name, known) }
        };
        let of_category = |category: Symbol, figures: &Figures| {
            figures.row(categories.text(category).clone(), known)
        };
        let rows = |all: &[Figures], row: &dyn Fn(Symbol, &Figures) -> Row| {
            let used = (0..).zip(all).filter(|(_, figures)| has_row(figures));
            Vec::from_iter(used.map(|(at, figures)| row(Symbol(at), figures)))
        };
        let mut by_name = rows(&tally.groups, &of_group);
        by_name.extend(tally.rescue.iter().flat_map(|rescue| rescue.rows(known)));
        Self {
            by_name: Row::combine(by_name),
            by_category: Row::combine(rows(&tally.categories, &of_category)),
            tree: tally.tree.into_rows(|group| groups.name_of(group), has_row, of_group),
            unfinished: tally.unfinished,
            warnings,
            start,
        }
    }
}
