//! The hottest paths: a call site whose category, name and keys are fixed stamps its template.
//!
//! The code for annotations is compiled once for each list of types, so it never asks what a value is.
#![allow(missing_docs, reason = "only the macros call these")]

use super::producer::Producer;
use super::{general, local, prepare, quick};
use crate::clock;
use crate::encoding::event::{Content, Kind};
use crate::recording::call::{Call, Label};
use crate::recording::site::Site;
use crate::vocabulary::annotation::{Arg, Plain, Values};
use crate::vocabulary::text::Text;

/// Which macro a site is.
#[derive(Clone, Copy)]
enum Role {
    Scope,
    Begin,
    Instant,
}

/// Returns when the scope was opened, or zero if it was not.
#[inline(never)]
pub fn scope_at_site<const N: usize>(site: &Site, keys: &[Text; N], values: impl Values) -> u64 {
    emit(Role::Scope, site, keys, &values)
}

#[inline(never)]
pub fn begin_at_site<const N: usize>(site: &Site, keys: &[Text; N], values: impl Values) {
    emit(Role::Begin, site, keys, &values);
}

#[inline(never)]
pub fn instant_at_site<const N: usize>(site: &Site, keys: &[Text; N], values: impl Values) {
    emit(Role::Instant, site, keys, &values);
}

/// Returns zero unless it was written, and for a scope its time.
#[inline(always)]
fn emit<const N: usize>(role: Role, site: &Site, keys: &[Text; N], values: &impl Values) -> u64 {
    let time = local::if_ready(
        #[inline(always)]
        |local| {
            // Some sites never have one, and should not pay for a second reading of the clock.
            if N > 0 && !local.producer.has_template(site) {
                return 0;
            }
            let (now, slices, out) =
                (clock::now_unordered(), &mut local.slices, &mut local.producer);
            let is_written = match role {
                Role::Scope => slices.open_quickly(
                    now,
                    #[inline(always)]
                    || stamp::<N>(out, site, now, values),
                ),
                Role::Begin => slices.begin_quickly(
                    now,
                    #[inline(always)]
                    || stamp::<N>(out, site, now, values),
                ),
                Role::Instant => slices.has_depth_left() && stamp::<N>(out, site, now, values),
            };
            if is_written { now } else { 0 }
        },
    );
    if time != 0 {
        return time;
    }
    let mut args = keys.map(|key| Arg::plain(key, Plain::Nothing));
    values.try_each(0, |index, value| args.get_mut(index).map(|arg| arg.value = value));
    without_template(role, site, &args)
}

#[inline(always)]
fn stamp<const N: usize>(out: &mut Producer, site: &Site, now: u64, values: &impl Values) -> bool {
    if N == 0 { out.stamp_site(site, now) } else { out.stamp_site_with(site, now, values) }
}

/// For a site's first event, one long after the last, and values that are large or not plain.
#[inline(never)]
fn without_template(role: Role, site: &Site, args: &[Arg<'_>]) -> u64 {
    let kind = if let Role::Instant = role { Kind::Instant } else { Kind::Begin };
    let [category, name] = [site.category, (site.name)()].map(|it| Label::Text(Text::fixed(it)));
    let write = |content: &Content<'_>| {
        let outcome = match role {
            Role::Scope => quick::open(content),
            Role::Begin => quick::begin(content).into(),
            Role::Instant => quick::instant(content).into(),
        };
        if outcome != 0 && content.list.is_none() {
            local::if_ready(|local| local.producer.remember(site, kind, content));
        }
        outcome
    };
    let outcome = prepare::content(kind, &Call { category, name, args, ..Call::EMPTY }, write);
    if let (None, Role::Begin) = (outcome, role) {
        general::skip_begin(None);
    }
    outcome.unwrap_or(0)
}
