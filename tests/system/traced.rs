//! A daemon on sockets of its own, and sessions in it.

use crate::support::{Imported, Scratch, run, system_tools, turn, wait_until};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::MutexGuard;
use std::time::Duration;
use trackevent::{Output, Recording, RecordingBuilder};

pub const LONG: Duration = Duration::from_secs(60);

/// Is killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn signal(&self, signal: i32) {
        // SAFETY: the call takes any numbers, and the child has not been waited for.
        unsafe { libc::kill(self.0.id() as i32, signal) };
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// A folder for sockets, which the recordings of this process connect to.
pub struct Sockets {
    pub scratch: Scratch,
    _turn: MutexGuard<'static, ()>,
}

impl Sockets {
    pub fn new() -> Self {
        let (_turn, scratch) = (turn(), Scratch::new());
        // SAFETY: only Rust's own functions use the environment here, and they take a lock.
        unsafe { std::env::set_var("PERFETTO_PRODUCER_SOCK_NAME", scratch.join("producer")) };
        Self { scratch, _turn }
    }

    pub fn tool(&self, path: &str) -> Command {
        let usr = system_tools().join("usr");
        let libraries = usr.join("lib/x86_64-linux-gnu");
        let mut command = Command::new(libraries.join("ld-linux-x86-64.so.2"));
        let search = std::env::join_paths([libraries, usr.join("lib/perfetto")]).unwrap();
        command.arg("--library-path").arg(search).arg(usr.join(path));
        command.env("PERFETTO_CONSUMER_SOCK_NAME", self.scratch.join("consumer"));
        command
    }

    pub fn start_daemon(&self) -> Process {
        let daemon = Process(self.tool("sbin/traced").stderr(Stdio::null()).spawn().unwrap());
        wait_until(|| self.tool("bin/perfetto").arg("--query").output().unwrap().status.success());
        daemon
    }

    /// Returns once they offer this source.
    pub fn start_probes(&self, source: &str) -> Process {
        let probes =
            Process(self.tool("sbin/traced_probes").stderr(Stdio::null()).spawn().unwrap());
        wait_until(|| self.query().contains(source));
        probes
    }

    pub fn query(&self) -> String {
        String::from_utf8(run(self.tool("bin/perfetto").args(["--query", "--long"])).stdout)
            .unwrap()
    }

    /// `source` goes into the config of `track_event`, and `rest` after it.
    pub fn session(&self, source: &str, rest: &str) -> Session {
        let buffers = if rest.contains("buffers") { "" } else { "buffers { size_kb: 131072 }" };
        self.session_of(&format!(
            "{buffers} data_sources {{ config {{ name: 'track_event' {source} }} }} {rest}"
        ))
    }

    pub fn session_of(&self, config: &str) -> Session {
        let scratch = Scratch::new();
        std::fs::write(scratch.join("config"), config.replace('\'', "\"")).unwrap();
        let mut command = self.tool("bin/perfetto");
        command.arg("--txt").arg("-c").arg(scratch.join("config")).arg("-o").arg(&scratch.path);
        let process = Process(command.stderr(Stdio::null()).spawn().unwrap());
        // Until then, SIGINT would kill it.
        let status = Path::new("/proc").join(process.0.id().to_string()).join("status");
        wait_until(|| {
            let status = std::fs::read_to_string(&status).unwrap();
            let caught = status.lines().find_map(|it| it.strip_prefix("SigCgt:")).unwrap();
            u64::from_str_radix(caught.trim(), 16).unwrap() & 1 << (libc::SIGINT - 1) != 0
        });
        Session { process, scratch, tool: self.tool("bin/perfetto") }
    }
}

pub struct Session {
    process: Process,
    scratch: Scratch,
    tool: Command,
}

impl Session {
    pub fn stop(mut self) -> Vec<u8> {
        // A daemon that has not yet noticed that a program has gone would ask it to flush, in vain.
        run(self.tool.arg("--query"));
        self.process.signal(libc::SIGINT);
        self.wait()
    }

    pub fn wait(mut self) -> Vec<u8> {
        assert!(self.process.0.wait().unwrap().success());
        self.scratch.bytes()
    }

    #[track_caller]
    pub fn import(self) -> Imported {
        Imported::bytes(&self.stop())
    }
}

/// A recording that is in a session.
pub fn joined(builder: RecordingBuilder) -> Recording {
    let recording = builder.start(Output::system()).unwrap();
    assert!(recording.wait_for_session(LONG));
    recording
}
