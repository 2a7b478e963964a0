//! Annotation values: the trait that makes a type one, and what it writes to.

use super::text::Text;
use std::fmt;

/// A type that can be the value of an annotation.
///
/// Integers, floats, `bool`, `char`, strings, paths, [`Duration`](std::time::Duration), raw
/// pointers, `Option`, sequences and maps all are. [`display`], [`debug`] and [`dict`] adapt
/// anything else, or you can implement the trait:
///
/// ```
/// use trackevent::{Annotate, Value};
///
/// struct Size {
///     width: u32,
///     height: u32,
/// }
///
/// impl Annotate for Size {
///     fn annotate(&self, value: Value<'_>) {
///         value.dict(|dict| {
///             dict.entry("width", self.width).entry("height", self.height);
///         });
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the value of an annotation",
    label = "unsupported annotation type",
    note = "implement `trackevent::Annotate` for it, or format it: `%value` or `?value` in a macro, \
            `trackevent::display(value)` or `trackevent::debug(value)` elsewhere"
)]
pub trait Annotate {
    /// Writes `self` to `value`. Leaving `value` unused leaves the annotation out.
    fn annotate(&self, value: Value<'_>);

    /// The value, if getting it runs none of the user's code. Such values skip a copy.
    #[doc(hidden)]
    #[inline]
    fn plain(&self) -> Option<Plain<'_>> {
        None
    }
}

/// A value that can be encoded without running the user's code.
#[derive(Clone, Copy, Debug)]
pub enum Plain<'a> {
    Nothing,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Float(f64),
    Pointer(u64),
    /// UTF-8.
    Text(&'a [u8]),
    /// What an `ArgList` made of a value.
    Encoded(&'a [u8]),
}

impl Plain<'_> {
    /// The bytes of its text, if it has one.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        if let Self::Text(bytes) | Self::Encoded(bytes) = self { bytes.len() } else { 0 }
    }
}

/// One annotation. Making it runs none of the user's formatting code.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Arg<'a> {
    pub(crate) key: Text<'a>,
    pub(crate) value: ArgValue<'a>,
}

/// The value of an [`Arg`].
#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum ArgValue<'a> {
    Plain(Plain<'a>),
    /// It has to go through an `ArgList` first, which runs the user's code.
    Unformatted(&'a dyn Annotate),
}

impl<'a> ArgValue<'a> {
    #[inline(always)]
    pub(crate) fn of(value: &'a impl Annotate) -> Self {
        value.plain().map_or(Self::Unformatted(value), Self::Plain)
    }

    #[inline(always)]
    pub(crate) fn plain(self) -> Option<Plain<'a>> {
        if let Self::Plain(value) = self { Some(value) } else { None }
    }
}

impl fmt::Debug for ArgValue<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plain().fmt(f)
    }
}

impl<'a> Arg<'a> {
    #[inline(always)]
    pub fn new(key: Text<'a>, value: &'a impl Annotate) -> Self {
        Self { key, value: ArgValue::of(value) }
    }

    #[inline(always)]
    pub(crate) fn fixed(key: &'static str, value: &'a impl Annotate) -> Self {
        Self::new(Text::Fixed(key), value)
    }

    #[inline]
    pub(crate) const fn plain(key: Text<'a>, value: Plain<'a>) -> Self {
        Self { key, value: ArgValue::Plain(value) }
    }
}

/// The values of a call's annotations, as `(first, (second, ()))`, so that their types are known.
#[doc(hidden)]
pub trait Values {
    /// Visits each with its number, counted from `first`, until `visit` gives `None`.
    fn try_each<'a>(
        &'a self,
        first: usize,
        visit: impl FnMut(usize, ArgValue<'a>) -> Option<()>,
    ) -> Option<()>;
}

impl Values for () {
    #[inline(always)]
    fn try_each<'a>(
        &'a self,
        _: usize,
        _: impl FnMut(usize, ArgValue<'a>) -> Option<()>,
    ) -> Option<()> {
        Some(())
    }
}

impl<First: Annotate, Rest: Values> Values for (First, Rest) {
    #[inline(always)]
    fn try_each<'a>(
        &'a self,
        first: usize,
        mut visit: impl FnMut(usize, ArgValue<'a>) -> Option<()>,
    ) -> Option<()> {
        visit(first, ArgValue::of(&self.0))?;
        self.1.try_each(first + 1, visit)
    }
}

