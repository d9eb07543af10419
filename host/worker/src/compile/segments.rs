//! Makes `data.drop` part of the state that is snapshotted and rolled back.
//!
//! wasmtime does not tell whether a segment has been dropped. So each that can be gets a mutable global: `data.drop` sets
//! that, and `memory.init` reads an empty segment once it is set. Both become calls of functions that are added here.

use std::borrow::Cow;
use std::collections::BTreeSet;
use wasm_encoder::{BlockType, Function, MemoryType, ValType};
use wasmparser::{FunctionBody, Operator, Parser, Payload};
use wasmtime::Result;

const CALL: u8 = 0x10;
const NOP: u8 = 0x01;

/// The segments that a module's code may drop.
#[derive(Default)]
pub(crate) struct Droppable {
    segments: Vec<u32>,
    /// Each pair of one of them and a memory that `memory.init` names.
    copies: Vec<(u32, u32)>,
}

/// Where the items go that are added for them.
#[derive(Clone, Copy)]
pub(crate) struct Additions {
    pub(crate) first_global: u32,
    pub(crate) empty_segment: u32,
}

impl Droppable {
    pub(crate) fn find(wasm: &[u8]) -> Result<Self> {
        let (mut segments, mut copies, mut may_name_segments) = (BTreeSet::new(), BTreeSet::new(), false);
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::DataCountSection { .. } => may_name_segments = true,
                Payload::CodeSectionEntry(body) if may_name_segments => {
                    for operator in body.get_operators_reader()? {
                        match operator? {
                            Operator::DataDrop { data_index } => _ = segments.insert(data_index),
                            Operator::MemoryInit { data_index, mem } => _ = copies.insert((data_index, mem)),
                            _ => {}
                        }
                    }
                }
                _ => {}
            }
        }
        copies.retain(|(segment, _)| segments.contains(segment));
        Ok(Self { segments: segments.into_iter().collect(), copies: copies.into_iter().collect() })
    }

    /// How many there are. Each needs a mutable `i32` global that starts as 0.
    pub(crate) fn count(&self) -> usize {
        self.segments.len()
    }

    pub(crate) fn contains(&self, segment: u32) -> bool {
        self.segments.binary_search(&segment).is_ok()
    }

    /// Puts calls in place of the two instructions. Where they fit the code does not move, so line tables still hold.
    pub(crate) fn rewrite<'a>(&self, body: &FunctionBody<'a>, first_function: u32) -> Result<Cow<'a, [u8]>> {
        let original = body.as_bytes();
        if self.segments.is_empty() {
            return Ok(original.into());
        }
        let (mut operators, mut bytes, mut copied) = (body.get_operators_reader()?, Vec::new(), 0);
        while !operators.eof() {
            let (operator, start) = operators.read_with_offset()?;
            let index = match operator {
                Operator::DataDrop { data_index } => self.segments.binary_search(&data_index),
                Operator::MemoryInit { data_index, mem } => {
                    self.copies.binary_search(&(data_index, mem)).map(|index| self.segments.len() + index)
                }
                _ => continue,
            };
            let Ok(index) = index else { continue };
            bytes.extend_from_slice(&original[copied..start - body.range().start]);
            copied = operators.original_position() - body.range().start;
            bytes.push(CALL);
            wasm_encoder::Encode::encode(&(first_function + index as u32), &mut bytes);
            bytes.resize(bytes.len().max(copied), NOP);
        }
        bytes.extend_from_slice(&original[copied..]);
        Ok(bytes.into())
    }

    /// The parameters and the body of each function that [`Droppable::rewrite`] calls, in the order of their indices.
    pub(crate) fn functions(&self, added: Additions, memories: &[MemoryType]) -> Vec<(Vec<ValType>, Function)> {
        let flag = |segment| added.first_global + self.segments.partition_point(|&other| other < segment) as u32;
        let drop = |&segment: &u32| {
            let mut body = Function::new([]);
            body.instructions().i32_const(1).global_set(flag(segment)).end();
            (Vec::new(), body)
        };
        let copy = |&(segment, memory): &(u32, u32)| {
            let mut body = Function::new([]);
            let mut code = body.instructions();
            code.global_get(flag(segment)).if_(BlockType::Empty);
            code.local_get(0).local_get(1).local_get(2).memory_init(memory, added.empty_segment).else_();
            code.local_get(0).local_get(1).local_get(2).memory_init(memory, segment).end().end();
            let is_64 = memories.get(memory as usize).is_some_and(|memory| memory.memory64);
            (vec![if is_64 { ValType::I64 } else { ValType::I32 }, ValType::I32, ValType::I32], body)
        };
        self.segments.iter().map(drop).chain(self.copies.iter().map(copy)).collect()
    }
}
