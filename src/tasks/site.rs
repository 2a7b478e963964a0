//! Where tasks come from, and what they are called.

use crate::recording::emit::Site;
use crate::vocabulary::site_id::Location;
use crate::vocabulary::text::Text;
use std::sync::Arc;

/// A place that makes tasks: one async function, `.traced`, or Tokio.
#[doc(hidden)]
#[derive(Debug)]
pub struct TaskSite {
    pub(crate) life: Site,
    pub(crate) poll: Site,
    pub(crate) wake: Site,
    pub(crate) life_category: &'static str,
    pub(crate) poll_category: &'static str,
    /// Gives the name of a task that has none of its own.
    pub(crate) name: fn() -> &'static str,
}

#[doc(hidden)]
impl TaskSite {
    /// `categories` are those of the lives, the polls and the wake-ups.
    pub const fn new(
        categories: [&'static str; 3],
        location: Option<Location>,
        name: fn() -> &'static str,
    ) -> Self {
        let [life_category, poll_category, wake_category] = categories;
        Self {
            life: Site::new(Some(life_category), location),
            poll: Site::new(Some(poll_category), location),
            wake: Site::new(Some(wake_category), None),
            life_category,
            poll_category,
            name,
        }
    }

    /// For tasks that each bring their own name.
    pub(crate) const fn unnamed() -> Self {
        Self::new(["task", "task::poll", "task::wake"], None, || "")
    }

    /// Whether any recording wants the lives, and so their annotations.
    #[inline]
    pub fn takes_args(&'static self) -> bool {
        self.life.is_enabled()
    }

    #[inline]
    pub(crate) fn is_wanted(&'static self) -> bool {
        self.life.is_enabled() || self.poll.is_enabled()
    }
}

/// A task's name. It is cheap to clone, since the task's children keep it.
#[derive(Clone, Debug)]
pub enum Name {
    /// The same for all tasks of the site.
    OfSite(&'static str),
    Static(&'static str),
    Shared(Arc<str>),
}

impl Name {
    #[inline]
    pub fn text(&self) -> Text<'_> {
        match self {
            Self::OfSite(name) => Text::Fixed(name),
            Self::Static(name) => Text::Static(name),
            Self::Shared(name) => Text::Chosen(name),
        }
    }
}
