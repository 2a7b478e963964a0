//! `--fail-if`: says of each row that it is fine, that it broke a rule, or that one cannot tell.
//!
//! A [rule] names a column and what it allows. The runs of each side give a [spread] of that column,
//! and [judge] holds the spreads against the rule. Runs that took [turns] can settle what those leave
//! open. This file goes through the rules and the rows, and
//! adds what concerns whole runs. The gate passes only if nothing is left in doubt.

mod judge;
mod rule;
mod spread;
mod turns;

pub use rule::Rule;

use super::figures::Run;
use super::lines::Line;
use crate::read::summary::columns::Shown;
use crate::read::summary::table::printable;
use anyhow::{Result, ensure};
use judge::Verdict;
use std::process::ExitCode;

pub struct Gate<'a> {
    pub rules: &'a [Rule],
    /// The names of rows that may be new, gone or unfinished.
    pub accepted: &'a [String],
    pub now: &'a [Run],
    pub before: &'a [Run],
}

/// A sentence for each thing that keeps the gate from passing.
#[derive(Default)]
pub struct Outcome {
    pub failures: Vec<String>,
    pub doubts: Vec<String>,
}

impl Outcome {
    /// `None` if all is checked, and fine.
    pub fn status(&self) -> Option<ExitCode> {
        match (&*self.failures, &*self.doubts) {
            ([], []) => None,
            ([], _) => Some(4.into()),
            _ => Some(3.into()),
        }
    }
}

impl Gate<'_> {
    pub fn check(&self, lines: &[Line<'_>]) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        for rule in self.rules {
            // A gate that checks nothing would pass for ever.
            ensure!(!lines.is_empty(), "the rule `{rule}` has nothing to check: there is no row");
            match self.lack_of_column(rule) {
                Some(lack) => outcome.doubts.push(format!("{rule}: {lack}")),
                None => self.check_rows(rule, lines, &mut outcome),
            }
            self.check_runs(rule, &mut outcome);
        }
        Ok(outcome)
    }

    /// A line shows the median run. For a rule about every slice, this makes it show the worst.
    pub fn show_judged_figures(&self, lines: &mut [Line<'_>]) {
        for Rule { column, .. } in self.rules.iter().filter(|it| judge::is_about_every_slice(it)) {
            for side in lines.iter_mut().flat_map(|line| [&mut line.now, &mut line.before]) {
                side.shown[*column] = side.values(*column).and_then(|mut values| values.pop());
            }
        }
    }

    fn check_rows(&self, rule: &Rule, lines: &[Line<'_>], outcome: &mut Outcome) {
        let (mut has_checked, pairs) = (false, turns::pairs(self.now, self.before));
        for line in lines {
            let mut names = line.callers.iter().chain([&line.name]);
            let is_accepted = names.any(|name| self.accepted.iter().any(|it| it == name));
            let sentence = |text| format!("{rule}: `{}` {text}", printable(&line.label()));
            match judge::judge(rule, line, &pairs, is_accepted) {
                Verdict::Exempt => continue,
                Verdict::Fine => {}
                Verdict::Broken(text) => outcome.failures.push(sentence(text)),
                Verdict::Unsure(text) => outcome.doubts.push(sentence(text)),
            }
            has_checked = true;
        }
        if !has_checked {
            outcome.doubts.push(format!("{rule}: no row is left to check. Save a new baseline"));
        }
    }

    /// Says which side has no figures for the rule's column.
    fn lack_of_column(&self, rule: &Rule) -> Option<String> {
        let column = rule.column;
        let Shown::With(source) = column.shown else { return None };
        let name = column.name;
        let lacks = |run: &Run| !run.entries.iter().any(|entry| entry.has_figure(column));
        if self.now.iter().any(lacks) {
            Some(format!("some of the runs have no `{name}`. Record them with {source}"))
        } else if rule.needs_baseline() && self.before.iter().any(lacks) {
            Some(format!(
                "the baseline has no `{name}` for each run. Save a new one, with {source}"
            ))
        } else {
            None
        }
    }

    /// Runs that lack events are a reason for doubt, unless they are few enough to be set aside.
    fn check_runs(&self, rule: &Rule, outcome: &mut Outcome) {
        let baseline = if rule.needs_baseline() { self.before } else { &[] };
        for runs in [self.now, baseline] {
            let damages: Vec<_> = runs.iter().filter_map(|run| run.damage.as_ref()).collect();
            if damages.len() > judge::ignored_runs(rule, runs.len()) {
                outcome.doubts.push(format!("{rule}: {}. Record that run again", damages[0]));
            }
        }
    }
}
