//! The public macros. [`super::grammar`] parses them.

/// Records a slice from here to the end of the block.
///
/// All the macros take the same three parts:
///
/// 1. **Options**, in any order: `cat:` (the default is the module's path), `track:`, `at:`,
///    `flow:` and `flow_end:`. The last two may repeat, and take a [`Flow`](crate::Flow) or an
///    `Option` of one.
/// 2. **A name**: any string, or `format_args!(..)`. A literal is taken as it stands, braces
///    included, so `"{i}"` is those three characters. A category is given the same way.
/// 3. **Annotations**, whose values implement [`Annotate`](crate::Annotate): `key = value`, or a
///    variable alone. `?` before a value writes its `Debug` text, and `%` its `Display` text. A key
///    may also be a string literal, or an expression in parentheses.
///
/// Nothing is evaluated unless the event is recorded, except what is needed to decide that.
///
/// A scope with a literal name and nothing else costs little more than two readings of the CPU's
/// counter. Its guard is not `Send`: across an `.await`, use [`span!`](crate::span).
///
/// ```
/// use trackevent::{Flow, scope};
///
/// # let (input, path, mode, stage, job) = ("", "", 1.cmp(&2), 3, Flow::new());
/// scope!("tokenize");
/// scope!("parse", bytes = input.len(), path, ?mode);
/// scope!(cat: "model", flow: job, format_args!("stage {stage}"), "cache-key" = %stage);
/// ```
#[macro_export]
macro_rules! scope {
    ($($call:tt)*) => {
        let _scope = $crate::__options!(scope [] [] [] [] $($call)*);
    };
}

/// A [`scope!`] that is named after the function around it, such as `Queue::submit`.
///
/// ```
/// fn resize(width: u32) {
///     trackevent::function!(width);
/// }
/// ```
#[macro_export]
macro_rules! function {
    ($($call:tt)*) => {
        let _scope = $crate::__options!(function [] [] [] [] $($call)*);
    };
}

/// Opens a slice that [`end!`](crate::end) closes. It takes what [`scope!`] does.
///
/// With `track:`, any thread may end it, at the cost of a lock. A begin that is earlier than the
/// slices already on its track goes to a lane beside them.
///
/// ```
/// use trackevent::{Track, begin, end};
///
/// begin!("link");
/// end!(objects = 12);
///
/// let (gpu, started) = (Track::new("GPU"), trackevent::now());
/// begin!(track: &gpu, at: started, "draw");
/// end!(track: &gpu, at: started + 500);
/// ```
#[macro_export]
macro_rules! begin {
    ($($call:tt)*) => {
        $crate::__options!(begin [] [] [] [] $($call)*)
    };
}

/// Ends the innermost [`begin!`] of its track and begins another, with one reading of the clock. It
/// takes what [`scope!`] does, and the annotations and flows belong to the new slice.
///
/// The two slices meet with no gap, and a stage costs little more than half of a scope. If there is no
/// `begin!` to end, it only begins.
///
/// ```
/// use trackevent::{begin, end, next};
///
/// # let bytes = 512;
/// begin!("lex");
/// next!("parse", bytes);
/// next!("check");
/// end!();
/// ```
#[macro_export]
macro_rules! next {
    ($($call:tt)*) => {
        $crate::__options!(next [] [] [] [] $($call)*)
    };
}

/// Closes the innermost [`begin!`] of its track. It takes options and annotations, but no name.
///
/// If that begin was not recorded, this does nothing. It never closes a scope in the begin's place:
/// one that is still open inside is cut short, marked and
/// [counted](crate::Report::adjusted_slices).
///
/// ```
/// trackevent::begin!("fetch");
/// trackevent::end!(status = 200);
/// ```
#[macro_export]
macro_rules! end {
    ($($call:tt)*) => {
        $crate::__options!(end [] [] [] [] $($call)*)
    };
}

/// Marks a moment. It takes what [`scope!`] does, and costs half as much.
///
/// ```
/// # let (key, field, value) = (1, "age", 2);
/// trackevent::instant!("evicted", "cache-key" = key, (field) = value);
/// ```
#[macro_export]
macro_rules! instant {
    ($($call:tt)*) => {
        $crate::__options!(instant [] [] [] [] $($call)*)
    };
}

/// Gives a counter a value. It takes a name or a [`&Counter`](crate::Counter), then a number.
///
/// The options are `cat:` for the filter, `at:`, and `track:` for the counter's parent.
///
/// ```
/// use trackevent::{Counter, Unit, counter};
///
/// counter!("queue depth", 3);
/// let heap = Counter::new("heap").unit(Unit::Bytes);
/// counter!(cat: "memory", &heap, 4096);
/// ```
#[macro_export]
macro_rules! counter {
    ($($call:tt)*) => {
        $crate::__options!(counter [] [] [] [] $($call)*)
    };
}

/// Puts a track in a state, which lasts until its next one. It takes a name or a
/// [`&StateTrack`](crate::StateTrack), then the state, then any annotations. An empty state is none.
///
/// The options are those of [`counter!`]. Perfetto shows states from v57 on.
///
/// ```
/// trackevent::state!("player", "buffering", seconds = 3);
/// trackevent::state!("player", "");
/// ```
#[macro_export]
macro_rules! state {
    ($($call:tt)*) => {
        $crate::__options!(state [] [] [] [] $($call)*)
    };
}

/// Records a finished interval: a name, a range of [times](crate::Time), then any annotations.
///
/// Intervals may overlap and come in any order, as with `TraceWriter::slice`. Those that one thread
/// gives also nest in the same way.
///
/// ```
/// let started = std::time::Instant::now();
/// trackevent::slice!("gc", started..std::time::Instant::now(), freed = 12);
/// ```
#[macro_export]
macro_rules! slice {
    ($($call:tt)*) => {
        $crate::__options!(slice [] [] [] [] $($call)*)
    };
}

/// Opens a slice and returns it as a [`Span`](crate::Span). It takes what [`scope!`] does.
///
/// Spans may overlap, since each has a lane of its own, in the track `Spans` unless you give
/// another. One costs about twice what a scope does.
///
/// ```
/// let upload = trackevent::span!("upload", bytes = 4096);
/// upload.end(); // Or drop it.
/// ```
#[macro_export]
macro_rules! span {
    ($($call:tt)*) => {
        $crate::__options!(span [] [] [] [] $($call)*)
    };
}

/// Whether events of a category are being recorded, so that you can skip costly preparation. The
/// default is the module's own.
///
/// ```
/// use trackevent::{enabled, instant};
///
/// # fn walk_the_heap() -> usize { 0 }
/// if enabled!(cat: "memory") {
///     let live = walk_the_heap();
///     instant!(cat: "memory", "census", live);
/// }
/// assert!(!enabled!());
/// ```
#[macro_export]
macro_rules! enabled {
    () => {
        $crate::__expand!(@if [fixed ::core::module_path!()] _category, true, false)
    };
    (cat: $($category:tt)+) => {
        $crate::enabled!($($category)+)
    };
    ($category:literal $(,)?) => {
        $crate::__expand!(@if [fixed $category] _category, true, false)
    };
    ($category:expr $(,)?) => {
        $crate::__expand!(@if [chosen $category] _category, true, false)
    };
}
