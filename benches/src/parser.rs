//! A real program: the crate `toml_parser`, with a scope in each function, parsing a real lock file.

use crate::harness::{Case, Run, case};
use std::hint::black_box;

const INPUT: &str = include_str!("../Cargo.lock");

/// A copy of the parser that `build.rs` made, in which each function starts with this statement.
macro_rules! parser {
    ($module:ident, $name:tt => $($scope:tt)*) => {
        #[allow(warnings, clippy::all, reason = "generated code")]
        pub mod $module {
            parser!(@define $name $($scope)*);
            include!(concat!(env!("OUT_DIR"), "/", stringify!($module), ".rs"));

            /// Does what a deserializer would: parses, and decodes each key and value.
            pub fn parse(input: &str) -> usize {
                let (source, mut events) = (Source::new(input), Vec::new());
                let (mut errors, mut text) = (Vec::<ParseError>::new(), String::new());
                parser::parse_document(&source.lex().into_vec(), &mut events, &mut errors);
                for event in events {
                    match (event.kind(), source.get(event)) {
                        (parser::EventKind::SimpleKey, Some(raw)) => raw.decode_key(&mut text, &mut errors),
                        (parser::EventKind::Scalar, Some(raw)) => _ = raw.decode_scalar(&mut text, &mut errors),
                        _ => {}
                    }
                }
                assert!(errors.is_empty());
                text.len()
            }
        }
    };
    (@define ($($name:tt)*) $($scope:tt)*) => {
        macro_rules! traced {
            ($($name)*:literal) => { $($scope)* };
        }
    };
}

parser!(plain, ($name) =>);
parser!(ours, ($name) => trackevent::scope!($name););
parser!(recorder, ($name) => perfetto_recorder::scope!($name););
parser!(puffin_scopes, ($name) => puffin::profile_scope!($name););
parser!(tracing_spans, ($name) => let _entered = tracing::info_span!($name).entered(););
#[cfg(feature = "sdk")]
parser!(sdk_scopes, ($name) => use crate::sdk::perfetto_te_ns; perfetto_sdk::scoped_track_event!("bench", $name););

fn parse(parse: fn(&str) -> usize) -> impl FnMut(u64) {
    // Once glibc has freed a block this large, it stops returning the parser's memory to the kernel
    // after each parse. Some tracers happen to free one, so every case does.
    drop(black_box(vec![0_u8; 16 << 20]));
    move |_| _ = black_box(parse(black_box(INPUT)))
}

pub fn untraced() -> impl FnMut(u64) {
    parse(plain::parse)
}

pub fn cases() -> Vec<Case> {
    let all = [
        case("parser: untraced", 0, |run| run.time(untraced())),
        case("parser: trackevent, not recording", 0, |run| run.time(parse(ours::parse))),
        case("parser: trackevent", 1, |run: &mut Run| {
            eprintln!("{} sites", ours::SITES);
            crate::ours::record(run, run.path().into(), parse(ours::parse));
        }),
        case("parser: perfetto-recorder", 1, |run| {
            crate::peers::recorder(run, parse(recorder::parse))
        }),
        case("parser: puffin, no file", 0, |run| {
            crate::peers::in_puffin(run, parse(puffin_scopes::parse))
        }),
        case("parser: tracing-perfetto-file", 1, |run| {
            crate::layers::peer_spans(run, parse(tracing_spans::parse))
        }),
        #[cfg(feature = "sdk")]
        case("parser: perfetto-sdk", 1, |run| crate::sdk::record(run, || parse(sdk_scopes::parse))),
    ];
    all.map(|case| case.times(50).warm_up(2)).into()
}
