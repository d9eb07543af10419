//! Puts the kernel's loads and stores in the place of their calls. A payload crosses eight bytes at a time, and each call
//! would cost a frame and an epoch check.

use super::merge::Places;
use crate::compile::outline::Outline;
use std::collections::BTreeMap;
use wasm_encoder::reencode::Reencode;
use wasm_encoder::{CodeSection, Function, Instruction, ValType};
use wasmparser::{FunctionBody, Operator, Payload};
use wasmtime::Result;

/// Each with its number of parameters, which are `i64`. None of them has a local, a call or a `return`.
const INLINED: [(&str, u32); 3] = [("load_u64", 1), ("input_load_u64", 1), ("store_u64", 2)];
/// A kit has a few such calls, and a module must not grow with any number of them.
const MAX_CALLS: u32 = 256;
/// wasmparser allows a function 50,000 locals, and 7 MB.
const MAX_LOCALS: u32 = 40_000;
const MAX_BODY: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Inliner<'a> {
    /// By their indices in the merged module: the number of parameters, and the instructions.
    bodies: BTreeMap<u32, (u32, Vec<Instruction<'a>>)>,
    calls: u32,
}

impl<'a> Inliner<'a> {
    /// `exports` has the indices of the kernel's functions.
    pub(super) fn new(kernel: &Outline<'a>, exports: &BTreeMap<&str, u32>, places: &mut Places) -> Result<Self> {
        let mut inliner = Self::default();
        let bodies =
            kernel.payloads().filter_map(|it| if let Payload::CodeSectionEntry(body) = it { Some(body) } else { None });
        for (index, body) in (0..).zip(bodies) {
            let Some(&(_, parameters)) = INLINED.iter().find(|(name, _)| exports.get(name) == Some(&index)) else {
                continue;
            };
            let mut instructions = Vec::new();
            for operator in body.get_operators_reader()? {
                instructions.push(places.instruction(operator?)?);
            }
            // The function's own `end`.
            instructions.pop();
            inliner.bodies.insert(places.function_index(index)?, (parameters, instructions));
        }
        Ok(inliner)
    }

    /// Adds a function with this many `parameters` to `code`. It gets two more locals, for the arguments.
    pub(super) fn add(
        &mut self,
        code: &mut CodeSection,
        body: FunctionBody<'_>,
        parameters: u32,
        places: &mut Places,
    ) -> Result<()> {
        let (mut locals, mut first) = (Vec::new(), parameters);
        for group in body.get_locals_reader()? {
            let (count, ty) = group?;
            locals.push((count, places.val_type(ty)?));
            first = first.saturating_add(count);
        }
        if self.bodies.is_empty() || first > MAX_LOCALS || body.as_bytes().len() > MAX_BODY {
            return Ok(places.parse_function_body(code, body)?);
        }
        locals.push((2, ValType::I64));
        let mut function = Function::new(locals);
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            let callee = match operator {
                Operator::Call { function_index } if self.calls < MAX_CALLS => {
                    self.bodies.get(&places.function_index(function_index)?)
                }
                _ => None,
            };
            let Some((arguments, instructions)) = callee else {
                function.instruction(&places.instruction(operator)?);
                continue;
            };
            self.calls += 1;
            for argument in (0..*arguments).rev() {
                function.instruction(&Instruction::LocalSet(first + argument));
            }
            for instruction in instructions {
                match instruction {
                    Instruction::LocalGet(argument) => function.instruction(&Instruction::LocalGet(first + argument)),
                    other => function.instruction(other),
                };
            }
        }
        code.function(&function);
        Ok(())
    }
}
