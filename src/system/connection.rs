//! One connection to the daemon, which its sessions' threads share.

use super::memory::Memory;
use super::messages::{Awaited, Command, MAX_FRAME_BYTES, Message, Methods, Parser};
use super::neighbours::SchedulerSessions;
use crate::encoding::schema::commit_data_request::ChunksToMove;
use crate::encoding::schema::*;
use crate::os::{self, socket::Socket};
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// Small pages waste little on a thread with few events.
const PAGE_BYTES: u32 = 4 << 10;
/// Pages are touched only while the daemon is behind.
const MEMORY_BYTES: u32 = 4 << 20;
/// A daemon that leaves this much unread has hung.
const MAX_UNSENT_BYTES: usize = 1 << 20;
/// Daemons before v53 take no higher id.
const MAX_PORTABLE_WRITER_ID: u16 = 1023;

pub struct Connection {
    socket: Socket,
    /// Whether we want to hear of the sessions that have ftrace.
    asks_for_ftrace: bool,
    methods: OnceLock<Methods>,
    /// Is set with the first session.
    route: OnceLock<Route>,
    /// What the socket had no room for.
    unsent: Mutex<Vec<u8>>,
    used_writer_ids: Mutex<BTreeSet<u16>>,
    is_closed: AtomicBool,
}

/// How chunks of packets reach the daemon.
pub enum Route {
    SharedMemory(Memory),
    /// Inside the calls that commit them, for a daemon in another machine.
    Socket,
}

/// What the one thread that receives has got so far.
#[derive(Default)]
pub struct Inbox {
    parser: Parser,
    /// The shared memory, which comes beside the command that announces it.
    file: Option<File>,
    has_no_shared_memory: bool,
    pub is_registered: bool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connection {
    pub fn new(socket: Socket, asks_for_ftrace: bool) -> Self {
        Self {
            socket,
            asks_for_ftrace,
            methods: OnceLock::new(),
            route: OnceLock::new(),
            unsent: Mutex::new(Methods::request()),
            used_writer_ids: Mutex::default(),
            is_closed: AtomicBool::new(false),
        }
    }

    /// Waits up to `timeout` for commands, and does the handshake meanwhile. After an error the
    /// connection is of no more use.
    pub fn receive(&self, inbox: &mut Inbox, timeout: Duration) -> io::Result<Vec<Command>> {
        self.send(&[]);
        let (mut buffer, mut commands) = ([0; 4096], Vec::new());
        let (len, file) = self.socket.receive(&mut buffer, timeout)?;
        inbox.file = file.or(inbox.file.take());
        for message in inbox.parser.push(&buffer[..len])? {
            match message {
                Message::Methods(methods) => {
                    if self.methods.set(methods).is_ok() {
                        self.introduce();
                    }
                }
                Message::NoSharedMemory => inbox.has_no_shared_memory = true,
                Message::Registered => inbox.is_registered = true,
                Message::Command(Command::SetupTracing(setup)) => {
                    let page_kib = setup.shared_buffer_page_size_kb();
                    let route = match inbox.file.take() {
                        _ if inbox.has_no_shared_memory => Route::Socket,
                        Some(file) => Route::SharedMemory(Memory::new(&file, page_kib)?),
                        None => return Err(io::Error::other("it sent no shared memory")),
                    };
                    self.route.get_or_init(|| route);
                }
                Message::Command(command) => commands.push(command),
            }
        }
        Ok(commands)
    }

    /// Commands must be asked for before registering, or a session that runs already never starts us.
    fn introduce(&self) {
        let hello = InitializeConnectionRequest {
            shared_memory_page_size_hint_bytes: Some(PAGE_BYTES),
            shared_memory_size_hint_bytes: Some(MEMORY_BYTES),
            producer_name: Some(producer_name()),
            sdk_version: Some(concat!("trackevent ", env!("CARGO_PKG_VERSION")).to_owned()),
        };
        self.call("InitializeConnection", &hello, Some(Awaited::Initialization));
        self.call("GetAsyncCommand", &(), Some(Awaited::Commands));
        if self.asks_for_ftrace {
            // This goes first, so that we also hear of it first in a session that runs already.
            let request = RegisterDataSourceRequest {
                data_source_descriptor: Some(SchedulerSessions::source()),
            };
            self.call("RegisterDataSource", &request, None);
        }
        let request = RegisterDataSourceRequest { data_source_descriptor: Some(describe([])) };
        self.call("RegisterDataSource", &request, Some(Awaited::Registration));
    }

    /// Tells the daemon our categories. Those that one frame has no room for are left out.
    pub fn list_categories<'a>(&self, categories: impl IntoIterator<Item = &'a str>) {
        let request =
            UpdateDataSourceRequest { data_source_descriptor: Some(describe(categories)) };
        self.call("UpdateDataSource", &request, None);
    }

