//! Perfetto's own SDK, in process. It buffers in memory, where it loses nothing, and is read out at
//! the end.

use crate::harness::{Case, Run, case};
use perfetto_sdk::heap_buffer::HeapBuffer;
use perfetto_sdk::pb_msg::{PbMsg, PbMsgWriter};
use perfetto_sdk::producer::{Backends, Producer, ProducerInitArgsBuilder};
use perfetto_sdk::protos::config::data_source_config::DataSourceConfig;
use perfetto_sdk::protos::config::trace_config::{
    TraceConfig, TraceConfigBufferConfig, TraceConfigDataSource,
};
use perfetto_sdk::protos::config::track_event::track_event_config::TrackEventConfig;
use perfetto_sdk::tracing_session::TracingSession;
use perfetto_sdk::track_event::{
    EventContext, TrackEvent, TrackEventCounter, TrackEventTrack, TrackEventType,
};
use std::io::Write;

perfetto_sdk::track_event_categories! {
    pub mod perfetto_te_ns {
        ("bench", "The benchmark", []),
    }
}

pub fn cases() -> Vec<Case> {
    vec![
        case("scope: perfetto-sdk", 2, |run| record(run, || scope)),
        case("instant: perfetto-sdk", 1, |run| {
            record(run, || |_| perfetto_sdk::track_event_instant!("bench", "work"))
        }),
        case("counter: perfetto-sdk", 1, |run| {
            record(run, || {
                let track = TrackEventTrack::register_counter_track(
                    "depth",
                    TrackEventTrack::process_track_uuid(),
                )
                .unwrap();
                move |index| {
                    perfetto_sdk::track_event_counter!("bench", |context: &mut EventContext| {
                        context
                            .set_track(&track)
                            .set_counter(TrackEventCounter::Int64(index as i64));
                    });
                }
            });
        }),
        case("formatted: perfetto-sdk", 2, |run| {
            let mut name = Vec::new();
            record(run, || {
                |index| {
                    name.clear();
                    write!(name, "stage {}\0", index % 100).unwrap();
                    perfetto_sdk::track_event!(
                        "bench",
                        TrackEventType::SliceBegin(name.as_ptr().cast()),
                        |_| {}
                    );
                    perfetto_sdk::track_event_end!("bench");
                }
            });
        }),
    ]
}

fn scope(_: u64) {
    perfetto_sdk::scoped_track_event!("bench", "work");
}

fn init(backend: Backends) {
    Producer::init(
        ProducerInitArgsBuilder::new().backends(backend).shmem_size_hint_kb(32 << 10).build(),
    );
    TrackEvent::init();
    perfetto_te_ns::register().unwrap();
}

pub fn scopes_for_daemon(run: &mut Run) {
    init(Backends::SYSTEM);
    let started = std::time::Instant::now();
    while !perfetto_sdk::track_event_category_enabled!("bench") {
        assert!(started.elapsed().as_secs() < 30, "no session has started");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    run.time(scope);
}

pub fn record<W: FnMut(u64)>(run: &mut Run, make_work: impl FnOnce() -> W) {
    init(Backends::IN_PROCESS);
    let mut session = TracingSession::in_process().unwrap();
    session.setup(&config());
    session.start_blocking();

    run.time(make_work());

    session.stop_blocking();
    let file = std::fs::File::create(run.path()).unwrap();
    session.read_trace_blocking(move |bytes, _| (&file).write_all(bytes).unwrap());
}

fn config() -> Vec<u8> {
    let writer = PbMsgWriter::new();
    let heap = HeapBuffer::new(writer.stream_writer());
    let mut message = PbMsg::new(&writer).unwrap();
    TraceConfig { msg: &mut message }
        .set_buffers(|buffer: &mut TraceConfigBufferConfig| _ = buffer.set_size_kb(128 << 10))
        .set_data_sources(|source: &mut TraceConfigDataSource| {
            source.set_config(|config: &mut DataSourceConfig| {
                config.set_name("track_event");
                config.set_track_event_config(|events: &mut TrackEventConfig| {
                    _ = events.set_enabled_categories("bench")
                });
            });
        });
    message.finalize();
    let mut bytes = vec![0; writer.stream_writer().get_written_size()];
    heap.copy_into(&mut bytes);
    bytes
}
