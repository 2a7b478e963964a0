//! Where the daemon listens, and whether to trust what listens there.

use crate::os::socket::{self, Socket};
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
        let Some(name) = std::env::var_os(VARIABLE).filter(|it| !it.is_empty()) else {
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
        let mut users = vec![socket.peer_user()?];
        let mut anyone_could_make_it = true;
        if let Some(path) = address.as_pathname() {
            users.push(path.symlink_metadata()?.uid());
            anyone_could_make_it = path.parent().unwrap_or(path).metadata()?.mode() & 0o002 != 0;
        }
        match users.into_iter().find(|&it| it >= FIRST_ORDINARY_USER && it != socket::own_user()) {
            Some(user) if anyone_could_make_it => Err(io::Error::other(format!(
                "{address:?} belongs to user {user}, and anyone could have put it there: \
                 run traced as yourself or as root, or move its socket to a folder of its own"
            ))),
            _ => Ok(Some(socket)),
        }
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
