//! Compiles `protos/` into prost's types and into constants for its field numbers, and says which
//! features can work on the target.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=protos");
    name_supported_features();
    #[cfg(feature = "writer")]
    compile_schema()?;
    Ok(())
}

/// On other systems these features still compile, and using them says why they cannot work.
fn name_supported_features() {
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

#[cfg(feature = "writer")]
fn compile_schema() -> Result<(), Box<dyn std::error::Error>> {
    use heck::ToSnakeCase;
    use std::fmt::Write;

    let daemon = cfg!(feature = "system").then_some("perfetto/ipc/producer.proto");
    let schema =
        protox::compile(daemon.into_iter().chain(["perfetto/trace/trace.proto"]), ["protos"])?;

    let mut numbers = String::new();
    let outer = schema.file.iter().flat_map(|file| &file.message_type);
    for message in outer.flat_map(|it| std::iter::once(it).chain(&it.nested_type)) {
        writeln!(numbers, "pub mod {} {{", message.name().to_snake_case())?;
        for field in &message.field {
            let name = field.name().to_uppercase();
            writeln!(numbers, "pub const {name}: u32 = {};", field.number())?;
        }
        writeln!(numbers, "}}")?;
    }
    let out_dir = std::path::PathBuf::from(std::env::var_os("OUT_DIR").ok_or("no OUT_DIR")?);
    std::fs::write(out_dir.join("field_numbers.rs"), numbers)?;

    prost_build::Config::new().bytes(["."]).compile_fds(schema)?;
    Ok(())
}
