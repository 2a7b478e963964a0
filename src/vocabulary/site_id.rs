//! Call sites, as an encoder knows them.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

/// A file and a line of the program's source.
pub type Location = (&'static str, u32);

/// The part of a call site that an encoder needs. Its number comes first, since each event loads that.
#[derive(Debug)]
#[repr(C)]
pub struct SiteInfo {
    number: AtomicU32,
    pub location: Option<Location>,
    /// Where another copy of the library records: what that copy knows this site by, or null.
    pub(crate) counterpart: AtomicPtr<c_void>,
}

/// Names one call site in this process.
pub type SiteId = &'static SiteInfo;

impl SiteInfo {
    pub const fn new(location: Option<Location>) -> Self {
        Self {
            number: AtomicU32::new(0),
            location,
            counterpart: AtomicPtr::new(std::ptr::null_mut()),
        }
    }

    /// Zero until the site has been [counted](Self::set_count). No other site has the same.
    #[inline(always)]
    pub fn number(&self) -> u32 {
        self.number.load(Relaxed)
    }

    /// For the site that was reached as number `count`, from 1 up.
    pub fn set_count(&self, count: u32) {
        // Multiplying by 2^32 over the golden ratio spreads any run of counts evenly over the high
        // bits. A table takes the low ones.
        self.number.store(count.wrapping_mul(0x9E37_79B9).reverse_bits(), Relaxed);
    }

    #[cfg(test)]
    pub fn nth(count: u32, location: Option<Location>) -> SiteId {
        let site = Box::leak(Box::new(Self::new(location)));
        site.set_count(count);
        site
    }
}

/// Cargo gives the files of a dependency by their full path, which has the home folder of whoever
/// built the program. This starts such a path at the crate's own folder.
#[cfg(feature = "writer")]
pub fn without_cargo_home(file: &str) -> &str {
    // This runs for any event that misses the fast way, so it must not allocate.
    const SEPARATORS: [char; 2] = ['/', '\\'];
    let (mut last_folders, mut rest) = ([""; 4], file);
    while let Some((folder, after)) = rest.split_once(SEPARATORS) {
        last_folders.rotate_left(1);
        (last_folders[3], rest) = (folder, after);
        // The folder after `registry/src` is that of the registry.
        if let [".cargo" | "cargo", "registry", "src", _]
        | [_, ".cargo" | "cargo", "git", "checkouts"] = last_folders
        {
            return rest;
        }
    }
    file
}

#[test]
#[cfg(feature = "writer")]
fn only_the_paths_of_dependencies_are_shortened() {
    for (file, shown) in [
        ("/home/me/.cargo/registry/src/index-1a2b/toml-0.9.1/src/de.rs", "toml-0.9.1/src/de.rs"),
        (r"C:\Users\me\.cargo\git\checkouts\gpu-77\ab12\lib.rs", r"gpu-77\ab12\lib.rs"),
        ("crates/registry/src/index/main.rs", "crates/registry/src/index/main.rs"),
    ] {
        assert_eq!(without_cargo_home(file), shown);
    }
}
