//! The text file in which a JIT compiler names the code that it makes, as `perf` reads it.
//!
//! Each line is `START SIZE NAME`, with the numbers in hex. A compiler appends to the file, and may
//! reuse memory, so a line replaces the earlier ones that it overlaps.
#![cfg(any(has_profiler, feature = "cli"))]

use std::collections::BTreeMap;

const MAX_NAME_CHARS: usize = 1024;

/// Where a process writes its map. A trace gives this as the path of the process's compiled code.
pub fn path(pid: u32) -> String {
    format!("/tmp/perf-{pid}.map")
}

/// The process whose map has this path.
pub fn pid_of(path: &str) -> Option<u32> {
    path.strip_prefix("/tmp/perf-")?.strip_suffix(".map")?.parse().ok()
}

#[derive(Default)]
pub struct PerfMap {
    /// By the address of each function: the address after its end, and its name.
    functions: BTreeMap<u64, (u64, Box<str>)>,
}

impl PerfMap {
    /// Takes the next lines of the file, and skips those that name nothing.
    pub fn add_lines(&mut self, text: &[u8]) {
        let text = String::from_utf8_lossy(text);
        for (start, end, name) in text.trim_start_matches('\u{feff}').lines().filter_map(parse) {
            while let Some((&old_start, (old_end, _))) = self.functions.range(..end).next_back()
                && *old_end > start
            {
                self.functions.remove(&old_start);
            }
            let name: String = name.chars().take(MAX_NAME_CHARS).collect();
            self.functions.insert(start, (end, name.into()));
        }
    }

    pub fn name_at(&self, address: u64) -> Option<&str> {
        let (_, (end, name)) = self.functions.range(..=address).next_back()?;
        (address < *end).then_some(&**name)
    }
}

/// The start, the end and the name.
fn parse(line: &str) -> Option<(u64, u64, &str)> {
    let hex = |word: &str| u64::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok();
    let (start, rest) = line.trim().split_once([' ', '\t'])?;
    let (size, name) = rest.trim_start().split_once([' ', '\t'])?;
    let (start, size) = (hex(start)?, hex(size).filter(|&size| size > 0)?);
    Some((start, start.checked_add(size)?, name.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_the_lines_of_real_compilers_and_a_later_one_wins() {
        let mut map = PerfMap::default();
        map.add_lines(b"\xEF\xBB\xBF1000 20 JS:*parse /app/a b.js:1:2\r\nnonsense\n\n");
        map.add_lines(b"0x0000000000002000 0x0000000000000010  int Main.run(int)\n3000 0 empty\n");
        map.add_lines(b"4000 10 old\n4010 10 older\n4008 10 new\xFF\nffffffffffffffff 2 wraps");
        let names = [0xfff, 0x101f, 0x1020, 0x2000, 0x3000, 0x4000, 0x4008, 0x4018, u64::MAX];
        let found = names.map(|address| map.name_at(address).unwrap_or("-"));
        let (js, java) = ("JS:*parse /app/a b.js:1:2", "int Main.run(int)");
        assert_eq!(found, ["-", js, "-", java, "-", "-", "new\u{fffd}", "-", "-"]);
    }
}
