//! Where the items of one module go, and how its code changes for that.

use super::STACK_POINTER;
use anyhow::{Context, Result, bail};
use std::collections::BTreeSet;
use wasm_encoder::Instruction;
use wasm_encoder::reencode::{self, Reencode};
use wasmparser::{ConstExpr, Operator};

#[derive(Default)]
pub struct Placement {
    pub first_type: u32,
    /// That of the first that it defines.
    pub first_function: u32,
    pub table_base: i32,
    pub memory_base: i32,
    /// What each of its function indices stands for.
    pub functions: Vec<u32>,
    /// The value of each. `None` is the stack pointer.
    pub globals: Vec<Option<i32>>,
    /// The places in its data that hold an address.
    pub pointers: BTreeSet<i32>,
    /// Its indices of the functions that have run here, and are left empty.
    pub evaluated: BTreeSet<u32>,
}

impl Placement {
    pub fn global(&self, index: u32) -> Result<i32> {
        self.globals.get(index as usize).copied().flatten().with_context(|| format!("global {index} is no constant"))
    }

    pub fn evaluate(&self, expression: &ConstExpr<'_>) -> Result<i32> {
        let mut sum = 0;
        for operator in expression.get_operators_reader() {
            sum += match operator? {
                Operator::I32Const { value } => value,
                Operator::GlobalGet { global_index } => self.global(global_index)?,
                Operator::I32Add | Operator::End => 0,
                other => bail!("unexpected {other:?} in a constant"),
            };
        }
        Ok(sum)
    }
}

impl Reencode for Placement {
    type Error = String;

    fn type_index(&mut self, index: u32) -> Result<u32, reencode::Error<String>> {
        Ok(self.first_type + index)
    }

    fn function_index(&mut self, index: u32) -> Result<u32, reencode::Error<String>> {
        Ok(self.functions[index as usize])
    }

    fn global_index(&mut self, index: u32) -> Result<u32, reencode::Error<String>> {
        match self.globals[index as usize] {
            None => Ok(STACK_POINTER),
            Some(_) => Err(reencode::Error::UserError(format!("global {index} is an address, and is written to"))),
        }
    }

    fn instruction<'a>(&mut self, operator: Operator<'a>) -> Result<Instruction<'a>, reencode::Error<String>> {
        match operator {
            Operator::GlobalGet { global_index } if let Some(value) = self.globals[global_index as usize] => {
                Ok(Instruction::I32Const(value))
            }
            operator => reencode::utils::instruction(self, operator),
        }
    }
}
