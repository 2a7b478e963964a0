//! State tracks: rows that are in one state at a time.

use super::track::{Role, Track};

/// A track that is in one state at a time, such as a connection that is `idle`, `busy` or `closed`.
///
/// Each state lasts until the next. Perfetto shows these from v57 on, and older versions open the
/// rest of the trace. Like a [`Track`], it is a plain value.
///
/// ```
/// use trackevent::{StateTrack, state};
///
/// let connection = StateTrack::new("connection").id(7);
/// state!(&connection, "busy", peer = "10.0.0.2");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StateTrack(pub(crate) Track);

impl StateTrack {
    /// A state track in this process's group.
    pub fn new(name: impl Into<String>) -> Self {
        Self(Track::with_role(Role::State, name.into()))
    }

    /// See [`Track::child_of`].
    #[must_use]
    pub fn child_of(self, parent: &Track) -> Self {
        Self(self.0.child_of(parent))
    }

    /// See [`Track::id`].
    #[must_use]
    pub fn id(self, id: u64) -> Self {
        Self(self.0.id(id))
    }

    /// See [`Track::rank`].
    #[must_use]
    pub fn rank(self, rank: i32) -> Self {
        Self(self.0.rank(rank))
    }

    /// See [`Track::description`].
    #[must_use]
    pub fn description(self, text: impl Into<String>) -> Self {
        Self(self.0.description(text))
    }
}
