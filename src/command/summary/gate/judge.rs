//! Holds one row against one rule.

use super::rule::{Bound, Growth, Rule};
use super::spread::{Spread, odd_runs};
use super::turns::Pair;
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
pub fn judge(rule: &Rule, line: &Line<'_>, pairs: &[Pair], is_accepted: bool) -> Verdict {
    let sides = if rule.needs_baseline() { &[&line.now, &line.before][..] } else { &[&line.now] };
    let lacks_figure = sides.iter().any(|side| side.values(rule.column).is_none());
    let has_figure = |side: &&Side<'_>| side.entries().any(|it| it.figures[rule.column].is_some());
    let verdict = match rule.bound {
        // A column need not suit every row: only tasks are ever ready.
        _ if lacks_figure && !sides.iter().any(has_figure) => Verdict::Exempt,
        _ if lacks_figure => Verdict::Unsure(format!(
            "has a `{}` in only some of the runs. Record them all in the same way",
            rule.column.name
        )),
        Bound::Limit(limit) if is_about_every_slice(rule) => every_slice(rule, &line.now, limit),
        Bound::Limit(limit) => typical_run(rule, &line.now, limit),
        Bound::Growth(growth) => change(rule, line, growth, pairs, is_accepted),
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

fn change(
    rule: &Rule,
    line: &Line<'_>,
    growth: Growth,
    pairs: &[Pair],
    is_accepted: bool,
) -> Verdict {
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
        compare(rule, line, growth, pairs)
    }
}

fn compare(rule: &Rule, line: &Line<'_>, growth: Growth, pairs: &[Pair]) -> Verdict {
    let Some((now, before)) = spread(rule, &line.now).zip(spread(rule, &line.before)) else {
        return Verdict::Exempt;
    };
    let allowed = match growth {
        Growth::Amount(amount) => amount,
        Growth::Percent(percent) => before.median * percent / 100.0,
    };
    let rise = Spread {
        low: now.low - before.high,
        median: now.median - before.median,
        high: now.high - before.low,
    };
    let unit = rule.column.unit;
    let figures = format!("is {}, and was {}", now.show(unit), before.show(unit));
    match is_too_much(&rise, allowed) {
        Some(true) => Verdict::Broken(figures),
        Some(false) => Verdict::Fine,
        None => match is_too_much_in_pairs(rule, line, growth, pairs) {
            Some(true) => Verdict::Broken(format!("{figures}, judged by the runs that took turns")),
            Some(false) => Verdict::Fine,
            None => too_noisy(rule, &figures),
        },
    }
}

/// `None` if one cannot tell.
fn is_too_much(rise: &Spread, allowed: f64) -> Option<bool> {
    let is_over = rise.median > allowed;
    let is_sure = if is_over { rise.low > allowed / MARGIN } else { rise.high <= allowed * MARGIN };
    is_sure.then_some(is_over)
}

/// The same, by the rise within each pair of runs.
fn is_too_much_in_pairs(
    rule: &Rule,
    line: &Line<'_>,
    growth: Growth,
    pairs: &[Pair],
) -> Option<bool> {
    let rise = |pair: &Pair| {
        let now = line.now.value_in(pair.now, rule.column)? as f64;
        let before = line.before.value_in(pair.before, rule.column)? as f64;
        match growth {
            Growth::Amount(_) => Some(now - before),
            Growth::Percent(_) => (before > 0.0).then(|| (now - before) / before * 100.0),
        }
    };
    let (Growth::Amount(allowed) | Growth::Percent(allowed)) = growth;
    is_too_much(&Spread::of(pairs.iter().map(rise).collect::<Option<Vec<_>>>()?)?, allowed)
}

fn too_noisy(rule: &Rule, figures: &str) -> Verdict {
    let in_turn = if rule.needs_baseline() { ", old and new in turn" } else { "" };
    let steadier = match rule.column.name {
        "total" | "self" | "sum" | "mean" => {
            ", or gate on a steadier column such as p50 or running"
        }
        _ => "",
    };
    Verdict::Unsure(format!(
        "{figures}: the runs differ too much. Record more of them{in_turn}{steadier}"
    ))
}

fn spread(rule: &Rule, side: &Side<'_>) -> Option<Spread> {
    Spread::of(side.values(rule.column)?.into_iter().map(|value| value as f64))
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
