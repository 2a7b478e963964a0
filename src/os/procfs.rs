//! What `/proc` says of a process and its threads.
//!
//! All ids here are those of our own pid namespace, as system calls and perf records have them. A
//! sandbox can have the `/proc` of an outer namespace, whose folders go by other numbers.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Finds the folders of processes.
#[derive(Clone, Copy)]
pub struct Procfs {
    /// How many pid namespaces ours lies below that of `/proc`.
    depth: usize,
}

/// The folder of a process, or of a thread. Each method gives nothing once that has gone.
#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    depth: usize,
}

/// Part of a process's memory.
#[derive(Clone, PartialEq, Eq)]
pub struct Region {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    /// Zero if no file is mapped there.
    pub inode: u64,
    pub is_code: bool,
    /// What the file was called, or a name such as `[vdso]`.
    pub path: PathBuf,
}

/// The line of `stat`.
pub struct Stat {
    pub name: String,
    after_name: String,
}

impl Procfs {
    pub fn new() -> Self {
        let own = Folder { path: "/proc/self".into(), depth: 0 };
        Self { depth: own.ids().len().saturating_sub(1) }
    }

    pub fn process(self, pid: u32) -> Option<Folder> {
        let name = match self.depth {
            _ if pid == std::process::id() => "self".to_owned(),
            0 => pid.to_string(),
            _ => outer_pid(pid)?,
        };
        Some(Folder { path: Path::new("/proc").join(name), depth: self.depth })
    }
}

/// The number of a process's folder, which the description of a pidfd has.
fn outer_pid(pid: u32) -> Option<String> {
    // SAFETY: the call takes any numbers, and nothing else owns the new descriptor.
    let descriptor = unsafe {
        let opened = libc::syscall(libc::SYS_pidfd_open, pid, 0);
        (opened >= 0).then(|| OwnedFd::from_raw_fd(opened as i32))?
    };
    let path = format!("/proc/thread-self/fdinfo/{}", descriptor.as_raw_fd());
    let info = fs::read_to_string(path).ok()?;
    info.lines().find_map(|line| Some(line.strip_prefix("Pid:")?.trim().to_owned()))
}

/// The time that all threads of a process have run, in nanoseconds.
pub fn cpu_time(pid: u32) -> Option<u64> {
    let (mut clock, mut time) = (0, libc::timespec::default());
    // SAFETY: the pointers are to live values.
    let is_known = unsafe {
        libc::clock_getcpuclockid(pid as i32, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_known.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

impl Folder {
    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.file(name)).ok()?).into_owned())
    }

    fn at(&self, path: PathBuf) -> Self {
        Self { path, depth: self.depth }
    }

    /// Its id in the namespace of `/proc`, and in each one below that.
    fn ids(&self) -> Vec<u32> {
        let status = self.text("status").unwrap_or_default();
        let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:")).unwrap_or_default();
        ids.split_whitespace().filter_map(|id| id.parse().ok()).collect()
    }

    fn with_id(self) -> Option<(u32, Self)> {
        let id = match self.depth {
            0 => self.path.file_name()?.to_str()?.parse().ok()?,
            depth => *self.ids().get(depth)?,
        };
        Some((id, self))
    }

    /// The threads of a process with their ids, the youngest first.
    pub fn threads(&self) -> io::Result<impl Iterator<Item = (u32, Self)>> {
        let entries: Vec<_> = fs::read_dir(self.file("task"))?.flatten().collect();
        Ok(entries.into_iter().rev().filter_map(|entry| self.at(entry.path()).with_id()))
    }

    pub fn thread(&self, tid: u32) -> Option<Self> {
        match self.depth {
            0 => Some(self.at(self.file(format!("task/{tid}")))),
            _ => self.threads().ok()?.find_map(|(id, folder)| (id == tid).then_some(folder)),
        }
    }

    /// The ids of the processes that a thread has forked.
    pub fn children(&self) -> Vec<u32> {
        let names = self.text("children").unwrap_or_default();
        let id = |name| Some(self.at(Path::new("/proc").join(name)).with_id()?.0);
        names.split_whitespace().filter_map(id).collect()
    }

    pub fn stat(&self) -> Option<Stat> {
        // A name can hold anything, parentheses too.
        let text = self.text("stat")?;
        let (name, after_name) = text.split_once('(')?.1.rsplit_once(')')?;
        Some(Stat { name: name.to_owned(), after_name: after_name.to_owned() })
    }

    /// The nanoseconds that a thread has waited for a CPU, not counting a wait that still goes on.
    pub fn run_delay(&self) -> Option<u64> {
        let mut buffer = [0; 80];
        let len = File::open(self.file("schedstat")).ok()?.read(&mut buffer).ok()?;
        str::from_utf8(&buffer[..len]).ok()?.split(' ').nth(1)?.parse().ok()
    }

    pub fn command_line(&self) -> Vec<String> {
        let text = self.text("cmdline").unwrap_or_default();
        text.trim_end_matches('\0').split_terminator('\0').map(str::to_owned).collect()
    }

    /// In the order of their addresses.
    pub fn regions(&self) -> Vec<Region> {
        let maps = fs::read(self.file("maps")).unwrap_or_default();
        maps.split(|&byte| byte == b'\n').filter_map(Region::parse).collect()
    }

    /// A file whose offsets are the process's addresses.
    pub fn memory(&self) -> io::Result<File> {
        File::open(self.file("mem"))
    }
}

impl Stat {
    /// By its number in `man proc_pid_stat`, from 4 on.
    pub fn number(&self, field: usize) -> Option<i64> {
        self.after_name.split_whitespace().nth(field - 3)?.parse().ok()
    }

    /// Whether it runs, or waits for a CPU.
    pub fn is_runnable(&self) -> bool {
        self.after_name.starts_with(" R")
    }

    pub fn has_exited(&self) -> bool {
        self.after_name.starts_with(" Z") || self.after_name.starts_with(" X")
    }
}

impl Region {
    pub fn new(
        addresses: Range<u64>,
        file_offset: u64,
        inode: u64,
        is_code: bool,
        path: &[u8],
    ) -> Self {
        // A perf record has this name where `maps` has none, and gives the address as the offset.
        let path = if path == b"//anon" { b"" } else { path };
        let file_offset = if inode == 0 { 0 } else { file_offset };
        let path = OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into();
        Self { addresses, file_offset, inode, is_code, path }
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(fields.next()?).ok();
        let (addresses, rights, offset, _device, inode) =
            (word()?, word()?, word()?, word()?, word()?);
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = addresses.split_once('-')?;
        let path = fields.next().unwrap_or_default().trim_ascii_start();
        let (is_code, inode) = (rights.contains('x'), inode.parse().ok()?);
        Some(Self::new(hex(start)?..hex(end)?, hex(offset)?, inode, is_code, path))
    }
}
