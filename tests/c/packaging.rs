//! The ways in which a build finds the library. The other modules use pkg-config.

use crate::support::{Scratch, repository, run};
use crate::tools::{cmake, output, pkg_config, prefix, recorded};
use std::process::Command;

/// The first block of the manual's page in this language.
fn from_manual(language: &str) -> String {
    let page = std::fs::read_to_string(repository().join("docs/c.md")).unwrap();
    let start = page.split(&format!("```{language}\n")).nth(1).unwrap();
    start.split("```").next().unwrap().to_owned()
}

/// Builds the manual's program as `app`, and once more with the static library, and runs both.
fn try_project(finding: &str, setting: String, is_traced: bool) {
    let scratch = Scratch::new();
    let manual = from_manual("cmake");
    let (own_finding, linking) = manual.split_once('\n').unwrap();
    assert!(own_finding.starts_with("find_package"));
    let lists = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(app C)\n\
         add_executable(app app.c)\nadd_executable(whole app.c)\n{}\n{linking}\
         target_link_libraries(whole PRIVATE trackevent::static)\n",
        if finding.is_empty() { own_finding } else { finding }
    );
    std::fs::write(scratch.join("CMakeLists.txt"), lists).unwrap();
    std::fs::write(scratch.join("app.c"), from_manual("c")).unwrap();
    cmake(scratch.dir.path(), &scratch.join("build"), &[setting]);

    for (name, is_shared) in [("build/app", is_traced), ("build/whole", false)] {
        let needs = output(Command::new("readelf").arg("-d").arg(scratch.join(name)));
        assert_eq!(needs.contains("[libtrackevent.so.0."), is_shared, "{needs}");
        run(&mut recorded(&scratch, &scratch.join(name)));
        assert_eq!(scratch.path.exists(), is_traced);
        if is_traced {
            assert_eq!(scratch.import().outline(), ["main", " load", "  miss"]);
            std::fs::remove_file(&scratch.path).unwrap();
        }
    }
}

fn subdirectory() -> String {
    format!("add_subdirectory(\"{}\" trackevent)", repository().join("capi").display())
}

#[test]
fn find_package() {
    try_project("", format!("-DCMAKE_PREFIX_PATH={}", prefix().display()), true);
}

#[test]
fn add_subdirectory() {
    // Two runs of Cargo at once could replace the archive while the other's is being linked.
    prefix();
    try_project(&subdirectory(), "-DCMAKE_BUILD_TYPE=Release".to_owned(), true);
}

#[test]
fn compiled_out_it_needs_no_rust() {
    let finding = format!("set(TRACKEVENT_CARGO /no/cargo)\n{}", subdirectory());
    try_project(&finding, "-DTRACKEVENT_DISABLED=ON".to_owned(), false);
}

#[test]
fn the_package_has_the_crates_version() {
    assert_eq!(pkg_config("--modversion"), [env!("CARGO_PKG_VERSION")]);
}
