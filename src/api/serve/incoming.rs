//! Reads an event that has come through the table.

use super::sites::Counterpart;
use crate::abi::few_values::FewValues;
use crate::abi::types::{self, Event, Field, Slice, Value, event_flag, event_kind, value_kind};
use crate::encoding::event::{Content, LogPriority};
use crate::recording::thread;
use crate::vocabulary::annotation::{Arg, ArgValue, Plain, Values};
use crate::vocabulary::flow::{Flow, FlowStep};
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use std::cell::RefCell;

/// Stands for a name, a category or a key that is a null pointer.
pub const NULL_TEXT: &str = "(null)";

/// What an event has beside its content.
#[derive(Default)]
pub struct Options<'a> {
    pub track: Option<&'a types::Track<'a>>,
    pub time: Option<Timestamp>,
    pub end_time: Option<Timestamp>,
    pub parent: Option<Slice>,
    pub parent_name: Option<&'a str>,
    pub begin: Option<&'a Event<'a>>,
}

/// The values of an event for the fast way, which gives up at an option or a text that needs mending.
pub struct PlainValues<'a, T>(pub &'a [T]);

impl<T: HasValue> Values for PlainValues<'_, T> {
    #[inline(always)]
    fn try_each<'a>(
        &'a self,
        first: usize,
        mut visit: impl FnMut(usize, ArgValue<'a>) -> Option<()>,
    ) -> Option<()> {
        for (index, item) in self.0.iter().enumerate() {
            let value = annotation(item.value(), as_str)?;
            visit(first + index, ArgValue::Plain(value))?;
        }
        Some(())
    }
}

pub trait HasValue {
    fn value(&self) -> Value<'_>;
}

impl HasValue for Value<'_> {
    #[inline(always)]
    fn value(&self) -> Value<'_> {
        *self
    }
}

impl HasValue for Field<'_> {
    #[inline(always)]
    fn value(&self) -> Value<'_> {
        self.value
    }
}

#[inline(always)]
pub fn as_str(bytes: &[u8]) -> Option<&str> {
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8, and is much quicker to check.
        Some(unsafe { str::from_utf8_unchecked(bytes) })
    } else {
        str::from_utf8(bytes).ok()
    }
}

/// `None` if the value is no annotation, or `read` refuses its text.
#[inline(always)]
pub fn annotation<'a>(
    value: Value<'a>,
    read: impl FnOnce(&'a [u8]) -> Option<&'a str>,
) -> Option<Plain<'a>> {
    Some(match value.kind {
        value_kind::NOTHING => Plain::Nothing,
        value_kind::BOOL => Plain::Bool(value.bits != 0),
        value_kind::INT => Plain::Int(value.bits as i64),
        value_kind::UINT => Plain::Uint(value.bits),
        value_kind::FLOAT => Plain::Float(f64::from_bits(value.bits)),
        value_kind::POINTER => Plain::Pointer(value.bits),
        value_kind::TEXT => match value.text().bytes() {
            Some(bytes) => Plain::Text(read(bytes)?.as_bytes()),
            None => Plain::Nothing,
        },
        value_kind::ENCODED => value.text().bytes().map_or(Plain::Nothing, Plain::Encoded),
        _ => return None,
    })
}

/// Keeps the texts that were not UTF-8, with U+FFFD in place of their bad bytes.
#[derive(Default)]
struct Mended(RefCell<Vec<String>>);

impl Mended {
    #[inline(always)]
    fn text<'a>(&'a self, text: types::Text<'a>) -> &'a str {
        text.bytes().map_or(NULL_TEXT, |bytes| self.bytes(bytes))
    }

    #[inline]
    fn bytes<'a>(&'a self, bytes: &'a [u8]) -> &'a str {
        as_str(bytes).unwrap_or_else(|| self.add(bytes))
    }

