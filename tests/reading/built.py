"""built.py NAME [PID]: prints a trace that uses parts of the format which trackevent never writes."""

import sys

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TrackEvent
from perfetto.trace_builder.proto_builder import TraceProtoBuilder

BEGIN, END = TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_SLICE_END
INSTANT, COUNTER = TrackEvent.TYPE_INSTANT, TrackEvent.TYPE_COUNTER
CLEARED, NEEDS_STATE = 1, 2
REALTIME, MONOTONIC, BOOTTIME, OWN_CLOCK = 1, 3, 6, 64
THREAD = 11

trace = TraceProtoBuilder()


def packet(**fields):
    new = trace.add_packet()
    new.MergeFrom(type(new)(trusted_packet_sequence_id=1, **fields))


def event(time, kind, name=None, packet_fields={}, **fields):
    packet(timestamp=time, track_event=dict(type=kind, name=name, **fields), **packet_fields)


def clear(**defaults):
    defaults.setdefault("track_event_defaults", {})["track_uuid"] = THREAD
    packet(sequence_flags=CLEARED, trace_packet_defaults=defaults)


def strings():
    event(10, BEGIN, "inline", categories=["one", "two"], track_uuid=THREAD)
    for time, name in ((20, "first"), (40, "second")):
        clear()
        tables = dict(
            event_names=[dict(iid=1, name=name)],
            event_categories=[dict(iid=1, name="interned")],
            debug_annotation_names=[dict(iid=1, name="key")],
            debug_annotation_string_values=[dict(iid=1, str=b"value")],
        )
        event(
            time,
            BEGIN,
            name_iid=1,
            category_iids=[1],
            debug_annotations=[dict(name_iid=1, string_value_iid=1)],
            packet_fields=dict(interned_data=tables, sequence_flags=NEEDS_STATE),
        )
        event(time + 5, END)
    event(60, END)


