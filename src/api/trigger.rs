//! Says that this moment is worth keeping.

/// Marks this moment in every recording, and has each ring with
/// [`dump_on_trigger`](crate::Output::dump_on_trigger) write a file. With
/// [`Output::system`](crate::Output::system), it also activates the daemon's trigger of this name.
///
/// It never waits or allocates, and is safe in a signal handler. A name is cut at 200 bytes.
///
/// ```
/// # let (elapsed, limit) = (2, 1);
/// if elapsed > limit {
///     trackevent::trigger("slow request");
/// }
/// ```
#[inline]
pub fn trigger(name: &str) {
    #[cfg(feature = "record")]
    match crate::abi::leader::followed() {
        Some(leader) => (leader.trigger)(name.into()),
        None => crate::outputs::triggers::add(name),
    }
    let _ = name;
}
