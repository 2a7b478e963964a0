//! `--fail-if`: finds the rows that got slower by more than a rule allows, and than chance explains.

use super::column::Column;
use super::lines::{Line, Side, median};
use crate::read::summary::table::{printable, readable};
use anyhow::{Result, ensure};
use clap::ValueEnum;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

const SYNTAX: &str = "write a column (count, total, self, mean, p50, p99 or max), then `>`, then a change \
    such as `+10%` or `+2ms`, or a limit such as `5ms`. Quote it, or the shell takes the `>`";

/// Times are in nanoseconds.
#[derive(Clone, Copy)]
enum Bound {
    ChangeByPercent(f64),
    ChangeBy(f64),
    Limit(f64),
}

#[derive(Clone)]
pub struct Rule {
    text: String,
    column: Column,
    bound: Bound,
}

impl FromStr for Rule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (column, bound) = text.split_once('>').ok_or(SYNTAX)?;
        let column = Column::from_str(column.trim(), true)
            .ok()
            .filter(|it| *it != Column::Name)
            .ok_or(SYNTAX)?;
        let number =
            |text: &str| text.trim().parse::<f64>().ok().filter(|it| it.is_finite() && *it >= 0.0);
        let amount = |text: &str| match column {
            Column::Count => number(text),
            _ => humantime::parse_duration(text).ok().map(|time| time.as_nanos() as f64),
        };
        let bound = match (bound.trim().strip_prefix('+'), bound.trim().strip_suffix('%')) {
            (_, Some(percent)) => number(percent).map(Bound::ChangeByPercent),
            (Some(change), None) => amount(change).map(Bound::ChangeBy),
            (None, None) => amount(bound).map(Bound::Limit),
        };
        Ok(Self { text: text.to_owned(), column, bound: bound.ok_or(SYNTAX)? })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// One column of one row, over the runs that have the row.
struct Spread {
    least: f64,
    median: f64,
    most: f64,
}

impl Rule {
    pub fn needs_baseline(&self) -> bool {
        !matches!(self.bound, Bound::Limit(_))
    }

    fn spread(&self, side: &Side<'_>) -> Option<Spread> {
        let rows = side.runs.iter().flatten().filter(|row| row.count() > 0);
        let mut values: Vec<_> = rows.map(|row| self.column.of(row)).collect();
        let median = median(&mut values) as f64;
        Some(Spread { least: *values.first()? as f64, median, most: *values.last()? as f64 })
    }

    fn show(&self, &Spread { least, median, most }: &Spread) -> String {
        let [least, median, most] = [least, median, most].map(|value| match self.column {
            Column::Count => value.to_string(),
            _ => readable(Duration::from_nanos(value as u64)),
        });
        if least == most { median } else { format!("{median} ({least} to {most})") }
    }

    /// `None` if the rule cannot judge the row. Otherwise, the figures of a row that breaks it.
    fn judge(&self, line: &Line<'_>) -> Option<Option<String>> {
        let (now, before) = (self.spread(&line.now)?, self.spread(&line.before));
        let allowed = match self.bound {
            Bound::Limit(limit) => return Some((now.median > limit).then(|| self.show(&now))),
            Bound::ChangeBy(change) => change,
            Bound::ChangeByPercent(percent) => before.as_ref()?.median * percent / 100.0,
        };
        let before = before?;
        let noise = (now.most - now.least + before.most - before.least) / 2.0;
        let is_broken = now.least > before.most && now.median - before.median > allowed.max(noise);
        Some(is_broken.then(|| format!("{}, and was {}", self.show(&now), self.show(&before))))
    }
}

/// Returns a sentence for each rule that a row breaks.
pub fn check(rules: &[Rule], lines: &[Line<'_>]) -> Result<Vec<String>> {
    let mut failures = Vec::new();
    for rule in rules {
        let verdicts: Vec<_> =
            lines.iter().filter_map(|line| Some((line, rule.judge(line)?))).collect();
        // A gate that checks nothing would pass for ever.
        let lack = if rule.needs_baseline() {
            "no row is in both the traces and the baseline"
        } else {
            "there is no row"
        };
        ensure!(!verdicts.is_empty(), "the rule `{rule}` has nothing to check: {lack}");
        let sentence = |(line, figures): (&Line<'_>, Option<String>)| {
            Some(format!("{rule}: `{}` is {}", printable(&line.label()), figures?))
        };
        failures.extend(verdicts.into_iter().filter_map(sentence));
    }
    Ok(failures)
}
