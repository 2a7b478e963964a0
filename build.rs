//! Compiles `protos/` into prost's types and into constants for its field numbers.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=protos");
    #[cfg(feature = "writer")]
    compile_schema()?;
    Ok(())
}

#[cfg(feature = "writer")]
fn compile_schema() -> Result<(), Box<dyn std::error::Error>> {
    use heck::ToSnakeCase;
    use std::fmt::Write;

    let schema = protox::compile(["perfetto/trace/trace.proto"], ["protos"])?;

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
