//! The one grammar of all the macros: options, then a name, then annotations.
//!
//! A call passes through `__options`, `__subject`, `__annotations` and `__expand`. Its options
//! travel as `[category] [track] [time] [flows]`.

#[doc(hidden)]
#[macro_export]
macro_rules! __options {
    (end $c:tt $t:tt $a:tt $f:tt cat: $($rest:tt)*) => {
        ::core::compile_error!("`end!` takes no `cat`: it follows its `begin!`")
    };
    (slice $c:tt $t:tt $a:tt $f:tt at: $($rest:tt)*) => {
        ::core::compile_error!("`slice!` takes no `at`: its range gives the times")
    };
    (counter $c:tt $t:tt $a:tt [$($f:tt)+] $($rest:tt)*) => {
        ::core::compile_error!("a counter's sample cannot carry a flow")
    };
    (state $c:tt $t:tt $a:tt [$($f:tt)+] $($rest:tt)*) => {
        ::core::compile_error!("a state cannot carry a flow")
    };
    ($kind:ident [] $t:tt $a:tt $f:tt cat: $value:literal $(, $($rest:tt)*)?) => {
        $crate::__options!($kind [fixed $value] $t $a $f $($($rest)*)?)
    };
    ($kind:ident [] $t:tt $a:tt $f:tt cat: $value:expr $(, $($rest:tt)*)?) => {
        $crate::__options!($kind [chosen $value] $t $a $f $($($rest)*)?)
    };
    ($kind:ident $c:tt [] $a:tt $f:tt track: $value:expr $(, $($rest:tt)*)?) => {
        $crate::__options!($kind $c [&$value] $a $f $($($rest)*)?)
    };
    ($kind:ident $c:tt $t:tt [] $f:tt at: $value:expr $(, $($rest:tt)*)?) => {
        $crate::__options!($kind $c $t [$crate::__private::timestamp($value)] $f $($($rest)*)?)
    };
    ($kind:ident $c:tt $t:tt $a:tt [$($f:tt)*] flow: $value:expr $(, $($rest:tt)*)?) => {
        $crate::__options!($kind $c $t $a [$($f)* $crate::__private::FlowStep::new($value, false),] $($($rest)*)?)
    };
    ($kind:ident $c:tt $t:tt $a:tt [$($f:tt)*] flow_end: $value:expr $(, $($rest:tt)*)?) => {
        $crate::__options!($kind $c $t $a [$($f)* $crate::__private::FlowStep::new($value, true),] $($($rest)*)?)
    };
    ($kind:ident $c:tt $t:tt $a:tt $f:tt $option:ident : $($rest:tt)*) => {
        ::core::compile_error!(::core::concat!(
            "the option `", ::core::stringify!($option), "` is unknown or repeated: ",
            "the options are `cat`, `track`, `at`, `flow` and `flow_end`",
        ))
    };
    ($kind:ident [] $($rest:tt)*) => {
        $crate::__subject!($kind [fixed ::core::module_path!()] $($rest)*)
    };
    ($($all:tt)*) => {
        $crate::__subject!($($all)*)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __subject {
    // A fixed category and name, and no other option: the call passes only its site and its values.
    (function [fixed $category:expr] [] [] [] $($rest:tt)*) => {
        $crate::__annotations!({@fixed scope $category, $crate::__subject!(@function)} [] $($rest)*)
    };
    (scope [fixed $category:expr] [] [] [] $name:literal $(, $($rest:tt)*)?) => {
        $crate::__annotations!({@fixed scope $category, $name} [] $($($rest)*)?)
    };
    (begin [fixed $category:expr] [] [] [] $name:literal $(, $($rest:tt)*)?) => {
        $crate::__annotations!({@fixed begin $category, $name} [] $($($rest)*)?)
    };
    (next [fixed $category:expr] [] [] [] $name:literal $(, $($rest:tt)*)?) => {
        $crate::__annotations!({@fixed next $category, $name} [] $($($rest)*)?)
    };
    (instant [fixed $category:expr] [] [] [] $name:literal $(, $($rest:tt)*)?) => {
        $crate::__annotations!({@fixed instant $category, $name} [] $($($rest)*)?)
    };

    (@function) => {{
        fn __trackevent_f() {}
        $crate::__private::function_name(::core::any::type_name_of_val(&__trackevent_f), ::core::module_path!())
    }};
    (@short_function) => {{
        fn __trackevent_f() {}
        static __TRACKEVENT_NAME: $crate::__private::ShortName = $crate::__private::ShortName::new();
        __TRACKEVENT_NAME.get(::core::any::type_name_of_val(&__trackevent_f), ::core::module_path!())
    }};
    (function $c:tt $t:tt $a:tt $f:tt $($rest:tt)*) => {
        $crate::__annotations!({scope $c $t $a $f ($crate::__private::Text::Fixed($crate::__subject!(@function)))} [] $($rest)*)
    };
    (end $c:tt $t:tt $a:tt $f:tt $($rest:tt)*) => {
        $crate::__annotations!({end $t $a $f} [] $($rest)*)
    };
    ($kind:ident $c:tt $t:tt $a:tt $f:tt $name:literal $(, $($rest:tt)*)?) => {
        $crate::__subject!($kind $c $t $a $f $crate::__private::Text::Fixed($name) $(, $($rest)*)?)
    };
    (counter $c:tt $t:tt $a:tt $f:tt $counter:expr, $value:expr $(,)?) => {
        $crate::__expand!({counter $c $t $a $f ("") &$counter, $value} [])
    };
    (slice $c:tt $t:tt $a:tt $f:tt $name:expr, $times:expr $(, $($rest:tt)*)?) => {
        $crate::__annotations!({slice $c $t $a $f ($name) $times} [] $($($rest)*)?)
    };
    (state $c:tt $t:tt $a:tt $f:tt $track:expr, $state:literal $(, $($rest:tt)*)?) => {
        $crate::__subject!(state $c $t $a $f $track, $crate::__private::Text::Fixed($state) $(, $($rest)*)?)
    };
    (state $c:tt $t:tt $a:tt $f:tt $track:expr, $state:expr $(, $($rest:tt)*)?) => {
        $crate::__annotations!({state $c $t $a $f ($state) &$track} [] $($($rest)*)?)
    };
    (state $($rest:tt)*) => {
        ::core::compile_error!("expected a name or a `&StateTrack`, and then a state")
    };
    (counter $($rest:tt)*) => {
        ::core::compile_error!("expected a name or a `&Counter`, and then a value")
    };
    (slice $($rest:tt)*) => {
        ::core::compile_error!("expected a name, and then a range of times")
    };
    ($kind:ident $c:tt $t:tt $a:tt $f:tt $name:expr $(, $($rest:tt)*)?) => {
        $crate::__annotations!({$kind $c $t $a $f ($name)} [] $($($rest)*)?)
    };
    ($($rest:tt)*) => {
        ::core::compile_error!("expected a name")
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __annotations {
    ($call:tt $done:tt) => {
        $crate::__expand!($call $done)
    };
    // A key that is chosen at run time has to be passed too.
    ({@fixed $kind:ident $category:expr, $name:expr} $done:tt ($($key:tt)*) = $($rest:tt)*) => {
        $crate::__annotations!(
            {$kind [fixed $category] [] [] [] ($crate::__private::Text::Fixed($name))} $done ($($key)*) = $($rest)*
        )
    };
    ($call:tt [$($done:tt)*] ?$first:ident $(.$field:ident)* $(, $($rest:tt)*)?) => {
        $crate::__annotations!($call [$($done)* ($crate::__key!($first$(.$field)*), $crate::debug(&$first$(.$field)*))] $($($rest)*)?)
    };
    ($call:tt [$($done:tt)*] %$first:ident $(.$field:ident)* $(, $($rest:tt)*)?) => {
        $crate::__annotations!($call [$($done)* ($crate::__key!($first$(.$field)*), $crate::display(&$first$(.$field)*))] $($($rest)*)?)
    };
    ($call:tt [$($done:tt)*] $first:ident $(.$field:ident)* $(, $($rest:tt)*)?) => {
        $crate::__annotations!($call [$($done)* ($crate::__key!($first$(.$field)*), &$first$(.$field)*)] $($($rest)*)?)
    };
    ($call:tt [$($done:tt)*] $($key:tt).+ = ?$value:expr $(, $($rest:tt)*)?) => {
        $crate::__annotations!($call [$($done)* ($crate::__key!($($key).+), $crate::debug(&$value))] $($($rest)*)?)
    };
    ($call:tt [$($done:tt)*] $($key:tt).+ = %$value:expr $(, $($rest:tt)*)?) => {
        $crate::__annotations!($call [$($done)* ($crate::__key!($($key).+), $crate::display(&$value))] $($($rest)*)?)
    };
    ($call:tt [$($done:tt)*] $($key:tt).+ = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__annotations!($call [$($done)* ($crate::__key!($($key).+), &$value)] $($($rest)*)?)
    };
    ($call:tt $done:tt $($rest:tt)*) => {
        ::core::compile_error!(::core::concat!(
            "expected `key = value`, `variable`, `?variable` or `%variable` (options go before the name), at: ",
            ::core::stringify!($($rest)*),
        ))
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __key {
    (r#type) => { $crate::__private::Text::Fixed("type") };
    ($($key:ident).+) => { $crate::__private::Text::Fixed(::core::stringify!($($key).+)) };
    (($key:expr)) => { $crate::__private::Text::Chosen(::core::convert::AsRef::<str>::as_ref(&$key)) };
    ($key:expr) => { $crate::__private::Text::Fixed($key) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __expand {
    ({@fixed scope $($names:tt)*} $args:tt) => {
        $crate::__expand!(@site $($names)*, $args, Scope::at_site, $crate::__private::Scope::none())
    };
    ({@fixed begin $($names:tt)*} $args:tt) => {
        $crate::__expand!(@site $($names)*, $args, begin_at_site, $crate::__expand!(@skip []))
    };
    ({@fixed next $($names:tt)*} $args:tt) => {
        $crate::__expand!(@site $($names)*, $args, next_at_site, $crate::__expand!(@skip_next [] []))
    };
    ({@fixed instant $($names:tt)*} $args:tt) => {
        $crate::__expand!(@site $($names)*, $args, instant_at_site, ())
    };
    (@site $category:expr, $name:expr, [$(($key:expr, $value:expr))*], $($emit:ident)::+, $off:expr) => {{
        static __TRACKEVENT_SITE: $crate::__private::Site = $crate::__private::Site::named(::core::option::Option::Some($category), $crate::__expand!(@location), || $name);
        if $crate::__private::RECORDS && __TRACKEVENT_SITE.is_enabled() {
            $crate::__private::$($emit)::+(&__TRACKEVENT_SITE, const { &[$($key),*] }, $crate::__expand!(@values $($value,)*))
        } else {
            $off
        }
    }};
    (@location) => { ::core::option::Option::Some((::core::file!(), ::core::line!())) };
    ({@task $categories:expr, $name:expr} [$($(($key:expr, $value:expr))+)?]) => {{
        static __TRACKEVENT_SITE: $crate::__private::TaskSite =
            $crate::__private::TaskSite::new($categories, $crate::__expand!(@location), || $name);
        $(if __TRACKEVENT_SITE.takes_args() {
            $crate::__private::Task::with_args(&__TRACKEVENT_SITE, &[$($crate::__private::Arg::new($key, &$value)),+])
        } else)? {
            $crate::__private::Task::new(&__TRACKEVENT_SITE)
        }
    }};
    (@values) => { () };
    (@values $first:expr, $($rest:expr,)*) => { ($first, $crate::__expand!(@values $($rest,)*)) };

    // The `end!` of a `begin!` that is filtered out must not close another slice.
    (@skip $t:tt) => {
        if $crate::__private::RECORDS && $crate::__private::is_recording() {
            $crate::__private::skip_begin($crate::__expand!(@option $t))
        }
    };

    // A `next!` that is filtered out still ends the slice before it.
    (@skip_next $t:tt $a:tt) => {
        if $crate::__private::RECORDS && $crate::__private::is_recording() {
            match ::core::convert::identity::<::core::option::Option<&$crate::Track>>($crate::__expand!(@option $t)) {
                track => {
                    if $crate::__private::wants_end(track) {
                        $crate::__private::end(&$crate::__private::Call { track, time: $crate::__expand!(@option $a), ..$crate::__private::Call::EMPTY });
                    }
                    $crate::__private::skip_begin(track)
                }
            }
        }
    };

    // Evaluates `$on` with the category bound to `$label` if that is recorded, and otherwise `$off`.
    (@if [fixed $category:expr] $label:ident, $on:expr, $off:expr) => {{
        static __TRACKEVENT_SITE: $crate::__private::Site =
            $crate::__private::Site::new(::core::option::Option::Some($category), $crate::__expand!(@location));
        if $crate::__private::RECORDS && let ::core::option::Option::Some($label) = __TRACKEVENT_SITE.category() {
            $on
        } else {
            $off
        }
    }};
    (@if [chosen $category:expr] $label:ident, $on:expr, $off:expr) => {{
        static __TRACKEVENT_SITE: $crate::__private::Site =
            $crate::__private::Site::new(::core::option::Option::None, $crate::__expand!(@location));
        if $crate::__private::RECORDS
            && let ::core::option::Option::Some(of_site) = __TRACKEVENT_SITE.category()
            && let ::core::option::Option::Some(chosen) =
                $crate::__private::choose_category(of_site, $crate::__private::AsLabel::label(&$category))
        {
            let $label = chosen.get();
            $on
        } else {
            $off
        }
    }};

    (@option []) => { ::core::option::Option::None };
    (@option [$value:expr]) => { ::core::option::Option::Some($value) };
    (@call $category:expr, $name:expr, $track:expr, $a:tt [$($flows:tt)*] [$(($key:expr, $value:expr))*]) => {
        &$crate::__private::Call {
            category: $category,
            track: $track,
            time: $crate::__expand!(@option $a),
            flows: &[$($flows)*],
            name: $crate::__private::AsLabel::label(&$name),
            args: &[$($crate::__private::Arg::new($key, &$value)),*],
        }
    };
    (@emit $($emit:ident)::+, $off:expr, $c:tt $t:tt $a:tt $f:tt ($name:expr) $args:tt $($extra:expr),*) => {
        $crate::__expand!(
            @if $c category,
            $crate::__private::$($emit)::+(
                $crate::__expand!(@call category, $name, $crate::__expand!(@option $t), $a $f $args),
                $($extra),*
            ),
            $off
        )
    };

    ({scope $($call:tt)*} $args:tt) => {
        $crate::__expand!(@emit Scope::new, $crate::__private::Scope::none(), $($call)* $args)
    };
    ({span $($call:tt)*} $args:tt) => {
        $crate::__expand!(@emit span, $crate::__private::no_span(), $($call)* $args)
    };
    ({begin $c:tt $t:tt $($call:tt)*} $args:tt) => {
        $crate::__expand!(@emit begin, $crate::__expand!(@skip $t), $c $t $($call)* $args)
    };
    ({next $c:tt $t:tt $a:tt $($call:tt)*} $args:tt) => {
        $crate::__expand!(@emit next, $crate::__expand!(@skip_next $t $a), $c $t $a $($call)* $args)
    };
    ({end $t:tt [] []} []) => {
        if $crate::__private::RECORDS && $crate::__private::is_recording() {
            $crate::__private::end(&$crate::__private::Call { track: $crate::__expand!(@option $t), ..$crate::__private::Call::EMPTY })
        }
    };
    ({end $t:tt $a:tt $f:tt} $args:tt) => {
        if $crate::__private::RECORDS && $crate::__private::is_recording() {
            match ::core::convert::identity::<::core::option::Option<&$crate::Track>>($crate::__expand!(@option $t)) {
                track if $crate::__private::wants_end(track) => {
                    $crate::__private::end($crate::__expand!(@call $crate::__private::Call::EMPTY.category, "", track, $a $f $args))
                }
                _ => {}
            }
        }
    };
    ({$emit:ident $c:tt $t:tt $a:tt $f:tt $name:tt $($extra:expr),*} $args:tt) => {
        $crate::__expand!(@emit $emit, (), $c $t $a $f $name $args $($extra),*)
    };
}
