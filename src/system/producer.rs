//! Records for Perfetto's daemon: each session that it starts becomes a recording of its own.
//!
//! One thread connects and carries out the commands. The program never waits for that thread.

use super::address::Address;
use super::chunks::{Chunks, Control};
use super::connection::{Connection, Inbox};
use super::messages::Command;
use super::neighbours::{self, SchedulerSessions};
use super::patterns::Patterns;
use super::privacy::Privacy;
use super::sink::{Daemon, RESTART_BYTES};
use crate::encoding::schema::DataSourceConfig;
use crate::encoding::schema::data_source_config::BufferExhaustedPolicy as Policy;
use crate::os;
use crate::outputs::settings::{StreamSettings, WhenBehind};
use crate::outputs::sink::OpenOutput;
use crate::outputs::tally::Tally;
use crate::outputs::triggers;
use crate::recording::extension::Extension;
use crate::recording::filter::Filter;
use crate::recording::lifecycle::{self, Started};
use crate::recording::registry::Sharing;
use crate::recording::running::{Running, Settings};
use crate::recording::{categories, thread};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::profile::Profile;
use crate::vocabulary::totals::Totals;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long after a failure the next connection is tried.
const RETRY: Duration = Duration::from_millis(250);
/// How often the thread looks for new categories and triggers.
const POLL: Duration = Duration::from_millis(50);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Gives the optional features of one session, for the profile that it is to have.
pub type Extensions = fn(Profile) -> Vec<Arc<dyn Extension>>;

/// The program's side of the producer.
struct ProducerHandle(Arc<Producer>);

/// What the program shares with the thread that talks to the daemon.
struct Producer {
    state: Mutex<State>,
    /// Is notified when a session starts, and when the producer is finished.
    changed: Condvar,
    never_blocks: bool,
    /// Each session has these, with a filter of its own.
    settings: Settings,
    profile: Profile,
    extensions: Extensions,
    /// Has the warnings that belong to no session.
    tally: Tally,
}

struct State {
    filter: Filter,
    connection: Option<Arc<Connection>>,
    is_registered: bool,
    /// By the daemon's id for each.
    sessions: BTreeMap<u64, Arc<Session>>,
    /// The totals of the sessions that have ended.
    report: Totals,
    is_finished: bool,
    triggers: triggers::Reader,
}

struct Session {
    recording: Started,
    patterns: Patterns,
    control: Arc<Control>,
}

/// Each session gets the settings and the extensions.
pub fn start(
    settings: Settings,
    profile: Profile,
    extensions: Extensions,
    never_blocks: bool,
) -> Result<Box<dyn Running>> {
    let address = Address::from_env()?;
    let state = Mutex::new(State {
        filter: settings.filter.clone(),
        connection: None,
        is_registered: false,
        sessions: BTreeMap::new(),
        report: Totals::default(),
        is_finished: false,
        triggers: triggers::Reader::new(),
    });
    let producer = Arc::new(Producer {
        state,
        changed: Condvar::new(),
        never_blocks,
        settings,
        profile,
        extensions,
        tally: Tally::default(),
    });
    lifecycle::prepare_process();
    let own = producer.clone();
    thread::spawn_own(move || own.stay_connected(&address)).map_err(Error::Io)?;
    Ok(Box::new(ProducerHandle(producer)))
}

impl ProducerHandle {
    fn finish_by(&self, finish: impl Fn(&Started) -> Result<Totals>) -> Totals {
        self.0.lock().activate_triggers();
        self.0.lock().is_finished = true;
        self.0.changed.notify_all();
        self.0.stop_all(finish);
        let mut state = self.0.lock();
        state.is_registered = false;
        if let Some(connection) = state.connection.take() {
            connection.close();
        }
        let mut report = std::mem::take(&mut state.report);
        report.add(self.0.tally.totals());
        report
    }
}

impl Running for ProducerHandle {
    fn set_filter(&self, filter: &Filter) {
        thread::muted(|| {
            let mut state = self.0.lock();
            state.filter = filter.clone();
            state
                .sessions
                .values()
                .for_each(|it| it.recording.set_filter(&it.patterns.narrow(filter)));
        });
    }

