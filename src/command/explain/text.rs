//! An explanation as text.

use crate::command::functions::{short_name, short_path};
use crate::read::explain::{Example, Explanation, Group, Kind, SharedValue, Subject, Trait};
use crate::read::summary::table::{Table, printable, readable};
use crate::read::top::paths::Path;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

const MAX_GROUPS: usize = 6;
/// A group with less of all the extra time is only counted. On a busy machine nearly all of that
/// time is the wait for a CPU, so it is enough to have this share of the rest.
const MIN_SHARE_OF_GROUP: f64 = 0.01;
const MAX_ANNOTATIONS: usize = 5;
const BAR_CHARS: u64 = 30;

pub struct Report<'a> {
    pub explanation: &'a Explanation,
    pub name: &'a str,
    /// The names of the traces.
    pub files: &'a [String],
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Explanation { count, slow, typical, ref groups, .. } = *self.explanation;
        let (name, over) = (printable(self.name), time(self.explanation.over as f64));
        let (median, longest) =
            (time(self.explanation.median as f64), time(self.explanation.longest as f64));
        write!(f, "{name}: {slow} of {} took over {over}.", slices(count))?;
        match typical {
            0 => writeln!(f)?,
            _ => writeln!(f, " Typical ones averaged {}.", time(self.explanation.typical_mean))?,
        }
        self.write_distribution(f)?;
        if slow == 0 {
            let advice = "To compare the longer ones anyway, give a lower --over.\n\
                If all are too slow, `trackevent slowest` shows where their time went.";
            return writeln!(
                f,
                "\nNo difference to be found: the median is {median}, and the longest {longest}. {advice}"
            );
        } else if typical == 0 {
            return writeln!(
                f,
                "\nThere is no typical slice to compare them with. The median is {median}: give a higher --over."
            );
        }

        let all_extra: f64 = groups.iter().map(extra_in_all).sum();
        let all_net_extra: f64 = groups.iter().map(net_extra_in_all).sum();
        let (mut shown, mut others) = (0, Vec::new());
        for group in groups {
            let is_large = extra_in_all(group) >= all_extra * MIN_SHARE_OF_GROUP
                || net_extra_in_all(group) > all_net_extra * MIN_SHARE_OF_GROUP;
            if is_large && shown < MAX_GROUPS {
                self.write_group(f, group, all_extra)?;
                shown += 1;
            } else {
                others.push(group);
            }
        }
        if !others.is_empty() {
            let count = slices(others.iter().map(|group| group.count).sum());
            let share = percent(others.into_iter().map(extra_in_all).sum::<f64>() / all_extra);
            writeln!(
                f,
                "\nSmaller groups have {count}, and {share} of the extra time. --format json lists them."
            )?;
        }
        Ok(())
    }
}

