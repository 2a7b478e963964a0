//! The symbols that a trace holds for its frames, in Perfetto's `ModuleSymbols` packets.
//!
//! Those come after the samples that they explain. A build id is raw bytes in a field for text, so the
//! outer message is read and written by hand.

use super::frame::{Frame, Function, Module};
use crate::encoding::schema::field::{address_symbols, line, module_symbols, trace, trace_packet};
use crate::encoding::wire::Out;
use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload::*, each_field, text};
use crate::read::decode::machines::HOST;
use crate::vocabulary::hash::KeyMap;
use std::collections::HashMap;

/// For each address, its functions from the innermost out.
#[derive(Default)]
pub struct RecordedSymbols(HashMap<Module, KeyMap<Vec<Function>>>);

impl RecordedSymbols {
    /// Takes the body of a `ModuleSymbols`. As in Perfetto, it replaces what earlier ones said.
    pub fn add(&mut self, machine: u32, body: &[u8]) -> Decoded<()> {
        let (mut module, mut addresses) = (Module { machine, ..Module::default() }, Vec::new());
        each_field(body, |number, payload| {
            match (number, payload) {
                (module_symbols::PATH, Bytes(path)) => module.path = path.to_vec(),
                (module_symbols::BUILD_ID, Bytes(id)) => module.build_id = id.to_vec(),
                (module_symbols::ADDRESS_SYMBOLS, Bytes(body)) => {
                    addresses.push(read_address(body)?)
                }
                _ => {}
            }
            Ok(())
        })?;
        addresses.retain(|(_, functions)| !functions.is_empty());
        self.0.entry(module).or_default().extend(addresses);
        Ok(())
    }

    pub fn at(&self, frame: &Frame) -> Option<&[Function]> {
        self.0.get(&frame.module)?.get(&frame.address).map(Vec::as_slice)
    }
}

fn read_address(body: &[u8]) -> Decoded<(u64, Vec<Function>)> {
    let (mut address, mut functions) = (0, Vec::new());
    each_field(body, |number, payload| {
        match (number, payload) {
            (address_symbols::ADDRESS, Varint(value)) => address = value,
            (address_symbols::LINES, Bytes(body)) => functions.push(read_function(body)?),
            _ => {}
        }
        Ok(())
    })?;
    Ok((address, functions))
}

fn read_function(body: &[u8]) -> Decoded<Function> {
    let mut function = Function { name: "".into(), file: None, line: None };
    each_field(body, |number, payload| {
        match (number, payload) {
            (line::FUNCTION_NAME, Bytes(name)) => function.name = text(name).into(),
            (line::SOURCE_FILE_NAME, Bytes(file @ [_, ..])) => {
                function.file = Some(text(file).into())
            }
            (line::LINE_NUMBER, Varint(line @ 1..)) => function.line = u32::try_from(line).ok(),
            _ => {}
        }
        Ok(())
    })?;
    Ok(function)
}

/// Appends a packet. Each address must be that of a frame which an earlier packet has used.
pub fn append_packet(out: &mut Vec<u8>, module: &Module, addresses: &[(u64, Vec<Function>)]) {
    let packet = out.open(trace::PACKET);
    if module.machine != HOST {
        out.varint_field(trace_packet::MACHINE_ID, module.machine.into());
    }
    let symbols = out.open(trace_packet::MODULE_SYMBOLS);
    out.bytes_field(module_symbols::PATH, &module.path);
    out.bytes_field(module_symbols::BUILD_ID, &module.build_id);
    for (address, functions) in addresses {
        let entry = out.open(module_symbols::ADDRESS_SYMBOLS);
        out.varint_field(address_symbols::ADDRESS, *address);
        functions.iter().for_each(|function| append_function(out, function));
        out.close(entry);
    }
    out.close(symbols);
    out.close(packet);
}

fn append_function(out: &mut Vec<u8>, function: &Function) {
    let entry = out.open(address_symbols::LINES);
    out.bytes_field(line::FUNCTION_NAME, function.name.as_bytes());
    if let Some(file) = &function.file {
        out.bytes_field(line::SOURCE_FILE_NAME, file.as_bytes());
    }
    if let Some(line) = function.line {
        out.varint_field(line::LINE_NUMBER, line.into());
    }
    out.close(entry);
}
