//! Holds one row against one rule.

use super::rule::{Bound, Growth, Rule};
use super::spread::{Spread, odd_runs};
use crate::command::summary::lines::{Line, Side};
use crate::read::summary::columns::Measure;
use crate::read::summary::table::readable_in;

/// A text goes on from the row's name.
pub enum Verdict {
    /// The rule has nothing to say of the row.
    Exempt,
    Fine,
    Broken(String),
    /// With the reason, and what would settle it.
    Unsure(String),
}

/// A change that is allowed passes only if the runs rule out one this many times as large. One
/// that is not allowed fails only if they rule out one this many times smaller.
const MARGIN: f64 = 2.0;

const ACCEPT: &str = "If that is meant, add --accept with its name";

/// `is_accepted` says that the row may be new, gone or unfinished.
pub fn judge(rule: &Rule, line: &Line<'_>, is_accepted: bool) -> Verdict {
    let verdict = match rule.bound {
        Bound::Limit(limit) if is_about_every_slice(rule) => every_slice(rule, &line.now, limit),
        Bound::Limit(limit) => typical_run(rule, &line.now, limit),
        Bound::Growth(growth) => change(rule, line, growth, is_accepted),
    };
    match verdict {
        Verdict::Exempt | Verdict::Fine if !is_accepted && has_hung(rule, line) => Verdict::Unsure(
            format!("has a slice that never ended, so its time is not known. {ACCEPT}"),
        ),
        verdict => verdict,
    }
}

/// How many of so many runs may be odd in any way, and not change the rule's verdict.
pub fn ignored_runs(rule: &Rule, runs: usize) -> usize {
    if is_about_every_slice(rule) { 0 } else { odd_runs(runs) }
}

/// Such as `max>16ms`.
pub fn is_about_every_slice(rule: &Rule) -> bool {
    rule.column.measure == Measure::Worst && !rule.needs_baseline()
}

/// Whether more of the row's slices never ended than the baseline shows to be usual.
fn has_hung(rule: &Rule, line: &Line<'_>) -> bool {
    let counts =
        |side: &Side<'_>| -> Vec<_> { side.entries().map(|it| it.unfinished.count).collect() };
    let usual = counts(&line.before).into_iter().max().unwrap_or(0);
    let hung_runs = counts(&line.now).into_iter().filter(|&count| count > usual).count();
    hung_runs > ignored_runs(rule, line.now.runs.len())
}

fn every_slice(rule: &Rule, now: &Side<'_>, limit: f64) -> Verdict {
    let show = |value| readable_in(rule.column.unit, value);
    let worst = now.values(rule.column).and_then(|values| values.last().copied());
    let open = now.entries().map(|it| it.unfinished.longest).max().unwrap_or(0);
    match worst {
        _ if open as f64 > limit && Some(open) > worst => {
            Verdict::Broken(format!("is at least {}, in a slice that never ended", show(open)))
        }
        Some(worst) if worst as f64 > limit => Verdict::Broken(format!("is {}", show(worst))),
        Some(_) => Verdict::Fine,
        None => Verdict::Exempt,
    }
}

fn typical_run(rule: &Rule, now: &Side<'_>, limit: f64) -> Verdict {
    let Some(spread) = spread(rule, now) else { return Verdict::Exempt };
    let figures = format!("is {}", spread.show(rule.column.unit));
    if spread.median > limit {
        Verdict::Broken(figures)
    } else if spread.high > limit {
        too_noisy(rule, &figures)
    } else {
        Verdict::Fine
    }
}

fn change(rule: &Rule, line: &Line<'_>, growth: Growth, is_accepted: bool) -> Verdict {
    let is_new = is_only_in(&line.now, &line.before);
    let is_gone = is_only_in(&line.before, &line.now);
    // Any number of slices is more than none. But no time is a share of none, nor typical of none.
    let grows_from_zero = rule.column.measure == Measure::Sum
        && (matches!(growth, Growth::Amount(_)) || rule.column.name == "count");

    if (is_new || is_gone) && is_accepted || !has_row(&line.now) && !has_row(&line.before) {
        Verdict::Exempt
    } else if is_gone {
        Verdict::Unsure(format!(
            "is in the baseline, and is gone. {ACCEPT}, or --renamed OLD NEW, or save a new baseline"
        ))
    } else if is_new && !grows_from_zero {
        Verdict::Unsure(format!(
            "is new, so there is nothing to compare it with. {ACCEPT}, or save a new baseline"
        ))
    } else {
        match spread(rule, &line.now).zip(spread(rule, &line.before)) {
            Some((now, before)) => compare(rule, &now, &before, growth),
            None => Verdict::Exempt,
        }
    }
}

fn compare(rule: &Rule, now: &Spread, before: &Spread, growth: Growth) -> Verdict {
    let allowed = match growth {
        Growth::Amount(amount) => amount,
        Growth::Percent(percent) => before.median * percent / 100.0,
    };
    let unit = rule.column.unit;
    let figures = format!("is {}, and was {}", now.show(unit), before.show(unit));
    let is_over = now.median - before.median > allowed;
    if is_over && now.low - before.high > allowed / MARGIN {
        Verdict::Broken(figures)
    } else if !is_over && now.high - before.low <= allowed * MARGIN {
        Verdict::Fine
    } else {
        too_noisy(rule, &figures)
    }
}

fn too_noisy(rule: &Rule, figures: &str) -> Verdict {
    let steadier = match rule.column.name {
        "total" | "self" | "sum" | "mean" => {
            ", or gate on a steadier column such as p50 or running"
        }
        _ => "",
    };
    Verdict::Unsure(format!("{figures}: the runs differ too much. Record more of them{steadier}"))
}

fn spread(rule: &Rule, side: &Side<'_>) -> Option<Spread> {
    Spread::of(&side.values(rule.column)?)
}

fn runs_with_slices(side: &Side<'_>) -> usize {
    side.entries().filter(|entry| entry.figures.count() > 0).count()
}

/// Whether more than the odd runs have finished slices of the row.
fn has_row(side: &Side<'_>) -> bool {
    runs_with_slices(side) > odd_runs(side.runs.len())
}

/// Whether `side` has the row and `other` lacks it. One odd run does not hide that, unless the row
/// comes and goes in `side` too.
fn is_only_in(side: &Side<'_>, other: &Side<'_>) -> bool {
    let is_regular = runs_with_slices(side) + odd_runs(side.runs.len()) >= side.runs.len();
    has_row(side) && !has_row(other) && (is_regular || runs_with_slices(other) == 0)
}
