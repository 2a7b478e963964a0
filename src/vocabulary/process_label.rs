//! How the process that writes a trace shows in it.

/// What a program has chosen. Whatever it has not comes from the system.
#[derive(Clone, Debug, Default)]
pub struct ProcessLabel {
    pub name: Option<String>,
    pub rank: Option<i32>,
    /// Is added to its pid and tids, where the true ones would be taken for another process's.
    pub id_offset: u32,
}