    fn flush(&self) -> Result<()> {
        self.0
            .sessions(|_| true)
            .iter()
            .try_for_each(|(_, it)| it.recording.flush_within(FLUSH_TIMEOUT))
    }

    fn is_connected(&self) -> bool {
        self.0.lock().is_registered
    }

    fn wait_for_session(&self, timeout: Duration) -> bool {
        let is_waiting = |state: &mut State| state.sessions.is_empty() && !state.is_finished;
        let waited = self.0.changed.wait_timeout_while(self.0.lock(), timeout, is_waiting);
        !waited.unwrap_or_else(PoisonError::into_inner).0.sessions.is_empty()
    }

    fn finish(&self) -> Result<Totals> {
        Ok(self.finish_by(Started::finish))
    }

    fn finish_with_timeout(&self) {
        // Each session that still runs prints its own losses.
        let unreported = self.finish_by(|recording| {
            recording.finish_with_timeout();
            Ok(Totals::default())
        });
        if unreported.dropped_events > 0 {
            os::warn(format_args!("{} events were dropped", unreported.dropped_events));
        }
    }
}

impl State {
    fn activate_triggers(&mut self) {
        if let Some(connection) = self.connection.as_ref().filter(|_| self.is_registered) {
            let names: BTreeSet<_> =
                self.triggers.take(false).0.into_iter().map(|it| it.name).collect();
            connection.activate_triggers(names.into_iter().collect());
        }
    }
}

impl Producer {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn sessions(&self, is_wanted: impl Fn(&u64) -> bool) -> Vec<(u64, Arc<Session>)> {
        let state = self.lock();
        state
            .sessions
            .iter()
            .filter(|(id, _)| is_wanted(id))
            .map(|(id, it)| (*id, it.clone()))
            .collect()
    }

    fn stay_connected(&self, address: &Address) {
        use io::ErrorKind::{BrokenPipe, ConnectionReset};
        loop {
            let served = address.connect().and_then(|socket| {
                socket.map_or(Ok(()), |socket| {
                    self.serve(Arc::new(Connection::new(socket, self.profile.has_states)))
                })
            });
            if let Some(error) =
                served.err().filter(|it| !matches!(it.kind(), BrokenPipe | ConnectionReset))
            {
                self.tally.warn(format!("cannot use Perfetto's daemon: {error}"));
            }
            let waited = self.changed.wait_timeout_while(self.lock(), RETRY, |it| !it.is_finished);
            if waited.unwrap_or_else(PoisonError::into_inner).0.is_finished {
                return;
            }
        }
    }

    /// Returns when the connection has ended, and its sessions with it.
    fn serve(&self, connection: Arc<Connection>) -> io::Result<()> {
        let mut state = self.lock();
        if state.is_finished {
            return Ok(());
        }
        state.connection = Some(connection.clone());
        state.triggers = triggers::Reader::new();
        drop(state);
        let ended = self.follow_commands(&connection);
        connection.close();
        let mut state = self.lock();
        state.connection = None;
        state.is_registered = false;
        drop(state);
        self.stop_all(Started::finish);
        ended
    }

    fn follow_commands(&self, connection: &Arc<Connection>) -> io::Result<()> {
        let mut inbox = Inbox::default();
        let mut scheduled = SchedulerSessions::default();
        // The revision of the categories that the daemon has.
        let mut listed = None;
        while !connection.is_closed() {
            let commands = connection.receive(&mut inbox, POLL)?;
            let revision = Some(categories::revision());
            if inbox.is_registered && listed != revision {
                listed = revision;
                connection.list_categories(categories::seen());
                let mut state = self.lock();
                state.is_registered = !state.is_finished;
            }
            self.lock().activate_triggers();
            commands.into_iter().for_each(|command| self.obey(command, connection, &mut scheduled));
        }
        Ok(())
    }

