//! Does what a dynamic loader would, up to a library's constructors: it copies the data, and fills in the addresses.
//!
//! wasm-ld writes functions for the addresses. They have no branches and only a few kinds of instruction, so they run here.

use super::placement::Placement;
use crate::module::Module;
use anyhow::{Context, Result, bail};
use wasmparser::{DataKind, Operator};

const DATA_RELOCATIONS: &str = "__wasm_apply_data_relocs";

/// A part of linear memory.
pub struct Memory {
    pub start: i32,
    pub bytes: Vec<u8>,
}

impl Memory {
    pub fn at(start: i32) -> Self {
        Self { start, bytes: Vec::new() }
    }

    /// Adds `len` zeros, and returns their address.
    pub fn reserve(&mut self, len: u32, alignment: usize) -> i32 {
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset + len as usize, 0);
        self.start + offset as i32
    }

    /// Adds `bytes`, and returns their address.
    pub fn push(&mut self, bytes: &[u8]) -> i32 {
        let address = self.reserve(0, size_of::<i32>());
        self.bytes.extend_from_slice(bytes);
        address
    }

    /// All from `address` on.
    pub fn read(&self, address: i32) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(address.checked_sub(self.start)?).ok()?..)
    }

    pub fn word(&self, address: i32) -> Option<i32> {
        Some(i32::from_le_bytes(*self.read(address)?.first_chunk()?))
    }

    fn range(&mut self, address: i32, len: usize) -> Result<&mut [u8]> {
        let offset = usize::try_from(address - self.start).ok();
        offset.and_then(|it| self.bytes.get_mut(it..it + len)).context("it writes outside the libraries' memory")
    }
}

pub fn load(library: &Module<'_>, placement: &mut Placement, memory: &mut Memory) -> Result<()> {
    for segment in &library.data {
        let DataKind::Active { offset_expr, .. } = &segment.kind else { bail!("a data segment is passive") };
        memory.range(placement.evaluate(offset_expr)?, segment.data.len())?.copy_from_slice(segment.data);
    }
    let relocations = library.exports.get(DATA_RELOCATIONS).map(|export| export.index);
    library.start.into_iter().chain(relocations).try_for_each(|function| run(library, function, placement, memory))
}

fn run(library: &Module<'_>, function: u32, placement: &mut Placement, memory: &mut Memory) -> Result<()> {
    let defined = (function as usize).checked_sub(library.function_imports.len());
    let body = &library.bodies[defined.context("it calls an import to fill in addresses")?];
    let mut stack = Vec::new();
    let pop = |stack: &mut Vec<i32>| stack.pop().context("the function that fills in addresses is not valid");
    placement.evaluated.insert(function);
    for operator in body.get_operators_reader()? {
        match operator? {
            Operator::I32Const { value } => stack.push(value),
            Operator::GlobalGet { global_index } => stack.push(placement.global(global_index)?),
            Operator::GlobalSet { global_index } => placement.globals[global_index as usize] = Some(pop(&mut stack)?),
            Operator::I32Add => {
                let sum = pop(&mut stack)?.wrapping_add(pop(&mut stack)?);
                stack.push(sum);
            }
            Operator::I32Store { memarg } => {
                let (value, address) = (pop(&mut stack)?, pop(&mut stack)? + memarg.offset as i32);
                memory.range(address, size_of::<i32>())?.copy_from_slice(&value.to_le_bytes());
                placement.pointers.insert(address);
            }
            Operator::MemoryFill { .. } => {
                let (len, byte, address) = (pop(&mut stack)?, pop(&mut stack)?, pop(&mut stack)?);
                memory.range(address, len as usize)?.fill(byte as u8);
            }
            Operator::Call { function_index } => run(library, function_index, placement, memory)?,
            Operator::End => {}
            other => bail!("unexpected {other:?} where it fills in addresses"),
        }
    }
    Ok(())
}
