//! The text of a `--fail-if` rule.

use crate::command::summary::figures::ColumnId;
use crate::read::summary::columns::Unit;
use std::fmt;
use std::str::FromStr;

/// What a rule allows, in the unit of its column.
#[derive(Clone, Copy)]
pub enum Bound {
    Growth(Growth),
    Limit(f64),
}

/// How far a figure may rise above the baseline's.
#[derive(Clone, Copy)]
pub enum Growth {
    Percent(f64),
    Amount(f64),
}

#[derive(Clone)]
pub struct Rule {
    text: String,
    pub column: ColumnId,
    pub bound: Bound,
}

impl Rule {
    pub fn needs_baseline(&self) -> bool {
        matches!(self.bound, Bound::Growth(_))
    }

    fn parse(text: &str) -> Option<Self> {
        let (column, bound) = text.split_once('>')?;
        let (column, bound) = (ColumnId::named(column.trim())?, bound.trim());
        let bound = match (bound.strip_prefix('+'), bound.strip_suffix('%')) {
            (_, Some(percent)) => Bound::Growth(Growth::Percent(number(percent)?)),
            (Some(change), None) => Bound::Growth(Growth::Amount(amount(change, column.unit)?)),
            (None, None) => Bound::Limit(amount(bound, column.unit)?),
        };
        Some(Self { text: text.to_owned(), column, bound })
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| {
            format!(
                "write a column ({}), then `>`, then a change such as `+10%` or `+2ms`, or a limit \
                 such as `5ms` or `64KiB`. Quote it, or the shell takes the `>`",
                ColumnId::names()
            )
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)
}

fn amount(text: &str, unit: Unit) -> Option<f64> {
    match unit {
        Unit::Slices => number(text),
        Unit::Nanos => Some(humantime::parse_duration(text).ok()?.as_nanos() as f64),
        // The units are those that the table shows.
        Unit::Bytes => [("KiB", 10), ("MiB", 20), ("GiB", 30), ("TiB", 40), ("B", 0), ("", 0)]
            .into_iter()
            .find_map(|(unit, power)| Some(number(text.strip_suffix(unit)?)? * 2_f64.powi(power))),
    }
}