def clocks():
    """Microsecond steps from a monotonic clock, and a thread's time that rides on each event."""
    boot = dict(clock_id=BOOTTIME, timestamp=9_000_000)
    packet(clock_snapshot=dict(clocks=[boot, dict(clock_id=MONOTONIC, timestamp=2_000_000)]))
    cpu = dict(is_incremental=True, unit_multiplier=1000)
    packet(track_descriptor=dict(uuid=20, parent_uuid=THREAD, name="cpu", counter=cpu))
    for start in (3_000, 50_000):
        clear(timestamp_clock_id=OWN_CLOCK, track_event_defaults=dict(extra_counter_track_uuids=[20]))
        own = dict(clock_id=OWN_CLOCK, timestamp=start, is_incremental=True, unit_multiplier_ns=1000)
        packet(clock_snapshot=dict(clocks=[dict(clock_id=MONOTONIC, timestamp=start * 1000), own]))
        for name, micros in (("short", 10), ("long", 5_000), ("short", 20), ("long", 7_000)):
            event(3, BEGIN, name, extra_counter_values=[2])
            event(micros, END, extra_counter_values=[micros // 2])
    event(90_000_000, INSTANT, "absolute", packet_fields=dict(timestamp_clock_id=MONOTONIC))


def disorder():
    """The first begin comes last, after more events than the reader's window holds."""
    clear()
    event(9_000_000, END)
    for index in range(140_000):
        time = 100 + (index ^ 1) * 50
        event(time + 20, END)
        event(time, BEGIN, "inner")
    event(1, BEGIN, "outer")


def unknown():
    clear()
    event(10, BEGIN, "known")
    packet(timestamp=11, trigger=dict(trigger_name="not a track event"))
    event(12, None, "old", legacy_event=dict(phase=ord("X"), duration_us=0))
    event(5_000, END)


def legacy():
    """Each phase that makes a slice, and both kinds of legacy flow."""
    clear()

    def old(time, phase, name=None, **fields):
        event(time * 1000, None, name, categories=["old"], legacy_event=dict(phase=ord(phase), **fields))

    old(10, "B", "begun")
    old(12, "X", "complete", duration_us=5, bind_id=7, flow_direction="FLOW_OUT")
    old(13, "s", "post", unscoped_id=9)
    old(14, "I", "instant")
    old(20, "E")
    old(22, "I", "everywhere", instant_event_scope="SCOPE_GLOBAL")
    for start, name in ((30, "first taker"), (40, "second taker")):
        old(start, "X", name, duration_us=4, bind_id=7, flow_direction="FLOW_IN")
    old(41, "f", "post", unscoped_id=9, bind_to_enclosing=True)
    for time, phase, number in ((50, "b", 1), (51, "b", 2), (52, "n", 1), (55, "e", 1), (59, "e", 2)):
        old(time, phase, "request", unscoped_id=number)
    old(60, "S", "load", local_id=1)
    old(68, "F", "load", local_id=1)
    old(70, "R", "navigationStart")


def oldest():
    """A thread with no track, and times in the events themselves."""
    snapshot(boot=9_000, monotonic=1_000)
    packet(sequence_flags=CLEARED, thread_descriptor=dict(pid=70, tid=71, reference_timestamp_us=100))
    for step, phase in ((5, "B"), (7, "E")):
        packet(track_event=dict(timestamp_delta_us=step, name="old", legacy_event=dict(phase=ord(phase))))


def snapshot(packet_fields={}, **clocks):
    ids = dict(boot=BOOTTIME, monotonic=MONOTONIC, wall=REALTIME)
    readings = [dict(clock_id=ids[name], timestamp=time) for name, time in clocks.items()]
    packet(clock_snapshot=dict(clocks=readings), **packet_fields)


def late_snapshot():
    clear(timestamp_clock_id=MONOTONIC)
    event(100, BEGIN, "early")
    event(120, INSTANT, "also early")
    snapshot(boot=9_000, monotonic=50)
    event(300, END)


def machines():
    """Two machines that use all the same ids. The second one's boot clock is 4 us behind."""
    remote = dict(machine_id=7)
    snapshot(boot=5_000, wall=1_000_000)
    boot = lambda time: dict(clocks=[dict(clock_id=BOOTTIME, timestamp=time)])
    rounds = [dict(client_clocks=boot(time), host_clocks=boot(time + 4_000)) for time in (1_000, 1_000)]
    packet(remote_clock_sync=dict(synced_clocks=rounds), **remote)
    # Without a time ahead of it, Perfetto v58 would take this snapshot's clock for the whole trace's.
    packet(timestamp=1_000, timestamp_clock_id=BOOTTIME, **remote)
    snapshot(remote, boot=1_000, wall=1_000_000)
    packet(track_descriptor=dict(uuid=10, process=dict(pid=pid, process_name="remote")), **remote)
    packet(track_descriptor=dict(uuid=THREAD, thread=dict(pid=pid, tid=pid + 1)), **remote)
    for fields, name, start in ((dict(), "near", 6_000), (remote, "far", 2_300)):
        fields = dict(fields, timestamp_clock_id=BOOTTIME)
        event(start, BEGIN, name, fields, track_uuid=THREAD)
        event(start + 600, END, None, fields, track_uuid=THREAD)


def daemon():
    """A long session, in which the daemon has flushed and read its buffers many times."""
    snapshot(boot=1_000_000)
    packet(trace_config=dict(write_into_file=True, flush_period_ms=1, buffers=[dict(size_kb=64)]))
    for time in range(1_000_000, 1_020_000, 1_000):
        event(time, INSTANT, "tick", track_uuid=THREAD)
        packet(timestamp=time, service_event=dict(all_data_sources_flushed=True))
        packet(timestamp=time, service_event=dict(read_tracing_buffers_completed=True))


def legacy_times():
    """Times inside the events that override the packet's, and a message as an annotation."""
    snapshot(boot=9_000, monotonic=1_000)
    thread = dict(pid=70, tid=71, reference_timestamp_us=1, reference_thread_time_us=50)
    packet(sequence_flags=CLEARED, thread_descriptor=thread)
    message = dict(name="key", proto_type_name=".app.Key", proto_value=b"\x08\x2a")
    event(1, BEGIN, "paired", timestamp_absolute_us=100, thread_time_delta_us=5, debug_annotations=[message])
    event(2, END, timestamp_absolute_us=130, thread_time_delta_us=7)
    whole = dict(phase=ord("X"), duration_us=9, thread_duration_us=4)
    packet(timestamp=300_000, track_event=dict(name="whole", thread_time_absolute_us=80, legacy_event=whole))


def anchored():
    snapshot(boot=9_000, monotonic=1_000)
    event(20_000, INSTANT, "tick", dict(timestamp_clock_id=BOOTTIME), track_uuid=THREAD)


def markers(cpu, lines, **fields):
    events = [dict(timestamp=time, pid=8, print=dict(buf=line)) for time, line in lines.items()]
    packet(ftrace_events=dict(cpu=cpu, event=events, **fields))


def lossy_kernel():
    """A frame moves between CPUs. Then the end of one and the begin of the next are lost."""
    packet(timestamp=100, service_event=dict(tracing_started=True))
    markers(1, {210: "E|8", 300: "B|8|frame"})
    markers(0, {50: "B|8|stale", 60: "E|8", 200: "B|8|frame"})
    markers(1, {9_000: "E|8", 9_100: "B|8|frame", 9_110: "E|8"}, lost_events=True)


def other_kernel_events():
    packet(ftrace_events=dict(cpu=0, event=[dict(timestamp=5, pid=0, cpu_idle=dict(state=1))]))


pid = int(sys.argv[2]) if sys.argv[2:] else 5
packet(track_descriptor=dict(uuid=10, process=dict(pid=pid, process_name="python")))
packet(track_descriptor=dict(uuid=THREAD, thread=dict(pid=pid, tid=pid + 1, thread_name="builder")))
globals()[sys.argv[1]]()
sys.stdout.buffer.write(trace.serialize())
