//! What the compiler makes of a user's code, with the features and without.

use crate::project::Project;
use crate::support::run;

const EVERY_MACRO: &str = include_str!("programs/every_macro.rs");

/// Returns what the program prints, and whether its file has any of the names.
fn run_every_macro(name: &'static str, has_features: bool) -> (String, bool) {
    let project = Project::on_checkout(name, has_features, EVERY_MACRO);
    let (mut program, said) = project.build(&["--", "-C", "strip=symbols"]);
    assert!(!said.contains("warning"), "{said}");
    let file = std::fs::read(program.get_program()).unwrap();
    let printed = String::from_utf8(run(&mut program).stdout).unwrap();
    (printed, file.windows(8).any(|bytes| bytes == b"telltale"))
}

#[test]
fn compiled_out_leaves_no_name_and_no_warning() {
    assert_eq!(run_every_macro("recording", true), (String::new(), true));
    let refusal = "trackevent was built without its `record` feature".to_owned();
    assert_eq!(run_every_macro("compiled_out", false), (refusal, false));
}

#[test]
fn compiled_out_needs_almost_no_other_crate() {
    let project = Project::on_checkout("light", false, "fn main() {}");
    let tree = ["tree", "--edges=no-dev,no-proc-macro", "--prefix=none", "--format={lib}"];
    let crates = String::from_utf8(run(project.cargo().args(tree)).stdout).unwrap();
    assert!(
        crates.split_whitespace().eq(["trackevent", "pin_project_lite", "thiserror"]),
        "{crates}"
    );
}

#[track_caller]
fn assert_refused(has_features: bool, body: &str, reason: &str) {
    let main = format!("#![deny(unused_must_use)] use trackevent::*; fn main() {{ {body} }}");
    let project = Project::on_checkout("refused", has_features, &main);
    let output = project.cargo().arg("build").output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && said.contains(reason), "{body}\n{said}");
}

#[test]
fn mistakes_are_refused_in_every_build() {
    let held = "fn spawn(_: impl Send) {} spawn(async { scope!(\"a\"); async {}.await; });";
    for has_features in [true, false] {
        for (body, reason) in [
            (held, "cannot be sent between threads"),
            (
                "struct Own; instant!(\"a\", own = Own);",
                "`Own` cannot be the value of an annotation",
            ),
            ("scope!(7_u8.pow(2));", "`u8` cannot be a name"),
            ("scope!(category: \"c\", \"a\");", "the option `category` is unknown"),
            ("Recording::from_env().unwrap();", "dropping a `Recording` finishes it"),
        ] {
            assert_refused(has_features, body, reason);
        }
    }
    assert_refused(true, "TraceWriter::new(vec![]).begin(\"c\", \"a\");", "`.emit()`");
}

#[test]
fn the_manual_has_the_compilers_words_for_each_mistake() {
    let manual = include_str!("../../docs/mistakes.md");
    let held =
        "fn spawn(_: impl Send) {} async fn a() { function!(); async {}.await; } spawn(a());";
    for (body, words) in [
        (r#"let _g = scope!("a");"#, "expected expression, found `let` statement"),
        (
            r#"scope!(cat = "io", "a");"#,
            "expected `key = value`, `variable`, `?variable` or `%variable`",
        ),
        (r#"span!("a");"#, "unused `Span` that must be used"),
        (r#"let _s = span!("a").arg("k", 1);"#, "temporary value dropped while borrowed"),
        (r#"let _s = span!("a").flow(Flow::new());"#, "temporary value dropped while borrowed"),
        (r#"let _s = span!("a").flow_end(Flow::new());"#, "temporary value dropped while borrowed"),
        (held, "future cannot be sent between threads safely"),
        ("Recording::from_env().unwrap();", "unused `Recording` that must be used"),
    ] {
        assert!(manual.contains(words), "{words}");
        // The compiler names a type by its path where the name alone is not unique.
        assert_refused(true, body, words.strip_prefix("unused `").unwrap_or(words));
    }
}

#[test]
fn the_manuals_clippy_setting_catches_a_scope_across_await() {
    let manual = include_str!("../../docs/async.md");
    let setting = manual.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let main = "async fn task() { trackevent::scope!(\"a\"); async {}.await; }
                fn main() { drop(task()); }";
    let project = Project::on_checkout("linted", false, main);
    std::fs::write(project.scratch.join("clippy.toml"), setting).unwrap();
    let said = String::from_utf8(run(project.cargo().arg("clippy")).stderr).unwrap();
    assert!(said.contains("use .traced or span! across .await"), "{said}");
}
