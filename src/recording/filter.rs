//! Which categories are recorded.

use crate::vocabulary::error::{Error, Result};
use std::collections::BTreeSet;

const SYNTAX: &str = "a filter is category prefixes with commas between, where `-` excludes and \
    `*` alone matches all: for example `myapp,-myapp::poll`";

#[derive(Clone, Debug)]
pub struct Filter {
    /// Each prefix and its verdict, longest first.
    rules: Vec<(String, bool)>,
    otherwise: bool,
    text: String,
    /// A category must pass these too.
    patterns: Patterns,
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self> {
        let mut rules: Vec<(String, bool)> = Vec::new();
        for term in text.trim().split_terminator(',').map(str::trim) {
            let (prefix, verdict) =
                term.strip_prefix('-').map_or((term, true), |rest| (rest, false));
            let problem = match prefix {
                "" => Some("a prefix is missing"),
                "*" => None,
                _ if prefix.starts_with('-') => Some("there is more than one `-`"),
                _ if prefix.contains('*') => Some("a prefix needs no `*`"),
                _ if prefix.contains('=') => Some("there are no levels"),
                _ if prefix.contains(char::is_whitespace) => Some("a prefix has a space in it"),
                _ => None,
            };
            let prefix = prefix.trim_matches('*').to_owned();
            let conflict = rules.contains(&(prefix.clone(), !verdict));
            if let Some(problem) =
                problem.or(conflict.then_some("it is both included and excluded"))
            {
                let message = format!("bad filter {text:?} at {term:?}: {problem}; {SYNTAX}");
                return Err(Error::BadSetting(message));
            }
            rules.push((prefix, verdict));
        }
        rules.sort_by_key(|(prefix, _)| std::cmp::Reverse(prefix.len()));
        Ok(Self {
            otherwise: rules.iter().all(|(_, verdict)| !verdict),
            rules,
            text: text.trim().to_owned(),
            patterns: Patterns::default(),
        })
    }

    pub fn allows(&self, category: &str) -> bool {
        let rule = self.rules.iter().find(|(prefix, _)| category.starts_with(prefix));
        rule.map_or(self.otherwise, |(_, verdict)| *verdict) && self.patterns.allow(category)
    }

    #[cfg(has_daemon)]
    pub fn and(&self, patterns: Patterns) -> Self {
        Self { patterns, ..self.clone() }
    }

    /// What to tell a user whose recording is empty, if this filter is to blame.
    pub fn explain_empty(&self, seen: &BTreeSet<&str>) -> Option<String> {
        const SHOWN: usize = 30;
        let Self { text, .. } = self;
        if self.rules.is_empty()
            || !self.patterns.disabled.is_empty()
            || text == "-*"
            || seen.iter().all(|it| self.allows(it))
        {
            return None;
        }
        let shown: Vec<_> = seen.iter().take(SHOWN).map(|it| format!("{it:?}")).collect();
        let seen = match seen.len() {
            ..=SHOWN => shown.join(", "),
            all => format!("{} and {} more", shown.join(", "), all - SHOWN),
        };
        Some(format!(
            "the filter {text:?} let nothing through; the categories seen were {seen}; {SYNTAX}"
        ))
    }
}

/// The categories of a session of Perfetto's daemon, by the rules of its C++ SDK. Ours have no tags.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    pub enabled: Vec<String>,
    pub disabled: Vec<String>,
}

impl Patterns {
    /// A category with commas is a group, which any of its members switches on.
    fn allow(&self, category: &str) -> bool {
        category.split(',').any(|member| self.allow_member(member))
    }

    /// An exact name goes before `prefix*`, and that before `*`. Among equals, enabling wins.
    fn allow_member(&self, name: &str) -> bool {
        let rank = |pattern: &String| match pattern.split_once('*') {
            None => (pattern == name).then_some(3),
            Some(("", _)) => Some(1),
            Some((prefix, _)) => name.starts_with(prefix).then_some(2),
        };
        self.enabled.iter().filter_map(rank).max() >= self.disabled.iter().filter_map(rank).max()
    }
}

#[cfg(test)]
mod tests {
    use super::{Filter, Patterns};

    #[test]
    fn a_session_goes_by_the_closest_kind_of_pattern() {
        let categories = ["app", "app::poll", "gpu", "gpu,app"];
        for (enabled, disabled, expected) in [
            ("app", "", [true, true, true, true]),
            ("app", "*", [true, false, false, true]),
            ("app*", "*", [true, true, false, true]),
            ("*", "app*", [false, false, true, true]),
            ("app*", "app app::* gpu", [false, true, false, false]),
            ("*", "*", [true, true, true, true]),
        ] {
            let [enabled, disabled] =
                [enabled, disabled].map(|it| it.split_whitespace().map(String::from).collect());
            let patterns = Patterns { enabled, disabled };
            assert_eq!(categories.map(|it| patterns.allow(it)), expected, "{patterns:?}");
        }
    }

    #[test]
    fn the_longest_prefix_decides() {
        let categories = ["app", "app::poll", "app::poll::io", "gpu"];
        for (text, expected) in [
            ("", [true, true, true, true]),
            ("*", [true, true, true, true]),
            ("-*", [false, false, false, false]),
            ("app", [true, true, true, false]),
            ("-app::poll", [true, false, false, true]),
            (" app::poll::io, -app::poll ,app,", [true, false, true, false]),
            ("*,-app,app::poll", [false, true, true, true]),
        ] {
            let filter = Filter::parse(text).unwrap();
            assert_eq!(categories.map(|category| filter.allows(category)), expected, "{text}");
        }
    }

    #[test]
    fn a_bad_filter_shows_the_syntax() {
        for text in ["-", "a,,b", "--a", "app*", "app=debug", "a b", "a,-a"] {
            let message = Filter::parse(text).unwrap_err().to_string();
            assert!(
                message.contains(text) && message.contains("`myapp,-myapp::poll`"),
                "{message}"
            );
        }
    }
}
