//! Follows symbolic links, unless another user could have planted them.
//!
//! In a folder that anyone can write to, such as `/tmp`, a link at a trace's path would make us empty
//! whichever file it names. Linux refuses such links only if `fs.protected_symlinks` is set, and only in
//! sticky folders, so this applies its rule everywhere.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

/// A loop of links ends here. A link that lies on the way to several others counts once for each.
const MAX_LINKS: u32 = 256;

/// The path of the file that `path` leads to, which need not exist. Its last part is no link.
///
/// This is `None` for the system's links to an open file that has no such path, as `/dev/stdout` can be.
pub fn far_end(path: &Path) -> io::Result<Option<PathBuf>> {
    let end = follow(path, &mut 0)?;
    let is_only_by_link = end != path && path.exists() && !end.exists();
    Ok((!is_only_by_link).then_some(end))
}

/// The folder that holds `path`.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn follow(path: &Path, links_seen: &mut u32) -> io::Result<PathBuf> {
    if let Some(folder) = path.parent() {
        follow(folder, links_seen)?;
    }
    // With a slash at its end, a path would mean what the link leads to.
    let name = path.components().as_path();
    let Some(link) = name.symlink_metadata().ok().filter(Metadata::is_symlink) else {
        return Ok(path.to_owned());
    };
    if is_planted(&link, &folder_of(name).metadata()?) {
        let reason = format!("{name:?} is another user's link, in a folder that all can write to");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, reason));
    }
    *links_seen += 1;
    if *links_seen > MAX_LINKS {
        return Err(io::Error::other("the path has too many symbolic links"));
    }
    follow(&folder_of(name).join(fs::read_link(name)?), links_seen)
}

#[cfg(unix)]
fn is_planted(link: &Metadata, folder: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    let trusted: [u32; 3] = [0, super::user::own_user(), folder.uid()];
    folder.mode() & 0o002 != 0 && !trusted.contains(&link.uid())
}

#[cfg(not(unix))]
fn is_planted(_: &Metadata, _: &Metadata) -> bool {
    false
}
