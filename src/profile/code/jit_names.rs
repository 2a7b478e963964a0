//! The names of a process's compiled code, from the perf map that its JIT compiler appends to.

use crate::encoding::perf_map::{self, PerfMap};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

/// No more of a map is read, since its names stay in memory. `trackevent symbolize` reads the rest.
const MAX_MAP_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct JitNames {
    map: PerfMap,
    /// How much of the file is in the map. It ends with a whole line.
    read_bytes: u64,
}

impl JitNames {
    /// By the lines that the compiler has written up to now.
    pub fn name_at(&mut self, pid: u32, address: u64) -> Option<String> {
        if let Some(lines) = self.new_lines(pid) {
            self.read_bytes += lines.len() as u64;
            self.map.add_lines(&lines);
        }
        self.map.name_at(address).map(str::to_owned)
    }

    fn new_lines(&self, pid: u32) -> Option<Vec<u8>> {
        // Any user can put something at that path, so it must be a plain file of ours or of root's.
        let mut options = File::options();
        options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
        let mut file = options.open(perf_map::path(pid)).ok()?;
        let (found, user) = (file.metadata().ok()?, crate::os::user::own_user());
        if !found.is_file() || user != 0 && ![0, user].contains(&found.uid()) {
            return None;
        }
        let mut text = Vec::new();
        file.seek(SeekFrom::Start(self.read_bytes)).ok()?;
        file.take(MAX_MAP_BYTES - self.read_bytes).read_to_end(&mut text).ok()?;
        text.truncate(text.iter().rposition(|&byte| byte == b'\n')? + 1);
        Some(text)
    }
}
