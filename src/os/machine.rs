//! What tells this machine, and this boot of it, from others.

use super::PerProcess;

#[derive(Clone)]
pub struct Machine {
    /// Equal for all processes that share a boot clock. A trace gets only a hash of it.
    pub boot: String,
    pub kernel_release: String,
}

/// `None` where the system does not say, which is anywhere but on Linux with its `/proc`.
pub fn machine() -> Option<Machine> {
    static KNOWN: PerProcess<Option<Option<Machine>>> = PerProcess::new();
    if cfg!(miri) || !cfg!(any(target_os = "linux", target_os = "android")) {
        return None;
    }
    KNOWN.with(|known| known.get_or_insert_with(read).clone())
}

fn read() -> Option<Machine> {
    let text = |path| std::fs::read_to_string(path).ok();
    // A time namespace has a boot clock of its own.
    let offsets = text("/proc/self/timens_offsets").unwrap_or_default();
    let words =
        offsets.lines().filter(|it| it.starts_with("boottime")).flat_map(str::split_whitespace);
    let offset: String = words.skip(1).filter(|&it| it != "0").collect();
    Some(Machine {
        boot: text("/proc/sys/kernel/random/boot_id")? + &offset,
        kernel_release: text("/proc/sys/kernel/osrelease")?.trim().to_owned(),
    })
}