impl Report<'_> {
    fn write_distribution(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let buckets = &self.explanation.distribution;
        let most = buckets.iter().map(|bucket| bucket.count).max().unwrap_or(0).max(1);
        let mut table = Table::new(&["up to", "count"], "");
        for bucket in buckets {
            let mut bar = "█".repeat((bucket.count * BAR_CHARS).div_ceil(most) as usize);
            if bucket.up_to > self.explanation.over && bucket.count > 0 {
                bar += " slow";
            }
            // A table would call an empty name "(none)".
            table.push(vec![time(bucket.up_to as f64), bucket.count.to_string()], 0, &(bar + " "));
        }
        writeln!(f)?;
        write_indented(f, &table)
    }

    fn write_group(&self, f: &mut Formatter<'_>, group: &Group, all_extra: f64) -> fmt::Result {
        let share = percent(extra_in_all(group) / all_extra);
        writeln!(f, "\n{}", printable(&self.cause(group)))?;
        writeln!(
            f,
            "  {} of {}, with {share} of the extra time",
            slices(group.count),
            time(group.mean)
        )?;
        writeln!(f, "  the longest: {}", printable(&self.example(&group.example)))?;
        for value in group.values.iter().take(MAX_ANNOTATIONS) {
            writeln!(f, "  {}", printable(&annotation(value)))?;
        }
        let mut table = Table::new(&["extra", "slow", "typical"], "");
        for difference in &group.differences {
            let extra = format!("+{}", time(difference.extra()));
            let cells = vec![extra, time(difference.slow), time(difference.typical)];
            table.push(cells, 0, &self.subject(&difference.subject));
        }
        if group.differences.is_empty() { Ok(()) } else { write_indented(f, &table) }
    }

    /// The heading of a group.
    fn cause(&self, group: &Group) -> String {
        let place = self.place(&group.place);
        match &group.kind {
            Kind::MoreOften => format!("{place} ran {}", how_often(group.counts_at_place)),
            Kind::Blocked => format!("{place} was blocked"),
            Kind::BlockedIn(call) => format!("{place} was blocked in {}", short_path(call)),
            Kind::Preempted => format!("{place} waited for a CPU"),
            Kind::Ready => format!("{place} was ready, and waited to be polled"),
            Kind::Waiting => format!("{place} waited to be woken"),
            Kind::NotPolled => format!("{place} was not polled, and no wake-up was recorded"),
            Kind::Function(function) => {
                format!("{place} spent the time in {}", short_name(function))
            }
            Kind::Longer if group.place.is_empty() => self.unexplained(group),
            Kind::Longer => format!("{place} took longer"),
            Kind::Spread => format!("many slices in {place} took longer"),
            Kind::Various => "many other causes".to_owned(),
        }
    }

    /// The heading of a group whose extra time is in the slow slices themselves.
    fn unexplained(&self, group: &Group) -> String {
        let has_path = group.differences.iter().any(|it| matches!(it.subject, Subject::Calls(_)));
        if has_path || !group.values.is_empty() {
            return format!("{} itself took longer", self.name);
        }
        let advice = match self.explanation.has_profile {
            true => "",
            false => ", or record with the profile `states,stacks`",
        };
        format!(
            "No difference to be found, but that {} itself took longer. Add scopes inside it{advice}.",
            self.name
        )
    }

    fn place(&self, names: &Path) -> String {
        if names.is_empty() { self.name.to_owned() } else { names.join(" > ") }
    }

    fn subject(&self, subject: &Subject) -> String {
        match *subject {
            Subject::Slices { ref names, slow_count, typical_count } => {
                format!("{}: {}", self.place(names), how_often((slow_count, typical_count)))
            }
            Subject::OwnTime(ref names) => format!("{}, outside its children", self.place(names)),
            Subject::State(state) => state.to_owned(),
            Subject::Calls(ref path) => short_path(path),
            Subject::Waits { ref call, ref waker } => {
                let waker = waker.as_ref().map(|name| format!("; woken by \"{name}\""));
                format!("blocked in {}{}", short_path(call), waker.unwrap_or_default())
            }
        }
    }

    fn example(&self, example: &Example) -> String {
        let at_least = if example.is_finished { "" } else { "unfinished after " };
        let (length, offset) =
            (time(example.duration as f64), Duration::from_nanos(example.offset));
        let trace = if self.files.len() > 1 { &self.files[example.trace] } else { "the trace" };
        let tid = example.track.tid().map_or(String::new(), |tid| format!(" (tid {tid})"));
        format!(
            "{at_least}{length}, {offset:?} into {trace}, at ts {}, on {}{tid}",
            example.start,
            example.track.name()
        )
    }
}

fn write_indented(f: &mut Formatter<'_>, table: &Table) -> fmt::Result {
    table.to_string().lines().try_for_each(|line| writeln!(f, "  {}", line.trim_end()))
}

fn extra_in_all(group: &Group) -> f64 {
    group.extra * group.count as f64
}

fn net_extra_in_all(group: &Group) -> f64 {
    group.net_extra.max(0.0) * group.count as f64
}

fn annotation(SharedValue { key, what }: &SharedValue) -> String {
    match *what {
        Trait::Value { ref value, slow, typical } => {
            format!(
                "{key} = {value} in {} of them, and in {} of the typical",
                percent(slow),
                percent(typical)
            )
        }
        Trait::Size { slow, typical } => {
            format!("{key} is {} in them, typically {}", number(slow), number(typical))
        }
    }
}

fn how_often((slow, typical): (f64, f64)) -> String {
    let times = if slow == 1.0 { "once".to_owned() } else { format!("{} times", number(slow)) };
    match typical {
        0.0 => format!("{times}, typically never"),
        _ if typical == slow => format!("{times}, as is typical"),
        _ => format!("{times}, typically {}", number(typical)),
    }
}

/// Whole numbers as they are, and others with two or more digits.
fn number(mean: f64) -> String {
    let decimals = match mean.abs() {
        size if size >= 10.0 || size.fract() == 0.0 => 0,
        size => (1.0 - size.log10().floor()).min(9.0) as usize,
    };
    format!("{mean:.decimals$}")
}

fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 {
        "under 1%".to_owned()
    } else {
        format!("{:.0}%", 100.0 * share)
    }
}

fn slices(count: u64) -> String {
    format!("{count} {}", if count == 1 { "slice" } else { "slices" })
}

fn time(nanos: f64) -> String {
    readable(Duration::from_nanos(nanos.round() as u64))
}