    pub fn say_started(&self, instance: u64) {
        let request = NotifyDataSourceStartedRequest { data_source_id: Some(instance) };
        self.call("NotifyDataSourceStarted", &request, None);
    }

    pub fn say_stopped(&self, instance: u64) {
        let request = NotifyDataSourceStoppedRequest { data_source_id: Some(instance) };
        self.call("NotifyDataSourceStopped", &request, None);
    }

    pub fn activate_triggers(&self, trigger_names: Vec<String>) {
        if !trigger_names.is_empty() {
            self.call("ActivateTriggers", &ActivateTriggersRequest { trigger_names }, None);
        }
    }

    pub fn commit(&self, chunks_to_move: Vec<ChunksToMove>, flush_request_id: Option<u64>) {
        self.call("CommitData", &CommitDataRequest { chunks_to_move, flush_request_id }, None);
    }

    fn call(&self, name: &str, arguments: &impl prost::Message, awaited: Option<Awaited>) {
        if let Some(frame) = self.methods.get().and_then(|it| it.call(name, arguments, awaited)) {
            self.send(&frame);
        }
    }

    /// Never waits. Returns whether the socket has now taken everything.
    pub fn send(&self, frame: &[u8]) -> bool {
        let mut unsent = lock(&self.unsent);
        unsent.extend(frame);
        if !unsent.is_empty() {
            match self.socket.send(&unsent) {
                Ok(len) => drop(unsent.drain(..len)),
                Err(error)
                    if error.kind() == io::ErrorKind::WouldBlock
                        && unsent.len() < MAX_UNSENT_BYTES => {}
                Err(_) => {
                    unsent.clear();
                    self.close();
                }
            }
        }
        unsent.is_empty()
    }

    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        self.socket.shut_down();
    }

    pub fn is_daemon_outside_container(&self) -> bool {
        self.socket.is_peer_outside()
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    /// `None` before the first session.
    pub fn route(&self) -> Option<&Route> {
        self.route.get()
    }

    /// `None` if only ids are left that an old daemon would refuse, and the caller can do without.
    pub fn take_writer_id(&self, can_do_without: bool) -> Option<u16> {
        let mut used = lock(&self.used_writer_ids);
        if can_do_without && used.len() >= MAX_PORTABLE_WRITER_ID.into() {
            return None;
        }
        let gap = (1..).zip(used.iter()).find(|(id, used)| id != *used);
        let id = gap.map_or(used.len() as u16 + 1, |(id, _)| id);
        used.insert(id);
        Some(id)
    }

    /// Only when its session has ended: the session would miss the chunks that went to another.
    pub fn return_writer_id(&self, id: u16) {
        lock(&self.used_writer_ids).remove(&id);
    }
}

/// The program's first argument, as with Perfetto's SDK. Sessions choose producers by this name. An Android
/// app has changed that argument to its package's name, which only the kernel's copy shows.
fn producer_name() -> String {
    let command_line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    match command_line.split(|&byte| byte == 0).next() {
        Some(first) if !first.is_empty() => String::from_utf8_lossy(first).into_owned(),
        _ => os::process_name(),
    }
}

fn describe<'a>(categories: impl IntoIterator<Item = &'a str>) -> DataSourceDescriptor {
    const FRAMING_BYTES: usize = 8;
    let mut room = MAX_FRAME_BYTES - 1024;
    let fits = |name: &&str| {
        let left = room.checked_sub(name.len() + FRAMING_BYTES);
        room = left.unwrap_or(room);
        left.is_some()
    };
    let category = |name: &str| TrackEventCategory { name: Some(name.to_owned()) };
    let available_categories = categories.into_iter().filter(fits).map(category).collect();
    DataSourceDescriptor {
        name: Some("track_event".to_owned()),
        will_notify_on_stop: Some(true),
        will_notify_on_start: Some(true),
        handles_incremental_state_clear: Some(true),
        track_event_descriptor: Some(TrackEventDescriptor { available_categories }),
        id: Some(1),
        no_flush: None,
    }
}
