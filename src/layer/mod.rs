//! `tracing`'s spans and events, as slices and instants.
//!
//! Each of `tracing`'s call sites gets a site of ours in [`callsites`], which says whether any recording
//! wants it and what its fields mean. [`fields`] encodes the values of a span or an event, and
//! [`events`] writes an event at once.
//!
//! A [`span`] waits in the table of [`spans`] until it closes. Each entry opens a slice on its thread
//! ([`entries`]), and its whole life can be one more on a lane ([`lives`]). A begin cannot change once it
//! is written, so what a span is told after its last exit goes into [`notes`]. The spans of Tokio's
//! tasks are kept apart, in [`tokio`].
//!
//! [`on_demand`] is a filter that switches the call sites off while nothing records, and [`log_level`]
//! does the same for the `log` crate.

mod callsites;
mod entries;
mod events;
mod fields;
mod lives;
mod log_level;
mod notes;
mod on_demand;
mod span;
mod spans;
mod tokio;

use crate::encoding::marks;
use crate::os::spare::Spare;
use crate::recording::emit::{self, Content};
use crate::recording::recipients::Epoch;
use crate::tasks;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use callsites::{Callsite, HAS_TRACKS, Role};
use fields::Fields;
use span::{Description, Key, Span};
use spans::Removed;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Subscriber};
use tracing_subscriber::Layer as _;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

/// A `tracing` layer that feeds each [`Recording`](crate::Recording) that runs. This needs the `tracing` feature.
///
/// A span gives a slice for each entry, on the thread that entered it. An event gives an instant
/// that is named by its message, and a line in Perfetto's log table. Fields are annotations, and the
/// target is the category. `follows_from` is a flow, and so is the way from a parent to a child that
/// runs elsewhere. These fields mean more:
///
/// | Field | On | Effect |
/// |---|---|---|
/// | `trackevent.name` | span, event | Replaces the name. |
/// | `trackevent.track` | span, event | Moves it to the track of that name. A span's child spans follow it. |
/// | `counter.NAME` | event | A sample of the counter `NAME`. An event with no other fields gives no instant. |
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry().with(trackevent::layer().on_demand()).init();
/// let _recording = trackevent::Recording::from_env()?;
///
/// let _request = tracing::info_span!("request", trackevent.name = "GET /", user = 7).entered();
/// tracing::info!(counter.connections = 12);
/// # Ok::<(), trackevent::Error>(())
/// ```
pub fn layer() -> Layer {
    static LAYERS: AtomicU32 = AtomicU32::new(0);
    Layer { number: LAYERS.fetch_add(1, Relaxed), has_lifetimes: false, name_fields: Vec::new() }
}

/// The layer that [`layer`] returns. This needs the `tracing` feature.
#[derive(Debug)]
#[must_use = "a layer does nothing until it is added to a subscriber"]
pub struct Layer {
    /// Keeps this layer's spans apart from those of other subscribers.
    number: u32,
    has_lifetimes: bool,
    name_fields: Vec<String>,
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

    /// Names each span that has this field after the field's value. That helps with spans that you
    /// cannot edit: all of Bevy's systems are called `system`, and have a field `name`. Call it again
    /// for more fields.
    ///
    /// ```
    /// let layer = trackevent::layer().name_from_field("name");
    /// ```
    pub fn name_from_field(mut self, field: impl Into<String>) -> Self {
        self.name_fields.push(field.into());
        self
    }

