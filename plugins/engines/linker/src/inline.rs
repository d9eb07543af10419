//! Puts the bodies of small functions in place of the calls to them.
//!
//! CPython's library is built without optimisation across its files. A call costs more in wasm than natively, since each
//! function starts by checking its stack and the epoch. Cranelift's own inlining needs over 4 GiB for this module.

use crate::module::Module;
use anyhow::{Result, bail};
use std::collections::BTreeMap;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{self as encoder, BlockType, Function, InstructionSink, RawSection, ValType};
use wasmparser::{Operator, Parser, Payload};

/// Those that show in profiles of calls, arithmetic, containers, patterns and parsing. Each comes after those that it calls.
pub const PYTHON: &[&str] = &[
    "PyThreadState_Get",
    "PyObject_Malloc",
    "PyObject_Free",
    "PyObject_GC_UnTrack",
    "PyObject_Hash",
    "_Py_NewReference",
    "_Py_Dealloc",
    "_PyLong_FromSTwoDigits",
    "_PyLong_ExactDealloc",
    "long_dealloc",
    "float_dealloc",
    "long_add",
    "long_sub",
    "_PyLong_Add",
    "_PyLong_Subtract",
    "_PyLong_Multiply",
    "_PyFloat_FromDouble_ConsumeInputs",
    "binary_op1",
    "_PyObject_GC_Link",
    "_PyObject_InitInlineValues",
    "_PyTuple_FromStackRefStealOnSuccess",
    "_PyThreadState_PushFrame",
    "_PyThreadState_PopFrame",
    "_PyFrame_PushUnchecked",
    "_PyEval_FrameClearAndPop",
    "_PyUnicode_IsAlpha",
    "_PyUnicode_IsDecimalDigit",
    "_PyUnicode_IsDigit",
    "_PyUnicode_IsNumeric",
    "_Py_ReachedRecursionLimitWithMargin",
    "_PyPegen_is_memoized",
    "_PyPegen_expect_token",
];

/// Inlines each of `small` in every function, but in those of `small` that come no later.
pub fn inline(wasm: &[u8], small: &[&str]) -> Result<Vec<u8>> {
    let module = Module::parse(wasm)?;
    let small = small.iter().map(|name| module.function_named(name)).collect::<Result<Vec<_>>>()?;
    let mut code = encoder::CodeSection::new();
    for function in (module.function_imports.len() as u32..).take(module.bodies.len()) {
        let mut caller =
            Caller { wasm, module: &module, locals: Vec::new(), places: BTreeMap::new(), code: Vec::new() };
        caller.place_of(function)?;
        caller.add_body(function, small.split(|&other| other == function).next().unwrap_or_default())?;
        let declared = caller.locals.split_off(caller.signature(function).params().len());
        code.function(Function::new_with_locals_types(declared).raw(caller.code));
    }
    let mut result = encoder::Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::CodeSectionStart { .. } => _ = result.section(&code),
            other => _ = other.as_section().map(|(id, range)| result.section(&RawSection { id, data: &wasm[range] })),
        }
    }
    Ok(result.finish())
}

/// A function that is being written anew.
struct Caller<'a> {
    wasm: &'a [u8],
    module: &'a Module<'a>,
    /// Its own parameters and locals, and then those of each function that has been inlined.
    locals: Vec<ValType>,
    places: BTreeMap<u32, std::ops::Range<u32>>,
    code: Vec<u8>,
}

impl<'a> Caller<'a> {
    fn defined(&self, function: u32) -> usize {
        function as usize - self.module.function_imports.len()
    }

