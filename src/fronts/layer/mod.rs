//! `tracing`'s spans and events, as slices and instants.

mod entries;
mod fields;
mod spans;

use crate::os;
use crate::recording::call::{Call, CounterRef, Label};
use crate::recording::engine::{self, Content, OpenSlice};
use crate::recording::site;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;
use fields::Fields;
use spans::{Data, Key, Span, Visit};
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

    #[inline]
    fn key(&self, id: &Id) -> Key {
        Key::new(self.salt, id)
    }

    fn open_life<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
        id: &Id,
        data: &Data,
        context: &Context<'_, S>,
    ) -> Option<OpenSlice> {
        static SPANS: LazyLock<Track> = LazyLock::new(|| Track::new("Spans"));
        let parent = data.is_recorded().then(|| context.span(id))??.parent();
        let parent =
            parent.and_then(|parent| spans::update(self.key(&parent.id()), |span| span.life)?);
        OpenSlice::on_lane(&data.content(), &SPANS, parent)
    }

    /// Opens the life of a span that is older than the recording or the filter.
    #[cold]
    fn catch_up<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
        id: &Id,
        context: &Context<'_, S>,
    ) -> Option<()> {
        let (key, epoch) = (self.key(id), site::epoch());
        let (data, life) = spans::update(key, |span| {
            (std::mem::replace(&mut span.life_epoch, epoch) != epoch)
                .then(|| (span.data.clone(), span.life))
        })??;
        if life.is_some_and(OpenSlice::is_in_current_recording) {
            return None;
        }
        let life = self.open_life(id, &data, context);
        spans::update(key, |span| span.life = life)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let data = Data::new(attributes.metadata(), |fields| attributes.record(fields));
        let epoch = site::epoch();
        let has_life = self.has_lifetimes && epoch != 0;
        let life = if has_life { self.open_life(id, &data, &context) } else { None };
        spans::insert(self.key(id), data, life, epoch);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        let mut later = Fields::default();
        values.record(&mut later);
        spans::amend(self.key(id), &later);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let (key, epoch) = (self.key(id), site::epoch());
        let try_enter = |span: &mut Span| {
            (!self.has_lifetimes || span.life_epoch == epoch) && entries::try_enter(key, span)
        };
        if epoch != 0 && spans::update(key, try_enter) == Some(false) {
            if self.has_lifetimes {
                self.catch_up(id, &context);
            }
            entries::enter(key);
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        entries::exit(self.key(id));
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        spans::remove(self.key(&id), |span| {
            if let Some(life) = span.life {
                let list = (span.amended_at > 0).then_some(&span.data.fields.args);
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
        let found = spans::update(cause, |span| (span.data.clone(), span.last_visit));
        let Some((data, visit)) = found.filter(|(data, _)| data.is_recorded()) else { return };
        // Neither step ends the flow, since either may come first.
        let step = FlowStep::new(Flow::new(), false);
        if !entries::add_flow_to_exit(cause, step) {
            // A written slice cannot take a flow, so an instant inside it stands for it.
            let instant = Content { flows: &[step], ..data.named() };
            match visit {
                Visit { epoch, thread, time } if epoch == site::epoch() => {
                    let thread = Track::thread(std::process::id(), thread, "");
                    let track = data.fields.track.as_ref().unwrap_or(&thread);
                    engine::write_instant(
                        &instant,
                        Some(track),
                        Some(Timestamp((time + 1).into())),
                    );
                }
                _ => engine::write_instant(&instant, None, None),
            }
        }
        if !entries::add_flow_to_exit(effect, step) {
            spans::update(effect, |span| span.add_flow(step));
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let metadata = event.metadata();
        // A record from the `log` crate has its real target in a field.
        let is_bridged = metadata.target() == "log";
        if !(site::is_recording()
            && (is_bridged || site::allows(Label::Text(Text::fixed(metadata.target())))))
        {
            return;
        }
        fields::of_event(
            event,
            is_bridged,
            #[inline(always)]
            |fields| {
                if is_bridged && !site::allows(Label::Text(fields.category_or(metadata.target()))) {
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
                    let key = if fields.has_level { "tracing.level" } else { "level" };
                    fields.args.push_static(key, &metadata.level().as_str());
                    let named = Content::named(
                        fields.category_or(metadata.target()),
                        fields.name_or(metadata.name()),
                    );
                    let instant = Content { list: Some(&fields.args), ..named };
                    engine::write_instant(&instant, fields.track.as_ref(), None);
                }
            },
        );
    }
}
