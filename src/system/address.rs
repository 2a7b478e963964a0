//! Where the daemon listens, and whether to trust what listens there.

use crate::os::{links, socket::Socket, user};
use crate::vocabulary::error::{Error, Result};
use std::io;
#[cfg(target_os = "android")]
use std::os::android::net::SocketAddrExt;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;

const VARIABLE: &str = "PERFETTO_PRODUCER_SOCK_NAME";
/// Lower ids belong to root and to the system's services.
const FIRST_ORDINARY_USER: u32 = if cfg!(target_os = "android") { 10_000 } else { 1_000 };

/// `None` stands for the standard socket, whose folder may appear later.
pub struct Address(Option<SocketAddr>);

impl Address {
    pub fn from_env() -> Result<Self> {
        let Some(name) = user::variable(VARIABLE).filter(|it| !it.is_empty()) else {
            return Ok(Self(None));
        };
        let text = name.to_string_lossy();
        let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u32>().is_ok());
        let address = match name.as_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name),
            None if has_port && !text.starts_with('/') => {
                Err(io::Error::other("only Unix sockets work"))
            }
            // The program may change its directory before the daemon appears.
            None => std::path::absolute(&name).and_then(SocketAddr::from_pathname),
        };
        let bad = |cause| Error::BadSetting(format!("bad {VARIABLE} {text:?}: {cause}"));
        address.map(|it| Self(Some(it))).map_err(bad)
    }

    /// `None` if no daemon is there.
    pub fn connect(&self) -> io::Result<Option<Socket>> {
        let address =
            self.0.clone().map_or_else(|| SocketAddr::from_pathname(standard_path()), Ok)?;
        let socket = match UnixStream::connect_addr(&address) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(io::Error::other(format!("this user may not connect to {address:?}")));
            }
            Err(_) => return Ok(None),
            Ok(stream) => Socket::new(stream)?,
        };
        check_owner(&address, socket.peer_user()?)?;
        Ok(Some(socket))
    }
}

/// Refuses another ordinary user's socket, if anyone could have put it there.
///
/// Elsewhere it does not look at the socket's file, which Android lets an app write to but not `stat`.
fn check_owner(address: &SocketAddr, listening_user: u32) -> io::Result<()> {
    let mut users: Vec<u32> = vec![listening_user];
    if let Some(path) = address.as_pathname() {
        if !links::folder_of(path).metadata().is_ok_and(|folder| folder.mode() & 0o002 != 0) {
            return Ok(());
        }
        users.push(path.symlink_metadata()?.uid());
    }
    match users.into_iter().find(|&it| it >= FIRST_ORDINARY_USER && it != user::own_user()) {
        Some(user) => Err(io::Error::other(format!(
            "{address:?} belongs to user {user}, and anyone could have put it there: \
             run traced as yourself or as root, or move its socket to a folder of its own"
        ))),
        None => Ok(()),
    }
}

fn standard_path() -> &'static str {
    if cfg!(target_os = "android") {
        "/dev/socket/traced_producer"
    } else if Path::new("/run/perfetto/.").exists() {
        "/run/perfetto/traced-producer.sock"
    } else {
        "/tmp/perfetto-producer"
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::PermissionsExt;

    /// No file is at the address, so `stat` fails as it does in an app.
    #[test]
    fn the_sockets_file_is_examined_only_in_a_folder_that_all_can_write_to() {
        let folder = tempfile::tempdir().unwrap();
        let address = SocketAddr::from_pathname(folder.path().join("producer")).unwrap();
        for (mode, is_accepted) in [(0o755, true), (0o1777, false)] {
            std::fs::set_permissions(&folder, PermissionsExt::from_mode(mode)).unwrap();
            assert_eq!(check_owner(&address, 0).is_ok(), is_accepted);
        }
    }
}
