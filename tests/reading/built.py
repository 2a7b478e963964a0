"""built.py NAME [PID]: prints a trace that uses parts of the format which trackevent never writes."""

import sys

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TrackEvent
from perfetto.trace_builder.proto_builder import TraceProtoBuilder

BEGIN, END = TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_SLICE_END
INSTANT, COUNTER = TrackEvent.TYPE_INSTANT, TrackEvent.TYPE_COUNTER
CLEARED, NEEDS_STATE = 1, 2
MONOTONIC, BOOTTIME, OWN_CLOCK = 3, 6, 64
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


pid = int(sys.argv[2]) if sys.argv[2:] else 5
packet(track_descriptor=dict(uuid=10, process=dict(pid=pid, process_name="python")))
packet(track_descriptor=dict(uuid=THREAD, thread=dict(pid=pid, tid=pid + 1, thread_name="builder")))
globals()[sys.argv[1]]()
sys.stdout.buffer.write(trace.serialize())