impl fmt::Debug for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key.as_str())
    }
}

/// Where a child value began.
#[derive(Clone, Copy)]
pub(crate) struct Mark(pub usize, pub usize);

/// What a [`Value`] writes to. The encoder implements it.
pub(crate) trait ValueSink {
    fn plain(&mut self, value: Plain<'_>);
    fn formatted(&mut self, text: fmt::Arguments<'_>);
    /// Whether a container may start `depth` containers down. If not, it has been replaced.
    fn may_nest(&mut self, depth: u32) -> bool;
    /// Starts a dictionary's entry or, with no key, an array's element. `None` past the size limit.
    fn open(&mut self, key: Option<&str>) -> Option<Mark>;
    /// Ends the child, and says whether it had a value. One that had none is removed.
    fn close(&mut self, mark: Mark) -> bool;
}

/// The place for one annotation's value. See [`Annotate`].
pub struct Value<'a> {
    pub(crate) sink: &'a mut dyn ValueSink,
    pub(crate) depth: u32,
}

impl Value<'_> {
    /// Writes another value in this one's place, as for a newtype.
    pub fn set(self, value: impl Annotate) {
        value.annotate(self);
    }

    /// Writes an array.
    ///
    /// Perfetto would renumber the elements after one with no value, so a `None` shows as
    /// `"None"`. It would also hide an empty array, which therefore shows as `"[]"`.
    pub fn array(self, elements: impl IntoIterator<Item: Annotate>) {
        if !self.sink.may_nest(self.depth) {
            return;
        }
        let mut is_empty = true;
        for element in elements {
            is_empty = false;
            match child(self.sink, self.depth, None, &element) {
                Some(true) => {}
                Some(false) => _ = child(self.sink, self.depth, None, &"None"),
                None => break,
            }
        }
        if is_empty {
            self.set("[]");
        }
    }

    /// Writes a dictionary. An empty one shows as `"{}"`.
    pub fn dict(self, fill: impl FnOnce(&mut Dict<'_>)) {
        if !self.sink.may_nest(self.depth) {
            return;
        }
        let mut dict = Dict { parent: self, is_empty: true };
        fill(&mut dict);
        if dict.is_empty {
            dict.parent.set("{}");
        }
    }
}

fn child(
    sink: &mut dyn ValueSink,
    depth: u32,
    key: Option<&str>,
    value: &dyn Annotate,
) -> Option<bool> {
    let mark = sink.open(key)?;
    value.annotate(Value { sink, depth: depth + 1 });
    Some(sink.close(mark))
}

/// A dictionary that is being written. See [`Value::dict`] and [`dict`].
pub struct Dict<'a> {
    parent: Value<'a>,
    is_empty: bool,
}

impl Dict<'_> {
    /// Adds an entry.
    pub fn entry(&mut self, key: &str, value: impl Annotate) -> &mut Self {
        let Value { sink, depth } = &mut self.parent;
        self.is_empty &= child(*sink, *depth, Some(key), &value) == Some(false);
        self
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Value").finish_non_exhaustive()
    }
}

impl fmt::Debug for Dict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dict").finish_non_exhaustive()
    }
}

struct FromFn<F>(F);

impl<F: Fn(Value<'_>)> Annotate for FromFn<F> {
    fn annotate(&self, value: Value<'_>) {
        self.0(value);
    }
}

/// Annotates with a value's `Display` text. In the macros, `%value` is short for this.
///
/// ```
/// let address = trackevent::display(std::net::Ipv4Addr::LOCALHOST);
/// ```
pub fn display(shown: impl fmt::Display) -> impl Annotate {
    FromFn(move |value: Value<'_>| value.set(format_args!("{shown}")))
}

/// Annotates with a value's `Debug` text. In the macros, `?value` is short for this.
///
/// ```
/// let ordering = trackevent::debug(1.cmp(&2));
/// ```
pub fn debug(shown: impl fmt::Debug) -> impl Annotate {
    FromFn(move |value: Value<'_>| value.set(format_args!("{shown:?}")))
}

/// Annotates with a dictionary that is built on the spot.
///
/// ```
/// let request = trackevent::dict(|dict| {
///     dict.entry("method", "GET").entry("retries", [0, 2]);
/// });
/// ```
pub fn dict(fill: impl Fn(&mut Dict<'_>)) -> impl Annotate {
    FromFn(move |value: Value<'_>| value.dict(&fill))
}
