//! Says which features can work on the target. On other systems they still compile, and using them says
//! why they cannot work.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |part: &str| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    let is_linux = matches!(&*target("OS"), "linux" | "android");
    let can_unwind = target("OS") == "linux" && matches!(&*target("ARCH"), "x86_64" | "aarch64");
    for (name, is_on) in [
        ("has_daemon", cfg!(feature = "system") && is_linux),
        ("has_mirrors", cfg!(feature = "mirrors") && is_linux),
        ("has_meter", cfg!(feature = "profile")),
        ("has_profiler", cfg!(feature = "profile") && can_unwind),
    ] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if is_on && cfg!(feature = "record") {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rustc-check-cfg=cfg(fuzzing)");
}
