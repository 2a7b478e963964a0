//! A stream and its exchange, with no recording around them. Miri can run these.

use super::Stream;
use crate::buffer::exchange::{Delivery, Limits};
use crate::encoding::TraceIds;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::schema::Trace;
use crate::encoding::schema::trace_packet::Data;
use crate::outputs::settings::{StreamSettings, WhenBehind};
use crate::recording::channel::Channel;
use crate::recording::extension::Context;
use crate::recording::tap::{Pairing, SliceKey};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::site_id::{SiteId, SiteInfo};
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;
use prost::Message;
use std::sync::Arc;
use std::time::Duration;

const EVENTS: u64 = if cfg!(miri) { 300 } else { 30_000 };

static SITE: std::sync::LazyLock<SiteId> = std::sync::LazyLock::new(|| SiteInfo::nth(1, None));

fn channel(never_blocks: bool) -> Arc<Channel> {
    let limits =
        Limits { chunk_bytes: 512, backlog_bytes: 1024, shared_bytes: 0, orphan_bytes: 1024 };
    let when_behind = if never_blocks { WhenBehind::Drop } else { WhenBehind::Wait };
    let settings = StreamSettings { limits, ..StreamSettings::for_window(8 * 4096, when_behind) };
    Arc::new(Channel::new(
        Context::new(TraceIds::new(1, None), settings, Arc::default()),
        Vec::new(),
    ))
}

fn emit(stream: &mut Stream, kind: Kind, number: u64, pairing: Pairing) -> bool {
    let named = Content::named(Text::Fixed("test"), Text::Fixed("work"));
    let content = Content { site: Some(*SITE), args: &[Arg::fixed("number", &number)], ..named };
    stream.emit(&Event::new(kind, number, Place::Default, &content), pairing)
}

/// Appends what is waiting, and returns whether that was the last.
fn drain_once(channel: &Channel, bytes: &mut Vec<u8>) -> bool {
    let mut batch = channel.exchange.collect(true);
    channel.exchange.deliver(&mut batch, |_, delivery| {
        if let Delivery::Packets(packets) = delivery {
            bytes.extend(packets);
        }
    });
    batch.is_last
}

/// The first annotation of each event that has one.
fn numbers(bytes: &[u8]) -> Vec<u64> {
    use crate::encoding::schema::debug_annotation::Value::UintValue;
    let packets = Trace::decode(bytes).unwrap().packet.into_iter();
    let first_values = packets.filter_map(|packet| match packet.data? {
        Data::TrackEvent(event) => event.debug_annotations.into_iter().next()?.value,
        _ => None,
    });
    first_values
        .map(|value| if let UintValue(it) = value { it } else { panic!("{value:?}") })
        .collect()
}

#[test]
fn a_drain_on_another_thread_gets_every_event_in_order() {
    let (channel, mut bytes) = (channel(false), Vec::new());
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let mut stream = Stream::new(channel.clone(), Track::new("own"));
            for number in 0..EVENTS {
                stream.backlog().map(|backlog| backlog.wait().unwrap());
                assert!(emit(&mut stream, Kind::Instant, number, Pairing::Unpaired));
            }
            drop(stream);
            channel.exchange.close();
        });
        while !drain_once(&channel, &mut bytes) {
            channel.exchange.pause(Duration::from_micros(100), true);
        }
    });
    assert_eq!(numbers(&bytes), Vec::from_iter(0..EVENTS));
}

#[test]
fn a_stream_that_never_blocks_drops_counts_and_recovers() {
    let (channel, mut bytes) = (channel(true), Vec::new());
    let mut stream = Stream::new(channel.clone(), Track::new("own"));
    let mut expected: Vec<_> =
        (0..200).filter(|&it| emit(&mut stream, Kind::Instant, it, Pairing::Unpaired)).collect();
    let dropped = 200 - expected.len() as u64;
    assert!(stream.backlog().is_none() && dropped > 50);
    assert_eq!(channel.tally.dropped.get(), dropped);

    assert!(emit(&mut stream, Kind::End, 200, Pairing::Ends(SliceKey::MIN)));
    drain_once(&channel, &mut bytes);
    assert!(emit(&mut stream, Kind::Instant, 201, Pairing::Unpaired));
    drain_once(&channel, &mut bytes);
    // The mark at the end of the gap has the count.
    expected.extend([200, dropped, 201]);
    assert_eq!(numbers(&bytes), expected);
}

#[test]
fn after_the_end_a_stream_keeps_nothing_that_would_follow_a_hole() {
    let channel = channel(false);
    let mut stream = Stream::new(channel.clone(), Track::new("own"));
    assert!(emit(&mut stream, Kind::Instant, 0, Pairing::Unpaired));
    channel.exchange.close();
    let kept: Vec<_> =
        (1..100).map(|it| emit(&mut stream, Kind::Instant, it, Pairing::Unpaired)).collect();
    assert!(kept.is_sorted_by(|a, b| a >= b) && !kept[98]);
    assert!(stream.backlog().is_none());
}
