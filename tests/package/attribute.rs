//! The attribute in a user's project.

use crate::project::{Project, cargo, workshop};
use crate::support::{Scratch, repository, run};
use std::process::Command;

const PROGRAM: &str = r#"#![deny(warnings)]
    #[trackevent::trace(cat = "telltale")]
    mod all {
        pub fn plain() -> u8 { 1 }
        #[trackevent::trace(name = "telltale name", args(telltale_key = 2))]
        pub async fn task() {}
    }
    async fn moves<F: Future>(inner: F) { inner.await; }
    #[trackevent::trace]
    async fn moves_traced<F: Future>(inner: F) { inner.await; }
    fn main() {
        assert_eq!(size_of_val(&moves_traced(all::task())), size_of_val(&moves(all::task())));
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        print!("{} {:?}", all::plain(), std::pin::pin!(all::task()).poll(&mut context));
    }"#;

fn without_recording(name: &'static str, main: &str) -> Project {
    let path = repository().display();
    Project::new(
        name,
        &format!("path = '{path}', default-features = false, features = ['attributes']"),
        main,
    )
}

#[test]
fn it_compiles_out() {
    let project = without_recording("attribute_out", PROGRAM);
    let (mut program, _) = project.build(&["--", "-C", "strip=symbols"]);
    let file = std::fs::read(program.get_program()).unwrap();
    assert_eq!(run(&mut program).stdout, b"1 Ready(())");
    assert!(!file.windows(8).any(|bytes| bytes == b"telltale"));
}

/// Edition 2021 drops the temporaries of a tail later than 2024 does.
#[test]
fn every_shape_is_unchanged_compiled_out_and_with_the_crate_renamed() {
    let shapes = include_str!("../adopting/shapes.rs")
        .replace("#[trackevent::trace]", "#[renamed::trace(crate = renamed)]");
    let main = format!("{shapes}\nfn main() {{ compare() }}");
    for records in [false, true] {
        let path = repository().display();
        let features = format!("default-features = {records}, features = ['attributes']");
        let dependency = format!("package = 'trackevent', path = '{path}', {features}");
        let project = Project::new("attribute_shapes", &dependency, &main);
        project.edit_manifest(|it| {
            it.replace("trackevent = ", "renamed = ").replace("'2024'", "'2021'")
        });
        let (mut program, said) = project.build(&[]);
        assert!(!said.contains("warning"), "{said}");
        run(&mut program);
    }
}

/// Checks that a program has just these errors, each given as its place and some of its words.
fn assert_errors(name: &'static str, main: &str, expected: &[(&str, &str)]) {
    let project = without_recording(name, main);
    let said = project.cargo().args(["check", "--message-format=short"]).output().unwrap().stderr;
    let said = String::from_utf8(said).unwrap();
    let errors: Vec<_> = said
        .lines()
        .filter(|line| line.starts_with("src/main.rs") && line.contains("error"))
        .collect();
    for (place, words) in expected {
        assert!(
            errors.iter().any(|line| line.contains(place) && line.contains(words)),
            "{place}\n{said}"
        );
    }
    assert_eq!(errors.len(), expected.len(), "{said}");
}

#[test]
fn errors_stay_where_they_are() {
    let main = "use trackevent::trace;
#[trace] fn plain() -> u8 {
    \"text\"
}
#[trace] async fn task() -> u8 {
    let _ = 1;
    \"text\"
}
#[trace(args(missing))] fn absent() {}
fn main() {}";
    let expected = [
        (":3:5:", "mismatched types"),
        (":7:5:", "mismatched types"),
        (":9:14:", "cannot find value `missing`"),
    ];
    assert_errors("attribute_errors", main, &expected);
}

#[test]
fn a_wrong_use_is_named_and_causes_no_further_errors() {
    let main = "use trackevent::trace;
#[trace] const fn early() {}
#[trace(category = \"a\")] fn unknown() {}
#[trace] struct Data;
#[trace] #[unsafe(naked)] extern \"C\" fn bare() { std::arch::naked_asm!(\"\") }
fn main() { early(); unknown(); }";
    let expected = [
        (":2:10:", "a `const fn` cannot be traced"),
        (":3:9:", "`category` is unknown"),
        (":4:1:", "`trace` goes on a function"),
        (":5:10:", "a naked function cannot be traced"),
    ];
    assert_errors("attribute_misuse", main, &expected);
}

#[test]
fn it_works_from_the_packaged_crates() {
    let (scratch, folder) = (Scratch::new(), workshop().join("both"));
    run(cargo(repository())
        .args(["package", "--allow-dirty", "--no-verify", "--target-dir"])
        .arg(&folder));
    let [library, macros] = ["trackevent", "trackevent-macros"].map(|name| {
        let name = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = folder.join(format!("package/{name}.crate"));
        run(Command::new("tar").arg("-xzf").arg(archive).current_dir(scratch.dir.path()));
        scratch.join(&name).display().to_string()
    });
    let dependency =
        format!("path = '{library}', default-features = false, features = ['attributes']");
    let patch = format!("patch.crates-io.trackevent-macros.path='{macros}'");
    let project = Project::new("attribute_packaged", &dependency, PROGRAM);
    assert_eq!(run(&mut project.build(&["--config", &patch]).0).stdout, b"1 Ready(())");
}
