//! `tracing`'s spans and events, as slices and instants.

mod fields;
mod spans;

use crate::os;
use crate::recording::call::{Call, CounterRef, Label};
use crate::recording::engine::{self, Content, OpenSlice};
use crate::recording::site;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;
use fields::Fields;
use spans::{Entry, Key, Visit};
use std::sync::LazyLock;
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

/// A `tracing` layer that feeds the current [`Recording`](crate::Recording), whenever one runs.
///
/// A span gives a slice for each entry, on the thread that entered it. An event gives an instant
/// that is named by its message. Fields are annotations, the target is the category, and
/// `follows_from` is a flow. These fields mean more:
///
/// | Field | On | Effect |
/// |---|---|---|
/// | `trackevent.name` | span, event | Replaces the name. |
/// | `trackevent.track` | span, event | Moves it to the track of that name. |
/// | `counter.NAME` | event | A sample of the counter `NAME`. An event with no other fields gives no instant. |
///
/// A span's fields are kept even while nothing records, in case a recording starts.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry().with(trackevent::layer()).init();
/// let _recording = trackevent::Recording::from_env()?;
///
/// let _request = tracing::info_span!("request", trackevent.name = "GET /", user = 7).entered();
/// tracing::info!(counter.connections = 12);
/// # Ok::<(), trackevent::Error>(())
/// ```
pub fn layer() -> Layer {
    Layer { salt: os::random(), has_lifetimes: false }
}

/// The layer that [`layer`] returns.
#[derive(Debug)]
#[must_use = "a layer does nothing until it is added to a subscriber"]
pub struct Layer {
    /// Keeps this layer's spans apart from those of other subscribers.
    salt: u64,
    has_lifetimes: bool,
}

impl Layer {
    /// Also shows each span's whole life, on a lane of the track `Spans`. It nests under its
    /// parent's, unless a sibling is there already.
    ///
    /// ```
    /// let layer = trackevent::layer().with_lifetimes();
    /// ```
    pub fn with_lifetimes(mut self) -> Self {
        self.has_lifetimes = true;
        self
    }

    fn key(&self, id: &Id) -> Key {
        Key::new(self.salt, id)
    }

    /// Opens the span's life, unless the current recording has it already.
    fn start_life<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
        id: &Id,
        context: &Context<'_, S>,
    ) -> Option<()> {
        static SPANS: LazyLock<Track> = LazyLock::new(|| Track::new("Spans"));
        let (key, epoch) = (self.key(id), site::epoch());
        let (data, life) = spans::update(key, |span| {
            (std::mem::replace(&mut span.life_epoch, epoch) != epoch)
                .then(|| (span.data.clone(), span.life))
        })??;
        if life.is_some_and(OpenSlice::is_in_current_recording) || !data.is_recorded() {
            return None;
        }
        let parent = context.span(id)?.parent();
        let parent =
            parent.and_then(|parent| spans::update(self.key(&parent.id()), |span| span.life)?);
        let life = OpenSlice::on_lane(&data.content(), &SPANS, parent);
        spans::update(key, |span| span.life = life)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        spans::insert(self.key(id), attributes.metadata(), |fields| attributes.record(fields));
        if self.has_lifetimes && site::is_recording() {
            self.start_life(id, &context);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        let mut later = Fields::default();
        values.record(&mut later);
        spans::amend(self.key(id), &later);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if !site::is_recording() {
            return;
        }
        if self.has_lifetimes {
            self.start_life(id, &context);
        }
        let key = self.key(id);
        let Some((data, flows)) =
            spans::update(key, |span| (span.data.clone(), std::mem::take(&mut span.flows)))
        else {
            return;
        };
        spans::enter(key, data, |data, outer| {
            let begin = Content { flows: &flows, ..data.content() };
            match &data.fields.track {
                _ if !data.is_recorded() => None,
                None => OpenSlice::here(&begin),
                Some(track) => {
                    let parent =
                        outer.iter().rfind(|entry| entry.data.fields.track.as_ref() == Some(track));
                    OpenSlice::on_lane(&begin, track, parent.and_then(|entry| entry.slice))
                }
            }
        });
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        let key = self.key(id);
        let Some(Entry { slice: Some(slice), data, flows, .. }) = spans::exit(key) else { return };
        let amended =
            data.is_outdated().then(|| spans::update(key, |span| span.data.clone())).flatten();
        if amended.is_some() || !flows.is_empty() || !slice.end_quickly() {
            // Perfetto shows the last value of a key, once.
            let end = Content {
                list: amended.as_ref().map(|data| &data.fields.args),
                flows: &flows,
                ..*Content::EMPTY
            };
            slice.end(None, &end, Some(&amended.as_ref().unwrap_or(&data).content()));
        }
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        spans::remove(self.key(&id), |span| {
            if let Some(life) = span.life {
                let list = span.is_amended.then_some(&span.data.fields.args);
                life.end(
                    None,
                    &Content { list, flows: &span.flows, ..*Content::EMPTY },
                    Some(&span.data.content()),
                );
            }
        });
    }

    fn on_follows_from(&self, id: &Id, follows: &Id, _: Context<'_, S>) {
        let (effect, cause) = (self.key(id), self.key(follows));
        let Some(data) =
            spans::update(cause, |span| span.data.clone()).filter(|data| data.is_recorded())
        else {
            return;
        };
        // Neither step ends the flow, since either may come first.
        let step = FlowStep::new(Flow::new(), false);
        if !spans::add_flow_to_exit(cause, step) {
            // A written slice cannot take a flow, so an instant inside it stands for it.
            let instant = Content { flows: &[step], ..data.named() };
            match data.last_visit() {
                Some(Visit { thread, time }) => {
                    let thread = Track::thread(std::process::id(), thread, "");
                    let track = data.fields.track.as_ref().unwrap_or(&thread);
                    engine::write_instant(
                        &instant,
                        Some(track),
                        Some(Timestamp((time + 1).into())),
                    );
                }
                None => engine::write_instant(&instant, None, None),
            }
        }
        if !spans::add_flow_to_exit(effect, step) {
            spans::update(effect, |span| span.add_flow(step));
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let metadata = event.metadata();
        let target = Text::fixed(metadata.target());
        // A record from the `log` crate has its real target in a field.
        let is_bridged = metadata.target() == "log";
        if !(site::is_recording() && (is_bridged || site::allows(Label::Text(target)))) {
            return;
        }
        fields::of_event(event, is_bridged, |fields| {
            let category = fields.log_target.as_deref().map_or(target, Text::new);
            if is_bridged && !site::allows(Label::Text(category)) {
                return;
            }
            for &(name, value) in &fields.samples {
                engine::counter(
                    &Call::EMPTY,
                    CounterRef::Named(Label::Text(Text::fixed(name))),
                    value,
                );
            }
            if fields.samples.is_empty() || fields.has_name || !fields.args.is_empty() {
                let (key, level) = (
                    if fields.has_level { "tracing.level" } else { "level" },
                    metadata.level().as_str(),
                );
                let named = Content::named(category, fields.name_or(metadata.name()));
                let instant =
                    Content { list: Some(&fields.args), args: &[Arg::fixed(key, &level)], ..named };
                engine::write_instant(&instant, fields.track.as_ref(), None);
            }
        });
    }
}
