//! Which categories a session of the daemon records.

use crate::recording::filter::Filter;

/// The categories of a session of Perfetto's daemon, by the rules of its C++ SDK. Ours have no tags.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    pub enabled: Vec<String>,
    pub disabled: Vec<String>,
}

impl Patterns {
    /// The filter for a session: a category must pass both the recording's own and these patterns.
    pub fn narrow(&self, own: &Filter) -> Filter {
        // A category that no pattern matches is on.
        if self.disabled.is_empty() {
            return own.clone();
        }
        let patterns = self.clone();
        own.and(move |category| patterns.allow(category))
    }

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
    use super::Patterns;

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
}