    /// Makes the layer cost nothing until a recording starts. Call this last.
    ///
    /// Without it, `tracing` evaluates the arguments of every span and event, and the layer keeps each
    /// span's fields in case a recording starts. With it, a span that was made before the recording
    /// does not show.
    pub fn on_demand<S>(self) -> impl tracing_subscriber::Layer<S> + Send + Sync
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        self.with_filter(on_demand::WhileRecording::new())
    }

    #[inline]
    fn key(&self, id: &Id) -> Key {
        Key::new(self.number, id)
    }

    /// Asks the registry, which also knows of spans that were entered while nothing recorded.
    #[inline(never)]
    fn parent_key<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
        id: &Id,
        context: &Context<'_, S>,
    ) -> Option<Key> {
        Some(self.key(&context.span(id)?.parent()?.id()))
    }

    #[inline]
    fn new_correlation_id(&self) -> Option<u64> {
        self.has_lifetimes.then(tasks::new_correlation_id)
    }

    /// For the entry of a span that is not in the table, and returns whether it is there now. An ordinary
    /// one is older than this layer, which a reload has added. Its fields are gone.
    #[cold]
    fn adopt<S>(&self, id: &Id, context: &Context<'_, S>) -> bool
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        let Some(callsite) = context.metadata(id).map(Callsite::of) else { return false };
        let key = self.key(id);
        match callsite.role {
            Role::Ordinary => {
                let data = Description::new(callsite, self.new_correlation_id(), |_| {});
                spans::insert(key, || Span::new(key, data, Epoch::default()));
            }
            Role::TokioTask => tokio::enter(key),
            Role::TokioWaker | Role::TokioResource => {}
        }
        callsite.role == Role::Ordinary
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let callsite = Callsite::of(attributes.metadata());
        match callsite.role {
            Role::Ordinary => {}
            Role::TokioTask => return tokio::spawn(self.key(id), attributes),
            Role::TokioWaker | Role::TokioResource => return,
        }
        // Asking the registry for the span costs more than asking whether it can have a parent.
        let parent_key = || {
            let is_root = attributes.is_root()
                || attributes.is_contextual() && context.current_span().id().is_none();
            (!is_root).then(|| self.parent_key(id, &context))?
        };
        let data = Description::new(callsite, self.new_correlation_id(), |fields| {
            attributes.record(fields);
            if !self.name_fields.is_empty() {
                fields.name_from(&self.name_fields, |finder| attributes.record(finder));
            }
            if HAS_TRACKS.load(Relaxed)
                && fields.track().is_none()
                && let Some(parent) = parent_key()
                && let Some(Some(track)) =
                    spans::update(parent, |it| it.data.fields.track().cloned())
            {
                fields.set_track(track);
            }
        });
        let (key, running) = (self.key(id), emit::running());
        let parent = match attributes.is_root() {
            true => None,
            false => {
                entries::parent_of_new(self.number, attributes.parent().map(|id| self.key(id)))
            }
        };
        let life = match self.has_lifetimes && !running.is_empty() {
            true => lives::open(&data, parent_key()),
            false => None,
        };
        spans::insert(
            key,
            #[inline(always)]
            || {
                let mut span = Span::new(key, data, running.epoch());
                (span.parent, span.life) = (parent, life);
                span
            },
        );
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, _: Context<'_, S>) {
        let Some(callsite) = spans::update(self.key(id), |span| span.data.callsite) else { return };
        let mut later = Fields::default();
        later.start(callsite);
        values.record(&mut later);
        if !self.name_fields.is_empty() {
            later.name_from(&self.name_fields, |finder| values.record(finder));
        }
        spans::amend(self.key(id), &later);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let (key, running) = (self.key(id), emit::running());
        if running.is_empty() {
            return;
        }
        let try_enter = |span: &mut Span| {
            (!self.has_lifetimes || span.life_epoch == running.epoch())
                && entries::try_enter(key, span)
        };
        match spans::update(key, try_enter) {
            Some(true) => return,
            Some(false) => {}
            None if self.adopt(id, &context) => {}
            None => return,
        }
        if self.has_lifetimes {
            lives::catch_up(key, self.parent_key(id, &context));
        }
        entries::enter(key);
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        if !entries::exit(self.key(id)) {
            tokio::exit(id);
        }
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        let key = self.key(&id);
        let write_rest = |span: &Span| match &span.life {
            Some(life) => lives::end_with_changes(life, span),
            None if span.last_visit.is_some()
                && (span.has_unshown_fields || !span.flows.is_empty()) =>
            {
                notes::write(&span.data, span.last_visit, &span.flows, span.has_unshown_fields);
            }
            None => {}
        };
        let Some(Removed { data, parent, life }) = spans::remove(key, write_rest) else {
            return tokio::close(key);
        };
        if let Some(life) = &life {
            lives::end(life, &data);
        }
        data.keep_as_spare();
        entries::forget_child(parent);
    }

    fn on_follows_from(&self, id: &Id, follows: &Id, _: Context<'_, S>) {
        let (effect, cause) = (self.key(id), self.key(follows));
        let Some((data, visit)) = spans::last_seen(cause) else {
            let mut later = Fields::default();
            later.args.push(Arg::new(Text::Static("follows_from"), &follows.into_u64()));
            return spans::amend(effect, &later);
        };
        if data.recipients().is_none() {
            return;
        }
        // Neither step ends the flow, since either may come first.
        let step = FlowStep::new(Flow::new(), false);
        if !entries::add_flow_to_exit(cause, step) {
            notes::write(&data, visit, &[step], false);
        }
        if !entries::add_flow_to_exit(effect, step) {
            spans::add_flow(effect, step);
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let callsite = Callsite::of(event.metadata());
        match callsite.role {
            Role::Ordinary => events::write(event, callsite),
            Role::TokioWaker => tokio::waker_event(self.number, event),
            Role::TokioTask | Role::TokioResource => {}
        }
    }
}

/// Spans outlive their layer only if a reload replaces it.
impl Drop for Layer {
    fn drop(&mut self) {
        let args = &[Arg::new(Text::Static(marks::ADJUSTED), &"the layer was reloaded")];
        let end = &Content { args, ..*Content::EMPTY };
        entries::end_all(self.number, end);
        tokio::close_all(self.number);
        let mut lives: Vec<_> =
            spans::remove_all(self.number).iter().filter_map(|span| span.life).collect();
        lives.sort_by_key(|life| std::cmp::Reverse(life.opened()));
        lives.iter().for_each(|life| life.end(None, end, None));
    }
}
