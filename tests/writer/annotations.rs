use crate::imported;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use trackevent::{Annotate, Value, debug, dict, display};

#[test]
fn every_scalar_keeps_its_type_and_value() {
    let trace = imported(|t| {
        t.instant("", "integers")
            .arg("i008", i8::MIN)
            .arg("i016", i16::MIN)
            .arg("i032", i32::MIN)
            .arg("i064", i64::MIN)
            .arg("i128", -5_i128)
            .arg("isize", -1_isize)
            .arg("u008", u8::MAX)
            .arg("u016", u16::MAX)
            .arg("u032", u32::MAX)
            .arg("u064", i64::MAX as u64)
            .arg("u128", 5_u128)
            .arg("usize", 0_usize)
            .emit()?;
        t.instant("", "wide")
            .arg("duration", Duration::MAX)
            .arg("i128", i128::MIN)
            .arg("u128", u128::from(u64::MAX) + 1)
            .arg("u64", u64::MAX)
            .emit()?;
        t.instant("", "others")
            .arg("bool", false)
            .arg("char", 'é')
            .arg("debug", debug(Some("x")))
            .arg("display", display(std::net::Ipv4Addr::LOCALHOST))
            .arg("duration", Duration::new(3, 1))
            .arg("f32", 0.5_f32)
            .arg("f64", -1.25)
            .arg("none", None::<u8>)
            .arg("path", Path::new("a/b.txt"))
            .arg("pointer", 0x1000 as *const u8)
            .arg("some", Some(String::from("text")))
            .emit()
    });
    assert_eq!(
        trace.args("integers"),
        [
            "i008|int|-128",
            "i016|int|-32768",
            "i032|int|-2147483648",
            "i064|int|-9223372036854775808",
            "i128|int|-5",
            "isize|int|-1",
            "u008|uint|255",
            "u016|uint|65535",
            "u032|uint|4294967295",
            "u064|uint|9223372036854775807",
            "u128|uint|5",
            "usize|uint|0",
        ]
    );
    assert_eq!(
        trace.args("wide"),
        [
            "duration|string|18446744073709551615999999999",
            "i128|string|-170141183460469231731687303715884105728",
            "u128|string|18446744073709551616",
            // SQL has no unsigned integers. The type tells the UI how to show the bits.
            "u64|uint|-1",
        ]
    );
    assert_eq!(
        trace.args("others"),
        [
            "bool|bool|0",
            "char|string|é",
            "debug|string|Some(\"x\")",
            "display|string|127.0.0.1",
            "duration|uint|3000000001",
            "f32|real|0.5",
            "f64|real|-1.25",
            "path|string|a/b.txt",
            "pointer|pointer|4096",
            "some|string|text",
        ]
    );
}

#[test]
fn arrays_dictionaries_and_own_types_nest() {
    struct Point(i32, i32);
    impl Annotate for Point {
        fn annotate(&self, value: Value<'_>) {
            value.dict(|dict| _ = dict.entry("x", self.0).entry("y", self.1));
        }
    }
    let trace = imported(|t| {
        t.instant("", "nested")
            .arg("empty", [0; 0])
            .arg("gaps", [Some(1), None, Some(3)])
            .arg("map", BTreeMap::from([("k", vec![vec![true]])]))
            .arg("nothing", dict(|dict| _ = dict.entry("gone", None::<u8>)))
            .arg("points", [Point(1, 2)])
            .emit()
    });
    assert_eq!(
        trace.args("nested"),
        [
            "empty|string|[]",
            "gaps[0]|int|1",
            "gaps[1]|string|None",
            "gaps[2]|int|3",
            "map.k[0][0]|bool|1",
            "nothing|string|{}",
            "points[0].x|int|1",
            "points[0].y|int|2",
        ]
    );
}

#[test]
fn every_kind_of_event_takes_annotations() {
    let trace = imported(|t| {
        t.begin("", "slice").arg("begin", 1).emit()?;
        t.end().arg("end", 2).emit()?;
        // These two end together, so Perfetto swaps their ends.
        t.slice("", "outer", 10..30).arg("outer", 3).emit()?;
        t.slice("", "inner", 20..30).arg("inner", 4).emit()
    });
    assert_eq!(trace.args("slice"), ["begin|int|1", "end|int|2"]);
    assert_eq!(trace.args("outer"), ["outer|int|3"]);
    assert_eq!(trace.args("inner"), ["inner|int|4"]);
}

#[test]
fn empty_non_ascii_and_huge_strings_arrive_whole() {
    let texts = [String::new(), "名前 🦀 \"quoted\"\n".to_owned(), "é".repeat(500_000)];
    let trace = imported(|t| {
        texts
            .iter()
            .try_for_each(|text| t.instant(text, text).arg(&format!("k{text}"), text).emit())
    });
    let rows = trace.rows(
        "select coalesce(category, ''), name, key, string_value
         from slice join args using (arg_set_id) where key glob 'debug.*' order by ts",
    );
    assert!(rows == texts.map(|text| format!("{text}|{text}|debug.k{text}|{text}")));
}

#[cfg(unix)]
#[test]
fn a_path_that_is_not_unicode_is_marked() {
    use std::os::unix::ffi::OsStrExt;
    let path = Path::new(std::ffi::OsStr::from_bytes(b"a\xFFb"));
    let trace = imported(|t| t.instant("", "open").arg("path", path).emit());
    assert_eq!(trace.args("open"), ["path|string|a\u{FFFD}b"]);
}
