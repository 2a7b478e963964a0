//! Picks the slices that a name means, for any name that a summary prints.

use super::groups::Life;

/// The plain name of a task means its lives, and `NAME (poll)` its polls, though the trace gives both
/// the same name.
#[derive(Clone, Default)]
pub struct Selection {
    /// `None` selects every slice.
    name: Option<String>,
    /// The name without its ` (poll)` or ` (entered)`, if it ends in that.
    name_of_lives: Option<String>,
    /// Whether the plain name is to mean the polls too.
    means_polls: bool,
    /// Whether lives have the name itself.
    has_lives: bool,
    /// Whether a slice that is no life has been selected for its plain name.
    has_selected_others: bool,
}

impl Selection {
    pub fn new(name: Option<&str>, means_polls: bool) -> Self {
        let suffixes = [Life::OfTask, Life::OfSpan].map(Life::suffix_of_parts);
        let name_of_lives = suffixes.iter().find_map(|suffix| name?.strip_suffix(suffix));
        Self {
            name: name.map(str::to_owned),
            name_of_lives: name_of_lives.map(str::to_owned),
            means_polls,
            ..Self::default()
        }
    }

    /// Whether a slice of this name is wanted.
    #[inline(always)]
    pub fn takes(&mut self, name: &str, is_life: bool) -> bool {
        match &self.name {
            None => true,
            Some(wanted) if self.means_polls && wanted == name => !is_life,
            Some(wanted) if wanted == name => {
                self.has_lives |= is_life;
                self.has_selected_others |= !self.has_lives;
                is_life || !self.has_lives
            }
            Some(_) => !is_life && self.name_of_lives.as_deref() == Some(name),
        }
    }

    /// Whether it has taken polls, before the first life showed that they are polls.
    #[inline(always)]
    pub fn was_wrong(&self) -> bool {
        self.has_lives && self.has_selected_others
    }

    /// For another pass over the same trace.
    pub fn restart(&mut self) {
        self.has_selected_others = false;
    }
}
