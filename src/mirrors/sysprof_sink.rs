//! Takes sysprof's frames to a capture file, or to the profiler that started the program.

use super::sysprof::split_frame;
use crate::os;
use crate::os::file::{self, CheckedFile, Claim};
use crate::os::shared_memory::SharedMemory;
use crate::os::socket::{self, Socket};
use crate::outputs::sink::Sink;
use crate::vocabulary::error::{Error, Result};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant, SystemTime};

/// How long the profiler may leave us waiting.
const PATIENCE: Duration = Duration::from_secs(1);
const HEADER_BYTES: usize = 256;
const START_TIME_OFFSET: usize = 72;
const END_TIME_OFFSET: u64 = 80;

pub enum Sysprof {
    File(CheckedFile, #[expect(dead_code, reason = "it is only held")] Option<Claim>),
    Ring(Ring),
}

impl Sysprof {
    pub fn open(path: Option<PathBuf>) -> Result<Self> {
        if let Some(path) = path {
            let created = file::create(&path).inspect(|(_, claim)| claim.keep_from_children());
            return created
                .and_then(|(file, claim)| Self::start_file(file, Some(claim)))
                .map_err(Error::creating(&path));
        }
        type Open = fn(File) -> io::Result<Sysprof>;
        let ways: [(&str, Open); 2] = [
            ("SYSPROF_CONTROL_FD", |socket| Ring::ask_for(socket).map(Self::Ring)),
            ("SYSPROF_TRACE_FD", |file| Self::start_file(file, None)),
        ];
        let Some((variable, number, open)) = ways.into_iter().find_map(|(name, open)| {
            Some((name, crate::os::user::variable(name)?.into_string().ok()?, open))
        }) else {
            let reason = "sysprof did not start this program: run it with `sysprof-cli -- PROGRAM`, or use `Output::sysprof_file`";
            return Err(Error::BadSetting(reason.to_owned()));
        };
        let opened = number
            .trim()
            .parse()
            .map_err(io::Error::other)
            .and_then(socket::duplicate)
            .and_then(open);
        opened
            .map_err(|cause| Error::BadSetting(format!("cannot use {variable}={number}: {cause}")))
    }

    fn start_file(file: File, claim: Option<Claim>) -> io::Result<Self> {
        const MAGIC: u32 = 0xFDCA_975E;
        const VERSION: u8 = 1;
        let mut header = MAGIC.to_ne_bytes().to_vec();
        header.extend([VERSION, cfg!(target_endian = "little").into(), 0, 0]);
        write!(header, "{}", humantime::format_rfc3339_seconds(SystemTime::now()))?;
        header.resize(START_TIME_OFFSET, 0);
        header.extend(os::monotonic_time().to_ne_bytes());
        header.resize(HEADER_BYTES, 0);
        let mut file = CheckedFile::new(file)?;
        file.write_all(&header)?;
        Ok(Self::File(file, claim))
    }
}

impl Sink for Sysprof {
    fn write(&mut self, _: u64, mut frames: &[u8]) -> io::Result<()> {
        match self {
            Self::File(file, _) => file.write_all(frames)?,
            Self::Ring(ring) => {
                while let Some((frame, rest)) = split_frame(frames) {
                    ring.push(frame)?;
                    frames = rest;
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if let Self::File(file, _) = self {
            // A pipe cannot take this, and its reader works the time out.
            let _ = file
                .get()
                .map_err(Error::Io)?
                .write_at(&os::monotonic_time().to_ne_bytes(), END_TIME_OFFSET);
        }
        Ok(())
    }
}

/// Memory that the profiler reads frames from. It starts with four words: the reader's position, the
/// writer's, and the offset and size of the part that holds the frames.
pub struct Ring {
    memory: SharedMemory,
    start: usize,
    size: usize,
    tail: usize,
}

impl Ring {
    fn ask_for(socket: File) -> io::Result<Self> {
        let socket = Socket::new(socket)?;
        socket.send(b"CreatRing\0")?;
        let (_, file) = socket.receive(&mut [0], PATIENCE)?;
        let memory = SharedMemory::new(
            &file.ok_or_else(|| io::Error::other("sysprof gave no ring"))?,
            1 << 30,
        )?;
        let word = |index: usize| {
            (memory.len() >= 16).then(|| memory.word(4 * index).load(SeqCst) as usize)
        };
        match [1, 2, 3].map(word) {
            [Some(tail), Some(start), Some(size)]
                if tail < size && start.saturating_add(size) <= memory.len() =>
            {
                Ok(Self { memory, start, size, tail })
            }
            _ => Err(io::Error::other("sysprof's ring has an impossible size")),
        }
    }

    fn push(&mut self, frame: &[u8]) -> io::Result<()> {
        let started = Instant::now();
        // The writer must never reach the reader, since that would mean an empty ring.
        let room = || {
            (self.memory.word(0).load(SeqCst) as usize % self.size + self.size - self.tail - 1)
                % self.size
        };
        while room() < frame.len() {
            if started.elapsed() > PATIENCE {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "sysprof has stopped reading"));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        let (before_end, wrapped) = frame.split_at(frame.len().min(self.size - self.tail));
        self.memory.write(self.start + self.tail, before_end);
        self.memory.write(self.start, wrapped);
        self.tail = (self.tail + frame.len()) % self.size;
        self.memory.word(4).store(self.tail as u32, SeqCst);
        Ok(())
    }
}
