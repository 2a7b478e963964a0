//! `protos/` against what Perfetto publishes, which is the descriptor in its Python package and its SDK,
//! and against the code that was generated from it.

mod support;

use heck::ToSnakeCase;
use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto, FileDescriptorSet};
use std::collections::BTreeMap;
use std::fs;

const TRACE: &str = "perfetto/trace/trace.proto";
const DAEMON: &str = "perfetto/ipc/producer.proto";

fn compile(file: &str) -> FileDescriptorSet {
    protox::compile([file], [support::repository().join("protos")]).unwrap()
}

/// Each field and enum value by its full name, with all that decides its encoding.
type Facts = BTreeMap<String, String>;

fn collect(
    scope: &str,
    messages: &[DescriptorProto],
    enums: &[EnumDescriptorProto],
    out: &mut Facts,
) {
    for it in enums {
        for value in &it.value {
            out.insert(
                format!("{scope}.{}.{}", it.name(), value.name()),
                value.number().to_string(),
            );
        }
    }
    for message in messages {
        let scope = format!("{scope}.{}", message.name());
        for it in &message.field {
            let packed = it.options.as_ref().is_some_and(|options| options.packed());
            let facts = (it.number(), it.label(), it.r#type(), it.type_name(), packed);
            out.insert(format!("{scope}.{}", it.name()), format!("{facts:?}"));
        }
        collect(&scope, &message.nested_type, &message.enum_type, out);
    }
}

fn facts(files: &[FileDescriptorProto]) -> Facts {
    let mut out = Facts::new();
    files.iter().for_each(|it| collect(it.package(), &it.message_type, &it.enum_type, &mut out));
    out
}

#[test]
fn every_field_and_enum_value_is_upstreams() {
    let script = "import sys
from perfetto.protos.perfetto.trace import perfetto_trace_pb2
sys.stdout.buffer.write(perfetto_trace_pb2.DESCRIPTOR.serialized_pb)";
    let descriptor = support::run(support::upstream_python().args(["-c", script])).stdout;
    let upstream = facts(&[FileDescriptorProto::decode(&*descriptor).unwrap()]);

    let ours = facts(&compile(TRACE).file);

    assert!(ours.len() > 70, "only {} names were found", ours.len());
    for (name, facts) in &ours {
        assert_eq!(Some(facts), upstream.get(name), "{name}");
    }
}

/// The Python package lacks the daemon's messages, but the SDK has the C++ that was generated from them.
#[test]
#[ignore = "downloads Perfetto's SDK: run .ci/system"]
fn so_are_those_of_the_daemon() {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--locked", "--all-features"]);
    let metadata = support::run(cargo.current_dir(support::repository().join("benches"))).stdout;
    let metadata: serde_json::Value = serde_json::from_slice(&metadata).unwrap();
    let sdk =
        metadata["packages"].as_array().unwrap().iter().find(|it| it["name"] == "perfetto-sdk-sys");
    let manifest = std::path::Path::new(sdk.unwrap()["manifest_path"].as_str().unwrap());
    let sdk =
        std::fs::read_to_string(manifest.with_file_name("libperfetto_c/perfetto_c.cc")).unwrap();

    let messages = compile(DAEMON).file.into_iter().flat_map(|file| file.message_type);
    assert!(messages.map(|message| check_in(&sdk, "", &message)).sum::<usize>() > 50);
}

/// Returns how many fields it has checked.
fn check_in(sdk: &str, outer: &str, message: &DescriptorProto) -> usize {
    let class = format!("{outer}{}", message.name());
    let writer = sdk.split_once(&format!("\nvoid {class}::Serialize(")).expect(&class).1;
    let writer = writer.split_once("\n}\n").unwrap().0;
    for field in &message.field {
        let heading = format!("// Field {}: {}\n", field.number(), field.name());
        let code = writer.split_once(&heading).expect(&heading).1.split_once("  }").unwrap().0;
        let form = match field.r#type() {
            Type::Message => "Nested",
            Type::String | Type::Bytes => "SerializeString",
            _ => "VarInt",
        };
        // A message that the SDK decodes late is kept as bytes.
        assert!(
            code.contains(form) || form == "Nested" && code.contains("AppendString"),
            "{class}: {code}"
        );
        assert_eq!(code.contains("for ("), field.label() == Label::Repeated, "{class}: {code}");
    }
    for (list, value) in
        message.enum_type.iter().flat_map(|it| it.value.iter().map(move |value| (it, value)))
    {
        assert!(sdk.contains(&format!(
            "{class}_{}_{} = {},",
            list.name(),
            value.name(),
            value.number()
        )));
    }
    message.field.len()
        + message
            .nested_type
            .iter()
            .map(|it| check_in(sdk, &format!("{class}_"), it))
            .sum::<usize>()
}

/// After a change to `protos/`, this writes the new code and fails once.
#[test]
fn the_generated_code_is_current() {
    let mut rewritten = Vec::new();
    for (name, schema) in [("trace", compile(TRACE)), ("ipc", compile(DAEMON))] {
        for (suffix, code) in [("_fields", field_numbers(&schema)), ("", messages(schema))] {
            let path =
                support::repository().join(format!("src/encoding/generated/{name}{suffix}.rs.in"));
            if !fs::read_to_string(&path).is_ok_and(|old| old.lines().eq(code.lines())) {
                fs::write(&path, code).unwrap();
                rewritten.push(path);
            }
        }
    }
    assert!(rewritten.is_empty(), "these were out of date, and are now new: {rewritten:?}");
}

fn messages(schema: FileDescriptorSet) -> String {
    let scratch = support::Scratch::new();
    prost_build::Config::new()
        .bytes(["."])
        .out_dir(scratch.dir.path())
        .compile_fds(schema)
        .unwrap();
    fs::read_to_string(scratch.join("perfetto.protos.rs")).unwrap()
}

fn field_numbers(schema: &FileDescriptorSet) -> String {
    let mut code = String::from("// This file is @generated by tests/schema.rs.\n");
    let outer = schema.file.iter().flat_map(|file| &file.message_type);
    for message in outer.flat_map(|it| std::iter::once(it).chain(&it.nested_type)) {
        code += &format!("pub mod {} {{\n", message.name().to_snake_case());
        for field in &message.field {
            let (name, number) = (field.name().to_uppercase(), field.number());
            code += &format!("    pub const {name}: u32 = {number};\n");
        }
        code += "}\n";
    }
    code
}