    fn obey(
        &self,
        command: Command,
        connection: &Arc<Connection>,
        scheduled: &mut SchedulerSessions,
    ) {
        match command {
            Command::SetupDataSource(setup) => {
                scheduled.set_up(setup.new_instance_id(), &setup.config.unwrap_or_default())
            }
            Command::StartDataSource(start) => {
                let id = start.new_instance_id();
                let config = start.config.unwrap_or_default();
                if SchedulerSessions::is_our_source(&config) {
                    return;
                }
                let profile = scheduled.narrow(self.profile, &config);
                if let Err(error) = self.start_session(id, config, profile, connection) {
                    let cause = match error {
                        Error::TooManyRecordings => "too many run at once".to_owned(),
                        other => other.to_string(),
                    };
                    self.tally.warn(format!("cannot join a session of Perfetto's daemon: {cause}"));
                }
                connection.say_started(id);
            }
            Command::StopDataSource(stop) if scheduled.stop(stop.instance_id()) => {}
            Command::StopDataSource(stop) => {
                let sessions = self.sessions(|id| *id == stop.instance_id());
                self.stop(sessions, Started::finish);
                connection.say_stopped(stop.instance_id());
            }
            Command::Flush(flush) => {
                // Without an answer, the trace says that a flush has failed.
                let sessions = self.sessions(|id| flush.data_source_ids.contains(id));
                if sessions.iter().all(|(_, it)| it.recording.flush_within(FLUSH_TIMEOUT).is_ok()) {
                    connection.commit(Vec::new(), flush.request_id);
                }
            }
            Command::ClearIncrementalState(clear) => {
                for (_, session) in self.sessions(|id| clear.data_source_ids.contains(id)) {
                    session.control.restarts.fetch_add(1, Relaxed);
                }
            }
            Command::SetupTracing(_) => {}
        }
    }

    fn start_session(
        &self,
        id: u64,
        config: DataSourceConfig,
        profile: Profile,
        connection: &Arc<Connection>,
    ) -> Result<()> {
        let when_behind = match config.buffer_exhausted_policy() {
            Policy::BufferExhaustedStallThenAbort | Policy::BufferExhaustedStallThenDrop
                if !self.never_blocks =>
            {
                WhenBehind::WaitUnlessHung
            }
            _ => WhenBehind::Drop,
        };
        let target_buffer = config.target_buffer();
        let config = config.track_event_config.unwrap_or_default();
        let mut settings = StreamSettings::for_window(u64::MAX, when_behind);
        // A sequence can start again only between two of our chunks.
        settings.limits.chunk_bytes = RESTART_BYTES;
        let privacy = Privacy {
            hides_annotations: config.filter_debug_annotations(),
            hides_chosen_names: config.filter_dynamic_event_names(),
        };
        let profile =
            if config.enable_thread_time_sampling() { profile.cpu_time() } else { profile };
        let mut process = self.settings.process.clone();
        if connection.is_daemon_outside_container() {
            process.id_offset = neighbours::id_offset_in_container(profile);
        }
        let mut extensions = (self.extensions)(profile);
        extensions.push(Arc::new(privacy));
        let patterns =
            Patterns { enabled: config.enabled_categories, disabled: config.disabled_categories };
        let control = Arc::<Control>::default();

        let mut state = self.lock();
        if !state.is_finished && !state.sessions.contains_key(&id) {
            let recording = Started::new(
                Sharing::FromOutside,
                Settings {
                    filter: patterns.narrow(&state.filter),
                    process,
                    ..self.settings.clone()
                },
                extensions,
                |_, tally| {
                    let chunks = Chunks::new(connection.clone(), control.clone(), target_buffer);
                    let sink = Box::new(Daemon::new(chunks, tally.clone()));
                    Ok(OpenOutput { sink, settings, runs_users_code: false })
                },
            )?;
            state.sessions.insert(id, Arc::new(Session { recording, patterns, control }));
            self.changed.notify_all();
        }
        Ok(())
    }

    fn stop_all(&self, finish: impl Fn(&Started) -> Result<Totals>) {
        self.stop(self.sessions(|_| true), finish);
    }

    /// Two threads may stop one session. The report is added by the one that takes it off the list.
    fn stop(
        &self,
        sessions: Vec<(u64, Arc<Session>)>,
        finish: impl Fn(&Started) -> Result<Totals>,
    ) {
        sessions.iter().for_each(|(_, session)| session.control.is_ending.store(true, Relaxed));
        for (id, session) in sessions {
            let report = finish(&session.recording).unwrap_or_default();
            let mut state = self.lock();
            if state.sessions.remove(&id).is_some() {
                state.report.add(report);
            }
        }
    }
}