    #[cold]
    fn add(&self, bytes: &[u8]) -> &str {
        let mut texts = self.0.borrow_mut();
        thread::muted(|| texts.push(String::from_utf8_lossy(bytes).into_owned()));
        // SAFETY: a string's bytes do not move with it, and none is changed or freed before `self` is.
        unsafe { &*std::ptr::from_ref(texts[texts.len() - 1].as_str()) }
    }
}

/// Gives `work` all that the event says. The thread must not be muted.
#[inline(never)]
pub fn read(event: &Event<'_>, work: &mut dyn FnMut(&Content<'_>, &Options<'_>)) {
    let mended = Mended::default();
    let counterpart = counterpart_of(event, &mended);
    let fixed = counterpart.filter(|_| event.flags & event_flag::IS_FIXED != 0);
    let fixed_keys: &[&str] = fixed.and_then(|site| site.texts.keys).unwrap_or_default();
    let category = match counterpart.and_then(|site| site.texts.category) {
        Some(category) => Text::Fixed(category),
        None => Text::Chosen(mended.text(event.category)),
    };
    let name = match fixed {
        Some(site) => Text::Fixed(site.texts.name),
        None if event.flags & event_flag::HAS_PUBLIC_NAME != 0 => {
            Text::Static(mended.text(event.name))
        }
        None => Text::Chosen(mended.text(event.name)),
    };
    let mut content = Content::named(category, name);
    content.site =
        fixed.map(|site| &site.fixed).or(counterpart.map(|site| &site.loose)).map(|site| site.id());

    let (mut args, mut flows) = (FewValues::<Arg<'_>>::new(), FewValues::<FlowStep>::new());
    let mut options = Options::default();
    for &Field { key, value } in event.fields() {
        if let Some(value) = annotation(value, |bytes| Some(mended.bytes(bytes))) {
            let key = match fixed_keys.get(args.as_slice().len()) {
                Some(key) => Text::Fixed(key),
                None => Text::Chosen(mended.text(key)),
            };
            args.push(Arg::plain(key, value));
            continue;
        }
        let time = Some(Timestamp(value.bits.into()));
        match value.kind {
            // SAFETY: each of these three kinds points to the type that it is read as.
            value_kind::TRACK => options.track = unsafe { value.target() },
            // SAFETY: as above.
            value_kind::PARENT => options.parent = unsafe { value.target() }.copied(),
            // SAFETY: as above.
            value_kind::BEGIN => options.begin = unsafe { value.target() },
            value_kind::PARENT_NAME => options.parent_name = Some(mended.text(value.text())),
            value_kind::TIME => options.time = time,
            value_kind::END_TIME => options.end_time = time,
            value_kind::FLOW => flows.push(FlowStep::new(Flow::from_id(value.bits), false)),
            value_kind::FLOW_END => flows.push(FlowStep::new(Flow::from_id(value.bits), true)),
            value_kind::CORRELATION => content.correlation = Some(value.bits),
            value_kind::LOG => content.log = LogPriority::try_from(value.bits as i32).ok(),
            // It is from a later version.
            _ => {}
        }
    }
    work(&Content { args: args.as_slice(), flows: flows.as_slice(), ..content }, &options);
}

/// The first event of a site whose name and keys are fixed adds those to its counterpart.
#[inline(always)]
fn counterpart_of(event: &Event<'_>, mended: &Mended) -> Option<&'static Counterpart> {
    let place = event.site?;
    let counterpart = Counterpart::kept_in(place)?;
    if event.flags & event_flag::IS_FIXED == 0 || counterpart.texts.keys.is_some() {
        return Some(counterpart);
    }
    thread::muted(|| {
        let annotations = event.fields().iter().filter(|it| it.value.kind <= value_kind::ENCODED);
        let keys: Vec<&str> = annotations.map(|field| mended.text(field.key)).collect();
        let is_counter = event.kind == event_kind::SAMPLE;
        Some(counterpart.complete(place, mended.text(event.name), &keys, is_counter))
    })
}
