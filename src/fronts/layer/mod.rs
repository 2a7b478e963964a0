//! `tracing`'s spans and events, as slices and instants.

mod callsites;
mod entries;
mod fields;
mod spans;

use super::span::SPANS;
use crate::os;
use crate::recording::call::{Call, Category, CounterRef, Label};
use crate::recording::emit::{self, Content, LaneRequest, OpenSlice};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;
use callsites::Callsite;
use fields::Fields;
use spans::{Data, Key, Span, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

/// A `tracing` layer that feeds each [`Recording`](crate::Recording) that runs.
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
        earlier: Option<OpenSlice>,
        context: &Context<'_, S>,
    ) -> Option<OpenSlice> {
        let Some(recipients) = data.recipients() else { return earlier };
        let parent = context.span(id).and_then(|span| span.parent());
        let parent =
            parent.and_then(|parent| spans::update(self.key(&parent.id()), |span| span.life)?);
        OpenSlice::on_lane(
            recipients,
            &data.content(),
            &LaneRequest { parent, earlier, ..LaneRequest::on(&SPANS) },
        )
    }

    /// Opens the life of a span that is older than the recording or the filter.
    #[cold]
    fn catch_up<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
        id: &Id,
        context: &Context<'_, S>,
    ) -> Option<()> {
        let (key, epoch) = (self.key(id), emit::running().epoch());
        let (data, life) = spans::update(key, |span| {
            (std::mem::replace(&mut span.life_epoch, epoch) != epoch)
                .then(|| (span.data.clone(), span.life))
        })??;
        let life = self.open_life(id, &data, life, context);
        spans::update(key, |span| span.life = life)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let data =
            Data::new(Callsite::of(attributes.metadata()), |fields| attributes.record(fields));
        let epoch = emit::running().epoch();
        let life =
            if self.has_lifetimes { self.open_life(id, &data, None, &context) } else { None };
        spans::insert(self.key(id), data, life, epoch);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        let Some(callsite) = spans::update(self.key(id), |span| span.data.callsite) else { return };
        let mut later = Fields::default();
        later.start(callsite);
        values.record(&mut later);
        spans::amend(self.key(id), &later);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let (key, running) = (self.key(id), emit::running());
        let try_enter = |span: &mut Span| {
            (!self.has_lifetimes || span.life_epoch == running.epoch())
                && entries::try_enter(key, span)
        };
        if !running.is_empty() && spans::update(key, try_enter) == Some(false) {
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
        let Some((data, visit)) = found else { return };
        let Some(recipients) = data.recipients() else { return };
        // Neither step ends the flow, since either may come first.
        let step = FlowStep::new(Flow::new(), false);
        if !entries::add_flow_to_exit(cause, step) {
            // A written slice cannot take a flow, so an instant inside it stands for it.
            let instant = Content { flows: &[step], list: None, ..data.content() };
            match visit {
                Some(Visit { epoch, thread, time }) if epoch == emit::running().epoch() => {
                    let thread = Track::thread(std::process::id(), thread, "");
                    let track = data.fields.track.as_ref().unwrap_or(&thread);
                    emit::write_instant(
                        recipients,
                        &instant,
                        Some(track),
                        Some(Timestamp((time + 1).into())),
                    );
                }
                _ => emit::write_instant(recipients, &instant, None, None),
            }
        }
        if !entries::add_flow_to_exit(effect, step) {
            spans::update(effect, |span| span.add_flow(step));
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let callsite = Callsite::of(event.metadata());
        let Some(category) = callsite.site.category() else { return };
        fields::of_event(
            event,
            callsite,
            #[inline(always)]
            |fields| match fields.log_target.take() {
                None if callsite.site.has_category() => write_event(callsite, category, fields),
                target => {
                    let target =
                        Text::Chosen(target.as_deref().unwrap_or(callsite.metadata.target()));
                    if let Some(chosen) = emit::choose_category(category, Label::Text(target)) {
                        write_event(callsite, chosen.get(), fields);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn write_event(callsite: &Callsite, category: Category<'_>, fields: &mut Fields) {
    for &(name, value) in &fields.samples {
        let call = Call { category: Category { site: None, ..category }, ..Call::EMPTY };
        emit::counter(&call, CounterRef::Named(Label::Text(Text::Chosen(name))), value);
    }
    if fields.samples.is_empty() || fields.has_name || !fields.args.is_empty() {
        let Callsite { metadata, level_key, .. } = callsite;
        fields
            .args
            .push_nth(callsite.meanings().len(), Arg::fixed(level_key, &metadata.level().as_str()));
        let named = Content::named(category.text, fields.name_or(metadata.name()));
        let instant = Content { site: category.site, list: Some(&fields.args), ..named };
        emit::write_instant(category.recipients, &instant, fields.track.as_ref(), None);
    }
}
