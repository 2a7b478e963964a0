//! `tracing`'s events, as instants, log lines and samples.

use super::callsites::Callsite;
use super::fields::{self, Fields, Naming};
use crate::encoding::event::LogPriority;
use crate::recording::call::{Call, Category, CounterRef, Label};
use crate::recording::emit::{self, Content};
use crate::vocabulary::annotation::ArgValue;
use crate::vocabulary::text::Text;
use tracing_core::{Event, Level};

#[inline(always)]
pub fn write(event: &Event<'_>, callsite: &'static Callsite) {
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
    if samples.is_empty() || fields.naming != Naming::Site || !fields.args.is_empty() {
        write_instant(callsite, category, fields);
    }
    fields.rare.get_or_insert_default().samples = samples;
}

#[inline(always)]
fn write_instant(callsite: &Callsite, category: Category<'_>, fields: &mut Fields) {
    let Callsite { metadata, meanings, .. } = callsite;
    fields.args.push_site_key(meanings.len() as u16, ArgValue::of(&metadata.level().as_str()));
    let named = Content::named(category.text, fields.name_or(callsite.name));
    // Perfetto takes log lines only from threads.
    let is_line = fields.naming == Naming::Message && fields.track().is_none();
    let log = is_line.then(|| priority(*metadata.level()));
    let instant = Content { site: category.site, list: Some(&fields.args), log, ..named };
    match fields.track() {
        None => emit::write_instant_inline(category.recipients, &instant),
        track => emit::write_instant(category.recipients, &{ instant }, track, None),
    };
}

#[inline(always)]
fn priority(level: Level) -> LogPriority {
    match level {
        Level::TRACE => LogPriority::PrioVerbose,
        Level::DEBUG => LogPriority::PrioDebug,
        Level::INFO => LogPriority::PrioInfo,
        Level::WARN => LogPriority::PrioWarn,
        Level::ERROR => LogPriority::PrioError,
    }
}
