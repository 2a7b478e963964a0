//! `protos/` against the descriptor in Perfetto's own Python package.

mod support;

use prost::Message;
use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto};
use std::collections::BTreeMap;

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

    let protos = support::repository().join("protos");
    let ours = facts(&protox::compile(["perfetto/trace/trace.proto"], [protos]).unwrap().file);

    assert!(ours.len() > 70, "only {} names were found", ours.len());
    for (name, facts) in &ours {
        assert_eq!(Some(facts), upstream.get(name), "{name}");
    }
}
