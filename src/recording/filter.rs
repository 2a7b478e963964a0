//! Which categories are recorded.

use crate::vocabulary::error::{Error, Result};
use std::collections::BTreeSet;
use std::sync::Arc;

const SYNTAX: &str = "a filter is category prefixes with commas between, where `-` excludes and \
    `*` alone matches all: for example `myapp,-myapp::poll`";

/// Says whether a category is wanted.
type Condition = dyn Fn(&str) -> bool + Send + Sync;

/// The default lets everything through.
#[derive(Clone, Default)]
pub struct Filter {
    /// Each prefix and its verdict, longest first.
    rules: Vec<(String, bool)>,
    /// Whether a category that no rule matches is left out.
    excludes_others: bool,
    text: String,
    /// A category must meet this too.
    condition: Option<Arc<Condition>>,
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
            excludes_others: rules.iter().any(|(_, verdict)| *verdict),
            rules,
            text: text.trim().to_owned(),
            condition: None,
        })
    }

    /// What it was parsed from.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn allows(&self, category: &str) -> bool {
        let rule = self.rules.iter().find(|(prefix, _)| category.starts_with(prefix));
        rule.map_or(!self.excludes_others, |(_, verdict)| *verdict)
            && self.condition.as_ref().is_none_or(|it| it(category))
    }
    /// This filter, narrowed by a condition from outside the program.
    pub fn and(&self, condition: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { condition: Some(Arc::new(condition)), ..self.clone() }
    }

    /// What to tell a user whose recording is empty, if this filter is to blame.
    pub fn explain_empty(&self, seen: &BTreeSet<&str>) -> Option<String> {
        const SHOWN: usize = 30;
        let Self { text, .. } = self;
        if self.rules.is_empty()
            || self.condition.is_some()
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

#[cfg(test)]
mod tests {
    use super::Filter;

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
            let message = Filter::parse(text).err().unwrap().to_string();
            assert!(
                message.contains(text) && message.contains("`myapp,-myapp::poll`"),
                "{message}"
            );
        }
    }
}
