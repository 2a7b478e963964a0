//! Installs the library once, and compiles programs against it.

use crate::support::{Scratch, repository, run};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const WARNINGS: &str = "-Werror -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion \
    -Wcast-qual -Wundef -Wformat=2 -Wdouble-promotion";
const FOR_C: &str = "-std=c11 -Wstrict-prototypes -Wdeclaration-after-statement -Wwrite-strings";
const FOR_CPP: &str = "-std=c++17 -Wold-style-cast -Wzero-as-null-pointer-constant -x c++";

pub const COMPILERS: [&str; 4] = ["gcc", "clang", "g++", "clang++"];

pub fn program(name: &str) -> PathBuf {
    repository().join("tests/c/programs").join(name)
}

fn cargo_target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// `programs/plugin.rs`, as `so` or `a`.
pub fn rust_plugin(extension: &str) -> PathBuf {
    prefix();
    cargo_target_dir().join("debug/examples/librust_plugin").with_extension(extension)
}

/// Configures and builds a project. With the same packages and features as `cargo test` has, Cargo need
/// not build `trackevent` or its dependencies again.
pub fn cmake(source: &Path, build: &Path, settings: &[String]) {
    let mut configure = Command::new("cmake");
    configure.arg("-S").arg(source).arg("-B").arg(build).args(settings);
    run(configure.args([
        "-Werror=dev",
        "-DTRACKEVENT_CARGO_PROFILE=test",
        "-DTRACKEVENT_CARGO_FLAGS=--package=trackevent;--package=trackevent-macros;--all-features;--examples",
        &format!("-DTRACKEVENT_CARGO_TARGET_DIR={}", cargo_target_dir().display()),
    ]));
    run(Command::new("cmake").arg("--build").arg(build));
}

/// Where the library is. It was installed elsewhere, and its build folder is gone.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("capi");
        let _ = std::fs::remove_dir_all(&folder);
        let [build, first, moved] = ["build", "first", "moved"].map(|name| folder.join(name));
        let settings = [
            format!("-DCMAKE_INSTALL_PREFIX={}", first.display()),
            "-DCMAKE_INSTALL_LIBDIR=lib".to_owned(),
        ];
        cmake(&repository().join("capi"), &build, &settings);
        run(Command::new("cmake").arg("--install").arg(&build));
        std::fs::remove_dir_all(build).unwrap();
        std::fs::rename(first, &moved).unwrap();
        moved
    });
    &PREFIX
}

/// What a command that must succeed prints.
pub fn output(command: &mut Command) -> String {
    String::from_utf8(run(command).stdout).unwrap()
}

pub fn pkg_config(options: &str) -> Vec<String> {
    let mut command = Command::new("pkg-config");
    command.env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig"));
    let flags = output(command.args(options.split(' ')).arg("trackevent"));
    flags.split_whitespace().map(String::from).collect()
}

/// The flags that link the shared library.
pub fn shared() -> Vec<String> {
    [pkg_config("--libs"), vec![format!("-Wl,-rpath,{}/lib", prefix().display())]].concat()
}

/// The flags that link the static library.
pub fn archive() -> Vec<String> {
    let flags = pkg_config("--libs --static").into_iter();
    flags.map(|flag| flag.replace("-ltrackevent", "-l:libtrackevent.a")).collect()
}

/// A compiler that takes each warning for an error, also in our header.
pub fn compiler(name: &str, source: &Path) -> Command {
    let mut command = Command::new(name);
    let language = if name.ends_with("++") { FOR_CPP } else { FOR_C };
    command.args(WARNINGS.split_whitespace()).args(language.split(' '));
    command.arg("-I").arg(repository().join("capi/include")).arg(source).args(["-x", "none"]);
    command
}

/// Builds a program in the scratch folder. The command runs it there, recording to the folder's trace.
pub fn build(
    scratch: &Scratch,
    compiler: &mut Command,
    libraries: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Command {
    let path = scratch.join("program");
    run(compiler.arg("-pthread").args(libraries).arg("-o").arg(&path));
    recorded(scratch, &path)
}

pub fn recorded(scratch: &Scratch, program: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(scratch.dir.path()).env("TRACKEVENT", &scratch.path);
    command
}

/// The names that `nm` lists with these options.
pub fn symbols(file: &Path, options: &str) -> Vec<String> {
    let list = output(Command::new("nm").args(options.split(' ')).arg("-P").arg(file));
    let mut names: Vec<String> =
        list.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect();
    names.sort();
    names
}
