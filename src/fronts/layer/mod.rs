//! `tracing`'s spans and events, as slices and instants.

mod callsites;
mod entries;
mod fields;
mod spans;

use crate::os;
use crate::recording::call::{Call, Category, CounterRef, Label};
use crate::recording::default_tracks::SPANS;
use crate::recording::emit::{self, Content, LaneRequest, LaneSlice};
use crate::vocabulary::annotation::ArgValue;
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

    /// The life of the span's parent, if it has one.
    #[inline(never)]
    fn parent_life<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
        id: &Id,
        context: &Context<'_, S>,
    ) -> Option<LaneSlice> {
        spans::update(self.key(&context.span(id)?.parent()?.id()), |span| span.life)?
    }

    #[inline(always)]
    fn open_life<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
        (id, attributes): (&Id, &Attributes<'_>),
        data: &Data,
        context: &Context<'_, S>,
    ) -> Option<LaneSlice> {
        let recipients = data.recipients()?;
        // Asking the registry for the span costs more than asking whether it can have a parent.
        let is_root = attributes.is_root()
            || attributes.is_contextual() && context.current_span().id().is_none();
        match (!is_root).then(|| self.parent_life(id, context)).flatten() {
            None => LaneSlice::open_now(recipients, &data.content(), &SPANS),
            parent => LaneSlice::open(
                recipients,
                &data.content(),
                &LaneRequest { parent, ..LaneRequest::on(&SPANS) },
            ),
        }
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
        let request = LaneRequest {
            parent: self.parent_life(id, context),
            earlier: life,
            ..LaneRequest::on(&SPANS)
        };
        let life = LaneSlice::open(data.recipients()?, &data.content(), &request);
        spans::update(key, |span| span.life = life)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Layer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let data =
            Data::new(Callsite::of(attributes.metadata()), |fields| attributes.record(fields));
        let epoch = emit::running().epoch();
        let life = if self.has_lifetimes {
            self.open_life((id, attributes), &data, &context)
        } else {
            None
        };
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
            let is_simple = span.amended_at == 0 && span.flows.is_empty();
            if let Some(life) = span.life.as_ref().filter(|life| !(is_simple && life.end_at_once()))
            {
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
                    let track = data.fields.track().unwrap_or(&thread);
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
            |fields| match fields.rare.is_none() && callsite.site.has_category() {
                true => write_instant(callsite, category, fields),
                false => write_any_event(callsite, category, fields),
            },
        );
    }
}

#[inline(never)]
fn write_any_event(callsite: &Callsite, of_site: Category<'_>, fields: &mut Fields) {
    let rare = fields.rare.get_or_insert_default();
    let (log_target, samples) = (rare.log_target.take(), std::mem::take(&mut rare.samples));
    let target = Text::Chosen(log_target.as_deref().unwrap_or(callsite.metadata.target()));
    let chosen = (!callsite.site.has_category())
        .then(|| emit::choose_category(of_site, Label::Text(target)));
    let category = match &chosen {
        None => of_site,
        Some(Some(chosen)) => chosen.get(),
        Some(None) => return,
    };
    for &(name, value) in &samples {
        let call = Call { category: Category { site: None, ..category }, ..Call::EMPTY };
        emit::counter(&call, CounterRef::Named(Label::Text(Text::Chosen(name))), value);
    }
    if samples.is_empty() || fields.has_name || !fields.args.is_empty() {
        write_instant(callsite, category, fields);
    }
    fields.rare.get_or_insert_default().samples = samples;
}

#[inline(always)]
fn write_instant(callsite: &Callsite, category: Category<'_>, fields: &mut Fields) {
    let Callsite { metadata, meanings, .. } = callsite;
    fields.args.push_site_key(meanings.len() as u16, ArgValue::of(&metadata.level().as_str()));
    let named = Content::named(category.text, fields.name_or(metadata.name()));
    let instant = Content { site: category.site, list: Some(&fields.args), ..named };
    emit::write_instant(category.recipients, &instant, fields.track(), None);
}