    fn signature(&self, function: u32) -> &'a wasmparser::FuncType {
        &self.module.types[self.module.functions[self.defined(function)] as usize]
    }

    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.code)
    }

    /// Where the parameters and locals of `function` are. All calls of it share them, since none is inside another.
    fn place_of(&mut self, function: u32) -> Result<std::ops::Range<u32>> {
        if !self.places.contains_key(&function) {
            let start = self.locals.len() as u32;
            self.locals.extend(RoundtripReencoder.val_types(self.signature(function).params().to_vec())?);
            for group in self.module.bodies[self.defined(function)].get_locals_reader()? {
                let (count, ty) = group?;
                self.locals.extend(std::iter::repeat_n(RoundtripReencoder.val_type(ty)?, count as usize));
            }
            self.places.insert(function, start..self.locals.len() as u32);
        }
        Ok(self.places[&function].clone())
    }

    /// Adds the instructions of `function`, up to and with its `end`.
    fn add_body(&mut self, function: u32, small: &[u32]) -> Result<()> {
        let (first_local, mut depth) = (self.place_of(function)?.start, 0);
        let mut reader = self.module.bodies[self.defined(function)].get_operators_reader()?;
        while !reader.eof() {
            let (operator, start) = reader.read_with_offset()?;
            match operator {
                Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } | Operator::TryTable { .. } => {
                    depth += 1;
                }
                Operator::End => depth = u32::saturating_sub(depth, 1),
                _ => {}
            }
            match operator {
                Operator::LocalGet { local_index } => _ = self.sink().local_get(first_local + local_index),
                Operator::LocalSet { local_index } => _ = self.sink().local_set(first_local + local_index),
                Operator::LocalTee { local_index } => _ = self.sink().local_tee(first_local + local_index),
                Operator::Return => _ = self.sink().br(depth),
                Operator::Call { function_index }
                    if let Some(position) = small.iter().position(|&other| other == function_index) =>
                {
                    self.add_call(function_index, &small[..position])?;
                }
                _ => self.code.extend_from_slice(&self.wasm[start..reader.original_position()]),
            }
        }
        Ok(())
    }

    fn add_call(&mut self, function: u32, small: &[u32]) -> Result<()> {
        let (place, signature) = (self.place_of(function)?, self.signature(function));
        let first_declared = place.start + signature.params().len() as u32;
        (place.start..first_declared).rev().for_each(|parameter| _ = self.sink().local_set(parameter));
        for local in first_declared..place.end {
            match self.locals[local as usize] {
                ValType::I32 => self.sink().i32_const(0).local_set(local),
                ValType::I64 => self.sink().i64_const(0).local_set(local),
                ValType::F64 => self.sink().f64_const(0.0.into()).local_set(local),
                other => bail!("a function to inline has a local of type {other:?}"),
            };
        }
        let result = signature.results().first().map(|&ty| RoundtripReencoder.val_type(ty)).transpose()?;
        self.sink().block(result.map_or(BlockType::Empty, BlockType::Result));
        self.add_body(function, small)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = r#"(module
        (func $count_to (param $end i32) (result i32) (local $count i32)
            (loop $next
                (if (i32.ge_u (local.get $count) (local.get $end)) (then (return (local.get $count))))
                (local.set $count (i32.add (local.get $count) (i32.const 1)))
                (br $next))
            (unreachable))
        (func $difference (param i32 i32) (result i32)
            (i32.sub (call $count_to (local.get 0)) (call $count_to (local.get 1))))
        (func $factorial (param i32) (result i32)
            (drop (br_if 0 (i32.const 1) (i32.eqz (local.get 0))))
            (i32.mul (local.get 0) (call $factorial (call $difference (local.get 0) (i32.const 1)))))
        (func (export "run") (param i32) (result i32)
            (i32.add (call $factorial (local.get 0)) (call $difference (i32.const 1000) (local.get 0)))))"#;

    #[test]
    fn a_module_computes_the_same_with_only_its_recursive_calls_left() {
        let wasm = inline(&wat::parse_str(MODULE).unwrap(), &["count_to", "difference", "factorial"]).unwrap();
        let operators =
            Module::parse(&wasm).unwrap().bodies.into_iter().flat_map(|it| it.get_operators_reader().unwrap());
        let calls: Vec<_> = operators.flatten().filter(|it| matches!(it, Operator::Call { .. })).collect();
        assert_eq!(calls, [const { Operator::Call { function_index: 2 } }; 2]);

        let mut store = wasmi::Store::<()>::default();
        let module = wasmi::Module::new(store.engine(), &wasm).unwrap();
        let run = wasmi::Instance::new(&mut store, &module, &[]).unwrap().get_typed_func::<i32, i32>(&store, "run");
        let run = run.unwrap();
        assert_eq!([0, 5].map(|number| run.call(&mut store, number).unwrap()), [1 + 1000, 120 + 995]);
    }
}
